"""What one loader was seen to do with one video, before it is put into words."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from vidcheck.compare.comparison import Comparison, InOrderVerdict, PictureSink
from vidcheck.compare.fitting import Explanation
from vidcheck.compare.probes import Probe
from vidcheck.compare.seeks import SeekVerdict
from vidcheck.loaders.client import LoaderClient
from vidcheck.loaders.failures import Failure, LoaderFailedError, StatedReason
from vidcheck.machine.heartbeat import ShowStep
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.results.records import Finding
from vidcheck.results.settings import Settings

# A call may take this many times what the reference needs for the frames that it may have to pass.
_PACE_MULTIPLE = 10
_BRIEF_SHARE, _MIN_BRIEF_SECONDS = 0.1, 2.0


@dataclass(frozen=True)
class Reading:
    """How a video is to be read. A second try changes one of these."""

    video: Video
    settings: Settings
    new_sink: Callable[[LoaderClient], PictureSink | None] = lambda _: None
    show_step: ShowStep = lambda *_: None
    has_spare_core: Callable[[], bool] = bool
    timeout_factor: int = 1  # times the usual deadlines
    is_brief: bool = False  # the video has hung already, so another stall is not worth a whole timeout
    fresh: bool = False  # in a new process
    padded: bool = True  # with the tail, which DALI's readers give only as a padded clip
    time_probes: tuple[Probe, ...] = ()  # for a loader that takes times
    explanation: Explanation | None = None  # in place of one fitted to the first picture

    def allowed_seconds(self, frames_to_pass: int, reference: ReferenceFacts) -> float:
        decoding_seconds = _PACE_MULTIPLE * frames_to_pass * reference.seconds_per_frame
        seconds = self.settings.timeout_seconds
        if self.is_brief:
            return min(seconds, max(_MIN_BRIEF_SECONDS, _BRIEF_SHARE * seconds)) + decoding_seconds
        return self.timeout_factor * (seconds + decoding_seconds)


@dataclass(frozen=True)
class LoaderRun:
    client: LoaderClient
    reading: Reading
    reference: ReferenceFacts
    unavailable: str | None = None
    comparison: Comparison | None = None  # None unless the video opened
    frames_declared: int | None = None
    reached_end: bool = False  # the in-order read ended by itself, and was meant to include the tail
    in_order: InOrderVerdict = field(default_factory=InOrderVerdict)
    probes: tuple[Probe, ...] = ()
    failed_probes: tuple[Probe, ...] = ()  # of those, the ones on which it raised or was lost
    after_seeks: SeekVerdict = field(default_factory=SeekVerdict)
    failures: tuple[Failure, ...] = ()
    stated_reason: StatedReason | None = None
    was_fresh: bool = False  # its process had read no other video
    cpu_fallback: str | None = None
    first_try: Finding | None = None  # what went wrong then, and not again

    def asking(self, time_probes: tuple[Probe, ...]) -> "LoaderRun":
        return replace(self, reading=replace(self.reading, time_probes=time_probes))

    @property
    def opened(self) -> bool:
        return self.comparison is not None


def loss_among(failures: Iterable[Failure]) -> Failure | None:
    """The first that only a second try can settle."""
    return next((failure for failure in failures if failure.how in ("hang", "crash", "machine")), None)


def close_video(client: LoaderClient, reading: Reading, reference: ReferenceFacts) -> list[Failure]:
    """Empty if all goes well."""
    try:
        client.close_video(lambda: reading.allowed_seconds(reading.settings.sequence_length, reference))
    except LoaderFailedError as error:
        return [client.classify(error, "close")]
    return []
