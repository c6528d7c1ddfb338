"""The ffmpeg arguments that encode a video's pictures again, and what those cannot keep."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vidcheck.media.scan import Scan
from vidcheck.media.tags import AS_STORED, Orientation, PictureTags

ENCODERS = {
    "h264": ("-c:v", "libx264", "-preset", "fast", "-bf", "0"),
    "hevc": ("-c:v", "libx265", "-preset", "fast"),
    "vp9": ("-c:v", "libvpx-vp9", "-b:v", "0", "-cpu-used", "4", "-auto-alt-ref", "0"),
}
_FFV1 = ("-c:v", "ffv1", "-level", "3")  # for the depths that no other encoder holds

_X265 = "bframes=0:open-gop=0:log-level=error"
_MATRIX_TAGS = {"bt601": "smpte170m", "bt2020": "bt2020nc"}
_UNSPECIFIED_TAGS = (0, 2, 3)


def encoder_of(codec: str) -> str:
    """Return the name of the ffmpeg encoder with which a codec is written."""
    return ENCODERS[codec][1]


class DepthEncoding(NamedTuple):
    """An encoding for a video whose values are measurements. It keeps the pixel format and every value."""

    codec: str  # "hevc" or "ffv1"
    keyframe_interval: int

    def arguments(self, scan: Scan, is_fed: bool, last_filters: Sequence[str]) -> Iterator[str]:
        color_range = "pc" if scan.tags.full_range else "tv"
        # With the range stated on both sides, ffmpeg finds nothing to convert.
        yield from (
            "-vf",
            ",".join([f"setparams=range={color_range}", *last_filters]),
            "-color_range",
            color_range,
        )
        yield from (
            (*ENCODERS["hevc"], "-x265-params", f"{_X265}:lossless=1") if self.codec == "hevc" else _FFV1
        )
        yield from ("-pix_fmt", scan.pixel_format or "", "-g", str(self.keyframe_interval))

    def losses(self, scan: Scan) -> Iterator[str]:
        return iter(())


class Encoding(NamedTuple):
    codec: str
    bit_depth: int
    crf: float | None  # None is lossless
    keyframe_interval: int

    def arguments(self, scan: Scan, is_fed: bool, last_filters: Sequence[str]) -> Iterator[str]:
        filters = ",".join([*self._build_filters(scan, is_fed), *last_filters])
        if filters != f"format={scan.pixel_format}":  # which would change nothing
            yield from ("-vf", filters)
        yield from ENCODERS[self.codec]
        if self.codec == "hevc":
            yield from ("-x265-params", f"{_X265}:lossless=1" if self.crf is None else _X265)
        if self.crf is not None:
            yield from ("-crf", f"{round(self.crf) if self.codec == 'vp9' else self.crf:g}")
        elif self.codec == "vp9":
            yield from ("-lossless", "1")
        yield from ("-g", str(self.keyframe_interval), *_colour_tags(scan.tags, self._choose_range(scan)))

    def losses(self, scan: Scan) -> Iterator[str]:
        size, even_size = ("{}x{}".format(*sides) for sides in (shown_size(scan), encoded_size(scan)))
        if len(scan.sizes) > 1:
            yield f"the changes of size (all is now {even_size})"
        if size != even_size:
            yield f"an odd edge ({size} is now {even_size})"
        if scan.tags.orientation != AS_STORED:
            yield f"the rotation tag (the pictures themselves are now {scan.tags.orientation})"
        if scan.tags.interlaced:
            yield "the interlacing flag (both fields stay woven in each frame)"
        if scan.bit_depth > self.bit_depth:
            yield f"bit depth ({scan.bit_depth} is now {self.bit_depth})"
        if scan.chroma not in ("4:2:0", "monochrome"):
            yield "chroma resolution (now 4:2:0)"

    def _choose_range(self, scan: Scan) -> str:
        """Return the output's colour range.

        Some loaders take all for limited, but the values of a deep video may be measurements.
        """
        return "pc" if scan.tags.full_range and self.bit_depth > 8 else "tv"

    def _build_filters(self, scan: Scan, is_fed: bool) -> Iterator[str]:
        tags, (width, height), (even_width, even_height) = scan.tags, shown_size(scan), encoded_size(scan)
        if is_fed:  # ffmpeg itself turns a file that has the tag
            yield from _build_turning_filters(tags.orientation)
        elif len(scan.sizes) > 1:
            yield f"scale={width}:{height}"
        if (even_width, even_height) != (width, height):
            yield f"crop={min(width, even_width)}:{min(height, even_height)}:0:0:exact=1"
        if (
            is_fed
            or tags.full_range
            or tags.matrix != "bt601"
            or scan.chroma == "other"
            or min(width, height) == 1
        ):
            matrices = f"in_color_matrix={tags.matrix}:out_color_matrix={tags.matrix}"
            ranges = f"in_range={'pc' if tags.full_range else 'tv'}:out_range={self._choose_range(scan)}"
            yield f"scale={even_width}:{even_height}:{matrices}:{ranges}:flags=bicubic+accurate_rnd"
        if is_fed:
            aspect = 1 / scan.pixel_aspect if tags.orientation.quarter_turns % 2 else scan.pixel_aspect
            yield f"setsar={aspect}:max=10000"
        yield "format=yuv420p" + (f"{self.bit_depth}le" if self.bit_depth > 8 else "")
        if tags.interlaced:
            yield "setfield=prog"


def _build_turning_filters(orientation: Orientation) -> Iterator[str]:
    if orientation.mirrored:
        yield "hflip"
    for _ in range(orientation.quarter_turns % 4):
        yield "transpose=cclock"


def fed_format(scan: Scan) -> str:
    """Return the pixel format in which decoded frames are piped to ffmpeg.

    They stay in YUV if they are, since a way through RGB softens coloured edges.
    """
    is_planar = re.fullmatch(r"(yuvj?4\d\dp|gray)(\d+le)?", scan.pixel_format or "")
    return is_planar[0] if is_planar else "rgb24"


def shown_size(scan: Scan) -> tuple[int, int]:
    """Return the width and height, turned as a player turns them."""
    width, height = scan.sizes[0]
    return (height, width) if scan.tags.orientation.quarter_turns % 2 else (width, height)


def encoded_size(scan: Scan) -> tuple[int, int]:
    """Return the width and height of a re-encode, which is turned and has no odd edge."""
    width, height = shown_size(scan)
    return max(2, width - width % 2), max(2, height - height % 2)


def _colour_tags(tags: PictureTags, out_range: str) -> Iterator[str]:
    if tags.full_range:
        yield from ("-color_range", out_range)
    if tags.colorspace not in _UNSPECIFIED_TAGS:
        yield from ("-colorspace", _MATRIX_TAGS.get(tags.matrix, tags.matrix))
    for flag, value in (("-color_primaries", tags.primaries), ("-color_trc", tags.transfer)):
        if value not in _UNSPECIFIED_TAGS:
            yield from (flag, str(value))
