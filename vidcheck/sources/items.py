"""One thing to check. A new place where items are stored is a new subclass."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Self

import msgspec
from msgspec.structs import replace

from vidcheck.errors import BadFileError, no_permission
from vidcheck.results.records import Finding, Record
from vidcheck.results.settings import Kind
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.expectations import Expectation
from vidcheck.sources.folders import is_frame_name
from vidcheck.sources.storage.scratch import local_copy
from vidcheck.sources.storage.stored_files import Stamp, StoredFile, local_stamp
from vidcheck.sources.storage.urls import name_of
from vidcheck.system.files import file_digest


@dataclass(frozen=True)
class Scratch:
    """Where and how the items that are no local files are copied."""

    folder: str | None = None
    on_progress: Callable[[], None] = lambda: None
    archive_reader: ArchiveReader = field(default_factory=ArchiveReader)


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """One thing to check, with what its lists and tables expect of it."""

    kind: ClassVar[Kind] = "video"  # says who checks it
    key: str  # its `path` in the record
    expectations: tuple[Expectation, ...] = ()  # of the lists and tables that name it

    @property
    def address(self) -> Address:
        """Where it is in the corpus."""
        raise NotImplementedError

    def labelled_like(self, other: "Item") -> Self:
        """Return this item with the expectations of another."""
        return replace(self, expectations=other.expectations)

    def stamp(self) -> Stamp:
        """Return what its storage says of its version, without reading it. Raises OSError."""
        raise NotImplementedError

    def may_be_cut(self) -> bool:
        """Return whether the bytes that were made local came with nothing that marks their end."""
        return False

    def is_unchanged_since(self, record: Record) -> bool | None:
        """Return whether it still has the bytes of the record, or None if its storage cannot say.

        Raises OSError.
        """
        stamp = self.stamp()
        if stamp.mtime_ns is None:
            return None if stamp.etag is None else stamp.etag == record.file.etag
        if stamp.mtime_ns != record.file.mtime_ns:
            return False
        # `cp -p` and rsync give new bytes the old time, but `chmod` touches the file in the same way.
        return True if _is_untouched(stamp, record) else None

    def made_local(self, scratch: Scratch | None = None) -> contextlib.AbstractContextManager[str]:
        """Give an absolute path from which every loader and the reference read the same bytes.

        Raises BadFileError, OverLimitError or OSError.
        """
        raise NotImplementedError


class LocalItem(Item, frozen=True, kw_only=True):
    """An item that is read where it lies."""

    location: str  # absolute

    @property
    def address(self) -> Address:
        return Address(self.location)

    def made_local(self, scratch: Scratch | None = None) -> contextlib.AbstractContextManager[str]:
        return contextlib.nullcontext(self.location)


class VideoFile(LocalItem, frozen=True):
    def stamp(self) -> Stamp:
        return local_stamp(self.location)

    def is_unchanged_since(self, record: Record) -> bool:
        stamp = self.stamp()
        if stamp.bytes != record.file.bytes:
            return False
        if stamp.mtime_ns == record.file.mtime_ns and _is_untouched(stamp, record):
            return True
        # A checkout or a copy gives the same bytes a new time.
        return file_digest(self.location) == record.file.digest


class FrameFolder(LocalItem, frozen=True):
    kind = "frame-folder"

    def stamp(self) -> Stamp:
        with os.scandir(self.location) as entries:
            changes = {entry.name: entry.stat().st_ctime_ns for entry in entries if is_frame_name(entry.name)}
        return Stamp(max(changes.values(), default=0), frame_names=frozenset(changes))

    def is_unchanged_since(self, record: Record) -> bool:
        stamp = self.stamp()
        return _is_untouched(stamp, record) and stamp.frame_names == (record.file.frame_digests or {}).keys()


class RemoteVideo(Item, frozen=True, kw_only=True):
    """A video behind a URL."""

    stored: StoredFile

    @property
    def address(self) -> Address:
        return Address(self.stored.address)

    def stamp(self) -> Stamp:
        return self.stored.stamp()

    def may_be_cut(self) -> bool:
        return self.stored.may_be_cut

    @contextlib.contextmanager
    def made_local(self, scratch: Scratch | None = None) -> Iterator[str]:
        scratch = scratch or Scratch()
        with as_finding():
            size_bytes, source = self.stamp().bytes, self.stored.open()
        with (
            source,
            local_copy(
                source, name_of(self.stored.address), size_bytes, scratch.folder, scratch.on_progress
            ) as path,
        ):
            yield path


class Member(Item, frozen=True, kw_only=True):
    """A video in a tar shard or a Parquet file."""

    archive: StoredFile
    name: str

    @property
    def address(self) -> Address:
        return Address(self.archive.address, self.name)

    def stamp(self) -> Stamp:
        return self.archive.stamp()._replace(bytes=None)

    @contextlib.contextmanager
    def made_local(self, scratch: Scratch | None = None) -> Iterator[str]:
        scratch = scratch or Scratch()
        with as_finding():
            entry = scratch.archive_reader.entry_named(self.archive, self.name, scratch.on_progress)
            source = entry.open()
        with local_copy(source, self.name, entry.size_bytes, scratch.folder, scratch.on_progress) as path:
            del entry, source  # a cell of Parquet is all in memory
            yield path


class LocalCopy(Item, frozen=True, kw_only=True):
    """Another item, which has been fetched ahead."""

    path: str
    original_stamp: Stamp
    original_may_be_cut: bool = False

    def may_be_cut(self) -> bool:
        return self.original_may_be_cut

    def stamp(self) -> Stamp:
        return self.original_stamp

    def made_local(self, scratch: Scratch | None = None) -> contextlib.AbstractContextManager[str]:
        return contextlib.nullcontext(self.path)


class Unreadable(Item, frozen=True, kw_only=True):
    """An item that could not be fetched, or an archive that could not be read to its end."""

    at: Address
    error: Exception

    @property
    def address(self) -> Address:
        return self.at

    def stamp(self) -> Stamp:
        raise OSError(str(self.error))

    def made_local(self, scratch: Scratch | None = None) -> contextlib.AbstractContextManager[str]:
        raise self.error


class FlawedShard(Unreadable, frozen=True, kw_only=True):
    """An archive as a whole, with what the pass over it found. `error` stands for the first finding."""

    findings: tuple[Finding, ...]


def video_at(address: Address, key: str, file_at: Callable[[str], StoredFile] = StoredFile) -> Item:
    """Return the item for a path, a URL or a member of an archive."""
    if address.member is not None:
        return Member(key=key, archive=file_at(address.base), name=address.member)
    if address.is_remote:
        return RemoteVideo(key=key, stored=file_at(address.base))
    return VideoFile(key=key, location=address.base)


def _is_untouched(stamp: Stamp, record: Record) -> bool:
    return stamp.changed_at_ns < (record.checked_at_ns or 0)


@contextlib.contextmanager
def as_finding() -> Iterator[None]:
    """Raise a missing or forbidden file as a fault of the corpus. Other failures stay the storage's."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise BadFileError("missing", "the file does not exist" if error.errno else str(error)) from None
    except (PermissionError, IsADirectoryError) as error:
        raise (no_permission() if error.errno else BadFileError("unreadable", str(error))) from None
