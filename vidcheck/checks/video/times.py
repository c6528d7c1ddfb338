"""When each frame is on screen, and the probe that asks for it by time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.reference import ReferenceFacts


def frame_seconds(timeline: Timeline, reference: ReferenceFacts | None) -> list[float]:
    """Return each frame's time, by the reference's index if there is one, or nothing if they are unknown."""
    stamps = timeline.stamps if reference is None else reference.timestamps
    if timeline.lacks_timestamps or None in stamps:
        stamps = timeline.decoding_stamps if reference is None or reference.frames == timeline.frames else []
    numerator, denominator = timeline.scan.time_base.as_integer_ratio()
    return sorted([stamp * numerator / denominator for stamp in stamps if stamp is not None])


def assumed_frame_seconds(timeline: Timeline, reference: ReferenceFacts | None) -> list[float]:
    """Return each frame's time. A bare stream, whose frames have none, goes by its rate."""
    seconds, rate = frame_seconds(timeline, reference), timeline.scan.rate_from_header or 25
    if len(seconds) == 1 or len(set(seconds)) > 1:
        return seconds
    return [float(index / rate) for index in range(reference.frames if reference else timeline.frames)]


def fps_of(timeline: Timeline) -> float | None:
    """Return the rate by which loaders turn an index into a time: the header's, or else the mean."""
    if timeline.scan.rate_from_header:
        return float(timeline.scan.rate_from_header)
    seconds = timeline.duration_seconds
    return timeline.frames / seconds if seconds and timeline.frames else None


class TimeError(NamedTuple):
    """A frame whose time is not the one that was told or worked out. Both count from the same start."""

    frame_index: int
    told_seconds: float
    true_seconds: float

    @property
    def seconds(self) -> float:
        return abs(self.told_seconds - self.true_seconds)


def furthest_from_rate(shown_at: Sequence[float], fps: float | None) -> TimeError | None:
    """Return the frame that lies furthest from `index / fps`, or None if there are no times or no rate."""
    if not shown_at or not fps:
        return None
    index = int(np.argmax(abs(np.subtract(shown_at, shown_at[0]) - np.arange(len(shown_at)) / fps)))
    return TimeError(index, index / fps, shown_at[index] - shown_at[0])


def probe_of(indices: Sequence[int], shown_at: Sequence[float], timeline: Timeline) -> Probe:
    """Return a probe for the time just after each frame appears. Later, rounding would pick the next."""
    usual_seconds = 1 / float(timeline.scan.rate_from_header or 30)

    def just_after(index: int) -> float:
        lasts = shown_at[index + 1] - shown_at[index] if index + 1 < len(shown_at) else usual_seconds
        return shown_at[index] - shown_at[0] + min(lasts, usual_seconds) / 8

    return Probe(tuple(indices), seconds=tuple(map(just_after, indices)))
