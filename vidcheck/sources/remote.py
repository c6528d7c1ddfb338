"""URLs, through fsspec. Every failure leaves here as an OSError whose text holds no secret."""

import contextlib
import io
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any, cast
from urllib.parse import quote

from vidcheck.errors import UsageError
from vidcheck.sources.places import Place, Stamp
from vidcheck.sources.scratch import refuse_if_no_room
from vidcheck.sources.urls import is_http, public, without_secrets

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_PACKAGES = {"gs": "gcsfs", "gcs": "gcsfs", "hf": "huggingface_hub"}  # beyond the extra
_SCHEMES = ("http", "https", "s3", *_PACKAGES)
_VERSION_KEYS = ("ETag", "etag", "blob_id", "Last-Modified")  # S3 and HTTP, Google, Hugging Face, HTTP
_BLOCK_BYTES = 8 << 20
_HTTP_TRIES = 4
# A library takes up to a minute to give up on a server that is down, and must not do so for each video.
_FAILURES_UNTIL_DOWN, _DOWN_SECONDS = 3, 30.0

_failures_in_a_row: Counter[str] = Counter()  # both by host
_down_until: dict[str, float] = {}


class StorageError(OSError):
    """A refusal, throttling or a timeout, which says nothing of the file."""


def require_library(url: str) -> None:
    """Raises UsageError, with the command that installs what is missing."""
    scheme = url.partition(":")[0].lower()
    if scheme not in _SCHEMES:
        raise UsageError(f"{public(url)}: vidcheck reads file, {', '.join(_SCHEMES)}, but not {scheme}://")
    try:
        import fsspec

        fsspec.get_filesystem_class(scheme)
        if is_http(url):
            import aiohttp_retry  # noqa: F401
    except ImportError:
        command = f"pip install 'vidcheck[remote]' {_PACKAGES.get(scheme, '')}".strip()
        raise UsageError(f"{scheme}:// needs the extra `remote`: {command}") from None


def stamp_of(place: Place) -> Stamp:
    with _translated(place):
        return _stamp(_filesystem(place).info(_request_url(place)))


def files_under(place: Place, is_pattern: bool) -> list[Place]:
    """In order, with the stamps that the listing gives."""
    filesystem, url = _filesystem(place), _request_url(place)
    strictly = {"on_error": "raise"} if is_http(url) else {}  # or a folder that fails would pass for empty
    with _translated(place):
        found = (filesystem.glob if is_pattern else filesystem.find)(url, detail=True, **strictly)
    prefix = "" if is_http(url) else url.partition(":")[0] + "://"
    return [
        Place(prefix + name, None if is_http(url) else _stamp(facts), place.timeout_seconds)
        for name, facts in sorted(found.items())
        if facts["type"] == "file"
    ]


def tree_under(folder: Place) -> tuple[list[str], list[Place]]:
    """Return the addresses of all subfolders, empty ones too, and all files with their stamps.

    Raises StorageError if any part cannot be listed.
    """
    filesystem, top = _filesystem(folder), _request_url(folder)
    prefix = "" if is_http(top) else top.partition(":")[0] + "://"
    folders: set[str] = set()
    files: dict[str, Place] = {}
    waiting = [top]
    while waiting:
        url = waiting.pop()
        with _translated(folder):
            entries = filesystem.ls(url, detail=True)
        for facts in entries:
            location = prefix + facts["name"]
            if location.rstrip("/") == url.rstrip("/"):
                continue
            if facts["type"] == "file":
                files[location] = Place(
                    location, None if is_http(top) else _stamp(facts), folder.timeout_seconds
                )
            elif (address := public(location).rstrip("/")) not in folders:
                folders.add(address)
                waiting.append(location)
    for place in files.values():
        place.stamp()
    return sorted(folders), [files[location] for location in sorted(files)]


def opened(place: Place, seekable: bool) -> IO[bytes]:
    filesystem, url, size = _filesystem(place), _request_url(place), place.stamp().bytes
    with _translated(place):
        if not is_http(url):
            file = filesystem.open(
                url, block_size=_BLOCK_BYTES, cache_type="none" if seekable else "readahead"
            )
        elif seekable and size and _serves_ranges(filesystem, url, size):
            file = filesystem.open(url, size=size, cache_type="none")
        else:
            file = filesystem.open(url, size=size or 1, block_size=0)
            return _copied(place, _Reader(place, file)) if seekable else _buffered(_Reader(place, file))
    return cast(IO[bytes], _Reader(place, file)) if seekable else _buffered(_Reader(place, file))


class _Reader(io.RawIOBase):
    def __init__(self, place: Place, file: Any) -> None:
        self._place, self._file = place, file

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        with _translated(self._place):
            data = self._file.read(len(view))
            if not data and len(view) and self.tell() < (self._place.stamp().bytes or 0):
                raise ConnectionError("the server stopped before the end of the file")
        view[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def tell(self) -> int:
        return int(self._file.tell())

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


def _buffered(reader: _Reader) -> IO[bytes]:
    return io.BufferedReader(reader, 1 << 20)


def _copied(place: Place, reader: _Reader) -> IO[bytes]:
    with reader:
        refuse_if_no_room(place.stamp().bytes)
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(reader, copy)
    return copy


def _serves_ranges(filesystem: Any, url: str, size: int) -> bool:
    try:
        with filesystem.open(url, size=size, cache_type="none") as file:
            file.seek(size - 1)
            return bool(file.read(1))
    except ValueError:  # fsspec's answer to a server that ignores the range
        return False


def _stamp(facts: dict[str, Any]) -> Stamp:
    version = next((str(facts[key]).strip('"') for key in _VERSION_KEYS if facts.get(key)), None)
    return Stamp(bytes=facts["size"], etag=version and f"{facts['size']}:{version}")


def _request_url(place: Place) -> str:
    """What is escaped stays as it is, since a signature covers the very spelling."""
    return (
        quote(os.fsencode(place.location), "%/:?&=@+,;!$'()*[]~")
        if is_http(place.location)
        else place.location
    )


def _filesystem(place: Place) -> Any:
    require_library(place.location)
    import fsspec

    if is_http(place.location):
        client = {"timeout_seconds": place.timeout_seconds}
        return fsspec.filesystem(
            "http", get_client=_http_client, client_kwargs=client, encoded=True, simple_links=False
        )
    return fsspec.filesystem(place.location.partition(":")[0].lower(), use_listings_cache=False)


async def _http_client(timeout_seconds: float, **_: object) -> Any:
    """fsspec's own tries nothing twice, and ends any transfer after five minutes."""
    import aiohttp
    from aiohttp_retry import ExponentialRetry, RetryClient

    timeout = aiohttp.ClientTimeout(sock_connect=timeout_seconds, sock_read=timeout_seconds)
    passing: set[type[Exception]] = {aiohttp.ClientConnectionError, TimeoutError}
    retries = ExponentialRetry(_HTTP_TRIES, statuses={408, 429}, exceptions=passing)
    return RetryClient(timeout=timeout, trust_env=True, retry_options=retries)


@contextlib.contextmanager
def _translated(place: Place) -> Iterator[None]:
    host = "/".join(place.address.split("/")[:3])
    if time.monotonic() < _down_until.get(host, 0):
        raise StorageError(f"{host} has failed to answer {_FAILURES_UNTIL_DOWN} times in a row")
    try:
        yield
    except (StorageError, UsageError):
        raise
    except Exception as error:  # each file system has its own
        # Over HTTP, fsspec calls a file not found whatever went wrong.
        cause = (
            error.__cause__
            if is_http(place.location)
            and isinstance(error.__cause__, Exception)
            and isinstance(error, FileNotFoundError)
            else error
        )
        status = getattr(cause, "status", None)
        if status in (404, 410) or isinstance(cause, FileNotFoundError):
            raise FileNotFoundError("the server has no such file") from None
        if any(word in kind.__name__ for kind in type(cause).__mro__ for word in ("Connect", "Timeout")):
            _failures_in_a_row[host] += 1
            if _failures_in_a_row[host] >= _FAILURES_UNTIL_DOWN:
                _down_until[host] = time.monotonic() + _DOWN_SECONDS
        said = f"HTTP status {status}" if status else f"{type(cause).__name__}: {without_secrets(str(cause))}"
        raise StorageError(f"{host} did not give it ({said.rstrip(': ')})") from None
    _failures_in_a_row[host] = 0
