"""What one loader was seen to do with one video, as plain values, before it is put into words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vidcheck.checks.compare.comparison import InOrderVerdict
from vidcheck.checks.compare.fitting import Explanation
from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.compare.seeks import SeekVerdict
from vidcheck.loaders.facts import LoaderFacts, ToldSample
from vidcheck.loaders.failures import Failure, StatedReason
from vidcheck.media.reference import ReferenceFacts
from vidcheck.media.scan import Scan
from vidcheck.results.records import Finding, Sampling
from vidcheck.results.settings import Settings

# A call may take this many times what the reference needs for the frames that it may have to pass.
_PACE_MULTIPLE = 10
_BRIEF_SHARE, _MIN_BRIEF_SECONDS = 0.1, 2.0
# swscale takes 3 s of CPU to build a tone mapping's tables, and OpenCV 5 has it do so for each opening.
_TONE_MAPPING_SECONDS = 3.0

CLIPS_READ_AHEAD = 4  # by the GPU readers, whose failure may so belong to a later clip than the one awaited


@dataclass(frozen=True)
class ReadOptions:
    """How a video is read. Each further attempt changes some of these."""

    timeout_factor: int = 1
    fresh: bool = False  # in a new process
    padded: bool = True  # with the tail, which DALI's readers give only as a padded clip
    explanation: Explanation | None = None  # in place of one fitted to the first picture
    other_stream_index: int | None = None  # the one to compare with, in place of FFmpeg's choice
    sampling: Sampling | None = None  # the loader picks some frames itself, and is not asked for all
    loader_options: Mapping[str, Any] | None = None  # in place of the run's

    @property
    def stage(self) -> str:
        """The name, in a finding, of the read that goes beside the reference."""
        return "order" if self.sampling is None else "sample"


@dataclass(frozen=True, kw_only=True)
class LoaderRun:
    """One reading of one video through one loader. It holds no process, decoder or callback."""

    loader: LoaderFacts
    path: str
    scan: Scan
    settings: Settings
    options: ReadOptions
    reference: ReferenceFacts
    unavailable: str | None = None
    frames_declared: int | None = None
    reached_end: bool = False  # the in-order read ended by itself, and was meant to include the tail
    in_order: InOrderVerdict = field(default_factory=InOrderVerdict)
    told: ToldSample | None = None
    read_seconds: float = 0.0  # the loader's own time for the read beside the reference
    clip_seconds: tuple[float, ...] = ()  # and for each probe that is a clip as training reads it
    probes: tuple[Probe, ...] = ()
    failed_probes: tuple[Probe, ...] = ()  # of those, the ones on which it raised, was lost or was spoiled
    spoilers: tuple[Probe, ...] = ()  # after which later reads are wrong. The others were judged without them
    after_seeks: SeekVerdict = field(default_factory=SeekVerdict)
    failures: tuple[Failure, ...] = ()
    stated_reason: StatedReason | None = None
    was_fresh: bool = False  # its process had read nothing before, not even this video
    cpu_fallback: str | None = None
    first_try: Finding | None = None  # what went wrong then, and not again

    @property
    def opened(self) -> bool:
        return self.in_order.explanation is not None

    @property
    def loss(self) -> Failure | None:
        """The first hang, crash or failure of the machine, which only another attempt can settle."""
        return loss_among(self.failures)

    @property
    def hangs(self) -> bool:
        return any(failure.how == "hang" for failure in self.failures)

    @property
    def fault_count(self) -> int:
        """How many wrong, missing or surplus pictures and failed calls it has."""
        read = self.in_order
        miscount = abs(len(read.delivered) - len(read.expected))
        wrong_pictures = len(read.faults) + len(read.unconfirmed) + len(self.after_seeks.faults)
        return wrong_pictures + miscount + len(self.failures) + len(self.spoilers)

    def wrong_indices(self, stage: str | None) -> set[int]:
        """Return the indices that gave a wrong picture after a seek or, for any other stage, in order."""
        if stage == "probe":
            return {found.frame_index for found in self.after_seeks.faults}
        return set(self.in_order.faults)

    def fits_better_than(self, other: "LoaderRun") -> bool:
        """Return whether it has fewer faults than the other run, or as many and fewer warnings."""
        return (self.fault_count, len(self.in_order.warnings)) < (
            other.fault_count,
            len(other.in_order.warnings),
        )


def loss_among(failures: Iterable[Failure]) -> Failure | None:
    """Return the first hang, crash or failure of the machine."""
    return next((failure for failure in failures if failure.how in ("hang", "crash", "machine")), None)


def allowed_seconds(run: LoaderRun, frames_to_pass: int, has_hung: bool = False) -> float:
    """Return how long a call may take. Once a video has hung, another stall is not worth a whole timeout."""
    decoding_seconds = _PACE_MULTIPLE * frames_to_pass * run.reference.seconds_per_frame
    seconds = run.settings.timeout_seconds
    if has_hung:
        return min(seconds, max(_MIN_BRIEF_SECONDS, _BRIEF_SHARE * seconds)) + decoding_seconds
    return run.options.timeout_factor * (seconds + decoding_seconds)


def set_up_seconds(scan: Scan) -> float:
    """Return how much longer a loader may take over its first picture each time that it opens this video."""
    return _PACE_MULTIPLE * _TONE_MAPPING_SECONDS if scan.tags.is_hdr_or_wide_gamut else 0.0
