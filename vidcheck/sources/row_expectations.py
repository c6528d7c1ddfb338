"""Expectations of which each row has its own, so that two rows of one video may be judged apart."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from msgspec.structs import replace

from vidcheck.results.decisions import Reason
from vidcheck.results.manifests import DaliClips
from vidcheck.results.records import Finding, Record, Severity, VideoInfo
from vidcheck.sources.expectations import DALI_ROW, STATED_NUMBER, Expectation, ListedReach, frames_of
from vidcheck.sources.lists.rows import Stated
from vidcheck.system.wording import count_of

_EXPERIMENTAL = "dali-experimental"
_MAX_LINES_NAMED = 100
_RATE_TOLERANCE = 0.005  # 29.97 passes for 30, and 24 does not for 25
_DURATION_TOLERANCE_SECONDS = 0.25  # a container lasts as long as its sound, which is often a little longer
_FLOAT32_MAX = 3.4e38


class _WrongRow(NamedTuple):
    """A row of a list that does not fit its video."""

    line: int
    severity: Severity
    text: str  # continues "line 3 of the list"


def _finding_for(code: str, faults: Sequence[_WrongRow]) -> Finding | None:
    """Return one finding for all the wrong rows of a video, which tells of the first of the worst."""
    if not faults:
        return None
    worst = min(faults, key=lambda fault: fault.severity != "error")
    message = f"line {worst.line} of the list {worst.text}"
    if len(faults) > 1:
        message += f"; {count_of(len(faults), 'row')} of this video are wrong in all"
    lines = [fault.line for fault in faults[:_MAX_LINES_NAMED]]
    return Finding(code=code, severity=worst.severity, message=message, details={"lines": lines})


class StatedNumbers(Expectation, frozen=True):
    """The length, rate and size that rows state of a video."""

    rows: tuple[tuple[int, Stated], ...]  # each with its line

    @property
    def refers_to_time(self) -> bool:
        return any(stated.names_timed_file for _, stated in self.rows)

    def joined(self, later: Self) -> Self:
        return replace(self, rows=self.rows + later.rows)

    def unmet_in(self, record: Record) -> Finding | None:
        if record.video is None:
            return None
        faults = []
        for line, stated in self.rows:
            if mismatches := list(_mismatches(stated, record, record.video)):
                claims, facts = (", ".join(side) for side in zip(*mismatches, strict=True))
                severity: Severity = "error" if (stated.frames or 0) > frames_of(record) else "warning"
                faults.append(
                    _WrongRow(line, severity, f"states {claims}, and the {record.kind} has {facts}")
                )
        return _finding_for(STATED_NUMBER, faults)


def _mismatches(stated: Stated, record: Record, video: VideoInfo) -> Iterator[tuple[str, str]]:
    """Yield what a row states and what the video has, for each number in which they differ."""
    frames, seconds = frames_of(record), video.duration_seconds
    if stated.frames is not None and _differs(stated.frames, frames, 0, stated.may_be_clip):
        yield f"{stated.frames:.10g} frames", f"{frames} frames"
    if not _has_size(stated, record, video):
        for side, claimed, real in (
            ("width", stated.width, video.width),
            ("height", stated.height, video.height),
        ):
            if claimed not in (None, real):
                yield f"a {side} of {claimed:g}", f"a {side} of {real}"
    if not seconds or not frames:
        return
    # Tools give either the header's rate or the average.
    rates = (video.fps or frames / seconds, frames / seconds)
    if stated.fps is not None and not any(is_rate(stated.fps, rate) for rate in rates):
        yield f"{stated.fps:g} fps", f"{rates[0]:.6g} fps"
    if stated.seconds is not None:
        rounding = 1 if stated.seconds.is_integer() else 0
        tolerance = max(_DURATION_TOLERANCE_SECONDS, 2 * seconds / frames, rounding - 1e-6)
        if _differs(stated.seconds, seconds, tolerance, stated.may_be_clip):
            yield f"{stated.seconds:g} s", f"{seconds:.6g} s"


def _differs(stated: float, real: float, tolerance: float, may_be_clip: bool) -> bool:
    if may_be_clip and stated < real:
        return False
    return abs(stated - real) > tolerance


def _has_size(stated: Stated, record: Record, video: VideoInfo) -> bool:
    """Return whether the stated size is the video's, as it is stored or as a player turns it."""
    sizes = [(video.width, video.height)]
    if any(finding.code == "rotation" for finding in record.findings):
        sizes.append((video.height, video.width))
    return any(stated.width in (None, width) and stated.height in (None, height) for width, height in sizes)


def is_rate(stated: float, rate: float) -> bool:
    return stated == round(rate) or math.isclose(stated, rate, rel_tol=_RATE_TOLERANCE)


class DaliRow(NamedTuple):
    """A row of a `file_list` which has a range, or which DALI cannot read."""

    line: int
    bounds: tuple[float, ...]  # its start and any end
    in_frames: bool
    clips: DaliClips
    syntax_fault: str | None
    reach: ListedReach | None
    guess: str  # what ends a finding's message


class DaliRows(Expectation, frozen=True):
    """The rows of a `file_list` that name a video. From each, DALI's readers must get a sample."""

    reason_if_unmet = Reason.NOT_FOR_DALI

    rows: tuple[DaliRow, ...]

    def joined(self, later: Self) -> Self:
        return replace(self, rows=self.rows + later.rows)

    def unmet_in(self, record: Record) -> Finding | None:
        faults = []
        for row in self.rows:
            if fault := _dali_fault(row, record):
                faults.append(fault._replace(text=fault.text + row.guess))
        return _finding_for(DALI_ROW, faults)


def _dali_fault(row: DaliRow, record: Record) -> _WrongRow | None:
    if row.syntax_fault:
        return _WrongRow(row.line, "error", row.syntax_fault)
    if len(row.bounds) == 2 and _float32(row.bounds[0]) == _float32(row.bounds[1]):
        return _WrongRow(row.line, "error", "has a range that ends where it starts, so DALI drops the row")
    frames, video = frames_of(record), record.video
    if not frames or video is None or not video.duration_seconds:
        return None
    if row.reach and row.reach.unmet_in(record):
        return None  # that is `clip-range`
    rate = video.fps or frames / video.duration_seconds
    # The legacy reader counts by the rate, which differs from the true count where the rate varies.
    fault = _legacy_fault(row, round(video.duration_seconds * rate), rate)
    if fault or not any(row.bounds):
        return fault
    return _experimental_fault(row, record, rate)


def _legacy_fault(row: DaliRow, counted: int, rate: float) -> _WrongRow | None:
    """Return why `fn.readers.video`, which counts this many frames, gets no sample from a row's range."""
    first, past_last = _legacy_range(row, counted, rate)
    if not (0 <= first <= counted and past_last <= counted):
        return _WrongRow(row.line, "error", f"reaches outside the {counted} frames that dali-reader counts")
    if first >= past_last:
        outcome = "refuses the whole list" if first > past_last else "drops the row"
        return _WrongRow(row.line, "error", f"has a range that holds no frame, so dali-reader {outcome}")
    if not any(row.bounds):
        return None  # a whole video that is shorter than a clip is `too-short`
    clips = row.clips
    needed = 1 + (clips.sequence_length - 1) * clips.stride
    if past_last - first < needed and not clips.pads:
        held = count_of(past_last - first, "frame")
        text = f"has a range of {held}, and so gives no clip, which needs {needed}; see --sequence-length"
        return _WrongRow(row.line, "warning", text)
    return None


def _legacy_range(row: DaliRow, frames: int, rate: float) -> tuple[int, int]:
    """Return the first frame that `fn.readers.video` takes from a row, and the one after its last."""
    start, end = map(_float32, (*row.bounds, 0)[:2])
    if row.in_frames:
        return int(start if start >= 0 else frames + start), int(end if end > 0 else frames + end)
    if row.clips.rounds_outwards:
        first, past_last = math.floor(start * rate), math.ceil(end * rate)
    else:
        first, past_last = math.ceil(start * rate), math.floor(end * rate)
    return first if start >= 0 else frames + first, past_last if end > 0 else frames + past_last


def _experimental_fault(row: DaliRow, record: Record, rate: float) -> _WrongRow | None:
    """Return what only the experimental reader does wrong with a row, if that reader was run."""
    if not any(result.name == _EXPERIMENTAL and result.outcome != "unavailable" for result in record.loaders):
        return None
    cause = _experimental_cause(row, frames_of(record), rate)
    if cause is None:
        return None
    text = f"{cause}; dali-reader reads it, and --loader dali-reader asks about that reader alone"
    return _WrongRow(row.line, "warning", text)


def _experimental_cause(row: DaliRow, frames: int, rate: float) -> str | None:
    start, end = map(_float32, (*row.bounds, 0)[:2])
    dropped = "so the experimental reader drops the row"
    if end == 0:
        return f"has a start and no end, {dropped}"
    if row.in_frames:
        first, past_last = _legacy_range(row, frames, rate)
    elif start < 0 or end < 0:
        return "counts seconds from the end, which the experimental reader does not do"
    elif end * rate > frames - 1 + 1e-3:
        return f"ends after the last frame has begun, {dropped}"
    else:
        first, past_last = math.floor(start * rate + 1e-3), math.ceil(end * rate - 1e-3)
    needed = row.clips.sequence_length * row.clips.stride
    if past_last - first < needed and not row.clips.pads:
        return f"has a range of fewer than {needed} frames, {dropped}"
    return None


def _float32(number: float) -> float:
    """Return a number as DALI holds it. At 25 fps its 0.2 s lies just after frame 5, and rounds up to 6."""
    within = max(-_FLOAT32_MAX, min(number, _FLOAT32_MAX))
    return float(struct.unpack("f", struct.pack("f", within))[0])
