"""Choose the codec, the depth and the quality of a re-encode, by what must write it and read it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import msgspec

from vidcheck.checks.traits.encoding import ENCODERS, DepthEncoding, Encoding, encoded_size, encoder_of
from vidcheck.checks.traits.predictions.nvdec import nvdec_takes_size
from vidcheck.media.scan import Scan
from vidcheck.results.records import is_depth_format
from vidcheck.system import ffmpeg

_NVDEC_KEYFRAME_INTERVAL = 15  # what NVIDIA's notes ask for
_KEYFRAME_SECONDS = 2
# The finer ones are for frames too alike to tell apart at the first.
_CRFS = (20.0, 14.0, 4.0)
_DEEPEST_BITS = {"h264": 10, "hevc": 12, "vp9": 12}


class FixOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What the user asks of every output. Receipts store its `repr`, so a new field outdates them all."""

    crf: float | None = None
    keyframe_interval: int | None = None
    codec: str | None = None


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
    scan: Scan, readers: Readers, options: FixOptions, build: FfmpegBuild, rate: Fraction
) -> Iterator[Sequence[Encoding | DepthEncoding]]:
    """Yield for each format the encoding to try first, and after it those for frames that are fed."""
    keyframe_interval = _choose_keyframe_interval(rate, readers, options)
    if is_depth_format(scan.pixel_format):
        fits_hevc = scan.bit_depth <= _DEEPEST_BITS["hevc"] and "hevc" in build.codecs
        encoding = DepthEncoding("hevc" if fits_hevc else "ffv1", keyframe_interval)
        yield encoding, encoding
        return
    crfs = _CRFS if options.crf is None else (options.crf, options.crf)
    for codec, bit_depth in _choose_formats(scan, readers, options, build):
        is_lossless = bit_depth > _DEEPEST_BITS["h264"] and options.crf is None
        yield [Encoding(codec, bit_depth, None if is_lossless else crf, keyframe_interval) for crf in crfs]


def _choose_keyframe_interval(rate: Fraction, readers: Readers, options: FixOptions) -> int:
    if options.keyframe_interval:
        return options.keyframe_interval
    if readers.has_nvdec:
        return _NVDEC_KEYFRAME_INTERVAL
    return max(1, round(_KEYFRAME_SECONDS * rate))


def _choose_formats(
    scan: Scan, readers: Readers, options: FixOptions, build: FfmpegBuild
) -> list[tuple[str, int]]:
    """Return each codec and bit depth to try, the deepest first, or none if NVDEC takes the size in none."""
    preferred = ("vp9", "h264", "hevc") if readers.lack_h264 else ("h264", "vp9", "hevc")
    usual = options.codec or next((codec for codec in preferred if codec in build.codecs), preferred[0])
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
    is_readable = bit_depth <= _DEEPEST_BITS[deep] and not (deep == "h264" and readers.has_nvdec)
    if scan.bit_depth > 8 and is_readable and deep in build.codecs and deep in fitting:
        return [(deep, bit_depth), (usual, 8)]
    return [(usual, 8)]
