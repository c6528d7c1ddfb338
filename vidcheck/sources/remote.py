"""Reading and listing URLs. Every failure leaves here as an OSError whose text holds no secret."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any, cast
from urllib.parse import unquote, urlsplit

from vidcheck.sources import index_pages, patterns
from vidcheck.sources.connections import filesystem_of, request_url, translated
from vidcheck.sources.fetched import Fetched, FetchedReader
from vidcheck.sources.stored_files import NO_LENGTH, Stamp, StorageError, StoredFile
from vidcheck.sources.urls import is_http, name_of, public, split_query, with_query

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_VERSION_KEYS = ("ETag", "etag", "blob_id", "Last-Modified")  # S3 and HTTP, Google, Hugging Face, HTTP
_BLOCK_BYTES = 8 << 20
_BUFFER_BYTES = 1 << 20
_PARTIAL_CONTENT = 206
_STOPPED_EARLY = "the server stopped before the end of the file"


def stamp_of(place: StoredFile) -> Stamp:
    with translated(place):
        return _stamp(filesystem_of(place).info(request_url(place)))


def files_under(folder: StoredFile) -> list[StoredFile]:
    """Return all files in order, with any stamps that the listing gives.

    Raises StorageError if any part cannot be listed.
    """
    return [place for place in _walk(folder) if not _is_folder(place)]


def files_matching(pattern: StoredFile) -> list[StoredFile]:
    """Return the files that match, or the one that has this very name. Raises as `files_under` does."""
    path, query, _ = split_query(pattern.location)
    top, parts = patterns.split_pattern(path)

    def names_of(place: StoredFile) -> list[str]:
        return name_of(place.location).rstrip("/").split("/")[top.count("/") :]

    def is_worth_listing(folder: StoredFile) -> bool:
        return patterns.may_match_below(names_of(folder), parts)

    folder = StoredFile(with_query(top, query), None, pattern.timeout_seconds)
    try:
        found = _walk(folder, None if parts[0] == patterns.ANY_DEPTH else is_worth_listing)
    except FileNotFoundError:
        return []
    matches = [place for place in found if not _is_folder(place) and patterns.matches(names_of(place), parts)]
    return [place for place in matches if names_of(place) == parts] or matches


def tree_under(folder: StoredFile) -> tuple[list[str], list[StoredFile]]:
    """Return the addresses of all subfolders, empty ones too, and all files.

    Raises StorageError if any part cannot be listed.
    """
    found = _walk(folder)
    files = [place for place in found if not _is_folder(place)]
    return sorted({name_of(place.address).rstrip("/") for place in found if _is_folder(place)}), files


def _is_folder(place: StoredFile) -> bool:
    return name_of(place.location).endswith("/")


def _walk(top: StoredFile, is_worth_listing: Callable[[StoredFile], bool] | None = None) -> list[StoredFile]:
    """Return the files and folders below, in order. fsspec's own walk takes a folder that fails for empty."""
    if not is_http(top.location) and is_worth_listing is None:
        return sorted(_objects_in(top, at_any_depth=True), key=lambda place: place.location)
    found: dict[str, StoredFile] = {}
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            entries = list(_links_in(folder) if is_http(top.location) else _objects_in(folder))
        except OSError as error:
            if folder is top:
                raise
            raise StorageError(f"{name_of(folder.address)} cannot be listed: {error}") from None
        for place in entries:
            # A page links to a folder again for each order in which it can be shown.
            key = name_of(place.address) if _is_folder(place) else place.address
            is_new = found.setdefault(key, place) is place
            if is_new and _is_folder(place) and (is_worth_listing is None or is_worth_listing(place)):
                waiting.append(place)
    return [found[key] for key in sorted(found)]


def _objects_in(folder: StoredFile, at_any_depth: bool = False) -> Iterator[StoredFile]:
    """Yield what a store lists. For any depth it gives one flat listing, which fails as a whole."""
    filesystem, url = filesystem_of(folder), folder.location.rstrip("/")
    with translated(folder):
        if at_any_depth:
            entries = filesystem.find(url, withdirs=True, detail=True).values()
        else:
            entries = filesystem.ls(url, detail=True)
    for facts in entries:
        location = f"{url.partition(':')[0]}://{facts['name']}"
        if facts["type"] == "file" and not location.endswith("/"):
            yield StoredFile(location, _stamp(facts), folder.timeout_seconds)
        elif location.rstrip("/") != url:
            yield StoredFile(location.rstrip("/") + "/", None, folder.timeout_seconds)


def _links_in(folder: StoredFile) -> Iterator[StoredFile]:
    path, query, _ = split_query(folder.location)
    page = StoredFile(with_query(path.rstrip("/") + "/", query), Stamp(), folder.timeout_seconds)
    with _WebStream(page) as stream:
        answer = stream.response
        reached = str(answer.url.with_query(None))
        if (name := _folder_name(path)) and name != _folder_name(reached):  # such as a page to log in
            raise StorageError(f"the server leads to {public(reached)} instead")
        if "html" not in answer.headers.get("Content-Type", "html"):
            raise StorageError(f"the server gives {answer.content_type}, and no page of links")
        text = stream.readall().decode(errors="surrogateescape")
    if page.may_be_cut and "</html>" not in text.lower():
        raise StorageError(f"{NO_LENGTH}, and the page does not end")
    for url in index_pages.urls_below(page.location, text):
        yield StoredFile(url, None, folder.timeout_seconds)


def _folder_name(url: str) -> str:
    return unquote(urlsplit(url).path).rstrip("/").rpartition("/")[2]


def opened(place: StoredFile, seekable: bool) -> IO[bytes]:
    if seekable:
        fetched = place.fetched or _first_fetch(place)
        place.fetched = fetched if fetched.may_wait() else None
        return cast(IO[bytes], FetchedReader(fetched, _Parts(place).fetch))
    if is_http(place.location):
        return io.BufferedReader(_WebStream(place), _BUFFER_BYTES)
    return io.BufferedReader(_Stream(place, block_size=_BLOCK_BYTES, cache_type="readahead"), _BUFFER_BYTES)


def _first_fetch(place: StoredFile) -> Fetched:
    """Ask a web server for the last byte. One that serves no parts answers with the whole file."""
    size_bytes = place.stamp().bytes
    if not is_http(place.location):
        return Fetched(size_bytes or 0)
    with _WebStream(
        place, {"Range": f"bytes={size_bytes - 1}-{size_bytes - 1}"} if size_bytes else {}
    ) as stream:
        if size_bytes and stream.response.status == _PARTIAL_CONTENT:
            return Fetched(size_bytes)
        return Fetched.whole(stream, size_bytes)


class _Parts:
    """A remote file, read by ranges. It is opened when the first is wanted."""

    def __init__(self, place: StoredFile) -> None:
        self._place = place

    @functools.cached_property
    def _file(self) -> Any:
        place = self._place
        size = {"size": place.stamp().bytes} if is_http(place.location) else {}  # or it would be asked again
        return filesystem_of(place).open(request_url(place), cache_type="none", **size)

    def fetch(self, start: int, stop: int) -> bytes:
        with translated(self._place):
            self._file.seek(start)
            data: bytes = self._file.read(stop - start)
            if not data:
                raise ConnectionError(_STOPPED_EARLY)
        return data[: stop - start]


class _Stream(io.RawIOBase):
    """A remote file, read from its start to its end."""

    _file: Any = None

    def __init__(self, place: StoredFile, **options: Any) -> None:
        self._place = place
        with translated(place):
            self._file = filesystem_of(place).open(request_url(place), **options)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        with translated(self._place):
            data = self._file.read(len(view))
            if not data and len(view):
                self._confirm_end()
        view[: len(data)] = data
        return len(data)

    def _confirm_end(self) -> None:
        if self.tell() < (self._place.stamp().bytes or 0):
            raise ConnectionError(_STOPPED_EARLY)

    def tell(self) -> int:
        return int(self._file.tell())

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()


class _WebStream(_Stream):
    def __init__(self, place: StoredFile, headers: dict[str, str] | None = None) -> None:
        size_bytes = place.stamp().bytes
        super().__init__(place, size=size_bytes or 1, block_size=0, headers=headers or {})
        self.response = self._file.r
        is_chunked = "chunked" in self.response.headers.get("Transfer-Encoding", "").lower()
        place.may_be_cut = size_bytes is None and self.response.content_length is None and not is_chunked
        self._is_end_in_doubt = place.may_be_cut

    def _confirm_end(self) -> None:
        """Where only the closing of the connection ends a body, a second transfer must not get further."""
        super()._confirm_end()
        if not self._is_end_in_doubt:
            return
        self._is_end_in_doubt = False
        with contextlib.closing(_WebStream(self._place)) as again:
            again._is_end_in_doubt = False
            while again.read(_BUFFER_BYTES):
                if again.tell() > self.tell():
                    raise StorageError(f"{NO_LENGTH}, and a second one gave more")


def _stamp(facts: dict[str, Any]) -> Stamp:
    version = next((str(facts[key]).strip('"') for key in _VERSION_KEYS if facts.get(key)), None)
    return Stamp(bytes=facts["size"], etag=version and f"{facts['size']}:{version}")
