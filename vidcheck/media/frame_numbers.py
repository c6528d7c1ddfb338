"""H.264 numbers the frames that others refer to, so a lost one leaves a gap that decoders pass in silence."""

from typing import NamedTuple

from vidcheck.media import nal
from vidcheck.media.parameter_sets import read_parameter_set

_IDR_TYPE = 5
_SLICE_TYPES = (1, _IDR_TYPE)
_IS_REFERRED_TO = 0x60  # a mask for a unit's first byte
_SLICE_HEADER_BYTES = 16


class _Numbering(NamedTuple):
    bits: int
    has_plane_number: bool
    allows_gaps: bool


class FrameNumbers:
    """A finder of gaps in the frame numbers of packets, which it is given in decoding order.

    Any bytes are safe to pass, and doubt never counts as a gap.
    """

    def __init__(self, extradata: bytes) -> None:
        self._prefix_bytes = nal.length_prefix_bytes("h264", extradata)
        self._numberings: dict[int, _Numbering] = {}
        self._last_referred: int | None = None
        self._joined_at_pts: int | None = None
        self.take_extradata(extradata)

    def take_extradata(self, extradata: bytes) -> None:
        for unit in nal.header_units("h264", extradata):
            self._take_parameter_set(unit)

    def follows_gap(self, data: bytes, is_keyframe: bool, pts: int | None) -> bool:
        has_gap = self._skips_numbers(data, is_keyframe)
        if is_keyframe:  # a cut may join anything here, and that spoils only the frames that lead an open GOP
            self._joined_at_pts = pts if has_gap else None
            return False
        if pts is not None and self._joined_at_pts is not None and pts < self._joined_at_pts:
            self._joined_at_pts = None
            return True
        return has_gap

    def _skips_numbers(self, data: bytes, is_keyframe: bool) -> bool:
        has_gap = False
        for unit in nal.units(data, self._prefix_bytes):
            kind = nal.unit_type("h264", unit)
            if kind not in _SLICE_TYPES:
                self._take_parameter_set(unit)
                continue
            numbering = self._find_numbering()
            number = _read_frame_number(unit, numbering) if numbering else None
            if numbering is None or number is None:
                self._last_referred = None
                continue
            # An encoder may start its count afresh at any frame.
            if self._last_referred is not None and number > 1:
                has_gap |= (number - self._last_referred) % (1 << numbering.bits) > 1
            self._last_referred = number if unit[0] & _IS_REFERRED_TO else number - 1
            # A cut may have dropped the frames that lead an open GOP.
            if is_keyframe and kind != _IDR_TYPE:
                self._last_referred = None
        return has_gap

    def _find_numbering(self) -> _Numbering | None:
        """Return how frames are numbered, if all parameter sets agree.

        A slice names its own set only at two removes.
        """
        only, *others = set(self._numberings.values()) or [None]
        return None if others or only is None or only.allows_gaps else only

    def _take_parameter_set(self, unit: bytes) -> None:
        if not unit or nal.unit_type("h264", unit) != nal.SPS_TYPES["h264"]:
            return
        try:
            found = read_parameter_set("h264", unit)
            self._numberings[found.set_id] = _Numbering(
                found.number_bits, found.has_plane_number, found.allows_gaps
            )
        except EOFError:
            self._numberings.clear()


def _read_frame_number(unit: bytes, numbering: _Numbering) -> int | None:
    bits = nal.Bits(unit[1:_SLICE_HEADER_BYTES])
    try:
        _first_block, _slice_type, _picture_set = bits.number(), bits.number(), bits.number()
        if numbering.has_plane_number:
            bits.take(2)
        return bits.take(numbering.bits)
    except EOFError:
        return None
