"""Tar shards, plain or compressed."""

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import sys
import tarfile
import zlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import IO, TYPE_CHECKING, Any, Self

from vidcheck.errors import BadFileError
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.archives.webdataset import is_passed_over
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.system.placeholder_files import pointer_or_page

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# tarfile could decompress too, but on a stream it holds nothing to its checksum.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_COMPRESSORS: dict[str, Callable[..., Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": zstd.open,
}
_DAMAGE = (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zstd.ZstdError)
_BLOCK_BYTES = 1 << 16


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a header that is missing or spoiled for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from None


class _Unbuffered(io.RawIOBase):
    """Hands on what has been decompressed, even where the next bytes are cut off."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return int(self._file.readinto1(buffer))


class _Member(io.RawIOBase):
    def __init__(self, stored: StoredFile, archive: tarfile.TarFile, header: tarfile.TarInfo) -> None:
        if not header.isreg():
            raise BadFileError("unreadable", "it is a link or a device, which a reader of shards passes over")
        self._stored = stored
        self._file: Any = archive.extractfile(header)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        with _as_damage(self._stored, lambda: "inside this member"):
            return int(self._file.readinto(buffer))


def tar_entries(stored: StoredFile, _first: str | None = None) -> Generator[Entry, None, None]:
    """Yield every member but the folders. A shard has no index, so it is always read from its start."""
    yield from (entry for entry, header in members(stored) if not header.isdir())


def compressing(name: str, output: IO[bytes]) -> contextlib.AbstractContextManager[Any]:
    """Return a writer that compresses as the name's ending says."""
    opener = next((opener for ending, opener in _COMPRESSORS.items() if name.lower().endswith(ending)), None)
    return opener(output, "wb") if opener else contextlib.nullcontext(output)


def members(stored: StoredFile) -> Iterator[tuple[Entry, tarfile.TarInfo]]:
    """Yield each member with its header. Raises BadFileError after the last, if the shard is not whole."""
    seen: Counter[str] = Counter()
    last_whole: str | None = None
    header: tarfile.TarInfo | None = None

    def where() -> str:
        return f"after the member {last_whole}" if last_whole else "before its first whole member"

    with stored.open() as file, _as_damage(stored, where), _open_archive(file) as archive:
        stream: Any = archive.fileobj
        while header := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            name = header.name.removeprefix("./")
            is_video = is_video_name(name) and not header.isdir() and not is_passed_over(header.name)
            if is_video:
                seen[name] += 1
            unique = f"{name} ({seen[name]})" if seen[name] > 1 else name
            opener: Any = functools.partial(_Member, stored, archive, header)
            stored_name = header.name if header.isreg() else None
            yield Entry(unique, header.size, opener, is_video, stored_name), header
            _skip_to(stream, archive.offset)
            last_whole = name
        if any(block.strip(b"\0") for block in iter(lambda: stream.read(_BLOCK_BYTES), b"")):
            raise BadFileError(
                "unreadable", f"the shard seems to end {where()}, so no reader sees what follows"
            )


def _open_archive(file: IO[bytes]) -> tarfile.TarFile:
    """Open a shard, plain or compressed as its first bytes say. Raises BadFileError for a placeholder."""
    start = file.peek(512)[:512]  # type: ignore[attr-defined]
    if placeholder := pointer_or_page(start):
        raise placeholder
    for mark, decompressor in _DECOMPRESSORS.items():
        if start.startswith(mark):
            source: Any = _Unbuffered(decompressor(file))
            return tarfile.open(fileobj=source, mode="r|", bufsize=tarfile.BLOCKSIZE, tarinfo=_StrictHeader)
    # On a stream, the members that are not wanted must be read too.
    mode: Any = "r:" if file.seekable() else "r|"
    return tarfile.open(fileobj=file, mode=mode, bufsize=_BLOCK_BYTES, tarinfo=_StrictHeader)


def _skip_to(stream: Any, offset: int) -> None:
    """Pass over the rest of a member. Raises EOFError if the shard ends inside it."""
    if stream.tell() < offset:
        stream.seek(offset - 1)
        if not stream.read(1):
            raise EOFError


@contextlib.contextmanager
def _as_damage(stored: StoredFile, where: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        if not isinstance(error, _DAMAGE) and "Invalid data stream" not in str(error):  # bz2's
            raise
        if isinstance(error, EOFError) or any(
            word in str(error) for word in ("empty", "truncated", "end of data")
        ):
            raise stored.blamed(BadFileError("truncated", f"the shard is cut off {where()}")) from None
        raise BadFileError("unreadable", f"the shard is damaged {where()}: {error}") from None
