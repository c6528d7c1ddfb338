"""A file where it is stored: on this machine, or behind a URL."""

import os
import stat
from dataclasses import dataclass, field
from typing import IO, Any

from vidcheck.errors import BadFileError
from vidcheck.sources.storage import transfers
from vidcheck.sources.storage.fetched import Fetched
from vidcheck.sources.storage.stamps import NO_LENGTH, RefusedError, Stamp, StorageError
from vidcheck.sources.storage.urls import is_url, public

__all__ = ["NO_LENGTH", "RefusedError", "Stamp", "StorageError", "StoredFile", "local_stamp"]


def local_stamp(path: str) -> Stamp:
    facts = os.stat(path)
    return Stamp(facts.st_ctime_ns, facts.st_size, facts.st_mtime_ns)


@dataclass
class StoredFile:
    """Its methods raise OSError, which for a URL is FileNotFoundError only if the server says so."""

    location: str = field(repr=False)  # a URL may hold a password or a signature
    known_stamp: Stamp | None = None
    timeout_seconds: float = 30.0
    may_be_cut: bool = field(default=False, compare=False)  # it was sent with nothing that marks its end
    fetched: Fetched | None = field(default=None, compare=False, repr=False)  # for the next seekable reading

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"fetched": None}  # an open file stays in its process

    @property
    def address(self) -> str:
        return public(self.location)

    def stamp(self) -> Stamp:
        """Return its stamp, which is taken once so that it is never later than the bytes that were read."""
        if self.known_stamp is None and is_url(self.location):
            self.known_stamp = transfers.stamp_of(self)
        self.known_stamp = self.known_stamp or local_stamp(self.location)
        return self.known_stamp

    def blamed(self, damage: BadFileError) -> Exception:
        """Return the error to raise for damage in what was read, which may be the transfer's."""
        return StorageError(f"{NO_LENGTH} ({damage})") if self.may_be_cut else damage

    def confirm_end_of_list(self, path: str) -> None:
        """Raise StorageError if nothing marked the end of a list, and its copy at `path` stops in a row."""
        if not self.may_be_cut:
            return
        with open(path, "rb") as copy:
            copy.seek(max(0, os.path.getsize(path) - 8))
            if not copy.read().rstrip(b"\0").endswith((b"\n", b"]", b"PAR1")):
                raise StorageError(f"{NO_LENGTH}, and it ends inside a row")

    def open(self, *, seekable: bool = False) -> IO[bytes]:
        self.stamp()
        if is_url(self.location):
            return transfers.opened(self, seekable)
        if not stat.S_ISREG(os.stat(self.location).st_mode):  # opening a pipe would wait for ever
            raise IsADirectoryError("not a regular file, but a folder, pipe, socket or device")
        return open(self.location, "rb")
