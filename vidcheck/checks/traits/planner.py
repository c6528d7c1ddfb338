"""Build one ffmpeg command for a video, and declare all that its copy may change."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import msgspec

from vidcheck.checks.traits.carrying import Cargo, choose_cargoes
from vidcheck.checks.traits.conforming import Conforming, is_deinterlaced
from vidcheck.checks.traits.encoding import Encoding, ExactEncoding, fed_format
from vidcheck.checks.traits.encoding_choice import FfmpegBuild
from vidcheck.checks.traits.rates import Repeats
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.stock import Stock
from vidcheck.results.aspects import GUARDED, Aspect
from vidcheck.results.assessment import Cure, assess
from vidcheck.results.records import Finding

UNHEARD_SECONDS = 0.02  # by which sound may move against a picture whose times are kept
BRIEF_LEAD_SECONDS = 0.1  # of sound before the first frame, as priming and B-frames give an ordinary file


class Pace(NamedTuple):
    """How a re-encode times its frames. By default each picture gets one frame of the rate."""

    rate: Fraction
    keeps_uneven_times: bool = False
    repeats: Repeats | None = None
    keeps_lead: bool = False  # the first frame comes as long after the sound's start as it did


class Remux(NamedTuple):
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
    conforming: Conforming | None = None  # of `encode`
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


def is_only_the_sound_at_fault(findings: Sequence[Finding]) -> bool:
    """Return whether all that a new file could mend is sound that is out of step."""
    return {assess(finding).cure for finding in findings if assess(finding).is_mendable} == {Cure.PAD_SOUND}


class Planner:
    """Builds the commands for one video."""

    def __init__(
        self, timeline: Timeline, stock: Stock, findings: Sequence[Finding], build: FfmpegBuild
    ) -> None:
        self._stock, self._scan, self._build = stock, timeline.scan, build
        causes = {finding.cause for finding in findings}
        self._is_other_video_the_fault = "several-video-streams" in causes
        self._is_odd_size_the_fault = "odd-size" in causes
        self._is_start_the_fault = "late-start" in causes
        self.pads_sound = any(assess(finding).cure is Cure.PAD_SOUND for finding in findings)
        self.is_exact = stock.crf is None or is_only_the_sound_at_fault(findings)
        self.cargoes = choose_cargoes(
            stock,
            has_other_videos=not self._is_other_video_the_fault,
            has_tags="non-utf8-tag" not in causes.union(finding.code for finding in findings),
            pads_sound=self.pads_sound,
        )
        starts = (audio.start_seconds for audio in self._scan.audio)
        self.lead_seconds = max(0.0, timeline.start_seconds - min(starts, default=timeline.start_seconds))

    def remux(self, remux: Remux, rate: Fraction, cargo: Cargo) -> FixPlan:
        """Return the plan that copies the video's packets into a new container, with this cargo."""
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
        self, pace: Pace, encoding: Encoding | ExactEncoding | Conforming, cargo: Cargo, *, is_fed: bool
    ) -> FixPlan:
        """Return the plan that encodes the pictures again. With `is_fed`, they are piped to ffmpeg."""
        stock, scan, is_exact = self._stock, self._scan, isinstance(encoding, ExactEncoding)
        cargo = cargo._replace(is_beside_ffv1=encoding.codec == "ffv1")
        # The picture will start at 0, so sound that began before it must move back as far.
        slack_seconds = min(0.5 / pace.rate, UNHEARD_SECONDS) if pace.repeats else 0.5 / pace.rate
        moves_cargo = cargo.has_streams and not pace.keeps_uneven_times and self.lead_seconds > slack_seconds
        has_second_input = moves_cargo or (is_fed and (cargo.has_streams or bool(stock.tags)))
        if cargo.other_videos and not pace.keeps_uneven_times:
            has_second_input = True  # or `-r` would retime those too
        conforming = encoding if isinstance(encoding, Conforming) else None
        piped_format = fed_format(scan, is_tone_mapped=bool(conforming) and scan.tags.is_hdr_or_wide_gamut)
        before_input, pacing_filters = self._pacing(pace, piped_format if is_fed else None)
        if is_exact and stock.alpha_decoder:
            before_input += ("-c:v", stock.alpha_decoder)
        if conforming:  # which scales only the frames that stay
            deinterlacing = ["yadif"] if is_deinterlaced(scan) and not is_fed else []
            filters = ",".join([*deinterlacing, *pacing_filters, *encoding.filters(stock, is_fed)])
        else:
            filters = ",".join([*encoding.filters(stock, is_fed), *pacing_filters])
        changes_nothing = filters == f"format={scan.pixel_format}"
        filtering = () if changes_nothing else ("-filter:v:0" if cargo.other_videos else "-vf", filters)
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
            is_long_shot=self._keeps_the_fault(cargo, is_cut=is_cut)
            or (self._is_odd_size_the_fault and Aspect.ODD_SIZE not in changes),
            codec=encoding.codec,
            before_input=before_input,
            after_input=(
                *self._timing_flags(pace),
                *filtering,
                *encoding.arguments(stock),
                *cargo.arguments(stock, 0 if is_fed else scan.stream_index, int(has_second_input)),
            ),
            may_change=frozenset(changes),
            costs=frozenset() if conforming else self._costs_of(changes),  # which is what was asked for
            pads_sound=cargo.pads_sound and bool(cargo.sound),
            conforming=conforming,
            rate=pace.rate,
            keeps_uneven_times=pace.keeps_uneven_times,
            keeps_lead=pace.keeps_lead,
            repeats=pace.repeats,
            is_fed=is_fed,
            audio_offset_seconds=0.0 - self.lead_seconds if has_second_input else None,
        )

    def _pacing(self, pace: Pace, piped_format: str | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the flags of the input and the filters, which together give the frames their times."""
        scan, rate = self._scan, str(pace.rate)
        if piped_format:
            size = "{}x{}".format(*scan.sizes[0])
            return ("-f", "rawvideo", "-pix_fmt", piped_format, "-s", size, "-framerate", rate), ()
        if pace.repeats and not pace.repeats.keeps_indices:
            # New filters, at a change of size, would count from 0 again.
            flags = ("-reinit_filter:v", "0") if len(scan.sizes) > 1 else ()
            return flags, _build_repeating_filters(pace.repeats)
        if pace.keeps_uneven_times:
            return self._start_at_first_frame() if self.pads_sound else (), ()
        # The input rate numbers the decoded frames afresh, and passthrough then neither adds nor drops one.
        return ("-r", rate), ()

    def _timing_flags(self, pace: Pace) -> Iterator[str]:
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
