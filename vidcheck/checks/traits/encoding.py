"""The ffmpeg arguments that encode a video's pictures again, and what those cannot keep."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from vidcheck.media.scan import Scan
from vidcheck.media.stock import Stock
from vidcheck.media.tags import UNSPECIFIED_TAGS, Orientation, PictureTags
from vidcheck.media.values import planar_format
from vidcheck.results.aspects import Aspect

ENCODERS = {
    "h264": ("-c:v", "libx264", "-preset", "fast", "-bf", "0"),
    "hevc": ("-c:v", "libx265", "-preset", "fast"),
    "vp9": ("-c:v", "libvpx-vp9", "-b:v", "0", "-cpu-used", "4", "-auto-alt-ref", "0"),
}
CODECS_WITH_HDR = ("hevc", "h264")  # in which ffmpeg writes the mastering display and the light levels
_FFV1 = ("-c:v", "ffv1", "-level", "3")  # for alpha, and the depths that no other encoder holds

_X265 = "bframes=0:open-gop=0:log-level=error"
_SQUARE_TOLERANCE = Fraction(1, 100)  # scaling to an even size leaves a pixel about this far from square


def encoder_of(codec: str) -> str:
    """Return the name of the ffmpeg encoder with which a codec is written."""
    return ENCODERS[codec][1]


class ExactEncoding(NamedTuple):
    """An encoding that keeps every value, for a lossless source or one whose values are measurements."""

    codec: str  # one of `ENCODERS`, or "ffv1"
    keyframe_interval: int

    def filters(self, stock: Stock, is_fed: bool) -> Iterator[str]:
        scan, planar = stock.scan, exact_format(stock)
        if planar.startswith("gbr"):
            if not (scan.pixel_format or "").startswith("gbr") and not planar.endswith("le"):
                yield "format=rgba"  # swscale takes a palette to planar RGB by way of YUV
        else:
            # With the range stated on both sides, ffmpeg finds nothing to convert.
            yield f"setparams=range={range_of(scan.tags)}"
            if (scan.pixel_format or "").startswith("yuvj"):
                yield "scale=in_range=pc:out_range=pc"
        if is_fed:
            yield from build_turning_filters(scan.tags.orientation)
            yield _aspect_filter(scan)
        yield f"format={planar}"
        yield from _tagging_filters(scan.tags, is_rgb=planar.startswith("gbr"))

    def arguments(self, stock: Stock) -> Iterator[str]:
        is_rgb = exact_format(stock).startswith("gbr")
        yield from _FFV1 if self.codec == "ffv1" else encoder_flags(self.codec, None, stock)
        yield from ("-g", str(self.keyframe_interval))
        if not is_rgb:
            yield from ("-color_range", range_of(stock.scan.tags))
        yield from _colour_tags(stock.scan.tags)

    def changes(self, stock: Stock) -> Iterator[Aspect]:
        """Yield what this encoding may not keep."""
        yield from _changes_of_any_encoding(self.codec, stock)


class Encoding(NamedTuple):
    codec: str
    bit_depth: int
    crf: float | None  # None loses nothing but what 4:2:0 does
    keyframe_interval: int
    keeps_odd_size: bool = False

    def filters(self, stock: Stock, is_fed: bool) -> Iterator[str]:
        scan = stock.scan
        tags, (width, height) = scan.tags, shown_size(scan)
        new_width, new_height = (width, height) if self.keeps_odd_size else encoded_size(scan)
        if is_fed:  # ffmpeg itself turns a file that has the tag
            yield from build_turning_filters(tags.orientation)
        elif len(scan.sizes) > 1:
            yield f"scale={width}:{height}"
        if (new_width, new_height) != (width, height):
            yield f"crop={min(width, new_width)}:{min(height, new_height)}:0:0:exact=1"
        must_convert = is_fed or tags.full_range or tags.matrix != "bt601" or scan.chroma == "other"
        if must_convert or min(width, height) == 1:
            matrices = f"in_color_matrix={tags.matrix}:out_color_matrix={tags.matrix}"
            ranges = f"in_range={range_of(tags)}:out_range={self._choose_range(scan)}"
            yield f"scale={new_width}:{new_height}:{matrices}:{ranges}:flags=bicubic+accurate_rnd"
        if is_fed:
            yield _aspect_filter(scan)
        yield "format=yuv420p" + (f"{self.bit_depth}le" if self.bit_depth > 8 else "")
        yield from _tagging_filters(tags, is_rgb=False)

    def arguments(self, stock: Stock) -> Iterator[str]:
        yield from (*encoder_flags(self.codec, self.crf, stock), "-g", str(self.keyframe_interval))
        if stock.scan.tags.full_range:
            yield from ("-color_range", self._choose_range(stock.scan))
        yield from _colour_tags(stock.scan.tags)

    def changes(self, stock: Stock) -> Iterator[Aspect]:
        """Yield what this encoding may not keep."""
        scan = stock.scan
        yield from (*_changes_of_any_encoding(self.codec, stock), Aspect.CHROMA)
        for aspect, is_changed in (
            (Aspect.ALPHA, stock.has_alpha),
            (Aspect.SIZE_CHANGES, len(scan.sizes) > 1),
            (Aspect.ODD_SIZE, not self.keeps_odd_size and shown_size(scan) != encoded_size(scan)),
            (Aspect.BIT_DEPTH, scan.bit_depth != self.bit_depth),
            (Aspect.COLOUR_RANGE, self._choose_range(scan) != range_of(scan.tags)),
        ):
            if is_changed:
                yield aspect

    def _choose_range(self, scan: Scan) -> str:
        """Return the output's colour range.

        Some loaders take all for limited, but the values of a deep video may be measurements.
        """
        return "pc" if scan.tags.full_range and self.bit_depth > 8 else "tv"


def exact_format(stock: Stock) -> str:
    """Return the pixel format in which a copy keeps every value."""
    return planar_format(stock.scan.pixel_format or "yuv420p", stock.has_alpha)


def _changes_of_any_encoding(codec: str, stock: Stock) -> Iterator[Aspect]:
    yield from (Aspect.CODEC, Aspect.PIXEL_FORMAT, Aspect.ROTATION, Aspect.INTERLACING, Aspect.SIDE_DATA)
    if (stock.mastering or stock.light_levels) and codec not in CODECS_WITH_HDR:
        yield Aspect.HDR


def encoder_flags(codec: str, crf: float | None, hdr_of: Stock | None) -> Iterator[str]:
    """Yield the flags for one of `ENCODERS`, which is lossless without a `crf`."""
    yield from ENCODERS[codec]
    hdr = list(_hdr_parameters(codec, hdr_of)) if hdr_of else []
    if codec == "hevc":
        yield from ("-x265-params", ":".join([_X265, *hdr, *(["lossless=1"] if crf is None else [])]))
    elif codec == "h264" and hdr:
        yield from ("-x264-params", ":".join(hdr))
    if crf is not None:
        yield from ("-crf", f"{round(crf) if codec == 'vp9' else crf:g}")
    elif codec != "hevc":
        yield from ("-lossless", "1") if codec == "vp9" else ("-qp", "0")


def _hdr_parameters(codec: str, stock: Stock) -> Iterator[str]:
    mastering_name, levels_name = (
        ("master-display", "max-cll") if codec == "hevc" else ("mastering-display", "cll")
    )
    if display := stock.mastering:
        points = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})".format(*display.chromaticities)
        yield f"{mastering_name}={points}L({display.brightest},{display.darkest})"
    if stock.light_levels:
        yield "{}={},{}".format(levels_name, *stock.light_levels)


def range_of(tags: PictureTags) -> str:
    return "pc" if tags.full_range else "tv"


def _aspect_filter(scan: Scan) -> str:
    return f"setsar={shown_pixel_aspect(scan)}:max=10000"


def _tagging_filters(tags: PictureTags, *, is_rgb: bool) -> Iterator[str]:
    """Yield the filters that tag the frames. From 7.1, ffmpeg goes by those and not by its flags."""
    if tags.interlaced:
        yield "setfield=prog"
    stated = {"color_primaries": tags.primaries, "color_trc": tags.transfer}
    if not is_rgb:
        stated["colorspace"] = tags.colorspace
    if parameters := [f"{name}={value}" for name, value in stated.items() if value not in UNSPECIFIED_TAGS]:
        yield "setparams=" + ":".join(parameters)


def build_turning_filters(orientation: Orientation) -> Iterator[str]:
    if orientation.mirrored:
        yield "hflip"
    for _ in range(orientation.quarter_turns % 4):
        yield "transpose=cclock"


def fed_format(scan: Scan, *, is_tone_mapped: bool = False) -> str:
    """Return the pixel format in which decoded frames are piped to ffmpeg.

    They stay in YUV if they are, since a way through RGB softens coloured edges.
    """
    is_planar = re.fullmatch(r"(yuvj?4\d\dp|gray)(\d+le)?", scan.pixel_format or "")
    return is_planar[0] if is_planar and not is_tone_mapped else "rgb24"


def shown_size(scan: Scan) -> tuple[int, int]:
    """Return the width and height, turned as a player turns them."""
    width, height = scan.sizes[0]
    return (height, width) if scan.tags.orientation.quarter_turns % 2 else (width, height)


def shown_pixel_aspect(scan: Scan) -> Fraction:
    return 1 / scan.pixel_aspect if scan.tags.orientation.quarter_turns % 2 else scan.pixel_aspect


def display_size(scan: Scan) -> tuple[int, int]:
    """Return the width and height in square pixels, upright. One side is stretched for that."""
    (width, height), aspect = shown_size(scan), shown_pixel_aspect(scan)
    if abs(aspect - 1) <= _SQUARE_TOLERANCE:
        return width, height
    return (round(width * aspect), height) if aspect > 1 else (width, round(height / aspect))


def encoded_size(scan: Scan) -> tuple[int, int]:
    """Return the width and height of a re-encode, which is turned and has no odd edge."""
    width, height = shown_size(scan)
    return max(2, width - width % 2), max(2, height - height % 2)


def _colour_tags(tags: PictureTags) -> Iterator[str]:
    for flag, value in (
        ("-colorspace", tags.colorspace),
        ("-color_primaries", tags.primaries),
        ("-color_trc", tags.transfer),
    ):
        if value not in UNSPECIFIED_TAGS:
            yield from (flag, str(value))
