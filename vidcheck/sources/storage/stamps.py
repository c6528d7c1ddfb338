"""What any storage says of a file, and how it fails."""

from typing import NamedTuple, Protocol

from vidcheck.sources.storage.fetched import Fetched

NO_LENGTH = "the server stated no length, so the transfer may have been cut"


class StorageError(OSError):
    """A refusal, throttling or a timeout, which says nothing of the file."""


class RefusedError(StorageError):
    """Status 403, which S3 also gives for an absent key to those who may not list the bucket."""


class Stamp(NamedTuple):
    """What shows, without reading an item, whether it is still the one of a record."""

    changed_at_ns: int = 0
    bytes: int | None = None
    mtime_ns: int | None = None
    frame_names: frozenset[str] | None = None
    etag: str | None = None  # of an object in remote storage, with its size


class RemoteFile(Protocol):
    """What a transfer needs of a `StoredFile`, and what it notes there."""

    location: str
    timeout_seconds: float
    may_be_cut: bool
    fetched: Fetched | None

    def stamp(self) -> Stamp: ...
