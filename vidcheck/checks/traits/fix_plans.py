"""Plan the ffmpeg commands that should mend a video, the gentlest first."""

import os
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.checks.traits.encoding import ENCODERS, DepthEncoding, Encoding, fed_format
from vidcheck.checks.traits.encoding_choice import FfmpegBuild, FixOptions, Readers, choose_encodings
from vidcheck.checks.traits.predictions.nvdec import resizing_for_nvdec
from vidcheck.checks.traits.rates import Repeats, choose_repeats, constant_rate, is_uneven
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.scan import Scan
from vidcheck.results.assessment import Cure, assess, needs_true_rate
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Finding, Fix, is_depth_format
from vidcheck.results.repairs import Kept

# A new container is no help against these: they are in the pictures or in their order.
_NEEDS_ENCODING = {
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
    "pictureless-packets",
    "wrong-rotation",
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
# These lie in another stream or in a header, so whatever else is odd about the video may do no harm.
_BESIDE_THE_VIDEO = frozenset({"several-video-streams", "sparse-video", "non-utf8-tag", "no-frame-count"})
_COPIED_VIDEO = ("h264", "hevc", "vp9", "av1", "mpeg4", "mjpeg")
_COPIED_AUDIO = ("aac", "mp3", "ac3", "eac3", "alac")
_UNHEARD_SECONDS = 0.02  # by which sound may move against a picture whose times are kept


class _Pace(NamedTuple):
    """How a re-encode times its frames. By default each picture gets one frame of the rate."""

    rate: Fraction
    keeps_uneven_times: bool = False
    repeats: Repeats | None = None


class FixPlan(msgspec.Struct, frozen=True, kw_only=True):
    lossless: bool
    codec: str
    before_input: tuple[str, ...] = ()
    after_input: tuple[str, ...]
    not_kept: tuple[str, ...] = ()
    rate: Fraction
    keeps_uneven_times: bool = False
    repeats: Repeats | None = None  # if set, each picture is to be shown at its old time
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
    cures = {assess(finding).cure for finding in findings}
    if not plans or cures.isdisjoint({Cure.NEW_FILE, Cure.TRUE_RATE}):
        return None
    is_times = any(finding.cause in ("variable-rate", "repeated-timestamps") for finding in findings)
    plan = next((plan for plan in plans if not (plan.keeps_uneven_times and is_times)), plans[0])
    stem = os.path.splitext(os.path.basename(name))[0][:50]
    destination = f"./{stem}.{xxhash.xxh32_hexdigest(os.fsencode(name))}.fixed.mp4"
    return Fix(command=plan.command(source, destination), lossless=plan.lossless)


def plan_fixes(
    timeline: Timeline,
    findings: Sequence[Finding],
    readers: Readers,
    options: FixOptions,
    build: FfmpegBuild,
    keep: Kept = "indices",
    frame_seconds: Sequence[float] = (),
) -> list[FixPlan]:
    """Return the plans to try. Those that keep the most come first: pictures, then depth, then times.

    `frame_seconds` are the times that `keep` may ask for.
    """
    scan, rate = timeline.scan, constant_rate(timeline)
    repeats = choose_repeats(timeline, frame_seconds) if keep == "times" else None
    may_stay_uneven = not needs_true_rate(findings)
    plans = []
    keeps_codec = options.codec in (None, scan.codec) or is_depth_format(scan.pixel_format)
    if scan.codec in _COPIED_VIDEO and keeps_codec and (remux := _choose_remux(timeline, rate, findings)):
        plans.append(remux)
    paces = []
    if may_stay_uneven and is_uneven(timeline, rate) and not readers.has_nvdec:
        paces.append(_Pace(rate, keeps_uneven_times=True))
    if repeats is None:
        paces.append(_Pace(rate))
    elif not repeats.is_excessive:
        paces.append(_Pace(repeats.rate, repeats=repeats))
    if paces:
        plans += _plan_encodes(timeline, paces, readers, options, build)
    if any(finding.code == "non-utf8-tag" or finding.cause == "non-utf8-tag" for finding in findings):
        return [_drop_tags(plan) for plan in plans]
    return plans


def _choose_remux(timeline: Timeline, rate: Fraction, findings: Sequence[Finding]) -> FixPlan | None:
    """Return a plan that only changes the container, if that could cure the video."""
    scan = timeline.scan
    codes = {code for finding in findings for code in (finding.code, finding.cause)}
    causes = {f.cause for f in findings if (f.loader and f.severity != "note") or needs_true_rate([f])}
    if "last-frame-duration" in causes:  # a copied packet keeps its duration
        return None
    needs_encoding = any(code in _NEEDS_ENCODING or is_damage(code) for code in codes)
    if codes & _CURED_BY_CONTAINER and not needs_encoding:
        frame_pts = 1 / (rate * scan.time_base)
        if frame_pts.denominator == 1 and all(step == frame_pts for step in timeline.steps):
            return _plan_remux(scan, rate)
        # Where the old timestamps were rounded, only a time base of one frame rounds them back.
        if rate.denominator == 1:
            return _plan_remux(scan, rate, rate.numerator)
    if causes & _BESIDE_THE_VIDEO and not needs_true_rate(findings):
        return _plan_remux(scan, rate)
    return None


def _plan_encodes(
    timeline: Timeline, paces: Sequence[_Pace], readers: Readers, options: FixOptions, build: FfmpegBuild
) -> Iterator[FixPlan]:
    for first, *fed in choose_encodings(timeline.scan, readers, options, build, paces[-1].rate):
        for pace in paces:
            yield _plan_encode(timeline, pace, build.has_fps_mode, first, is_fed=False)
        if not paces[-1].keeps_uneven_times:  # frames that are fed have no times
            for encoding in dict.fromkeys(fed):
                yield _plan_encode(timeline, paces[-1], build.has_fps_mode, encoding, is_fed=True)


def _drop_tags(plan: FixPlan) -> FixPlan:
    return replace(
        plan, after_input=(*plan.after_input, "-map_metadata", "-1"), not_kept=(*plan.not_kept, "the tags")
    )


def _carry_streams(scan: Scan, video_stream: int, audio_input: int = 0) -> Iterator[str]:
    """Yield the flags that this file needs for an output with only the video and its sound."""
    has_choice = scan.stream_count > 1 + min(len(scan.audio), 1)
    if has_choice or audio_input:
        yield from ("-map", f"0:{video_stream}")
        if scan.audio:
            yield from ("-map", f"{audio_input}:a")
    if scan.audio:
        yield from ("-c:a", "copy" if _copies_audio(scan) else "aac")
    # In an MP4 each of these would become a stream of its own.
    if scan.has_chapters:
        yield from ("-map_chapters", "-1")
    if scan.has_timecode:
        yield from ("-write_tmcd", "0")


def _timescale_flags(timescale: int | None) -> tuple[str, ...]:
    """Return the flags that set the output's ticks a second. By default it has a multiple of the input's."""
    return () if timescale is None else ("-video_track_timescale", str(timescale))


def _copies_audio(scan: Scan) -> bool:
    return all(audio.codec in _COPIED_AUDIO for audio in scan.audio)


def _stream_losses(scan: Scan) -> Iterator[str]:
    if scan.other_stream_indices:
        yield "the other video streams"
    if not _copies_audio(scan):
        yield "the audio's codec (now AAC)"


def _plan_remux(scan: Scan, rate: Fraction, timescale: int | None = None) -> FixPlan:
    return FixPlan(
        lossless=True,
        codec=scan.codec,
        after_input=(*_carry_streams(scan, scan.stream_index), *_timescale_flags(timescale), "-c:v", "copy"),
        not_kept=tuple(_stream_losses(scan)),
        rate=rate,
    )


def _build_repeating_filters(repeats: Repeats) -> tuple[str, ...]:
    """Return the filters that repeat each picture until the next is due.

    Releases of ffmpeg differ on how long the last one lasts, so it is held and then cut off.
    """
    return (
        "setpts=PTS-STARTPTS",
        f"fps={repeats.rate}:eof_action=pass",
        f"tpad=stop_mode=clone:stop={repeats.counts[-1]}",
        f"trim=end_frame={repeats.frames}",
    )


def _plan_encode(
    timeline: Timeline, pace: _Pace, has_fps_mode: bool, encoding: Encoding | DepthEncoding, *, is_fed: bool
) -> FixPlan:
    scan, (rate, keeps_times, repeats) = timeline.scan, pace
    # The picture will start at 0, so sound that began before it must move back as far.
    audio_lead_seconds = timeline.start_seconds - min(
        (audio.start_seconds for audio in scan.audio), default=0
    )
    slack_seconds = min(0.5 / rate, _UNHEARD_SECONDS) if repeats else 0.5 / rate
    moves_audio = bool(scan.audio) and not keeps_times and (is_fed or audio_lead_seconds > slack_seconds)
    before_input: tuple[str, ...] = ()
    last_filters: tuple[str, ...] = ()
    if is_fed:
        size = "{}x{}".format(*scan.sizes[0])
        before_input = ("-f", "rawvideo", "-pix_fmt", fed_format(scan), "-s", size, "-framerate", str(rate))
    elif repeats and not repeats.keeps_indices:
        last_filters = _build_repeating_filters(repeats)
        if len(scan.sizes) > 1:  # new filters would count from 0 again
            before_input = ("-reinit_filter:v", "0")
    elif not keeps_times:
        # The input rate numbers the decoded frames afresh, and passthrough then neither adds nor drops one.
        before_input = ("-r", str(rate))
    timing = ["-fps_mode" if has_fps_mode else "-vsync", "passthrough"]
    if keeps_times:
        timescale = scan.time_base.denominator
        timing += ["-enc_time_base:v", f"1:{timescale}", *_timescale_flags(timescale)]
    return FixPlan(
        lossless=False,
        codec=encoding.codec,
        before_input=before_input,
        after_input=(
            *_carry_streams(scan, 0 if is_fed else scan.stream_index, int(moves_audio)),
            *timing,
            *encoding.arguments(scan, is_fed, last_filters),
        ),
        not_kept=(*_stream_losses(scan), *encoding.losses(scan)),
        rate=rate,
        keeps_uneven_times=keeps_times,
        repeats=repeats,
        is_fed=is_fed,
        audio_offset_seconds=-max(0, audio_lead_seconds) if moves_audio else None,
    )
