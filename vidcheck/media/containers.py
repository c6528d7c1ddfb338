"""Whether a file is shorter than its own outer structure says. FFmpeg reads such a file without a word."""

import os
from typing import BinaryIO

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_UNKNOWN_RIFF_BYTES = 0xFFFFFFFF


def is_cut_short(path: str, container: str) -> bool:
    checks = {"matroska": _matroska_is_cut, "avi": _riff_is_cut, "flv": _flv_is_cut}
    if container not in checks:
        return False
    with open(path, "rb") as file:
        return checks[container](file, os.fstat(file.fileno()).st_size)


def _matroska_is_cut(file: BinaryIO, file_bytes: int) -> bool:
    head = file.read(256)
    start = head.find(_MATROSKA_SEGMENT) + len(_MATROSKA_SEGMENT)
    if not len(_MATROSKA_SEGMENT) <= start < len(head) - 8 or not head[start]:
        return False
    width = 9 - head[start].bit_length()
    unknown = (1 << 7 * width) - 1  # a live recording states no size
    segment_bytes = int.from_bytes(head[start : start + width]) & unknown
    return segment_bytes != unknown and start + width + segment_bytes > file_bytes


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
