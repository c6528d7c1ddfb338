"""Gather single files, folders and lists, and make a corpus of them."""

import dataclasses
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Container
from typing import IO

from vidcheck.errors import BadFileError, OverLimitError, UsageError
from vidcheck.results.settings import Kind
from vidcheck.sources import addresses, expectations
from vidcheck.sources.addresses import Address, AddressIndex, is_archive_name
from vidcheck.sources.archives.formats import is_parquet
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.archives.parquet import holds_videos
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.folders import is_apple_double, is_frame_name, is_video_name, walk
from vidcheck.sources.lerobot import metadata
from vidcheck.sources.lerobot.tables import Camera
from vidcheck.sources.lists.rows import RowTally
from vidcheck.sources.lists.video_list import VideoList
from vidcheck.sources.storage import urls
from vidcheck.sources.storage.connections import require_library
from vidcheck.sources.storage.files import Storage
from vidcheck.sources.storage.stamps import Stamp
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.sources.storage.urls import is_url, public
from vidcheck.system.wording import count_of


class Collector:
    """A corpus while its sources are being searched."""

    def __init__(self, kind: Kind, storage: Storage, listings: Listings, named: Container[str] = ()) -> None:
        """`named` are files that will be added whatever their names are."""
        self._named = named
        self.kind, self.storage, self._listings = kind, storage, listings
        self.sources: list[str] = []
        self.bases: set[str] = set()  # the folders from which the root is worked out
        self._folders: list[str] = []
        self._linked_folders: list[str] = []
        self._loose: AddressIndex[None] = AddressIndex()
        self._archives: dict[str, None] = {}
        self._lists: list[VideoList] = []
        self._cameras: dict[Address, Camera] = {}
        self._remarks: list[str] = []
        self._unread_rows = 0
        self._spools: list[IO[bytes]] = []
        self._other_endings: Counter[str] = Counter()
        self._apple_doubles = 0
        self._schemes: set[str] = set()  # whose library is there

    def corpus(self, root: str) -> Corpus:
        remarks = list(self._remarks)
        if passed_over := self._other_endings:
            endings = ", ".join(ending or "no ending" for ending, _ in passed_over.most_common(4))
            files, noun = count_of(passed_over.total(), "file"), "video" if self.kind == "video" else "frame"
            remarks.append(f"Passed over {files} without a {noun}'s ending ({endings}).")
        if self._apple_doubles:
            files = count_of(self._apple_doubles, "file")
            remarks.append(f"Passed over {files} of macOS's attributes (._NAME).")
        return Corpus(
            kind=self.kind,
            root=root,
            sources=tuple(self.sources),
            folders=tuple(self._folders),
            linked_folders=tuple(self._linked_folders),
            loose=self._loose,
            archives=self._archives,
            lists=tuple(self._lists),
            cameras=self._cameras,
            storage=self.storage,
            listings=self._listings,
            remarks=tuple(remarks),
            unread_rows=self._unread_rows,
            spools=tuple(self._spools),
        )

    def note(self, location: str, stamp: Stamp | None = None) -> str:
        """Return a file's address, once it is known that a file there can be checked. Raises UsageError."""
        if not is_url(location):
            return location
        if self.kind != "video":
            raise UsageError(f"folders of frames must be local, and {public(location)} is not")
        if (scheme := location.partition(":")[0]) not in self._schemes:
            require_library(location)
            self._schemes.add(scheme)
        return self.storage.note(location, stamp)

    def add_file(self, location: str, member: str | None = None) -> None:
        """Add a video, an archive or one member of an archive."""
        address = Address(self.note(location), member)
        if member is None and self.is_archive(address.base):
            self._archives.setdefault(address.base)
        else:
            self._loose.add(address, None)
        self.bases.add(addresses.folder_of(address.base))

    def add_folder(self, top: str) -> None:
        """Add all that lies below a local folder."""
        if self.add_dataset(top):
            return
        self._folders.append(top)
        self.bases.add(top)
        datasets = []
        for folder, names in walk(top):
            if os.path.islink(folder):
                self._linked_folders.append(os.path.realpath(folder))
            if names is None:
                self._loose.add(Address(folder), None)  # its record will say why it cannot be read
                continue
            self._add_files_of(folder, names)
            if folder.endswith("/meta") and "info.json" in names and folder != f"{top}/meta":
                datasets.append(os.path.dirname(folder))
        for dataset in datasets:
            if dataset.startswith(f"{top}/"):
                self.add_dataset(dataset)
        if self.kind == "frame-folder" and Address(top) in self._loose:
            self.bases.add(os.path.dirname(top))  # so that the item has a name

    def add_remote_folder(self, folder: StoredFile, files: list[StoredFile]) -> None:
        """Add the files that were listed below a URL."""
        top = urls.name_of(folder.address).rstrip("/")
        self._folders.append(top)
        self.bases.add(top)
        for stored in files:
            address = self.note(stored.location, stored.known_stamp)
            if (is_video_name(address) or self._is_found_archive(address)) and not is_apple_double(address):
                self.add_file(address)
            else:
                self.pass_over(address)

    def add_dataset(self, top: str) -> bool:
        """Add a folder's videos if it is a LeRobot dataset, and return whether it is."""
        try:
            dataset = self.kind == "video" and metadata.read_dataset(
                top, lambda at: StoredFile(at, None, self.storage.timeout_seconds)
            )
        except PermissionError:
            return False  # the folder's record will say so
        if not dataset:
            return False
        top = urls.name_of(public(top))
        self.bases.add(top)
        self._folders.append(top)
        for location, camera in dataset.cameras.items():
            address = Address(self.note(location))
            self._loose.add(address, None)
            self._cameras[address] = camera
        tables = tuple(f"{top}/{folder}/" for folder in ("data", "meta"))
        self._archives = {address: None for address in self._archives if not address.startswith(tables)}
        if dataset.unlisted_episodes:
            self._unread_rows += dataset.unlisted_episodes
            episodes = count_of(dataset.unlisted_episodes, "episode")
            self._remarks.append(f"Not checked: {episodes} that {top} counts, and does not describe.")
        return True

    def add_list(self, video_list: VideoList) -> None:
        """Add a list, which is read to its end for its archives, its secrets and its unclear rows."""
        stored, tally = video_list.stored, RowTally()
        if stored.is_guess and stored.meaning in (expectations.SECONDS, expectations.SECONDS_OR_FRAMES):
            self._remarks.append(
                f"{stored.source} was read as paths with a label and a range in seconds; see --list-format."
            )
        common_dir, has_secrets = None, False

        def note_url(url: str) -> None:
            nonlocal has_secrets
            has_secrets |= self.note(url) != url

        for row in video_list.rows(note_url):
            tally.add(row)
            has_secrets = has_secrets or urls.holds_secret(str(row.raw))  # in any column
            for address in row.paths:
                if not address.is_remote:
                    common_dir = _widened(common_dir, address.base, stored.base_dir)
                if self.kind == "video" and address.is_archive:
                    self._archives.setdefault(address.base)
        self._remarks += tally.remarks(stored.source)
        self._unread_rows += tally.unread
        self.bases.add(os.path.normpath(common_dir) if common_dir else stored.base_dir)
        self._lists.append(dataclasses.replace(video_list, has_secrets=has_secrets))

    def is_archive(self, name: str) -> bool:
        return self.kind == "video" and is_archive_name(name)

    def holds_videos(self, location: str) -> bool:
        """Return whether a file is an archive of videos. A Parquet file may only name them."""
        if not self.is_archive(location) or not is_parquet(location):
            return self.is_archive(location)
        stored = self.storage.file_at(self.note(location))
        try:
            return self._listings.has(stored) or holds_videos(stored)
        except OverLimitError as error:
            raise UsageError(f"{stored.address}: {error}") from None
        except (BadFileError, OSError):
            return True  # its record will say what is wrong

    def pass_over(self, name: str) -> None:
        if is_apple_double(name):
            self._apple_doubles += 1
        else:
            self._other_endings[os.path.splitext(urls.name_of(name))[1].lower()] += 1

    def spool(self, pipe: IO[bytes]) -> str:
        """Copy a stream, and return a path at which it can be read for as long as the corpus is open."""
        spool = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, so no kill leaves it behind)
        self._spools.append(spool)
        shutil.copyfileobj(pipe, spool)
        spool.flush()
        return f"/proc/self/fd/{spool.fileno()}"

    def _add_files_of(self, folder: str, names: list[str]) -> None:
        is_wanted = is_video_name if self.kind == "video" else is_frame_name
        for name in names:
            if is_apple_double(name) or not (is_wanted(name) or self._is_found_archive(name)):
                if (path := os.path.join(folder, name)) not in self._named:
                    self.pass_over(name)
                if not os.path.exists(path):  # a folder there would be searched
                    self._linked_folders.append(os.path.realpath(path))
            elif not is_wanted(name):
                self._archives.setdefault(os.path.join(folder, name))
            elif self.kind == "video":
                self._loose.add(Address(os.path.join(folder, name)), None)
        if self.kind == "frame-folder" and any(map(is_frame_name, names)):
            self._loose.add(Address(folder), None)

    def _is_found_archive(self, name: str) -> bool:
        """Return whether a file in a folder is an archive, and not Hugging Face's list of that folder."""
        return self.is_archive(name) and os.path.basename(urls.name_of(name)) != "metadata.parquet"


def _widened(common_dir: str | None, path: str, base_dir: str) -> str:
    """Return the folder, with its slash, that holds this path and all in `common_dir`."""
    if common_dir is not None and path.startswith(common_dir):
        return common_dir
    # Paths below the base keep the names that the list gives them.
    folder = base_dir if path.startswith(f"{base_dir}/") else os.path.dirname(path)
    return os.path.join(os.path.commonpath([folder, common_dir or folder]), "")
