"""The constant rate that a mended video gets: with one frame for each picture, or with repeats."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidcheck.checks.traits.timing import Timeline

_NTSC_RATES = tuple(Fraction(rate * 1000, 1001) for rate in (12, 15, 24, 30, 48, 60, 120))
_WHOLE_RATES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 144)
_UNEVEN = Fraction(1, 5)  # of a frame; less is rounding

# A picture may always move by half a frame of film, and in a slow video by a little more.
_LEAST_SHIFT_SECONDS, _MOST_SHIFT_SECONDS = 0.021, 0.05
_BRIEF_SECONDS = 0.008  # less than a frame at 120 a second; no rate is raised to catch such a picture
_NEARBY = 1.3  # a rate that fits the times better may cost this many times the frames
# More than both of these comes from a jump in the timestamps, and would take hours to write and to read.
_MOST_FRAMES, _MOST_FRAMES_PER_PICTURE = 36_000, 100
TIE_FRAMES = 1e-6  # ffmpeg gives a time halfway between two frames to the later, and floats must not decide

Seconds = NDArray[np.float64]


class Repeats(NamedTuple):
    """How a video's pictures fill the frames of a constant rate, so that each is shown at its own time."""

    rate: Fraction
    counts: tuple[int, ...]  # of frames, for each picture. It is 0 for one that falls between two frames

    @property
    def frames(self) -> int:
        return sum(self.counts)

    @property
    def keeps_indices(self) -> bool:
        return all(count == 1 for count in self.counts)

    @property
    def is_excessive(self) -> bool:
        return self.frames > max(_MOST_FRAMES, _MOST_FRAMES_PER_PICTURE * len(self.counts))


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
    usual = [Fraction(round(mean) or 1), *_NTSC_RATES]
    candidates = [stated, *usual] if stated in usual else [*usual, stated]
    for rate in candidates:
        if abs(rate - mean) <= slack:
            return rate
    return mean.limit_denominator(1001) or Fraction(1)


def is_uneven(timeline: Timeline, rate: Fraction) -> bool:
    """Return whether some frame lasts longer or shorter than one of this rate, by more than rounding."""
    return any(abs(step * timeline.scan.time_base * rate - 1) > _UNEVEN for step in _steps(timeline))


def choose_repeats(timeline: Timeline, frame_seconds: Sequence[float]) -> Repeats | None:
    """Return the repeats that keep these times of a video's frames, or None if the times say nothing.

    The rate is the video's own if that needs no repeat, and else about the lowest that loses no picture.
    """
    if len(set(frame_seconds)) < 2:
        return None
    starts = shown_from(frame_seconds)
    steps = np.diff(starts)
    usual_seconds = _median(steps)
    end_seconds = _end_seconds(timeline, frame_seconds, float(starts[-1]), usual_seconds)
    must_show = steps >= min(_BRIEF_SECONDS, usual_seconds / 2)
    most_shift = min(max(float(steps[must_show].min()) / 4, _LEAST_SHIFT_SECONDS), _MOST_SHIFT_SECONDS)

    def shift_seconds(rate: Fraction) -> float:
        return float(np.abs(_first_frames(starts, rate) / float(rate) - starts).max())

    def is_enough(rate: Fraction) -> bool:
        loses_none = np.diff(_first_frames(starts, rate))[must_show].all()
        return bool(loses_none) and shift_seconds(rate) <= most_shift

    own = _repeats_at(constant_rate(timeline), starts, end_seconds)
    if own.keeps_indices and is_enough(own.rate):
        return own
    enough = [rate for rate in _candidate_rates(timeline, usual_seconds) if is_enough(rate)]
    nearby = [rate for rate in enough if rate <= enough[0] * _NEARBY]
    best = min(nearby, key=lambda rate: (round(shift_seconds(rate), 3), rate.denominator, rate))
    return _repeats_at(best, starts, end_seconds)


def repeats_at_rate(timeline: Timeline, frame_seconds: Sequence[float], rate: Fraction) -> Repeats:
    """Return how pictures at these times fill the video's duration at a given rate, which may drop some."""
    starts = shown_from(frame_seconds)
    end_seconds = _end_seconds(timeline, frame_seconds, float(starts[-1]), _median(np.diff(starts)))
    frames = max(1, round(end_seconds * rate))
    return Repeats(rate, tuple(np.diff([*_first_frames(starts, rate).clip(max=frames), frames]).tolist()))


def shown_from(frame_seconds: Sequence[float]) -> Seconds:
    """Return when each picture appears, counted from the first. The times must not all be the same.

    Pictures with one timestamp share the time until the next, as a player shows them one after another.
    """
    times = [(seconds - frame_seconds[0], len(list(same))) for seconds, same in groupby(frame_seconds)]
    steps = np.diff([seconds for seconds, _ in times])
    usual_seconds = _median(steps)
    return np.array(
        [
            seconds + place * min(step / count, usual_seconds)
            for (seconds, count), step in zip(times, [*steps, usual_seconds], strict=True)
            for place in range(count)
        ]
    )


def _median(steps: Seconds) -> float:
    return float(np.sort(steps)[(len(steps) - 1) // 2])


def _end_seconds(
    timeline: Timeline, frame_seconds: Sequence[float], last_start: float, usual_seconds: float
) -> float:
    """Return when the last picture ends: after a usual step, unless the file holds it for much longer."""
    scan, usual_end = timeline.scan, last_start + usual_seconds
    if scan.is_cut_short or len(frame_seconds) != len(scan.packets):
        return usual_end  # the stated length is also that of frames which are not shown
    if scan.container in ("mov", "avi"):
        # Their packets last from one decoding time to the next. A fragment's length may include its start.
        stated_end = float((scan.duration_pts or 0) * scan.time_base) - max(0.0, frame_seconds[0])
    else:
        last = max(scan.packets, key=lambda packet: packet.pts or 0)
        stated_end = last_start + float(last.duration_pts * scan.time_base)
    return stated_end if stated_end > usual_end + usual_seconds else usual_end


def _candidate_rates(timeline: Timeline, usual_seconds: float) -> list[Fraction]:
    """Return the rates to choose from, in rising order. The highest is enough for any times."""
    usual_rate = max(1, round(1 / usual_seconds))
    whole = (*_WHOLE_RATES, usual_rate, 2 * usual_rate, math.floor(2 / usual_seconds) + 1)
    rates = {*map(Fraction, whole), *_NTSC_RATES}
    if (base_rate := timeline.scan.base_rate) and base_rate.denominator <= 1001:
        rates.add(base_rate)
    return sorted(rates)


def _first_frames(starts: Seconds, rate: Fraction) -> NDArray[np.int64]:
    """Return the frame of this rate that is nearest to each time."""
    return np.floor(starts * float(rate) + 0.5 + TIE_FRAMES).astype(np.int64)


def _repeats_at(rate: Fraction, starts: Seconds, end_seconds: float) -> Repeats:
    firsts = _first_frames(starts, rate)
    last_count = max(1, round((end_seconds - float(starts[-1])) * rate))
    return Repeats(rate, (*np.diff(firsts).tolist(), last_count))
