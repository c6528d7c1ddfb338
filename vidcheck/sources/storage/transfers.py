"""Reading URLs. Every failure leaves here as an OSError whose text holds no secret."""

import contextlib
import functools
import io
from typing import IO, TYPE_CHECKING, Any, cast

from vidcheck.sources.storage.connections import filesystem_of, request_url, translated
from vidcheck.sources.storage.fetched import Fetched, FetchedReader
from vidcheck.sources.storage.stamps import NO_LENGTH, RemoteFile, Stamp, StorageError
from vidcheck.sources.storage.urls import is_http

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_VERSION_KEYS = ("ETag", "etag", "blob_id", "Last-Modified")  # S3 and HTTP, Google, Hugging Face, HTTP
_BLOCK_BYTES = 8 << 20
_BUFFER_BYTES = 1 << 20
_PARTIAL_CONTENT = 206
_STOPPED_EARLY = "the server stopped before the end of the file"


def stamp_of(stored: RemoteFile) -> Stamp:
    with translated(stored):
        return stamp_from(filesystem_of(stored).info(request_url(stored)))


def opened(stored: RemoteFile, seekable: bool) -> IO[bytes]:
    if seekable:
        fetched = stored.fetched or _first_fetch(stored)
        stored.fetched = fetched if fetched.may_wait() else None
        return cast(IO[bytes], FetchedReader(fetched, _Parts(stored).fetch))
    if is_http(stored.location):
        return io.BufferedReader(WebStream(stored), _BUFFER_BYTES)
    return io.BufferedReader(_Stream(stored, block_size=_BLOCK_BYTES, cache_type="readahead"), _BUFFER_BYTES)


def _first_fetch(stored: RemoteFile) -> Fetched:
    """Ask a web server for the last byte. One that serves no parts answers with the whole file."""
    size_bytes = stored.stamp().bytes
    if not is_http(stored.location):
        return Fetched(size_bytes or 0)
    with WebStream(
        stored, {"Range": f"bytes={size_bytes - 1}-{size_bytes - 1}"} if size_bytes else {}
    ) as stream:
        if size_bytes and stream.response.status == _PARTIAL_CONTENT:
            return Fetched(size_bytes)
        return Fetched.whole(stream, size_bytes)


class _Parts:
    """A remote file, read by ranges. It is opened when the first is wanted."""

    def __init__(self, stored: RemoteFile) -> None:
        self._stored = stored

    @functools.cached_property
    def _file(self) -> Any:
        stored = self._stored
        size = (
            {"size": stored.stamp().bytes} if is_http(stored.location) else {}
        )  # or it would be asked again
        return filesystem_of(stored).open(request_url(stored), cache_type="none", **size)

    def fetch(self, start: int, stop: int) -> bytes:
        with translated(self._stored):
            self._file.seek(start)
            data: bytes = self._file.read(stop - start)
            if not data:
                raise ConnectionError(_STOPPED_EARLY)
        return data[: stop - start]


class _Stream(io.RawIOBase):
    """A remote file, read from its start to its end."""

    _file: Any = None

    def __init__(self, stored: RemoteFile, **options: Any) -> None:
        self._stored = stored
        with translated(stored):
            self._file = filesystem_of(stored).open(request_url(stored), **options)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        with translated(self._stored):
            data = self._file.read(len(view))
            if not data and len(view):
                self._confirm_end()
        view[: len(data)] = data
        return len(data)

    def _confirm_end(self) -> None:
        if self.tell() < (self._stored.stamp().bytes or 0):
            raise ConnectionError(_STOPPED_EARLY)

    def tell(self) -> int:
        return int(self._file.tell())

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()


class WebStream(_Stream):
    def __init__(self, stored: RemoteFile, headers: dict[str, str] | None = None) -> None:
        size_bytes = stored.stamp().bytes
        super().__init__(stored, size=size_bytes or 1, block_size=0, headers=headers or {})
        self.response = self._file.r
        is_chunked = "chunked" in self.response.headers.get("Transfer-Encoding", "").lower()
        stored.may_be_cut = size_bytes is None and self.response.content_length is None and not is_chunked
        self._is_end_in_doubt = stored.may_be_cut

    def _confirm_end(self) -> None:
        """Raise if the body was cut. Where nothing marks its end, a second transfer must get no further."""
        super()._confirm_end()
        if not self._is_end_in_doubt:
            return
        self._is_end_in_doubt = False
        with contextlib.closing(WebStream(self._stored)) as again:
            again._is_end_in_doubt = False
            while again.read(_BUFFER_BYTES):
                if again.tell() > self.tell():
                    raise StorageError(f"{NO_LENGTH}, and a second one gave more")


def stamp_from(facts: dict[str, Any]) -> Stamp:
    version = next((str(facts[key]).strip('"') for key in _VERSION_KEYS if facts.get(key)), None)
    return Stamp(bytes=facts["size"], etag=version and f"{facts['size']}:{version}")
