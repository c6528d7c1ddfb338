"""What a run's corpus holds now, whether it was checked or not, and whether it is what was checked."""

import bisect
import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import unquote

from vidcheck.curation.lists import lists_of, open_run_list
from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, UsageError
from vidcheck.results.journal import CorpusName
from vidcheck.results.manifests import PIPE_PREFIXES, Manifest
from vidcheck.results.records import Record
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address, is_archive_name
from vidcheck.sources.archives.listing import Listing, Listings
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.discovery import STDIN, find_corpus
from vidcheck.sources.folders import walk
from vidcheck.sources.items import FrameFolder, Item, video_at
from vidcheck.sources.lerobot.tables import Camera
from vidcheck.sources.lists.detection import is_list
from vidcheck.sources.storage import remote
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.sources.storage.urls import is_url, name_of, without_file_scheme
from vidcheck.system.files import stream_digest

_REQUESTS_AT_ONCE = 16
_FILES_QUEUED = 1024


class Tree(NamedTuple):
    folders: list[str]
    files: dict[str, None]  # in order


class Inventory:
    """The run's sources are searched again, since an item that was never checked has no record.

    A source that cannot be reached is known only by its records.
    """

    def __init__(self, runs: MergedRuns) -> None:
        self.runs, self.lists = runs, lists_of(runs)
        # A run folder may be read on a machine that lacks the videos.
        self.is_on_this_machine = is_url(runs.root) or os.path.exists(runs.root)
        self.found: dict[str, None] = {}  # the loose items of the sources that are no lists
        self.cameras: dict[str, Camera] = {}  # by the address of the video
        self.recorded_members: dict[str, list[str]] = defaultdict(list)  # by archive, and has every archive
        self.folders = list(dict.fromkeys(one for manifest in runs.manifests for one in manifest.folders))
        self.unreached_source: str | None = None  # why one of the sources cannot be searched now
        self._lists_of_archives: list[str] = []  # of which a run keeps no copy
        self.manifests = list({manifest.sources_digest: manifest for manifest in runs.manifests}.values())
        self._holds_frame_folders = any(one.settings.kind == "frame-folder" for one in runs.manifests[-1:])
        self._places: dict[str, StoredFile] = {}
        self._run_dir = runs.runs[0].path.absolute()
        self._listings = [Listings(run.path) for run in runs.runs]
        for manifest in self.manifests:
            self._search_again(manifest)
        self._note_signed_urls()
        self._recorded: list[str] = []
        for address in runs.addresses():
            if address.member is not None:
                self.recorded_members[address.base].append(address.member)
            elif self.is_archive(address):
                self.recorded_members.setdefault(address.base, [])
            else:
                self._recorded.append(address.base)

    def corpus_name(self) -> CorpusName:
        """Return what tells this corpus from another, as the journal of a destination stores it."""
        sources = {source for manifest in self.runs.manifests for source in _absolute_sources(manifest)}
        return CorpusName(root=self.runs.root, sources=tuple(sorted(sources)))

    def loose_items(self) -> Iterator[Address]:
        """Yield the items outside archives, but for those that only a list's rows name."""
        return map(Address, dict.fromkeys([*self._recorded, *self.found]))

    def is_archive(self, address: Address) -> bool:
        return address.member is None and not self._holds_frame_folders and is_archive_name(address.base)

    def stored_file_at(self, base: str) -> StoredFile:
        """Return the file at an address. It is the same object each time, so its stamp is taken once."""
        if base not in self._places:
            timeout_seconds = max((one.settings.timeout_seconds for one in self.manifests), default=30.0)
            self._places[base] = StoredFile(base, timeout_seconds=timeout_seconds)
        return self._places[base]

    def item_at(self, address: Address, key: str = "") -> Item:
        if self._holds_frame_folders:
            return FrameFolder(key=key, location=address.base)
        return video_at(str(address), key, self.stored_file_at)

    def version_of(self, base: str) -> str | None:
        """Return a text that changes whenever the file does, or None if none can be had."""
        try:
            stamp = self.stored_file_at(base).stamp()
        except (OSError, UsageError):
            return None
        return (
            stamp.etag if stamp.mtime_ns is None else f"{stamp.bytes}:{stamp.mtime_ns}:{stamp.changed_at_ns}"
        )

    def absent_part(self, seen_before: Iterable[str] = ()) -> str | None:
        """Say what part of the corpus has vanished as it does when its storage is away, if any has.

        A check that ran meanwhile knows no such files, so `seen_before` names those of earlier times.
        """
        if self.unreached_source:
            return self.unreached_source
        known = sorted({*(Address.parse(path).base for path in self.runs.paths()), *seen_before})
        parts = {self.runs.root: known}
        for folder in set(self.folders) - {self.runs.root}:
            start, end = (bisect.bisect_left(known, folder + mark) for mark in ("/", chr(ord("/") + 1)))
            parts[folder] = known[start:end]
        for part, files in parts.items():
            if files and not any(map(self._is_there, files)):
                why = self._storage_errors.get(files[0], "is its storage mounted?")
                return f"none of the videos of {part} can be found ({why})"
        return self._unlisted_file(known)

    def _unlisted_file(self, known: Iterable[str]) -> str | None:
        """Say which remote file exists though its folder does not show it, as behind a maintenance page."""
        tops = tuple(f"{name_of(top)}/" for top in self.folders if is_url(top))
        if not tops:
            return None
        try:
            listed = {unquote(address) for address in self.tree.files}
        except OSError as error:
            return f"{tops[0]} cannot be listed: {error}"
        for base in known:
            if base.startswith(tops) and unquote(base) not in listed and self._is_there(base):
                return f"{base} exists, but the server does not list it, and so may hide other files"
        return None

    @functools.cached_property
    def tree(self) -> Tree:
        """Every folder and every file of the sources. Raises OSError."""
        folders, files = [], dict.fromkeys(self._lists_of_archives)
        for top in self.folders:
            if is_url(top):
                subfolders, places = remote.tree_under(self.stored_file_at(top))
                folders += subfolders
                for place in places:
                    files[self._places.setdefault(place.address, place).address] = None
                continue
            for folder, names in walk(top):
                folders.append(folder)
                files |= dict.fromkeys(os.path.join(folder, name) for name in names or ())
        return Tree(folders, files)

    def _is_there(self, base: str) -> bool:
        if not is_url(base):
            return os.path.exists(base)
        if base in self._storage_errors:
            return False
        try:
            self.stored_file_at(base).stamp()
        except (OSError, UsageError):
            return False
        return True

    @functools.cached_property
    def _storage_errors(self) -> dict[str, OSError]:
        """Why some remote files give no stamp. All are asked side by side, since each costs a request."""
        errors: dict[str, OSError] = {}

        def ask(base: str) -> None:
            try:
                self.stored_file_at(base).stamp()
            except OSError as error:
                errors[base] = error
            except UsageError as error:  # this machine lacks the library
                errors[base] = OSError(str(error))

        urls = [base for base in self._files_to_ask_about() if is_url(base)]
        threads = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            for start in range(0, len(urls), _FILES_QUEUED):
                list(threads.map(ask, urls[start : start + _FILES_QUEUED]))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return errors

    def _files_to_ask_about(self) -> list[str]:
        return [*self._recorded, *self._recorded_archives()]

    def _recorded_archives(self) -> list[str]:
        return [base for base, members in self.recorded_members.items() if members]

    def is_unchanged(self, address: Address, record: Record | None) -> bool | None:
        """Return whether the item is there with the bytes of any record, or None if that cannot be told."""
        if not address.is_remote and not self.is_on_this_machine:
            return None
        item = self.item_at(address)
        try:
            if address.base in self._storage_errors:
                raise self._storage_errors[address.base]
            if record is not None and record.file.digest is not None:
                return item.is_unchanged_since(record)
            item.stamp()
        except OSError as error:
            is_unreachable = address.is_remote and not isinstance(error, FileNotFoundError)
            return None if is_unreachable else False
        return True

    def known_listing(self, base: str) -> Listing | None:
        """Return the members of an archive, if a check has read these very bytes to their end."""
        for listings in self._listings if base not in self._storage_errors else ():
            with contextlib.suppress(OSError, UsageError):
                if listing := listings.known(self.stored_file_at(base)):
                    return listing
        return None

    def read_listing(self, base: str) -> Listing | None:
        """Read an archive for its members. Returns None if its storage does not give it."""
        if base in self._storage_errors:
            return None
        try:
            return self._listings[0].read(self.stored_file_at(base))
        except (OSError, OverLimitError):
            return None

    def member_digests(self, base: str) -> dict[str, str]:
        """Read an archive, and return the digest of each video that it gives."""
        digests = {}
        with contextlib.suppress(BadFileError, OverLimitError, OSError):
            for entry in ArchiveReader().entries(self.stored_file_at(base)):
                if entry.is_video:
                    with contextlib.suppress(BadFileError, OverLimitError, OSError), entry.open() as content:
                        digests[entry.name] = stream_digest(content)
        return digests

    def _search_again(self, manifest: Manifest) -> None:
        listed = {STDIN, *(stored.source for stored in manifest.lists)}
        sources = [source for source in map(without_file_scheme, manifest.sources) if source not in listed]
        with contextlib.chdir(manifest.working_dir if os.path.isdir(manifest.working_dir) else "/"):
            for source in sources:
                if source.startswith(PIPE_PREFIXES):
                    continue
                try:
                    self._add_source(source, manifest)
                except CannotCheckError as error:
                    self.unreached_source = str(error)
                except (UsageError, OSError):
                    pass  # it has gone, which each of its records will show

    def _add_source(self, source: str, manifest: Manifest) -> None:
        corpus = find_corpus(
            [source],
            manifest.root,
            kind=manifest.settings.kind,
            run_dir=self._run_dir,
            timeout_seconds=manifest.settings.timeout_seconds,
        )
        corpus.close()
        path = os.path.abspath(source)
        if os.path.isfile(path) and path not in {*corpus.paths, *corpus.archives} and is_list(path):
            self._lists_of_archives.append(path)
        self.cameras |= corpus.cameras
        self._places |= corpus.places
        for address in map(Address.parse, [*corpus.paths, *corpus.archives]):
            if not address.is_remote and not address.is_local_file:
                continue
            if address.member is not None or self.is_archive(address):
                self.recorded_members.setdefault(address.base, [])
            else:
                self.found[address.base] = None

    def _note_signed_urls(self) -> None:
        """Take from the user's own lists the secrets with which their videos are fetched."""
        for run_list in self.lists:
            if run_list.has_secrets:
                listed = open_run_list(self.runs, run_list)
                for _ in listed.rows():
                    pass
                for address, location in listed.resolver.secret_urls.items():
                    self.stored_file_at(address).location = location


class BriefInventory(Inventory):
    """The inventory for a report, which must neither read an archive through nor ask about each remote video.

    Remote videos are known by their records, and an archive that no check has listed counts as one item.
    """

    def is_unchanged(self, address: Address, record: Record | None) -> bool | None:
        return None if address.is_remote else super().is_unchanged(address, record)

    def read_listing(self, base: str) -> Listing | None:
        return None

    def _files_to_ask_about(self) -> list[str]:
        return self._recorded_archives()  # whose stamps lead to their listings

    def _add_source(self, source: str, manifest: Manifest) -> None:
        if is_url(source):
            self.unreached_source = f"{source} was not searched again"
        else:
            super()._add_source(source, manifest)


def _absolute_sources(manifest: Manifest) -> list[str]:
    piped = [stored for stored in manifest.lists if stored.is_piped]
    sources = [stored.copy for stored in piped]
    for source in map(without_file_scheme, manifest.sources):
        if is_url(source):
            sources.append(source.rstrip("/"))
        elif source != "-" and all(source != stored.source for stored in piped):
            sources.append(os.path.normpath(os.path.join(manifest.working_dir, source)))
    return sources
