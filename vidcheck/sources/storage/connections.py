"""fsspec's file systems, and their failures as an OSError whose text holds no secret."""

import contextlib
import email.utils
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from vidcheck.errors import UsageError
from vidcheck.sources.storage.stamps import RefusedError, RemoteFile, StorageError
from vidcheck.sources.storage.urls import is_http, public, without_secrets

_PACKAGES = {"gs": "gcsfs", "gcs": "gcsfs", "hf": "huggingface_hub"}  # beyond the extra
_SCHEMES = ("http", "https", "s3", *_PACKAGES)
_HTTP_TRIES = 4
# A library takes up to a minute to give up on a server that is down, and must not do so for each video.
_FAILURES_UNTIL_DOWN, _DOWN_SECONDS = 3, 30.0
# The Hub answers for a private repository as for one that is not there.
_HIDDEN_ON_THE_HUB = {"RepositoryNotFoundError", "BucketNotFoundError"}
_S3_HINT = "; without s3:ListBucket, S3 also refuses a key that does not exist"

_failures_in_a_row: Counter[str] = Counter()  # both by host
_down_until: dict[str, float] = {}
_failures_lock = threading.Lock()


def require_library(url: str) -> None:
    """Raise UsageError, with the command that installs it, if a URL's library is missing."""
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


def request_url(stored: RemoteFile) -> str:
    """Return the URL to request. Escapes stay as they are, since a signature covers the spelling."""
    return (
        quote(os.fsencode(stored.location), "%/:?&=@+,;!$'()*[]~")
        if is_http(stored.location)
        else stored.location
    )


def filesystem_of(stored: RemoteFile) -> Any:
    require_library(stored.location)
    import fsspec

    if is_http(stored.location):
        client = {"timeout_seconds": stored.timeout_seconds}
        return fsspec.filesystem(
            "http", get_client=_http_client, client_kwargs=client, encoded=True, simple_links=False
        )
    return fsspec.filesystem(stored.location.partition(":")[0].lower(), use_listings_cache=False)


def retry_after_seconds(header: str) -> float:
    """Return the wait that a Retry-After header asks for, as seconds or as a date. It is 0 for nonsense."""
    if header.strip().isdecimal():
        return float(header)
    try:
        return max(0.0, email.utils.parsedate_to_datetime(header).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0.0


async def _http_client(timeout_seconds: float, **_: object) -> Any:
    """fsspec's own tries nothing twice, and ends any transfer after five minutes."""
    import aiohttp
    from aiohttp_retry import ExponentialRetry, RetryClient

    class Retries(ExponentialRetry):
        def get_timeout(self, attempt: int, response: aiohttp.ClientResponse | None = None) -> float:
            asked_seconds = 0.0
            if response is not None:
                asked_seconds = retry_after_seconds(response.headers.get("Retry-After", ""))
                response.release()  # or it would hold its connection during the wait
            return max(super().get_timeout(attempt), min(asked_seconds, timeout_seconds))

    timeout = aiohttp.ClientTimeout(sock_connect=timeout_seconds, sock_read=timeout_seconds)
    passing: set[type[Exception]] = {aiohttp.ClientConnectionError, TimeoutError}
    retries = Retries(_HTTP_TRIES, statuses={408, 429}, exceptions=passing)
    return RetryClient(timeout=timeout, trust_env=True, retry_options=retries)


@contextlib.contextmanager
def translated(stored: RemoteFile) -> Iterator[None]:
    """Raise a library's failure as FileNotFoundError or StorageError, and leave a dead host alone."""
    host = "/".join(public(stored.location.partition("?")[0]).split("/")[:3])
    if time.monotonic() < _down_until.get(host, 0):
        raise StorageError(f"{host} has failed to answer {_FAILURES_UNTIL_DOWN} times in a row")
    try:
        yield
    except (StorageError, UsageError):
        raise
    except Exception as error:  # each file system has its own
        cause = error
        # Over HTTP, fsspec calls a file not found whatever went wrong.
        if is_http(host) and isinstance(error, FileNotFoundError) and isinstance(error.__cause__, Exception):
            cause = error.__cause__
        _count(host, has_failed=_is_no_answer(cause))
        raise _os_error(host, cause) from None
    _count(host, has_failed=False)


def _count(host: str, has_failed: bool) -> None:
    with _failures_lock:
        _failures_in_a_row[host] = _failures_in_a_row[host] + 1 if has_failed else 0
        if _failures_in_a_row[host] >= _FAILURES_UNTIL_DOWN:
            _down_until[host] = time.monotonic() + _DOWN_SECONDS


def _is_no_answer(error: Exception) -> bool:
    """Return whether the host is down, or still throttles after all the waits that it asked for."""
    is_down = any("Connect" in name or "Timeout" in name for name in _class_names(error))
    return is_down or getattr(error, "status", None) == 429


def _os_error(host: str, error: Exception) -> OSError:
    said, status = without_secrets(str(error)), getattr(error, "status", None)
    if _HIDDEN_ON_THE_HUB & _class_names(error.__cause__):
        return StorageError(f"{host} did not give it: {said}")
    if status in (404, 410) or isinstance(error, FileNotFoundError):
        return FileNotFoundError("the server has no such file")
    reason = f"HTTP status {status}" if status else f"{type(error).__name__}: {said}".rstrip(": ")
    if status == 403 or isinstance(error, PermissionError):
        return RefusedError(f"{host} did not give it ({reason}){_S3_HINT if host.startswith('s3:') else ''}")
    return StorageError(f"{host} did not give it ({reason})")


def _class_names(error: BaseException | None) -> set[str]:
    """Return the names of the error's class and its bases, since their library may not be installed."""
    return {kind.__name__ for kind in type(error).__mro__}
