"""Enter single files into a corpus, each under its address, and work out the root."""

import contextlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

from vidcheck.errors import BadFileError, OverLimitError, UsageError
from vidcheck.results.settings import Kind
from vidcheck.sources import addresses, expectations
from vidcheck.sources.addresses import is_archive_name
from vidcheck.sources.archives.formats import is_parquet
from vidcheck.sources.archives.parquet import holds_videos
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.folders import is_apple_double, is_frame_name, is_video_name
from vidcheck.sources.lists.rows import Row
from vidcheck.sources.storage import urls
from vidcheck.sources.storage.connections import require_library
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.sources.storage.urls import is_url, public
from vidcheck.system.wording import count_of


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


class Collector:
    def __init__(self, corpus: Corpus, root: str | None) -> None:
        self.corpus, self.root, self.kind = corpus, root, _KINDS[corpus.kind]
        self.bases: set[str] = set()  # the folders from which the root is worked out
        self._other_endings: Counter[str] = Counter()
        self._apple_doubles = 0
        self._schemes: set[str] = set()  # whose library is there

    def finish(self) -> Corpus:
        corpus = self.corpus
        corpus.root = (
            public(self.root or "", is_folder=True) or addresses.common_root(self.bases) or os.getcwd()
        )
        if passed_over := self._other_endings:
            endings = ", ".join(ending or "no ending" for ending, _ in passed_over.most_common(4))
            files = count_of(passed_over.total(), "file")
            corpus.remarks.append(
                f"Passed over {files} without a {self.kind.file_noun}'s ending ({endings})."
            )
        if self._apple_doubles:
            files = count_of(self._apple_doubles, "file")
            corpus.remarks.append(f"Passed over {files} of macOS's attributes (._NAME).")
        return corpus

    def add_file(self, location: str) -> None:
        """Add a video or an archive."""
        address = self.note(location)
        archive, member = addresses.split_member(address)
        if self.is_archive(address) and not member:
            self.corpus.archives.setdefault(address)
        else:
            self.corpus.add(address)
        self.bases.add(addresses.folder_of(archive))

    def is_archive(self, name: str) -> bool:
        return self.corpus.kind == "video" and is_archive_name(name)

    def note(self, location: str, place: StoredFile | None = None) -> str:
        """Return a location's address, and keep for fetching what must not be stored with that."""
        if not is_url(location):
            return location
        if self.corpus.kind != "video":
            raise UsageError(f"folders of frames must be local, and {public(location)} is not")
        if (scheme := location.partition(":")[0]) not in self._schemes:
            require_library(location)
            self._schemes.add(scheme)
        archive, member = addresses.split_member(location)
        if member and place is None:
            return f"{self.note(archive)}#{member}"
        address = public(location)
        if (known := self.corpus.places.get(address)) and place is None:
            if location in (address, known.location):
                return address
            _refuse_if_two_files(known, StoredFile(location, None, known.timeout_seconds))
        if place or address != location:
            self.corpus.places[address] = place or StoredFile(location, None, self.corpus.timeout_seconds)
        return address

    def holds_videos(self, location: str) -> bool:
        """Return whether a file is an archive of videos. A Parquet file may only name them."""
        if not self.is_archive(location) or not is_parquet(location):
            return self.is_archive(location)
        place = self.corpus.stored_file_at(self.note(location))
        if is_url(location):
            self.corpus.places[place.address] = place  # so that what is fetched now is not fetched again
        try:
            return self.corpus.listings.has(place) or holds_videos(place)
        except OverLimitError as error:
            raise UsageError(f"{place.address}: {error}") from None
        except (BadFileError, OSError):
            return True  # its record will say what is wrong

    def is_found_archive(self, name: str) -> bool:
        """Return whether a file in a folder is an archive, and not Hugging Face's list of that folder."""
        return self.is_archive(name) and os.path.basename(urls.name_of(name)) != "metadata.parquet"

    def pass_over(self, name: str) -> None:
        if is_apple_double(name):
            self._apple_doubles += 1
            return
        self._other_endings[os.path.splitext(urls.name_of(name))[1].lower()] += 1

    def spool(self, pipe: IO[bytes]) -> str:
        spool = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, so no kill leaves it behind)
        self.corpus.spools.append(spool)
        shutil.copyfileobj(pipe, spool)
        spool.flush()
        return f"/proc/self/fd/{spool.fileno()}"

    def add_found(self, folder: str, name: str) -> None:
        if is_apple_double(name):
            self.pass_over(name)
        elif self.kind.is_wanted(name):
            self.corpus.add(self.kind.location_of(folder, name))
        elif self.is_found_archive(name):
            self.corpus.archives.setdefault(os.path.join(folder, name))
        else:
            self.pass_over(name)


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
