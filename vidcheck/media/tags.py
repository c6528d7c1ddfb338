"""How a picture asks to be shown: its colours and its orientation."""

import struct
from typing import NamedTuple

from av.sidedata.sidedata import Type as SideDataType
from av.video.frame import VideoFrame

# AVColorSpace values by swscale's names. FFmpeg takes an untagged picture for BT.601.
_MATRICES = {1: "bt709", 4: "fcc", 7: "smpte240m", 9: "bt2020", 10: "bt2020"}
_LIMITED_RANGE, _FULL_RANGE = 1, 2
UNSPECIFIED_TAGS = (0, 2, 3)  # of a matrix, primaries or a transfer
_HDR_TRANSFERS = (16, 18)  # PQ and HLG
_ORDINARY_PRIMARIES = (0, 1, 2, 3, 5, 6, 7)  # not stated, BT.709, and those of standard definition


class Orientation(NamedTuple):
    """How a picture is shown: mirrored left to right or not, and then turned anticlockwise."""

    quarter_turns: int = 0
    mirrored: bool = False

    def __str__(self) -> str:
        parts = []
        if self.mirrored:
            parts.append("mirrored")
        if self.quarter_turns:
            parts.append(f"turned {self.quarter_turns * 90}°")
        return " and ".join(parts) or "as stored"


AS_STORED = Orientation()


class PictureTags(NamedTuple):
    matrix: str = "bt601"
    full_range: bool = False
    orientation: Orientation = AS_STORED
    interlaced: bool = False
    # FFmpeg's numbers; 2 means unspecified.
    colorspace: int = 2
    transfer: int = 2
    primaries: int = 2
    # FFmpeg shows grey in the full range whatever its tag, and its older releases follow the tag.
    is_grey_tagged_limited: bool = False

    @property
    def is_hdr(self) -> bool:
        return self.transfer in _HDR_TRANSFERS

    @property
    def is_hdr_or_wide_gamut(self) -> bool:
        return self.is_hdr or self.primaries not in _ORDINARY_PRIMARIES


def is_grey(frame: VideoFrame) -> bool:
    """Return whether the frame has luma and no chroma."""
    return frame.format.name.startswith(("gray", "ya"))


def read_tags(frame: VideoFrame, orientation: Orientation) -> PictureTags:
    return PictureTags(
        matrix=_MATRICES.get(frame.colorspace, "bt601"),
        full_range=frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj") or is_grey(frame),
        orientation=orientation,
        interlaced=bool(frame.interlaced_frame),
        colorspace=frame.colorspace,
        transfer=frame.color_trc,
        primaries=frame.color_primaries,
        is_grey_tagged_limited=is_grey(frame) and frame.color_range == _LIMITED_RANGE,
    )


def read_orientation(frame: VideoFrame) -> Orientation:
    side_data = frame.side_data.get(SideDataType.DISPLAYMATRIX)
    if side_data is None:
        return AS_STORED
    a, b, _, c, d = struct.unpack_from("5i", bytes(side_data))
    mirrored = a * d - b * c < 0
    if mirrored:
        a, b = -a, -b
    if abs(a) >= abs(b):
        return Orientation(0 if a > 0 else 2, mirrored)
    return Orientation(1 if b < 0 else 3, mirrored)
