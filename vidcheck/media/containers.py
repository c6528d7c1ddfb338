"""What a file's outer structure says, and FFmpeg keeps to itself."""

import os
from collections.abc import Iterator
from typing import BinaryIO

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_TRACKS, _TRACK, _DEFAULT_DURATION = b"\x16\x54\xae\x6b", b"\xae", b"\x23\xe3\x83"
_MAX_ELEMENTS = 1000  # among which one is looked for
_UNKNOWN_RIFF_BYTES = 0xFFFFFFFF


def is_cut_short(path: str, container: str) -> bool:
    """Return whether a file is shorter than it says. FFmpeg reads such a file without a word."""
    checks = {"matroska": _matroska_is_cut, "avi": _riff_is_cut, "flv": _flv_is_cut}
    if container not in checks:
        return False
    with open(path, "rb") as file:
        return checks[container](file, os.fstat(file.fileno()).st_size)


def matroska_states_rate(path: str, stream_index: int) -> bool:
    """Return whether the track has a default duration. One that is not found is taken to have it."""
    with open(path, "rb") as file:
        for segment in _find_elements(file, range(os.fstat(file.fileno()).st_size), _MATROSKA_SEGMENT):
            for tracks in _find_elements(file, segment, _TRACKS):
                track = [*_find_elements(file, tracks, _TRACK)][stream_index : stream_index + 1]
                return not track or any(_find_elements(file, track[0], _DEFAULT_DURATION))
    return True


def _find_elements(file: BinaryIO, parent: range, wanted: bytes) -> Iterator[range]:
    """Yield where each wanted Matroska element's content lies. One of unknown size ends with its parent."""
    position = parent.start
    for _ in range(_MAX_ELEMENTS):
        file.seek(position)
        name, size = _read_ebml_number(file), _read_ebml_number(file)
        if not name or not size:
            return
        unknown = (1 << 7 * len(size)) - 1  # a live recording states no size
        content_bytes, start = int.from_bytes(size) & unknown, file.tell()
        position = parent.stop if content_bytes == unknown else start + content_bytes
        if name == wanted:
            yield range(start, position)
        if position >= parent.stop:
            return


def _read_ebml_number(file: BinaryIO) -> bytes:
    """Read the bytes of one EBML number, whose first set bit says how long it is."""
    first = file.read(1)
    return first + file.read(8 - first[0].bit_length()) if any(first) else b""


def _matroska_is_cut(file: BinaryIO, file_bytes: int) -> bool:
    segment = next(_find_elements(file, range(file_bytes), _MATROSKA_SEGMENT), None)
    return segment is not None and segment.stop > file_bytes


def _riff_is_cut(file: BinaryIO, file_bytes: int) -> bool:
    position = 0
    while (header := file.read(8)).startswith(b"RIFF"):  # past 1 GB an AVI goes on in further chunks
        chunk_bytes = int.from_bytes(header[4:], "little")
        if chunk_bytes == _UNKNOWN_RIFF_BYTES:
            return False
        position += 8 + chunk_bytes
        file.seek(position)
    return position > file_bytes


def _flv_is_cut(file: BinaryIO, file_bytes: int) -> bool:
    """Return whether an FLV does not end on the length of its last tag, as a whole one does."""
    file.seek(max(0, file_bytes - 4))
    tag_bytes = int.from_bytes(file.read(4))
    if not 11 <= tag_bytes <= file_bytes - 4:
        return True
    file.seek(file_bytes - 4 - tag_bytes)
    return int.from_bytes(file.read(4)[1:]) + 11 != tag_bytes
