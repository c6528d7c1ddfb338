"""What a list says of an item beyond its path: how far its clips reach, or how many frames it has."""

from collections.abc import Iterable
from typing import NamedTuple

from vidcheck.results.records import Finding, Record, with_findings
from vidcheck.sources.lists.rows import Row

EXPECTATION_CODES = ("clip-range", "listed-count")

# What the numbers after a path mean. The guessed form is "dali" where the numbers could be frames as well.
LABELS, SECONDS, FRAMES, SECONDS_OR_FRAMES = "labels", "dali", "dali-frames", "dali-guessed"
NAMED = "named"  # the list names its fields, and a start and an end among them are seconds
FRAME_TOTAL, FRAME_OFFSET = "rawframes", "rawframes-offset"  # mmaction2's


class Expectation(NamedTuple):
    reach: float
    is_start: bool  # a start must lie before the end, and an end may lie on it
    line: int
    meaning: str
    first_number: float = 0


def guess_meaning(rows: Iterable[Row]) -> str:
    """Several labels look like DALI's label, start and end. But labels are whole, and vary in number."""
    could_be_ranges, has_ranges = True, False
    for row in rows:
        if len(row.numbers) > 1:
            bounds = row.numbers[1:]
            if len(bounds) <= 2 and not all(bound.is_integer() for bound in bounds):
                return SECONDS
            has_ranges = True
            could_be_ranges &= min(bounds) < 0 or (
                len(bounds) == 2 and (bounds[0] <= bounds[1] or not bounds[1])
            )
    return SECONDS_OR_FRAMES if has_ranges and could_be_ranges else LABELS


def guess_frame_meaning(rows: Iterable[Row]) -> str:
    """`dir offset total label` always has three numbers, and `dir total label...` seldom has in every row."""
    return FRAME_OFFSET if {len(row.numbers) for row in rows if row.paths} == {3} else FRAME_TOTAL


def expectation_of(row: Row, meaning: str, path: str) -> Expectation | None:
    if meaning in (FRAME_TOTAL, FRAME_OFFSET):
        reach = sum(row.numbers[: 1 + (meaning == FRAME_OFFSET)])
        return Expectation(reach, False, row.line, meaning, row.numbers[0]) if len(row.numbers) > 1 else None
    ends = (
        Expectation(abs(reach), is_start, row.line, meaning)
        for start, end in _ranges(row, meaning, path)
        for reach, is_start in ((start, start > 0), (end, False))
    )
    return max(ends, default=None)


def times_of(row: Row, meaning: str, path: str) -> list[float]:
    """The start, middle and end of each of its clips, where they are surely seconds."""
    ranges = _ranges(row, meaning, path) if meaning in (SECONDS, NAMED) else []
    return [
        time
        for start, end in ranges
        if start >= 0
        for time in ([start, (start + end) / 2, end] if end > 0 else [start])
    ]


def _ranges(row: Row, meaning: str, path: str) -> list[tuple[float, float]]:
    """Negatives count from the end, and an end of 0 is the video's own."""
    if meaning == LABELS:
        return []
    if len(row.numbers) > 1:
        return [(row.numbers[1], (*row.numbers, 0)[2])]
    return [(start, end) for video, start, end in row.ranges if video == path]


def held_to(expectation: Expectation | None, record: Record) -> Record:
    """The record itself if it already says all that follows from this expectation, and no more."""
    unmet = list(filter(None, [unmet_expectation(expectation, record)]))
    if unmet == [finding for finding in record.findings if finding.code in EXPECTATION_CODES]:
        return record
    return with_findings(record, [*(f for f in record.findings if f.code not in EXPECTATION_CODES), *unmet])


def unmet_expectation(expectation: Expectation | None, record: Record) -> Finding | None:
    if expectation is None or record.video is None:
        return None
    reach, is_start, line, meaning, first_number = expectation
    frames = record.video.frames_from_packets if record.frames is None else record.frames
    seconds, fits_frames = record.video.duration_seconds, reach + is_start <= frames
    if meaning in (FRAME_TOTAL, FRAME_OFFSET):
        holds = first_number == frames or (meaning == FRAME_OFFSET and fits_frames)
        message = f"line {line} of the list counts on {reach:g} frames, and the folder has {frames}"
        return None if holds else Finding(code="listed-count", severity="error", message=message)
    if meaning == FRAMES:
        message = f"line {line} of the list reaches frame {reach:g}, and the video has {frames}"
        return None if fits_frames else Finding(code="clip-range", severity="error", message=message)
    if seconds is None:
        return None
    # DALI's legacy reader rounds an end down to a frame, so it may lie almost a frame too late.
    frame_seconds = seconds / max(1, frames)
    if reach <= seconds - frame_seconds / 2 if is_start else reach < seconds + frame_seconds * (1 - 1e-6):
        return None
    message = f"line {line} of the list reaches {reach:g} s, and the video lasts {seconds:.6g} s"
    if meaning == SECONDS_OR_FRAMES and fits_frames:
        message += "; as frame numbers it fits, and --list-format dali or dali-frames says which they are"
        return Finding(code="clip-range", severity="warning", message=message)
    return Finding(code="clip-range", severity="error", message=message)
