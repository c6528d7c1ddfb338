"""From the user's sources to a corpus: files, folders, patterns, lists, archives and URLs."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from braceexpand import braceexpand

from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, UsageError
from vidcheck.lerobot import metadata
from vidcheck.plumbing.wording import count_of
from vidcheck.results.settings import Kind
from vidcheck.sources import addresses, expectations, patterns, remote, urls
from vidcheck.sources.addresses import is_archive_name
from vidcheck.sources.archives.formats import is_parquet
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.archives.parquet import holds_videos
from vidcheck.sources.connections import require_library
from vidcheck.sources.corpus import Corpus, FoundList
from vidcheck.sources.folders import is_frame_name, is_video_name, videos_under, walk
from vidcheck.sources.lists.detection import LIST_ENDINGS, is_list, likeliest_base, open_list
from vidcheck.sources.lists.rows import Resolver, Row, RowTally
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.stored_files import RefusedError, StorageError, StoredFile
from vidcheck.sources.urls import is_url, public

STDIN = "-"

_ROWS_GUESSED_FROM = 10_000
_MAX_EXPANDED = 1_000_000


class _NoMatchError(UsageError):
    """A pattern matches nothing."""


class _KindOfItem(NamedTuple):
    file_noun: str
    is_wanted: Callable[[str], bool]  # by a file's name
    location_of: Callable[[str, str], str]  # the item that a file belongs to, by its folder and name
    guess_meaning: Callable[[Iterable[Row]], str]


_KINDS: dict[Kind, _KindOfItem] = {
    "video": _KindOfItem("video", is_video_name, os.path.join, expectations.guess_meaning),
    "frame-folder": _KindOfItem(
        "frame", is_frame_name, lambda folder, _: folder, expectations.guess_frame_meaning
    ),
}


def find_corpus(
    sources: Sequence[str],
    root: str | None = None,
    *,
    list_format: str | None = None,
    kind: Kind = "video",
    run_dir: Path | None = None,
    timeout_seconds: float = 30.0,
    allow_empty: bool = False,
) -> Corpus:
    """Raises UsageError, or CannotCheckError if the storage does not answer."""
    root = root and urls.without_file_scheme(root)
    if root is not None and not is_url(root) and not os.path.isdir(root):
        raise UsageError(f"the root {root} is not a folder")
    root = root and (addresses.joined(root, ".") if is_url(root) else os.path.abspath(root))
    finder = _Finder(Corpus(kind, Listings(run_dir), timeout_seconds), root, list_format)
    for source in sources:
        try:
            finder.add(urls.without_file_scheme(source))
        except _NoMatchError:
            if not allow_empty:
                raise
        except FileNotFoundError:
            raise UsageError(f"{public(source)} does not exist") from None
        except (StorageError, OverLimitError) as error:
            raise CannotCheckError(f"{public(source)} cannot be read: {error}") from None
    return finder.finish()


class _Finder:
    def __init__(self, corpus: Corpus, root: str | None, list_format: str | None) -> None:
        self._corpus, self._root, self._list_format, self._kind = (
            corpus,
            root,
            list_format,
            _KINDS[corpus.kind],
        )
        self._bases: set[str] = set()
        self._other_endings: Counter[str] = Counter()
        self._schemes: set[str] = set()  # whose library is there

    def add(self, source: str) -> None:
        self._corpus.sources.append(
            public(source) if source == STDIN or is_url(source) else os.path.abspath(source)
        )
        if source == STDIN:
            self._add_list("standard input", self._spool(sys.stdin.buffer), [os.getcwd()])
        elif not is_url(source) and (path := self._existing(source)):
            self._add_path(path, source)
        elif (expanded := _expanded(source)) != [source]:
            for one in expanded:  # one that is not there is a finding, like a row of a list
                self._add_source(one, must_exist=not (is_archive_name(one) or is_video_name(one)))
        else:
            self._add_source(source, must_exist=True)

    def finish(self) -> Corpus:
        corpus = self._corpus
        corpus.root = (
            public(self._root or "", is_folder=True) or addresses.common_root(self._bases) or os.getcwd()
        )
        if passed_over := self._other_endings:
            endings = ", ".join(ending or "no ending" for ending, _ in passed_over.most_common(4))
            files = count_of(passed_over.total(), "file")
            corpus.remarks.append(
                f"Passed over {files} without a {self._kind.file_noun}'s ending ({endings})."
            )
        return corpus

    def _existing(self, source: str) -> str | None:
        choices = [
            os.path.abspath(source),
            *([os.path.normpath(os.path.join(self._root, source))] if self._root else []),
        ]
        return next(filter(os.path.lexists, choices), None)

    def _add_source(self, source: str, must_exist: bool) -> None:
        archive, member = addresses.split_member(source)
        if is_url(source):
            self._add_url(source)
        elif path := self._existing(source):
            self._add_path(path, source)
        elif member and (path := self._existing(archive)):
            self._add_file(f"{path}#{member}")
        elif self._root and is_url(self._root) and not source.startswith("/"):
            self._add_url(addresses.joined(self._root, source))
        elif patterns.is_pattern(source):
            self._add_pattern(source)
        elif must_exist:
            raise FileNotFoundError
        else:
            self._add_file(os.path.abspath(os.path.join(self._root or "", source)))

    def _add_file(self, location: str) -> None:
        """A video or an archive."""
        address = self._note(location)
        archive, member = addresses.split_member(address)
        if self._is_archive(address) and not member:
            self._corpus.archives.setdefault(address)
        else:
            self._corpus.add(address)
        self._bases.add(addresses.folder_of(archive))

    def _is_archive(self, name: str) -> bool:
        return self._corpus.kind == "video" and is_archive_name(name)

    def _note(self, location: str, place: StoredFile | None = None) -> str:
        """Its address. What must not be stored with that is kept for fetching it."""
        if not is_url(location):
            return location
        if self._corpus.kind != "video":
            raise UsageError(f"folders of frames must be local, and {public(location)} is not")
        if (scheme := location.partition(":")[0]) not in self._schemes:
            require_library(location)
            self._schemes.add(scheme)
        archive, member = addresses.split_member(location)
        if member and place is None:
            return f"{self._note(archive)}#{member}"
        address = public(location)
        if (known := self._corpus.places.get(address)) and place is None:
            if location in (address, known.location):
                return address
            _refuse_if_two_files(known, StoredFile(location, None, known.timeout_seconds))
        if place or address != location:
            self._corpus.places[address] = place or StoredFile(location, None, self._corpus.timeout_seconds)
        return address

    def _holds_videos(self, location: str) -> bool:
        """A Parquet file may hold them, or only name them."""
        if not self._is_archive(location) or not is_parquet(location):
            return self._is_archive(location)
        place = self._corpus.stored_file_at(self._note(location))
        if is_url(location):
            self._corpus.places[place.address] = place  # so that what is fetched now is not fetched again
        try:
            return self._corpus.listings.has(place) or holds_videos(place)
        except OverLimitError as error:
            raise UsageError(f"{place.address}: {error}") from None
        except (BadFileError, OSError):
            return True  # its record will say what is wrong

    def _add_path(self, path: str, source: str) -> None:
        if os.path.isdir(path):
            if not self._add_dataset(path):
                self._add_folder(path)
        elif self._holds_videos(path) or not is_list(path):
            self._add_file(path)
        elif os.path.isfile(path) or not os.path.exists(path):
            self._add_list(source, path, [os.path.dirname(path), os.getcwd()])
        else:
            with open(path, "rb") as pipe:
                self._add_list(source, self._spool(pipe), [os.getcwd()])

    def _add_url(self, url: str) -> None:
        name = urls.name_of(public(url))
        if patterns.is_pattern(name) and not addresses.split_member(name)[1]:
            require_library(url)
            self._add_matches(
                name, remote.files_matching(StoredFile(url, None, self._corpus.timeout_seconds))
            )
        else:
            self._add_named_url(url)

    def _add_named_url(self, url: str) -> None:
        address = self._note(url)
        name = urls.name_of(address)
        if addresses.split_member(name)[1] or is_video_name(address) or self._holds_videos(url):
            self._add_file(url)
        elif name.lower().endswith(LIST_ENDINGS):
            place = self._corpus.stored_file_at(address)
            with place.open(seekable=place.fetched is not None) as listed:
                place.fetched = None
                copy = self._spool(listed)
            place.confirm_end_of_list(copy)
            self._add_list(address, copy, [addresses.folder_of(address)])
        else:
            self._add_url_without_ending(self._corpus.stored_file_at(address))

    def _add_url_without_ending(self, place: StoredFile) -> None:
        top, name = addresses.joined(place.location, "."), urls.name_of(place.address)
        refusal = None
        try:
            if self._add_dataset(top):
                return
        except RefusedError as error:
            refusal = error  # which may mean only that there is no dataset
        if urls.is_http(top) and not name.endswith("/") and name.count("/") > 2:
            self._add_file(place.location)
            return
        found = remote.files_under(place)
        if refusal and public(addresses.joined(top, metadata.INFO)) in (one.address for one in found):
            raise refusal
        self._add_remote_folder(place, found)

    def _add_dataset(self, top: str) -> bool:
        """Whether it is a LeRobot dataset."""
        corpus = self._corpus
        try:
            dataset = corpus.kind == "video" and metadata.read_dataset(
                top, lambda at: StoredFile(at, None, corpus.timeout_seconds)
            )
        except PermissionError:
            return False  # the folder's record will say so
        if not dataset:
            return False
        top = urls.name_of(public(top))
        self._bases.add(top)
        corpus.folders.append(top)
        for location, camera in dataset.cameras.items():
            corpus.add(self._note(location), [camera])
        tables = tuple(f"{top}/{folder}/" for folder in ("data", "meta"))
        corpus.archives = {address: None for address in corpus.archives if not address.startswith(tables)}
        if dataset.unlisted_episodes:
            corpus.unread_rows += dataset.unlisted_episodes
            episodes = count_of(dataset.unlisted_episodes, "episode")
            corpus.remarks.append(f"Not checked: {episodes} that {top} counts, and does not describe.")
        return True

    def _add_remote_folder(self, folder: StoredFile, found: list[StoredFile]) -> None:
        top = urls.name_of(folder.address).rstrip("/")
        if not found:
            raise FileNotFoundError
        if [place.address for place in found] == [top]:
            self._add_file(folder.location)
            return
        self._corpus.folders.append(top)
        self._corpus.places[f"{top}/"] = folder  # with its query, for listing it again
        self._bases.add(top)
        for place in found:
            address = self._note(place.location, place)
            if is_video_name(address) or self._is_found_archive(address):
                self._add_file(address)
            else:
                self._pass_over(address)

    def _add_pattern(self, pattern: str) -> None:
        self._add_matches(pattern, list(map(StoredFile, patterns.local_matches(pattern))))

    def _add_matches(self, pattern: str, matches: list[StoredFile]) -> None:
        if not matches:
            raise _NoMatchError(f"nothing matches {pattern}")
        folder = patterns.split_pattern(pattern)[0]
        self._bases.add(folder.rstrip("/") if is_url(pattern) else os.path.abspath(folder))
        for place in matches:
            path = self._note(place.location, place)
            is_named = is_video_name(path) or self._is_archive(path) or pattern.lower().endswith(LIST_ENDINGS)
            if is_named and is_url(path):
                self._add_named_url(path)
            elif is_named or os.path.isdir(path):
                self._add_path(path, path)
            else:
                self._pass_over(path)

    def _add_folder(self, top: str) -> None:
        paths = self._corpus.paths
        self._corpus.folders.append(top)
        self._bases.add(top)
        datasets = []
        for folder, names in walk(top):
            if names is None:
                self._corpus.add(folder)  # its record will say why it cannot be read
            for name in names or ():
                self._add_found(folder, name)
            datasets += [os.path.dirname(folder)] * (
                folder.endswith("/meta") and "info.json" in (names or ())
            )
        for dataset in (dataset for dataset in datasets if dataset.startswith(f"{top}/")):
            self._add_dataset(dataset)
        if top in paths and self._corpus.kind == "frame-folder":
            self._bases.add(os.path.dirname(top))  # so that the item has a name

    def _add_found(self, folder: str, name: str) -> None:
        if self._kind.is_wanted(name):
            self._corpus.add(self._kind.location_of(folder, name))
        elif self._is_found_archive(name):
            self._corpus.archives.setdefault(os.path.join(folder, name))
        else:
            self._pass_over(name)

    def _is_found_archive(self, name: str) -> bool:
        """Return whether a file in a folder is an archive, and not Hugging Face's list of that folder."""
        return self._is_archive(name) and os.path.basename(urls.name_of(name)) != "metadata.parquet"

    def _pass_over(self, name: str) -> None:
        self._other_endings[os.path.splitext(urls.name_of(name))[1].lower()] += 1

    def _add_list(self, source: str, path: str, base_dirs: list[str]) -> None:
        text, corpus = ListText(path, source), self._corpus
        base_dir = self._root or likeliest_base(text, base_dirs)
        resolver = self._resolver(base_dir)
        listed, meaning = open_list(text, resolver), self._list_format
        listed.reads_ranges = meaning != expectations.LABELS
        if meaning is None and listed.names_its_fields and corpus.kind == "video":
            meaning = expectations.NAMED
        elif meaning is None:
            meaning = self._kind.guess_meaning(itertools.islice(listed.rows(), _ROWS_GUESSED_FROM))
            if meaning in (expectations.SECONDS, expectations.SECONDS_OR_FRAMES):
                corpus.remarks.append(
                    f"{source} was read as paths with a label and a range in seconds; see --list-format."
                )
        common_dir, tally, names_archives = None, RowTally(), False
        has_secrets = False
        for row in listed.rows():
            tally.add(row)
            has_secrets = has_secrets or urls.holds_secret(str(row.raw))  # in any column
            for item in row.paths:
                if not item.startswith("/"):
                    url = addresses.split_member(item)[0]
                    self._note(resolver.secret_urls.get(url, url))
                if self._is_archive(item):
                    names_archives = corpus.archives.setdefault(item) is None
                else:
                    corpus.add(item, expectations.expectations_of(row, meaning, item))
                if item.startswith("/") and (common_dir is None or not item.startswith(common_dir)):
                    # Paths below the base keep the names that the list gives them.
                    folder = base_dir if item.startswith(f"{base_dir}/") else os.path.dirname(item)
                    common_dir = os.path.join(os.path.commonpath([folder, common_dir or folder]), "")
        corpus.remarks += tally.remarks(source)
        corpus.unread_rows += tally.unread
        self._bases.add(os.path.normpath(common_dir) if common_dir else public(base_dir, is_folder=True))
        if not names_archives:  # a row of such a list is neither good nor bad as a whole
            has_secrets = has_secrets or bool(resolver.secret_urls)
            corpus.lists.append(
                FoundList(source, path, public(base_dir, is_folder=True), meaning, has_secrets)
            )

    def _resolver(self, base_dir: str) -> Resolver:
        if not is_url(base_dir):
            return Resolver(base_dir, os.path.lexists, videos_under)
        listing: set[str] = set()

        def files(_: str = "") -> set[str]:
            """Asked only where a row can mean several files. Most web servers list nothing."""
            if not listing:
                listing.add("")
                with contextlib.suppress(OSError):
                    folder = StoredFile(base_dir, None, self._corpus.timeout_seconds)
                    listing.update(place.address for place in remote.files_under(folder))
            return listing

        return Resolver(base_dir, lambda address: address in files(), files)

    def _spool(self, pipe: IO[bytes]) -> str:
        spool = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, so no kill leaves it behind)
        self._corpus.spools.append(spool)
        shutil.copyfileobj(pipe, spool)
        spool.flush()
        return f"/proc/self/fd/{spool.fileno()}"


def _refuse_if_two_files(first: StoredFile, second: StoredFile) -> None:
    """Raise UsageError if two URLs with one address differ in a token that picks the file."""
    if urls.tokens_of(first.location) == urls.tokens_of(second.location):
        return
    with contextlib.suppress(OSError):  # one of the tokens may have expired
        if first.stamp() != second.stamp():
            raise UsageError(
                f"two URLs of {first.address} differ only in a secret, and the server gives other files for "
                "them; tell them apart with a parameter, such as &id=1"
            )


def _expanded(source: str) -> list[str]:
    """WebDataset's `shard-{000000..000146}.tar`."""
    try:
        expanded = list(itertools.islice(braceexpand(source, escape=False), _MAX_EXPANDED + 1))
    except ValueError:  # its braces do not pair
        return [source]
    if len(expanded) > _MAX_EXPANDED:
        raise UsageError(f"{public(source)} stands for more than {_MAX_EXPANDED:,} files")
    return expanded
