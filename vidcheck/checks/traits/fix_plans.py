"""Plan the ffmpeg commands that should mend a video, the gentlest first."""

import os
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import msgspec
import xxhash

from vidcheck.checks.traits.carrying import COPIED_VIDEO, Cargo, choose_cargoes
from vidcheck.checks.traits.encoding import ENCODERS, Encoding, ExactEncoding, fed_format
from vidcheck.checks.traits.encoding_choice import FfmpegBuild, FixOptions, Readers, choose_encodings
from vidcheck.checks.traits.predictions.nvdec import resizing_for_nvdec
from vidcheck.checks.traits.rates import Repeats, choose_repeats, constant_rate, is_uneven
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.stock import Stock
from vidcheck.results.aspects import GUARDED, Aspect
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
_UNHEARD_SECONDS = 0.02  # by which sound may move against a picture whose times are kept
BRIEF_LEAD_SECONDS = 0.1  # of sound before the first frame, as priming and B-frames give an ordinary file


class _Pace(NamedTuple):
    """How a re-encode times its frames. By default each picture gets one frame of the rate."""

    rate: Fraction
    keeps_uneven_times: bool = False
    repeats: Repeats | None = None
    keeps_lead: bool = False  # the first frame comes as long after the sound's start as it did


class _Remux(NamedTuple):
    """A copy of the video's packets."""

    timescale: int | None = None
    is_long_shot: bool = False
    cuts_lead: bool = False  # the sound before the first frame


class FixPlan(msgspec.Struct, frozen=True, kw_only=True):
    """One ffmpeg command, with all that it declares about its copy."""

    lossless: bool  # it copies the packets
    is_exact: bool = False  # it encodes again, and keeps every value
    is_long_shot: bool = False  # it will hardly help, but would lose less than the next
    codec: str
    before_input: tuple[str, ...] = ()
    after_input: tuple[str, ...]
    may_change: frozenset[Aspect]  # any other difference rejects the copy
    costs: frozenset[Aspect]  # those of them that the user must allow
    pads_sound: bool = False
    keeps_lead: bool = False
    rate: Fraction
    keeps_uneven_times: bool = False
    repeats: Repeats | None = None  # if set, each picture is to be shown at its old time
    # ffmpeg's decoder can count frames differently from the reference, whose pictures are then fed to it.
    is_fed: bool = False
    audio_offset_seconds: float | None = None  # if set, the other streams come from a second input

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
    if not plans or cures.isdisjoint({Cure.NEW_FILE, Cure.TRUE_RATE, Cure.PAD_SOUND}):
        return None
    is_times = any(finding.cause in ("variable-rate", "repeated-timestamps") for finding in findings)
    likely = (one for one in plans if not (one.is_long_shot or (one.keeps_uneven_times and is_times)))
    plan = next(likely, plans[0])
    stem = os.path.splitext(os.path.basename(name))[0][:50]
    destination = f"./{stem}.{xxhash.xxh32_hexdigest(os.fsencode(name))}.fixed.mp4"
    return Fix(
        command=plan.command(source, destination), lossless=plan.lossless, loses=tuple(sorted(plan.costs))
    )


def plan_fixes(
    timeline: Timeline,
    stock: Stock,
    findings: Sequence[Finding],
    readers: Readers,
    options: FixOptions,
    build: FfmpegBuild,
    keep: Kept = "indices",
    frame_seconds: Sequence[float] = (),
) -> list[FixPlan]:
    """Return the plans to try. Those that need no loss come first, and then pictures, depth and times count.

    `frame_seconds` are the times that `keep` may ask for.
    """
    planner, rate = _Planner(timeline, stock, findings, build), constant_rate(timeline)
    scan, plans = timeline.scan, []
    keeps_codec = options.codec in (None, scan.codec) or is_depth_format(scan.pixel_format)
    if scan.codec in COPIED_VIDEO and keeps_codec and (remux := _choose_remux(timeline, rate, findings)):
        cargoes = planner.cargoes[:1] if remux.is_long_shot else planner.cargoes
        plans += [planner.remux(remux, rate, cargo) for cargo in cargoes]
        if planner.lead_seconds > BRIEF_LEAD_SECONDS and not planner.pads_sound:
            plans.append(planner.remux(remux._replace(cuts_lead=True), rate, cargoes[0]))
    repeats = choose_repeats(timeline, frame_seconds) if keep == "times" else None
    paces = []
    if not needs_true_rate(findings) and is_uneven(timeline, rate) and not readers.has_nvdec:
        paces.append(_Pace(rate, keeps_uneven_times=True))
    if repeats is None or not repeats.is_excessive:
        even = _Pace(repeats.rate if repeats else rate, repeats=repeats)
        if planner.lead_seconds > BRIEF_LEAD_SECONDS and not planner.pads_sound:
            paces.append(even._replace(keeps_lead=True))
        paces.append(even)
    if paces:
        for first, *fed in choose_encodings(
            stock, readers, options, build, paces[-1].rate, is_exact=planner.is_exact
        ):
            for cargo in planner.cargoes:
                plans += [planner.encode(pace, first, cargo, is_fed=False) for pace in paces]
            for pace in (
                one for one in paces if not one.keeps_uneven_times
            ):  # frames that are fed have no times
                plans += [
                    planner.encode(pace, one, planner.cargoes[0], is_fed=True) for one in dict.fromkeys(fed)
                ]
    return sorted(plans, key=lambda plan: (Aspect.SOUND_TRACKS in plan.costs, len(plan.costs)))


def _is_only_the_sound_at_fault(findings: Sequence[Finding]) -> bool:
    return {assess(finding).cure for finding in findings if assess(finding).is_mendable} == {Cure.PAD_SOUND}


def _choose_remux(timeline: Timeline, rate: Fraction, findings: Sequence[Finding]) -> _Remux | None:
    """Return how to change only the container, if that could cure the video."""
    if _is_only_the_sound_at_fault(findings):
        return _Remux()
    codes = {code for finding in findings for code in (finding.code, finding.cause)}
    causes = {f.cause for f in findings if (f.loader and f.severity != "note") or needs_true_rate([f])}
    if "last-frame-duration" in causes:  # a copied packet keeps its duration
        return None
    is_damaged = any(map(is_damage, filter(None, codes)))
    if codes & _CURED_BY_CONTAINER and not is_damaged and codes.isdisjoint(_NEEDS_ENCODING):
        frame_pts = 1 / (rate * timeline.scan.time_base)
        if frame_pts.denominator == 1 and all(step == frame_pts for step in timeline.steps):
            return _Remux()
        # Where the old timestamps were rounded, only a time base of one frame rounds them back.
        if rate.denominator == 1:
            return _Remux(rate.numerator)
    if needs_true_rate(findings):
        return None
    if causes & _BESIDE_THE_VIDEO:
        return _Remux()
    if causes and causes <= {None, *_CURED_BY_CONTAINER} and not is_damaged and "slow" not in codes:
        return _Remux(is_long_shot=True)
    return None


class _Planner:
    """Builds the commands for one video."""

    def __init__(
        self, timeline: Timeline, stock: Stock, findings: Sequence[Finding], build: FfmpegBuild
    ) -> None:
        self._stock, self._scan, self._build = stock, timeline.scan, build
        causes = {finding.cause for finding in findings}
        self._is_other_video_the_fault = "several-video-streams" in causes
        self._is_start_the_fault = "late-start" in causes
        self.pads_sound = any(assess(finding).cure is Cure.PAD_SOUND for finding in findings)
        self.is_exact = stock.crf is None or _is_only_the_sound_at_fault(findings)
        self.cargoes = choose_cargoes(
            stock,
            has_other_videos=not self._is_other_video_the_fault,
            has_tags="non-utf8-tag" not in causes.union(finding.code for finding in findings),
            pads_sound=self.pads_sound,
        )
        starts = (audio.start_seconds for audio in self._scan.audio)
        self.lead_seconds = max(0.0, timeline.start_seconds - min(starts, default=timeline.start_seconds))

    def remux(self, remux: _Remux, rate: Fraction, cargo: Cargo) -> FixPlan:
        stock, is_cut = self._stock, self.pads_sound or remux.cuts_lead
        changes = {
            *cargo.changes(stock),
            Aspect.SIDE_DATA,
            *self._changes_of_lead(cargo, is_cut=is_cut),
        }
        if stock.alpha_decoder:  # whose packets an MP4 has no place for
            changes.add(Aspect.ALPHA)
        return FixPlan(
            lossless=True,
            is_long_shot=remux.is_long_shot or self._keeps_the_fault(cargo, is_cut=is_cut),
            codec=self._scan.codec,
            before_input=self._start_at_first_frame() if is_cut else (),
            after_input=(
                *_timescale_flags(remux.timescale),
                "-c:v",
                "copy",
                *cargo.arguments(stock, self._scan.stream_index, 0),
            ),
            may_change=frozenset(changes),
            costs=self._costs_of(changes),
            pads_sound=self.pads_sound,
            rate=rate,
        )

    def encode(
        self, pace: _Pace, encoding: Encoding | ExactEncoding, cargo: Cargo, *, is_fed: bool
    ) -> FixPlan:
        stock, scan, is_exact = self._stock, self._scan, isinstance(encoding, ExactEncoding)
        cargo = cargo._replace(is_for_mov=encoding.codec == "ffv1")
        # The picture will start at 0, so sound that began before it must move back as far.
        slack_seconds = min(0.5 / pace.rate, _UNHEARD_SECONDS) if pace.repeats else 0.5 / pace.rate
        moves_cargo = cargo.has_streams and not pace.keeps_uneven_times and self.lead_seconds > slack_seconds
        has_second_input = moves_cargo or (is_fed and (cargo.has_streams or bool(stock.tags)))
        has_second_input |= (
            bool(cargo.other_videos) and not pace.keeps_uneven_times
        )  # which `-r` would retime
        before_input, last_filters = self._pacing(pace, is_fed=is_fed)
        if is_exact and stock.alpha_decoder:
            before_input += ("-c:v", stock.alpha_decoder)
        filters = ",".join([*encoding.filters(stock, is_fed), *last_filters])
        filtering = ("-filter:v:0" if cargo.other_videos else "-vf", filters)
        is_cut = self.pads_sound or not (pace.keeps_uneven_times or pace.keeps_lead)
        changes = {
            *cargo.changes(stock),
            *encoding.changes(stock),
            *self._changes_of_lead(cargo, is_cut=is_cut),
        }
        if self.is_exact and not is_exact:
            changes.add(Aspect.LOSSLESS)
        return FixPlan(
            lossless=False,
            is_exact=is_exact,
            is_long_shot=self._keeps_the_fault(cargo, is_cut=is_cut),
            codec=encoding.codec,
            before_input=before_input,
            after_input=(
                *self._timing_flags(pace),
                *(
                    () if filters == f"format={scan.pixel_format}" else filtering
                ),  # which would change nothing
                *encoding.arguments(stock),
                *cargo.arguments(stock, 0 if is_fed else scan.stream_index, int(has_second_input)),
                *(("-f", "mov") if cargo.is_for_mov else ()),  # older releases put no FFV1 into an MP4
            ),
            may_change=frozenset(changes),
            costs=self._costs_of(changes),
            pads_sound=self.pads_sound,
            rate=pace.rate,
            keeps_uneven_times=pace.keeps_uneven_times,
            keeps_lead=pace.keeps_lead,
            repeats=pace.repeats,
            is_fed=is_fed,
            audio_offset_seconds=0.0 - self.lead_seconds if has_second_input else None,
        )

    def _pacing(self, pace: _Pace, *, is_fed: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the flags of the input and the last filters, which together give the frames their times."""
        scan, rate = self._scan, str(pace.rate)
        if is_fed:
            size = "{}x{}".format(*scan.sizes[0])
            return ("-f", "rawvideo", "-pix_fmt", fed_format(scan), "-s", size, "-framerate", rate), ()
        if pace.repeats and not pace.repeats.keeps_indices:
            # New filters, at a change of size, would count from 0 again.
            return ("-reinit_filter:v", "0") if len(scan.sizes) > 1 else (), _build_repeating_filters(
                pace.repeats
            )
        if pace.keeps_uneven_times:
            return self._start_at_first_frame() if self.pads_sound else (), ()
        # The input rate numbers the decoded frames afresh, and passthrough then neither adds nor drops one.
        return ("-r", rate), ()

    def _timing_flags(self, pace: _Pace) -> Iterator[str]:
        yield from ("-fps_mode" if self._build.has_fps_mode else "-vsync", "passthrough")
        if pace.keeps_uneven_times:
            timescale = self._scan.time_base.denominator
            yield from ("-enc_time_base:v", f"1:{timescale}", *_timescale_flags(timescale))
        if pace.keeps_lead:
            yield from ("-output_ts_offset", f"{self.lead_seconds:.6f}")

    def _start_at_first_frame(self) -> tuple[str, ...]:
        """Return the flags that put the first frame at 0, and so hide all sound before it."""
        return ("-itsoffset", f"{-self.lead_seconds:.6f}") if self.lead_seconds else ()

    def _keeps_the_fault(self, cargo: Cargo, *, is_cut: bool) -> bool:
        """Return whether a copy would start as late as the original, on whose late start a loader fails."""
        return (
            self._is_start_the_fault
            and bool(cargo.sound)
            and self.lead_seconds > BRIEF_LEAD_SECONDS
            and not is_cut
        )

    def _changes_of_lead(self, cargo: Cargo, *, is_cut: bool) -> Iterator[Aspect]:
        yield Aspect.SOUND_START
        if is_cut and cargo.sound and self.lead_seconds > BRIEF_LEAD_SECONDS:
            yield Aspect.EARLY_SOUND

    def _costs_of(self, changes: set[Aspect]) -> frozenset[Aspect]:
        return GUARDED.intersection(changes) - (
            {Aspect.VIDEO_STREAMS} if self._is_other_video_the_fault else set()
        )


def _timescale_flags(timescale: int | None) -> tuple[str, ...]:
    """Return the flags that set the output's ticks a second. By default it has a multiple of the input's."""
    return () if timescale is None else ("-video_track_timescale", str(timescale))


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
