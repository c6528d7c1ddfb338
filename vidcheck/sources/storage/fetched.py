"""The parts of a remote file that have been fetched, kept in scratch so that none is fetched twice."""

import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from vidcheck.sources.storage.scratch import refuse_if_no_room

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# What is read twice is read first: a Parquet file's footer, and the first cells of its columns.
_MAX_PARTS_BYTES = 256 << 20
_MAX_WAITING_FILES = 128  # each holds a descriptor
_SHARE_OF_FREE_SPACE = 0.25

_waiting: "weakref.WeakSet[Fetched]" = weakref.WeakSet()
_waiting_lock = threading.Lock()


class Fetched:
    """A sparse file without a name, in which each part lies at its own offset."""

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._spans: list[range] = []
        self._held_bytes = 0

    @classmethod
    def whole(cls, source: io.RawIOBase, size_bytes: int | None) -> "Fetched":
        """Copy a stream to its end. Raises OverLimitError if it would not fit."""
        refuse_if_no_room(size_bytes)
        copy = cls(0)
        shutil.copyfileobj(source, copy._file)
        copy._file.flush()
        copy.size_bytes = copy._held_bytes = copy._file.tell()
        copy._spans.append(range(copy.size_bytes))
        return copy

    def read(self, start: int, stop: int, fetch: Callable[[int, int], bytes]) -> bytes:
        """Return the bytes from `start`, which may end before `stop`. Those not held are fetched."""
        for span in self._spans:
            if start in span:
                return os.pread(self._file.fileno(), min(stop, span.stop) - start, start)
        data = fetch(start, min([stop, *(span.start for span in self._spans if span.start > start)]))
        held_bytes = self._held_bytes + len(data)
        if held_bytes <= _MAX_PARTS_BYTES and held_bytes <= _room_bytes():
            written = os.pwrite(self._file.fileno(), data, start)
            self._spans.append(range(start, start + written))
            self._held_bytes += written
        return data

    def may_wait(self) -> bool:
        """Count it among those that wait for a later reading, and return whether there is room for it."""
        with _waiting_lock:
            _waiting.add(self)
            held_bytes = sum(one._held_bytes for one in _waiting)
            return len(_waiting) <= _MAX_WAITING_FILES and held_bytes <= _room_bytes()


class FetchedReader(io.RawIOBase):
    """A remote file in which one can seek."""

    def __init__(self, fetched: Fetched, fetch: Callable[[int, int], bytes]) -> None:
        self._fetched, self._fetch, self._position = fetched, fetch, 0

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        stop = min(self._position + len(view), self._fetched.size_bytes)
        while self._position < stop:
            data = self._fetched.read(self._position, stop, self._fetch)
            view[filled : filled + len(data)] = data
            filled += len(data)
            self._position += len(data)
        return filled

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._fetched.size_bytes}
        self._position = origins[whence] + offset
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def _room_bytes() -> float:
    return shutil.disk_usage(tempfile.gettempdir()).free * _SHARE_OF_FREE_SPACE
