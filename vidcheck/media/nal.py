"""The little of H.264 and HEVC that the scan needs. Any bytes are safe to pass."""

from collections.abc import Iterator
from typing import NamedTuple

_START_CODE = b"\0\0\1"
# Profiles whose parameter sets state a chroma format; all others are 4:2:0.
_H264_HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244})


class Keyframe(NamedTuple):
    is_idr: bool
    parameter_sets: bytes  # the sequence parameter sets that it carries


def length_prefix_bytes(codec: str, extradata: bytes) -> int:
    """How many bytes state each unit's length, or 0 where start codes separate the units."""
    position = 4 if codec == "h264" else 21
    if len(extradata) <= position or extradata.startswith((_START_CODE, b"\0" + _START_CODE)):
        return 0
    return (extradata[position] & 3) + 1


def units(data: bytes, prefix_bytes: int) -> list[bytes]:
    """The NAL units of one packet."""
    found, position = [], 0
    while prefix_bytes and position + prefix_bytes < len(data):
        start = position + prefix_bytes
        position = start + int.from_bytes(data[position:start])
        found.append(data[start:position])
    # Some muxers put start codes into a container that promises lengths.
    if not prefix_bytes or (position != len(data) and data.startswith((_START_CODE, b"\0" + _START_CODE))):
        found = [unit.rstrip(b"\0") for unit in data.split(_START_CODE)[1:]]
    return [unit for unit in found if unit]


def read_keyframe(codec: str, data: bytes, prefix_bytes: int) -> Keyframe:
    idr_types, sps_type = ((5,), 7) if codec == "h264" else ((19, 20), 33)
    typed = [(_unit_type(codec, unit), unit) for unit in units(data, prefix_bytes)]
    return Keyframe(
        is_idr=any(kind in idr_types for kind, _ in typed),
        parameter_sets=b"".join(unit for kind, unit in typed if kind == sps_type),
    )


def has_picture(codec: str, data: bytes, prefix_bytes: int) -> bool:
    """False for a packet of headers or markers alone."""
    slice_types = range(1, 6) if codec == "h264" else range(32)
    return any(_unit_type(codec, unit) in slice_types for unit in units(data, prefix_bytes))


def h264_is_monochrome(extradata: bytes) -> bool:
    """FFmpeg calls such a stream yuv420p, so only its parameter set tells."""
    sets = [extradata[8:]] if length_prefix_bytes("h264", extradata) else units(extradata, 0)
    for unit in sets:
        if len(unit) > 4 and _unit_type("h264", unit) == 7 and unit[1] in _H264_HIGH_PROFILES:
            numbers = _exp_golomb_numbers(unit[4:12])
            _set_id, chroma_format = next(numbers, None), next(numbers, None)
            return chroma_format == 0
    return False


def _unit_type(codec: str, unit: bytes) -> int:
    return unit[0] & 0x1F if codec == "h264" else (unit[0] >> 1) & 0x3F


def _exp_golomb_numbers(data: bytes) -> Iterator[int]:
    bits = "".join(f"{byte:08b}" for byte in data)
    while (zeros := bits.find("1")) >= 0 and len(bits) > 2 * zeros:
        yield int(bits[zeros : 2 * zeros + 1], 2) - 1
        bits = bits[2 * zeros + 1 :]
