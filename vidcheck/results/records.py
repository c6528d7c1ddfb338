"""The record of one checked item: the same in the run folder, on stdout and in Python."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from vidcheck.errors import BadFileError
from vidcheck.results.settings import Extent, LoaderInfo

SCHEMA = 1

Status = Literal["error", "unchecked", "warning", "ok"]
Severity = Literal["error", "warning", "note"]
Basis = Literal["observed", "predicted"]
Outcome = Literal["agrees", "differs", "hang", "crash", "error", "unsupported", "unavailable"]


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """One thing that was seen in an item, or is predicted of it."""

    code: str
    severity: Severity
    basis: Basis = "observed"
    loader: str | None = None
    stage: str | None = None
    index: int | None = None
    returned_index: int | None = None
    count: int | None = None  # of the frames that have this fault
    cause: str | None = None
    repeats: bool | None = None
    message: str = ""
    details: dict[str, Any] | None = None  # further evidence, for people. No decision rests on it
    # What its severity was, if the user has accepted it and so made it a note.
    ignored: Severity | None = None
    is_loaders_own: bool = False  # the loader has this fault on the known clip too
    is_jobs_own: bool = False  # it may come of how a watched job uses its reader, and not of the video
    blames_arithmetic: bool = False  # the loader would be given a wrong index for a list's time
    spoils_reader: bool = False  # the wrong frame comes only after certain earlier reads
    is_out_of_reach: bool = False  # the file may be whole, but is forbidden or is a Git LFS pointer
    unfit_size: tuple[int, int] | None = None  # width and height, if NVDEC takes them in no codec
    # The rest are about LeRobot datasets.
    episode: int | None = None
    confined_to: tuple[int, ...] | None = None  # the only episodes that an error of the file concerns
    is_obstacle: bool = False  # a file stops the whole dataset from opening
    is_in_doubt: bool = False  # it is only a warning, but the episode is not known to be good


class Speed(msgspec.Struct, frozen=True, kw_only=True):
    """A loader's own time for the reads that it finished. It differs from run to run."""

    frames: int = 0  # read in order
    frames_seconds: float = 0.0
    clips: int = 0  # read after a seek, or sampled
    clips_seconds: float = 0.0

    def __add__(self, other: "Speed") -> "Speed":
        return Speed(
            frames=self.frames + other.frames,
            frames_seconds=self.frames_seconds + other.frames_seconds,
            clips=self.clips + other.clips,
            clips_seconds=self.clips_seconds + other.clips_seconds,
        )

    @property
    def frames_per_second(self) -> float | None:
        return self.frames / self.frames_seconds if self.frames_seconds else None

    @property
    def clips_per_second(self) -> float | None:
        return self.clips / self.clips_seconds if self.clips_seconds else None


class LoaderResult(msgspec.Struct, frozen=True, kw_only=True):
    """What one loader did with one item."""

    id: str
    name: str
    version: str | None = None
    device: str | None = None
    outcome: Outcome
    frames_declared: int | None = None
    frames_decoded: int | None = None
    frames_identical: int | None = None
    min_psnr_db: float | None = None
    pixels_digest: str | None = None
    conversion: str | None = None
    probes: tuple[str, ...] = ()
    evidence: str | None = None
    gpu: str | None = None  # its name, as the driver gives it
    speed: Speed | None = None
    extent: Extent | None = None  # the only reads that it holds for


class FileInfo(msgspec.Struct, frozen=True, kw_only=True):
    """Which bytes were checked."""

    bytes: int | None = None
    mtime_ns: int | None = None
    digest: str | None = None
    frame_digests: dict[str, str] | None = None  # of each file in a folder of frames
    etag: str | None = None  # in remote storage, with the size. Like the time, it is that of any archive


class VideoInfo(msgspec.Struct, frozen=True, kw_only=True):
    """What the scan says of the reference stream."""

    codec: str
    width: int
    height: int
    pixel_format: str | None = None
    frames_from_packets: int = 0
    duration_seconds: float | None = None
    coded_width: int | None = None
    coded_height: int | None = None
    reference_frames: int | None = None
    fps: float | None = None  # as the header states it or, if it states none, the mean
    time_error_seconds: float | None = None  # the furthest that any frame lies from `index / fps`
    longest_seek_frames: int | None = (
        None  # from a keyframe to the next, all of which a seek may have to decode
    )
    display_width: int | None = None  # upright, and in square pixels
    display_height: int | None = None

    def breaks_uniformity(self, codec: str | None) -> bool:
        """Return whether a corpus that is to have one codec cannot take it. A depth map keeps its own."""
        return codec is not None and self.codec != codec and not is_depth_format(self.pixel_format)


class SoundTrack(msgspec.Struct, frozen=True, kw_only=True):
    """What the packets say of one audio stream."""

    codec: str | None = None  # None if FFmpeg has no decoder for it
    rate: int | None = None
    channels: int | None = None
    start_offset_seconds: float | None = None  # after the first picture appears, or before it if negative
    end_offset_seconds: float | None = None  # after the last picture ends
    gaps: int = 0
    gap_seconds: float = 0.0  # of all gaps together
    looks_short: bool = False
    looks_out_of_step: bool = False


def is_depth_format(pixel_format: str | None) -> bool:
    """Return whether a pixel format is grey of more than 10 bits, whose values are taken for measurements."""
    return pixel_format is not None and pixel_format.startswith(("gray12", "gray14", "gray16"))


class Fix(msgspec.Struct, frozen=True, kw_only=True):
    """A command that should mend the video. It has not been proved."""

    command: tuple[str, ...]  # empty where the video is no local file, so that only `fix` can reach it
    lossless: bool
    loses: tuple[str, ...] = ()  # what `fix` would give up only with --allow-loss


class Episodes(msgspec.Struct, frozen=True, kw_only=True):
    """The LeRobot episodes stored in one video."""

    dataset: str
    cameras: int
    indices: tuple[int, ...]
    tables_digest: str | None = None  # of what the tables said of them, without the times of any list


class Sampling(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a row has its video sampled. Without any number, the loader's own default holds."""

    fps: float | None = None
    nframes: int | None = None
    min_frames: int | None = None
    max_frames: int | None = None
    video_start: float | None = None  # in seconds; the names are those of the rows
    video_end: float | None = None

    def only(self, keys: Container[str]) -> "Sampling":
        """Return the sampling as a loader sees it that takes only these keys."""
        return replace(self, **{name: None for name in self.arguments() if name not in keys})

    def arguments(self) -> dict[str, float]:
        """Return the numbers that are given, by name."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in self.arguments().items())


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that one check found out about one item."""

    schema: int = SCHEMA
    kind: str = "video"
    path: str
    status: Status
    frames: int | None = None
    file: FileInfo = FileInfo()
    video: VideoInfo | None = None
    sound: tuple[SoundTrack, ...] | None = None  # empty if the file has none, and None if that is not known
    loaders: tuple[LoaderResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    fix: Fix | None = None
    checked_at_ns: int | None = None
    fingerprint: str | None = None
    episodes: Episodes | None = None
    labels_digest: str | None = None  # of the times and tables that it was checked against
    hangs_dali_before: str | None = None  # a release, if only older ones are predicted to hang on it
    samplings: tuple[Sampling, ...] = ()  # those that its rows give


MIX = "mix"  # the kind of a record that is about several videos in one reader

# Both leave an item unchecked, but only the first is a check that was asked for and did not happen.
COULD_NOT_CHECK = "not-checked"
NOT_DECODED = "not-decoded"


def status_of(findings: Iterable[Finding]) -> Status:
    """Return the worst status that these findings give an item."""
    findings = list(findings)
    if any(finding.severity == "error" for finding in findings):
        return "error"
    if any(finding.code in (COULD_NOT_CHECK, NOT_DECODED) for finding in findings):
        return "unchecked"
    # An error that is ignored fails nothing, but the video is not called right.
    return "warning" if any(f.severity == "warning" or f.ignored == "error" for f in findings) else "ok"


def result_of(info: LoaderInfo, outcome: Outcome) -> LoaderResult:
    gpu = info.gpu if info.device == "gpu" else None  # a loader can fall back to the CPU for one video
    return LoaderResult(
        id=info.id, name=info.name, version=info.version, device=info.device, gpu=gpu, outcome=outcome
    )


def not_checked(reason: str, *, loader: str | None = None, cause: str | None = None) -> Finding:
    """Return the finding for a check that was asked for and could not be made."""
    return Finding(code=COULD_NOT_CHECK, severity="note", loader=loader, cause=cause, message=reason)


def damage_of(error: BadFileError) -> Finding:
    """Return the finding for a file that cannot be read as it should."""
    return Finding(
        code=error.code,
        severity="error",
        stage="scan",
        message=str(error),
        is_out_of_reach=error.is_out_of_reach,
    )


def with_findings(record: Record, findings: Sequence[Finding]) -> Record:
    """Return the record with these findings in place of its own, worst first, and their status."""
    ranked = sorted(findings, key=lambda finding: ("error", "warning", "note").index(finding.severity))
    return replace(record, findings=tuple(ranked), status=status_of(ranked))


def unchecked_mix(reason: str, loader: str | None = None) -> Record:
    finding = not_checked(f"--together stopped: {reason}", loader=loader)
    return Record(kind=MIX, path="--together", status="unchecked", findings=(finding,))
