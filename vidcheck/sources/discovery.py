"""From the user's sources to a corpus: files, folders, patterns, lists, archives and URLs."""

import itertools
import os
import sys
from collections.abc import Container, Sequence
from pathlib import Path

from braceexpand import braceexpand

from vidcheck.errors import CannotCheckError, OverLimitError, UsageError
from vidcheck.results.manifests import DaliClips
from vidcheck.results.settings import Kind
from vidcheck.sources import addresses, patterns
from vidcheck.sources.addresses import is_archive_name
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.collector import Collector
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.folders import is_apple_double, is_video_name, walk
from vidcheck.sources.lerobot import metadata
from vidcheck.sources.lerobot.opening import INFO
from vidcheck.sources.listed_items import add_list
from vidcheck.sources.lists.detection import LIST_ENDINGS, is_list
from vidcheck.sources.storage import remote, urls
from vidcheck.sources.storage.connections import require_library
from vidcheck.sources.storage.stored_files import RefusedError, StorageError, StoredFile
from vidcheck.sources.storage.urls import is_url, public
from vidcheck.system.wording import count_of

STDIN = "-"

_MAX_EXPANDED = 1_000_000


class _NoMatchError(UsageError):
    """A pattern matches nothing."""


def find_corpus(
    sources: Sequence[str],
    root: str | None = None,
    *,
    list_format: str | None = None,
    kind: Kind = "video",
    run_dir: Path | None = None,
    timeout_seconds: float = 30.0,
    allow_empty: bool = False,
    dali: DaliClips | None = None,
    videos: Container[str] = (),
    list_base_dir: str | None = None,
) -> Corpus:
    """Return the sources' items. Raises UsageError, or CannotCheckError if storage does not answer.

    Sources among `videos` are taken for videos, even if they are missing. With `list_base_dir`, it is known
    where a list's relative paths start.
    """
    root = root and urls.without_file_scheme(root)
    if root is not None and not is_url(root) and not os.path.isdir(root):
        raise UsageError(f"the root {root} is not a folder")
    root = root and (addresses.joined(root, ".") if is_url(root) else os.path.abspath(root))
    found = Collector(Corpus(kind, Listings(run_dir), timeout_seconds), root)
    finder = _Finder(found, list_format, dali, list_base_dir)
    for source in sources:
        try:
            if source in videos:
                found.add_file(source)
            else:
                finder.add(urls.without_file_scheme(source))
        except _NoMatchError:
            if not allow_empty:
                raise
        except FileNotFoundError:
            raise UsageError(f"{public(source)} does not exist") from None
        except (StorageError, OverLimitError) as error:
            raise CannotCheckError(f"{public(source)} cannot be read: {error}") from None
    return found.finish()


class _Finder:
    def __init__(
        self, found: Collector, list_format: str | None, dali: DaliClips | None, list_base_dir: str | None
    ) -> None:
        self._dali, self._list_base_dir = dali, list_base_dir
        self._found, self._corpus, self._root, self._list_format = (
            found,
            found.corpus,
            found.root,
            list_format,
        )

    def add(self, source: str) -> None:
        self._corpus.sources.append(
            public(source) if source == STDIN or is_url(source) else os.path.abspath(source)
        )
        if source == STDIN:
            self._add_list("standard input", self._found.spool(sys.stdin.buffer), [os.getcwd()])
        elif not is_url(source) and (path := self._existing(source)):
            self._add_path(path, source)
        elif (expanded := _expanded(source)) != [source]:
            for one in expanded:  # one that is not there is a finding, like a row of a list
                self._add_source(one, must_exist=not (is_archive_name(one) or is_video_name(one)))
        else:
            self._add_source(source, must_exist=True)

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
            self._found.add_file(f"{path}#{member}")
        elif self._root and is_url(self._root) and not source.startswith("/"):
            self._add_url(addresses.joined(self._root, source))
        elif patterns.is_pattern(source):
            self._add_pattern(source)
        elif must_exist:
            raise FileNotFoundError
        else:
            self._found.add_file(os.path.abspath(os.path.join(self._root or "", source)))

    def _add_path(self, path: str, source: str) -> None:
        if os.path.isdir(path):
            if not self._add_dataset(path):
                self._add_folder(path)
        elif self._found.holds_videos(path) or not is_list(path):
            self._found.add_file(path)
        elif os.path.isfile(path) or not os.path.exists(path):
            self._add_list(source, path, [os.path.dirname(path), os.getcwd()])
        else:
            with open(path, "rb") as pipe:
                self._add_list(source, self._found.spool(pipe), [os.getcwd()])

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
        address = self._found.note(url)
        name = urls.name_of(address)
        if addresses.split_member(name)[1] or is_video_name(address) or self._found.holds_videos(url):
            self._found.add_file(url)
        elif name.lower().endswith(LIST_ENDINGS):
            place = self._corpus.stored_file_at(address)
            with place.open(seekable=place.fetched is not None) as listed:
                place.fetched = None
                copy = self._found.spool(listed)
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
            self._found.add_file(place.location)
            return
        found = remote.files_under(place)
        if refusal and public(addresses.joined(top, INFO)) in (one.address for one in found):
            raise refusal
        self._add_remote_folder(place, found)

    def _add_dataset(self, top: str) -> bool:
        """Add a folder's videos if it is a LeRobot dataset, and return whether it is."""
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
        self._found.bases.add(top)
        corpus.folders.append(top)
        for location, camera in dataset.cameras.items():
            corpus.add(self._found.note(location), [camera])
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
            self._found.add_file(folder.location)
            return
        self._corpus.folders.append(top)
        self._corpus.places[f"{top}/"] = folder  # with its query, for listing it again
        self._found.bases.add(top)
        for place in found:
            address = self._found.note(place.location, place)
            is_wanted = is_video_name(address) or self._found.is_found_archive(address)
            if is_wanted and not is_apple_double(address):
                self._found.add_file(address)
            else:
                self._found.pass_over(address)

    def _add_list(self, source: str, path: str, base_dirs: list[str]) -> None:
        base_dirs = [self._list_base_dir] if self._list_base_dir else base_dirs
        add_list(self._found, source, path, base_dirs, self._list_format, self._dali)

    def _add_pattern(self, pattern: str) -> None:
        self._add_matches(pattern, list(map(StoredFile, patterns.local_matches(pattern))))

    def _add_matches(self, pattern: str, matches: list[StoredFile]) -> None:
        if not matches:
            raise _NoMatchError(f"nothing matches {pattern}")
        folder = patterns.split_pattern(pattern)[0]
        self._found.bases.add(folder.rstrip("/") if is_url(pattern) else os.path.abspath(folder))
        for place in matches:
            path = self._found.note(place.location, place)
            is_named = (
                is_video_name(path) or self._found.is_archive(path) or pattern.lower().endswith(LIST_ENDINGS)
            )
            if is_apple_double(path):
                self._found.pass_over(path)
            elif is_named and is_url(path):
                self._add_named_url(path)
            elif is_named or os.path.isdir(path):
                self._add_path(path, path)
            else:
                self._found.pass_over(path)

    def _add_folder(self, top: str) -> None:
        paths = self._corpus.paths
        self._corpus.folders.append(top)
        self._found.bases.add(top)
        datasets = []
        for folder, names in walk(top):
            if names is None:
                self._corpus.add(folder)  # its record will say why it cannot be read
            for name in names or ():
                self._found.add_found(folder, name)
            if folder.endswith("/meta") and "info.json" in (names or ()):
                datasets.append(os.path.dirname(folder))
        for dataset in (dataset for dataset in datasets if dataset.startswith(f"{top}/")):
            self._add_dataset(dataset)
        if top in paths and self._corpus.kind == "frame-folder":
            self._found.bases.add(os.path.dirname(top))  # so that the item has a name


def _expanded(source: str) -> list[str]:
    """Return the names that braces stand for, as in WebDataset's `shard-{000000..000146}.tar`."""
    try:
        expanded = list(itertools.islice(braceexpand(source, escape=False), _MAX_EXPANDED + 1))
    except ValueError:  # its braces do not pair
        return [source]
    if len(expanded) > _MAX_EXPANDED:
        raise UsageError(f"{public(source)} stands for more than {_MAX_EXPANDED:,} files")
    return expanded
