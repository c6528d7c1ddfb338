"""The little of H.264 and HEVC that the scan needs. Any bytes are safe to pass."""

from typing import NamedTuple

_START_CODE = b"\0\0\1"
_HEVC_ARRAYS_START = 23
# SEI, parameter sets, delimiters, end marks and filler.
_METADATA_TYPES = {"h264": range(6, 14), "hevc": range(32, 41)}
SPS_TYPES = {"h264": 7, "hevc": 33}


class Keyframe(NamedTuple):
    is_idr: bool
    parameter_sets: bytes  # the sequence parameter sets that it carries


class Bits:
    """A reader of a NAL unit's payload, bit by bit. Raises EOFError past the last."""

    def __init__(self, payload: bytes) -> None:
        plain = payload.replace(b"\0\0\3", b"\0\0")
        self._rest, self._bits_left = int.from_bytes(plain), 8 * len(plain)

    def take(self, bits: int) -> int:
        if bits > self._bits_left:
            raise EOFError
        self._bits_left -= bits
        value, self._rest = self._rest >> self._bits_left, self._rest & ((1 << self._bits_left) - 1)
        return value

    def number(self) -> int:
        """Read one number in the exponential Golomb code."""
        zeros = self._bits_left - self._rest.bit_length()
        return self.take(2 * zeros + 1) - 1


def length_prefix_bytes(codec: str, extradata: bytes) -> int:
    """Return how many bytes state each unit's length, or 0 where start codes separate the units."""
    position = 4 if codec == "h264" else 21
    if len(extradata) <= position or extradata.startswith((_START_CODE, b"\0" + _START_CODE)):
        return 0
    return (extradata[position] & 3) + 1


def units(data: bytes, prefix_bytes: int) -> list[bytes]:
    """Split one packet into its NAL units."""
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
    idr_types = (5,) if codec == "h264" else (19, 20)
    typed = [(unit_type(codec, unit), unit) for unit in units(data, prefix_bytes)]
    return Keyframe(
        is_idr=any(kind in idr_types for kind, _ in typed),
        parameter_sets=b"".join(unit for kind, unit in typed if kind == SPS_TYPES[codec]),
    )


def has_picture(codec: str, data: bytes, prefix_bytes: int) -> bool:
    """Return whether a packet holds a slice, and not only headers or markers."""
    slice_types = range(1, 6) if codec == "h264" else range(32)
    is_one_unit = (
        len(data) > prefix_bytes > 0 and int.from_bytes(data[:prefix_bytes]) == len(data) - prefix_bytes
    )
    if is_one_unit:  # as nearly all are
        return unit_type(codec, data[prefix_bytes:]) in slice_types
    return any(unit_type(codec, unit) in slice_types for unit in units(data, prefix_bytes))


def holds_only_metadata(codec: str, data: bytes, prefix_bytes: int) -> bool:
    """Return whether a packet is made of headers, messages or markers. Bytes that make no sense are not."""
    found = units(data, prefix_bytes)
    return bool(found) and all(unit_type(codec, unit) in _METADATA_TYPES[codec] for unit in found)


def header_units(codec: str, extradata: bytes) -> list[bytes]:
    """Return the NAL units in the container's header, the sequence parameter sets among them."""
    if not length_prefix_bytes(codec, extradata):
        return units(extradata, 0)
    if codec == "h264":
        return units(extradata[6:], 2)[: int.from_bytes(extradata[5:6]) & 0x1F]
    found, rest = [], extradata[_HEVC_ARRAYS_START:]
    while rest:  # each array has a type, a count, and so many units with their lengths
        array = units(rest[3:], 2)[: int.from_bytes(rest[1:3])]
        found += array
        rest = rest[3 + sum(2 + len(unit) for unit in array) :]
    return found


def unit_type(codec: str, unit: bytes) -> int:
    return unit[0] & 0x1F if codec == "h264" else (unit[0] >> 1) & 0x3F
