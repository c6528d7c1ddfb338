"""What a file's outer structure says, and FFmpeg keeps to itself."""

import os
from collections.abc import Iterator
from typing import BinaryIO

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_TRACKS, _TRACK, _DEFAULT_DURATION = b"\x16\x54\xae\x6b", b"\xae", b"\x23\xe3\x83"
_MAX_ELEMENTS = 1000  # among which one is looked for
_UNKNOWN_RIFF_BYTES = 0xFFFFFFFF


def is_cut_short(path: str, container: str) -> bool:
    """Whether it is shorter than it says. FFmpeg reads such a file without a word."""
    checks = {"matroska": _matroska_is_cut, "avi": _riff_is_cut, "flv": _flv_is_cut}
    if container not in checks:
        return False
    with open(path, "rb") as file:
        return checks[container](file, os.fstat(file.fileno()).st_size)


def matroska_states_rate(path: str, stream_index: int) -> bool:
    """Whether the track has a default duration. A track that is not found is taken to have one."""
    with open(path, "rb") as file:
        for segment in _elements(file, range(os.fstat(file.fileno()).st_size), _MATROSKA_SEGMENT):
            for tracks in _elements(file, segment, _TRACKS):
                track = [*_elements(file, tracks, _TRACK)][stream_index : stream_index + 1]
                return not track or any(_elements(file, track[0], _DEFAULT_DURATION))
    return True


def _elements(file: BinaryIO, parent: range, wanted: bytes) -> Iterator[range]:
    """Where the contents of those Matroska elements lie. One of unknown size ends with its parent."""
    position = parent.start
    for _ in range(_MAX_ELEMENTS):
        file.seek(position)
        name, size = _ebml_number(file), _ebml_number(file)
        if not name or not size:
            return
        unknown = (1 << 7 * len(size)) - 1  # a live recording states no size
        content_bytes, start = int.from_bytes(size) & unknown, file.tell()
        position = parent.stop if content_bytes == unknown else start + content_bytes
        if name == wanted:
            yield range(start, position)
        if position >= parent.stop:
            return


def _ebml_number(file: BinaryIO) -> bytes:
    """Its first set bit says how long it is."""
    first = file.read(1)
    return first + file.read(8 - first[0].bit_length()) if any(first) else b""


def _matroska_is_cut(file: BinaryIO, file_bytes: int) -> bool:
    segment = next(_elements(file, range(file_bytes), _MATROSKA_SEGMENT), None)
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
    """Every tag is followed by its own length, so a whole file ends on the length of its last tag."""
    file.seek(max(0, file_bytes - 4))
    tag_bytes = int.from_bytes(file.read(4))
    if not 11 <= tag_bytes <= file_bytes - 4:
        return True
    file.seek(file_bytes - 4 - tag_bytes)
    return int.from_bytes(file.read(4)[1:]) + 11 != tag_bytes
