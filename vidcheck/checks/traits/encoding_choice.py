"""Choose the codec, the depth and the quality of a re-encode, by what must write it and read it."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import msgspec

from vidcheck.checks.traits.conforming import Recipe
from vidcheck.checks.traits.encoding import (
    CODECS_WITH_HDR,
    ENCODERS,
    Encoding,
    ExactEncoding,
    encoded_size,
    encoder_of,
    exact_format,
    fed_format,
    shown_size,
)
from vidcheck.checks.traits.predictions.nvdec import nvdec_takes_size
from vidcheck.media.stock import Stock
from vidcheck.results.records import is_depth_format
from vidcheck.system import ffmpeg

_NVDEC_KEYFRAME_INTERVAL = 15  # what NVIDIA's notes ask for
_KEYFRAME_SECONDS = 2
# A second encode adds its noise to the first's. This many steps finer, it adds about a sixth as much.
_CRF_STEPS_FINER = 8
_COARSEST_CRF, _FINEST_CRF = 18.0, 4.0
_CRF_STEPS_FOR_LIKE_FRAMES = 6  # which are too alike to tell apart at first
# The pixel formats that each encoder takes without loss. FFV1 takes all, but fewer loaders read it.
_EXACT_FORMATS = {
    "hevc": re.compile(r"(gray|yuv4(20|22|44)p|gbrp)(1[02]le)?"),
    "h264": re.compile(r"yuv4(20|22|44)p(10le)?"),
    "vp9": re.compile(r"(yuv4(20|22|40|44)p|gbrp)(1[02]le)?"),
}
_DEEPEST_BITS = {"h264": 10, "hevc": 12, "vp9": 12}


class FixOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What the user asks of every output. Receipts store its `repr`, so a new field outdates them all."""

    crf: float | None = None
    keyframe_interval: int | None = None
    codec: str | None = None
    recipe: Recipe | None = None  # of `encode`


class Readers(NamedTuple):
    """What must be able to read an output."""

    has_nvdec: bool  # DALI on a GPU, whether it runs or is forecast
    lack_h264: bool


class FfmpegBuild(NamedTuple):
    """What the installed ffmpeg can do."""

    has_fps_mode: bool
    codecs: Sequence[str]  # those of `ENCODERS` that it can write


def installed_ffmpeg() -> FfmpegBuild:
    return FfmpegBuild(
        ffmpeg.has_fps_mode(), [codec for codec in ENCODERS if ffmpeg.has_encoder(encoder_of(codec))]
    )


def choose_encodings(
    stock: Stock, readers: Readers, options: FixOptions, build: FfmpegBuild, rate: Fraction, *, is_exact: bool
) -> Iterator[Sequence[Encoding | ExactEncoding]]:
    """Yield for each format the encoding to try first, and after it those for frames that are fed.

    With `is_exact`, the formats that lose nothing come first.
    """
    scan, keyframe_interval = stock.scan, choose_keyframe_interval(rate, readers, options)
    if is_depth_format(scan.pixel_format):
        fits_hevc = scan.bit_depth <= _DEEPEST_BITS["hevc"] and "hevc" in build.codecs
        encoding = ExactEncoding("hevc" if fits_hevc else "ffv1", keyframe_interval)
        yield encoding, encoding
        return
    if (is_exact or stock.has_alpha) and len(scan.sizes) == 1:
        can_be_fed = not stock.has_alpha and (fed_format(scan) != "rgb24" or exact_format(stock) == "gbrp")
        for codec in _choose_exact_codecs(stock, readers, options, build):
            yield [ExactEncoding(codec, keyframe_interval)] * (2 if can_be_fed else 1)
    formats = [(*one, False) for one in _choose_formats(stock, readers, options, build)]
    if (
        formats
        and shown_size(scan) != encoded_size(scan)
        and options.codec in (None, "vp9")
        and "vp9" in build.codecs
    ):
        formats.insert(0, ("vp9", formats[0][1], True))  # the others take no odd edge in 4:2:0
    for codec, bit_depth, keeps_odd_size in formats:
        is_lossless = bit_depth > _DEEPEST_BITS["h264"] and options.crf is None
        crfs = [None] * 2 if is_lossless else _choose_crfs(stock, options)
        yield [Encoding(codec, bit_depth, crf, keyframe_interval, keeps_odd_size) for crf in crfs]


def _choose_crfs(stock: Stock, options: FixOptions) -> Sequence[float]:
    if options.crf is not None:
        return options.crf, options.crf
    first = max(_FINEST_CRF, min(_COARSEST_CRF, round((stock.crf or 0) - _CRF_STEPS_FINER)))
    return first, max(_FINEST_CRF, first - _CRF_STEPS_FOR_LIKE_FRAMES), _FINEST_CRF


def _choose_exact_codecs(
    stock: Stock, readers: Readers, options: FixOptions, build: FfmpegBuild
) -> list[str]:
    """Return the codecs that can keep every value of a video, the likeliest to be read first."""
    planar, is_odd = exact_format(stock), shown_size(stock.scan) != encoded_size(stock.scan)
    needs_even_size = is_odd and planar.startswith(("yuv420", "yuv422"))
    preferred = (
        ("vp9", "hevc")
        if readers.lack_h264
        else ("hevc", "vp9")
        if readers.has_nvdec
        else ("h264", "hevc", "vp9")
    )
    codecs = [
        codec
        for codec in ([options.codec] if options.codec else preferred)
        if codec in build.codecs
        and _EXACT_FORMATS[codec].fullmatch(planar)
        and (codec == "vp9" or not needs_even_size)
    ]
    return codecs if options.codec else [*codecs, "ffv1"]


def choose_keyframe_interval(rate: Fraction, readers: Readers, options: FixOptions) -> int:
    if options.keyframe_interval:
        return options.keyframe_interval
    if readers.has_nvdec:
        return _NVDEC_KEYFRAME_INTERVAL
    return max(1, round(_KEYFRAME_SECONDS * rate))


def usual_codec(readers: Readers, options: FixOptions, build: FfmpegBuild) -> str:
    preferred = ("vp9", "h264", "hevc") if readers.lack_h264 else ("h264", "vp9", "hevc")
    return options.codec or next((codec for codec in preferred if codec in build.codecs), preferred[0])


def _choose_formats(
    stock: Stock, readers: Readers, options: FixOptions, build: FfmpegBuild
) -> list[tuple[str, int]]:
    """Return each codec and bit depth to try, the deepest first, or none if NVDEC takes the size in none."""
    scan = stock.scan
    usual = usual_codec(readers, options, build)
    fitting = [
        codec for codec in ENCODERS if not readers.has_nvdec or nvdec_takes_size(codec, *encoded_size(scan))
    ]
    if usual not in fitting:
        # Every release of DALI reads HEVC on a GPU, but only VP9 can be proved on the newest's CPU.
        others = ("vp9", "h264", "hevc") if readers.lack_h264 else ("h264", "hevc", "vp9")
        usable = [codec for codec in others if codec in fitting and codec in build.codecs]
        if options.codec or not usable:
            return []
        usual = usable[0]
    bit_depth = 10 if scan.bit_depth <= 10 else 12
    deep = options.codec or (scan.codec if scan.codec in _DEEPEST_BITS and not readers.lack_h264 else "vp9")
    if (
        (stock.mastering or stock.light_levels)
        and deep not in CODECS_WITH_HDR
        and not (options.codec or readers.lack_h264)
    ):
        deep = "hevc"
    is_readable = bit_depth <= _DEEPEST_BITS[deep] and not (deep == "h264" and readers.has_nvdec)
    if scan.bit_depth > 8 and is_readable and deep in build.codecs and deep in fitting:
        return [(deep, bit_depth), (usual, 8)]
    return [(usual, 8)]
