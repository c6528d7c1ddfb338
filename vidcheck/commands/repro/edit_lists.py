"""Read an MP4's edit list, and give one to a twin. FFmpeg applies such lists, but writes only its own."""

import io
import os
import struct
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import BinaryIO, NamedTuple

EMPTY = -1  # the start of an edit during which nothing is shown
TWIN_MOVIE_TIMESCALE = 90_000
_ENTRY_FORMATS = {0: ">Iii", 1: ">Qqi"}  # by the version of the box
_MAX_EDITS = 1000


class Edit(NamedTuple):
    seconds: Fraction
    start_pts: int
    rate: int  # in 65536ths


class _Box(NamedTuple):
    start: int
    content: range


def is_fragmented(path: str) -> bool:
    with open(path, "rb") as file:
        return any(_find(file, _whole(file), b"moof"))


def read_edits(path: str, stream_index: int) -> tuple[Edit, ...]:
    """Return a track's edits, or none if it has no list that can be read."""
    with open(path, "rb") as file:
        try:
            movie, track = _movie_and_track(file, stream_index)
            header = _content(file, next(_find(file, movie.content, b"mvhd")))
            (timescale,) = struct.unpack_from(">I", header, 20 if header[0] else 12)
            edits = next(_find(file, track.content, b"edts"))
            table = _content(file, next(_find(file, edits.content, b"elst")))
            entries = struct.iter_unpack(_ENTRY_FORMATS[table[0]], table[8:])
            return tuple(Edit(Fraction(ticks, timescale), start, rate) for ticks, start, rate in entries)
        except (StopIteration, LookupError, struct.error, ZeroDivisionError):
            return ()


def with_edits(data: bytes, stream_index: int, edits: Sequence[Edit]) -> bytes:
    """Return an MP4 with these edits in place of a track's own. Its index must come after its packets."""
    file = io.BytesIO(data)
    movie, track = _movie_and_track(file, stream_index)
    old = next(_find(file, track.content, b"edts"))
    table = struct.pack(">B3xI", 1, len(edits)) + b"".join(
        struct.pack(_ENTRY_FORMATS[1], round(seconds * TWIN_MOVIE_TIMESCALE), start, rate)
        for seconds, start, rate in edits
    )
    new = _boxed(b"edts", _boxed(b"elst", table)) if edits else b""
    changed = bytearray(data[: old.start] + new + data[old.content.stop :])
    for parent in (movie, track):
        size_bytes = parent.content.stop - parent.start + len(changed) - len(data)
        struct.pack_into(">I", changed, parent.start, size_bytes)
    return bytes(changed)


def _movie_and_track(file: BinaryIO, stream_index: int) -> tuple[_Box, _Box]:
    movie = next(_find(file, _whole(file), b"moov"))
    return movie, list(_find(file, movie.content, b"trak"))[stream_index]


def _whole(file: BinaryIO) -> range:
    return range(file.seek(0, os.SEEK_END))


def _find(file: BinaryIO, parent: range, wanted: bytes) -> Iterator[_Box]:
    start = parent.start
    while start + 8 <= parent.stop:
        file.seek(start)
        size_bytes, name = int.from_bytes(file.read(4)), file.read(4)
        if size_bytes == 1:
            size_bytes = int.from_bytes(file.read(8))
        if size_bytes < 8:  # 0 is for a box that goes on to the end
            size_bytes = parent.stop - start
        if name == wanted:
            yield _Box(start, range(file.tell(), start + size_bytes))
        start += size_bytes


def _content(file: BinaryIO, box: _Box) -> bytes:
    file.seek(box.content.start)
    return file.read(min(len(box.content), 8 + 20 * _MAX_EDITS))


def _boxed(name: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), name) + content
