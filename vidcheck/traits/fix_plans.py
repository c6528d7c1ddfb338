"""Plan the ffmpeg commands that should mend a video, the gentlest first."""

import os
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.machine import ffmpeg
from vidcheck.media.scan import Scan
from vidcheck.results.catalogue import FRAMES_GONE, LOADER_RELEASE, is_lost_data
from vidcheck.results.records import Finding, Fix, is_depth_format
from vidcheck.traits.encoding import ENCODERS, DepthEncoding, Encoding, encoded_size, encoder_of, fed_format
from vidcheck.traits.predictions.nvdec import nvdec_takes_size, resizing_for_nvdec
from vidcheck.traits.timing import Timeline

# A new container is no help against these: they are in the pictures or in their order.
_NEEDS_ENCODING = FRAMES_GONE | {
    "edit-list",
    "non-idr-keyframe",
    "missing-timestamps",
    "repeated-timestamps",
    "variable-rate",
    "size-change",
    "odd-size",
    "interlaced",
    "nvdec-format",
    "unsupported",
    "invisible-frames",
}
_CURED_BY_CONTAINER = frozenset(
    {
        "no-seek-index",
        "late-start",
        "header-count",
        "several-video-streams",
        "no-leading-keyframe",
        "refused",
        "rounded-timestamps",
        "timestamp-jitter",
        "no-frame-rate",
        "sparse-video",
        "non-utf8-tag",
    }
)
# These lie in another stream or in a tag, so whatever else is odd about the video may do no harm.
_BESIDE_THE_VIDEO = frozenset({"several-video-streams", "sparse-video", "non-utf8-tag"})
_COPIED_VIDEO = ("h264", "hevc", "vp9", "av1", "mpeg4", "mjpeg")
_COPIED_AUDIO = ("aac", "mp3", "ac3", "eac3", "alac")
_COMMON_RATES = tuple(Fraction(rate * 1000, 1001) for rate in (12, 15, 24, 30, 48, 60, 120))
_NVDEC_KEYFRAME_INTERVAL = 15  # what NVIDIA's notes ask for
_KEYFRAME_SECONDS = 2
_UNEVEN = Fraction(1, 5)  # of a frame; less is rounding
# The finer ones are for frames too alike to tell apart at the first.
_CRFS = (20.0, 14.0, 4.0)
_DEEPEST_BITS = {"h264": 10, "hevc": 12, "vp9": 12}


class FixOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What the user asks of every output."""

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


class FixPlan(msgspec.Struct, frozen=True, kw_only=True):
    lossless: bool
    codec: str
    before_input: tuple[str, ...] = ()
    after_input: tuple[str, ...]
    not_kept: tuple[str, ...] = ()
    rate: Fraction
    keeps_uneven_times: bool = False
    # ffmpeg's decoder can count frames differently from the reference, whose pictures are then fed to it.
    is_fed: bool = False
    audio_offset_seconds: float | None = None  # if set, the audio comes from a second input

    def command(self, source: str, destination: str) -> tuple[str, ...]:
        """Return the ffmpeg command that applies the plan.

        Both paths must start with `/` or `./`, so that ffmpeg takes neither for a flag or a protocol.
        """
        quiet = ("-nostdin", "-v", "error", "-n")
        inputs = [*self.before_input, "-i", "pipe:0" if self.is_fed else source]
        if self.audio_offset_seconds is not None:
            inputs += ["-itsoffset", f"{self.audio_offset_seconds:.6f}", "-i", source]
        return ("ffmpeg", *quiet, *inputs, *self.after_input, destination)


def needs_fix(findings: Sequence[Finding]) -> bool:
    """Return whether a loader fails on the video, or is predicted to, in a way that a new file could end."""
    return any(
        finding.loader is not None
        and finding.cause != "too-short"
        and not finding.blames_arithmetic
        and not finding.is_loaders_own
        and (finding.severity == "error" or (finding.severity == "warning" and finding.stage is not None))
        for finding in findings
    )


def has_lost_frames(findings: Sequence[Finding]) -> bool:
    return any(map(is_lost_data, findings))


def why_size_stays(width: int, height: int, codec: str | None = None) -> str | None:
    """Return why no new file of this size suits NVDEC and what the user can do, or None if one would."""
    remedy = resizing_for_nvdec(width, height, [codec] if codec else list(ENCODERS))
    if remedy is None:
        return None
    in_codec = codec or "any codec that fix writes"
    return (
        f"NVDEC does not decode {width}x{height} in {in_codec}, and fix keeps the size, "
        f"since labels and crops go by it; {remedy}"
    )


def suggest(plans: Sequence[FixPlan], findings: Sequence[Finding], source: str, name: str) -> Fix | None:
    """Return the command of the likeliest plan, unless there is none or the loader should be upgraded.

    Its output goes to the current folder, under a name that no other video gets.
    """
    if not plans or not needs_fix([finding for finding in findings if finding.cause != LOADER_RELEASE]):
        return None
    is_times = any(finding.cause in ("variable-rate", "repeated-timestamps") for finding in findings)
    plan = next(plan for plan in plans if not (plan.keeps_uneven_times and is_times))
    stem = os.path.splitext(os.path.basename(name))[0][:50]
    destination = f"./{stem}.{xxhash.xxh32_hexdigest(os.fsencode(name))}.fixed.mp4"
    return Fix(command=plan.command(source, destination), lossless=plan.lossless)


def plan_fixes(
    timeline: Timeline, findings: Sequence[Finding], readers: Readers, options: FixOptions, build: FfmpegBuild
) -> list[FixPlan]:
    """Return the plans to try. Those that keep the most come first: pictures, then depth, then times."""
    scan, rate = timeline.scan, constant_rate(timeline)
    codes = {code for finding in findings for code in (finding.code, finding.cause)}
    causes = {f.cause for f in findings if f.loader and f.severity != "note" and not f.blames_arithmetic}
    plans = []
    keeps_codec = options.codec in (None, scan.codec) or is_depth_format(scan.pixel_format)
    can_copy = scan.codec in _COPIED_VIDEO and keeps_codec
    if can_copy and (remux := _choose_remux(timeline, rate, codes, causes)):
        plans.append(remux)
    plans += _plan_encodes(timeline, rate, readers, options, build)
    if "non-utf8-tag" in codes:
        return [_drop_tags(plan) for plan in plans]
    return plans


def _choose_remux(
    timeline: Timeline, rate: Fraction, codes: set[str | None], causes: set[str | None]
) -> FixPlan | None:
    """Return a plan that only changes the container, if that could cure the video."""
    scan = timeline.scan
    if "last-frame-duration" in causes:  # a copied packet keeps its duration
        return None
    if codes & _CURED_BY_CONTAINER and not codes & _NEEDS_ENCODING:
        frame_pts = 1 / (rate * scan.time_base)
        if frame_pts.denominator == 1 and all(step == frame_pts for step in timeline.steps):
            return _plan_remux(scan, rate, _choose_timescale(rate))
        # Where the old timestamps were rounded, only a time base of one frame rounds them back.
        if rate.denominator == 1:
            return _plan_remux(scan, rate, rate.numerator)
    if causes & _BESIDE_THE_VIDEO:
        return _plan_remux(scan, rate, scan.time_base.denominator)
    return None


def _plan_encodes(
    timeline: Timeline, rate: Fraction, readers: Readers, options: FixOptions, build: FfmpegBuild
) -> Iterator[FixPlan]:
    scan = timeline.scan
    is_uneven = any(abs(step * scan.time_base * rate - 1) > _UNEVEN for step in _steps(timeline))
    interval = _choose_keyframe_interval(rate, readers, options)
    for first, *fed in _choose_encodings(scan, readers, options, build, interval):
        if is_uneven and not readers.has_nvdec:
            yield _plan_encode(timeline, rate, build.has_fps_mode, first, is_fed=False, keeps_times=True)
        yield _plan_encode(timeline, rate, build.has_fps_mode, first, is_fed=False)
        for encoding in dict.fromkeys(fed):
            yield _plan_encode(timeline, rate, build.has_fps_mode, encoding, is_fed=True)


def _choose_encodings(
    scan: Scan, readers: Readers, options: FixOptions, build: FfmpegBuild, keyframe_interval: int
) -> Iterator[Sequence[Encoding | DepthEncoding]]:
    """Yield for each format the encoding to try first, and after it those for frames that are fed."""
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


def _drop_tags(plan: FixPlan) -> FixPlan:
    return replace(
        plan, after_input=(*plan.after_input, "-map_metadata", "-1"), not_kept=(*plan.not_kept, "the tags")
    )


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


def _steps(timeline: Timeline) -> list[int]:
    return timeline.steps or [after - before for before, after in pairwise(timeline.decoding_stamps)]


def constant_rate(timeline: Timeline) -> Fraction:
    """Return the video's own frame rate or, where that varies, the one that keeps its duration."""
    scan, steps = timeline.scan, _steps(timeline)
    span_seconds = sum(steps) * scan.time_base
    if not span_seconds:
        return (scan.rate_from_header or Fraction(25)).limit_denominator(1001)
    mean = len(steps) / span_seconds
    # What rounding does to the mean: a tick, or a part of a frame where a tick is a whole one.
    slack = mean * min(scan.time_base, _UNEVEN / mean) / span_seconds
    stated = (scan.rate_from_header or mean).limit_denominator(1001)
    usual = [Fraction(round(mean) or 1), *_COMMON_RATES]
    candidates = [stated, *usual] if stated in usual else [*usual, stated]
    for rate in candidates:
        if abs(rate - mean) <= slack:
            return rate
    return mean.limit_denominator(1001) or Fraction(1)


def _choose_timescale(rate: Fraction) -> int:
    return rate.numerator * -(-10_000 // rate.numerator)


def _map_streams(scan: Scan, timescale: int, video_stream: int, audio_input: int = 0) -> tuple[str, ...]:
    audio_codec = "copy" if _copies_audio(scan) else "aac"
    audio = ("-map", f"{audio_input}:a", "-c:a", audio_codec) if scan.audio else ()
    muxing = ("-map_chapters", "-1", "-write_tmcd", "0", "-video_track_timescale", str(timescale))
    return ("-map", f"0:{video_stream}", *audio, *muxing)


def _copies_audio(scan: Scan) -> bool:
    return all(audio.codec in _COPIED_AUDIO for audio in scan.audio)


def _stream_losses(scan: Scan) -> Iterator[str]:
    if scan.other_stream_indices:
        yield "the other video streams"
    if not _copies_audio(scan):
        yield "the audio's codec (now AAC)"


def _plan_remux(scan: Scan, rate: Fraction, timescale: int) -> FixPlan:
    return FixPlan(
        lossless=True,
        codec=scan.codec,
        after_input=(*_map_streams(scan, timescale, scan.stream_index), "-c:v", "copy"),
        not_kept=tuple(_stream_losses(scan)),
        rate=rate,
    )


def _plan_encode(
    timeline: Timeline,
    rate: Fraction,
    has_fps_mode: bool,
    encoding: Encoding | DepthEncoding,
    *,
    is_fed: bool,
    keeps_times: bool = False,
) -> FixPlan:
    scan = timeline.scan
    # The picture will start at 0, so sound that began before it must move back as far.
    audio_lead_seconds = timeline.start_seconds - min(
        (audio.start_seconds for audio in scan.audio), default=0
    )
    moves_audio = bool(scan.audio) and not keeps_times and (is_fed or audio_lead_seconds > 0.5 / rate)
    # The input rate numbers the decoded frames afresh, and passthrough then neither adds nor drops one.
    before_input: tuple[str, ...] = ()
    if is_fed:
        size = "{}x{}".format(*scan.sizes[0])
        before_input = ("-f", "rawvideo", "-pix_fmt", fed_format(scan), "-s", size, "-framerate", str(rate))
    elif not keeps_times:
        before_input = ("-r", str(rate))
    timescale = scan.time_base.denominator if keeps_times else _choose_timescale(rate)
    timing = ["-fps_mode" if has_fps_mode else "-vsync", "passthrough"]
    if keeps_times:
        timing += ["-enc_time_base:v", f"1:{timescale}"]
    return FixPlan(
        lossless=False,
        codec=encoding.codec,
        before_input=before_input,
        after_input=(
            *_map_streams(scan, timescale, 0 if is_fed else scan.stream_index, int(moves_audio)),
            *timing,
            *encoding.arguments(scan, is_fed),
        ),
        not_kept=(*_stream_losses(scan), *encoding.losses(scan)),
        rate=rate,
        keeps_uneven_times=keeps_times,
        is_fed=is_fed,
        audio_offset_seconds=-max(0, audio_lead_seconds) if moves_audio else None,
    )
