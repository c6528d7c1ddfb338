"""How `fn.readers.video` counts a video's frames, and which number it gives to each."""

from collections import Counter
from fractions import Fraction
from itertools import pairwise

from vidcheck.checks.traits.timing import Timeline, round_half_away, round_ratio
from vidcheck.media.scan import PacketFacts


def expected_frames(timeline: Timeline) -> int | None:
    """Return the header's duration times its rate, or None if it lacks either."""
    scan = timeline.scan
    duration_pts = scan.duration_pts
    if not duration_pts and scan.container_duration_seconds:
        # It takes the container's milliseconds for units of the stream's time base.
        duration_pts = round_half_away(scan.container_duration_seconds * 1000)
    if not duration_pts or not scan.rate_from_header or not scan.states_rate:
        return None
    return round_half_away(duration_pts * scan.time_base * scan.rate_from_header)


class Numbering:
    def __init__(self, timeline: Timeline, rate: Fraction) -> None:
        self._timeline, scan = timeline, timeline.scan
        # DALI's demuxer does not probe these, so it sees no start time.
        starts_at_zero = scan.container == "matroska" or (
            scan.container == "mov" and not scan.frames_from_header
        )
        start_pts = 0 if starts_at_zero else scan.start_pts or 0
        frames, per_pts = (scan.time_base * rate).as_integer_ratio()
        stamps = {*timeline.stamps, *(packet.pts for packet in scan.packets)}
        self._numbers = {
            pts: round_ratio((pts - start_pts) * frames, per_pts) for pts in stamps if pts is not None
        }
        pictures = [(self._numbers[p.pts], p) for p in scan.packets if p.pts is not None and p.has_picture]
        self.keyframes: list[tuple[int, PacketFacts]] = [pair for pair in pictures if pair[1].is_keyframe]
        self.first_key = self.keyframes[0][0] if self.keyframes else None
        self.counts = Counter(number for number, _ in pictures)
        self.last = max(self.counts, default=-1)

    def gaps(self, expected: int) -> list[range]:
        """Return the runs of numbers that no frame gets, though a later one exists."""
        present = sorted(number for number in self.counts if number >= max(self.first_key or 0, 0))
        return [gap for low, high in pairwise(present) if (gap := range(low + 1, min(high, expected)))]

    def first_shift(self, expected: int, span_frames: int) -> tuple[int, int] | None:
        """Return the first number that gives another frame, and that frame, in a clip without a gap."""
        numbers = [self._numbers[pts] for pts in self._timeline.stamps]
        if numbers == list(range(len(numbers))):
            return None
        frames: dict[int, int] = {}
        for index, number in enumerate(numbers):
            frames.setdefault(number, index)
        shift, unbroken = None, 0
        for number in sorted(n for n in frames if max(self.first_key or 0, 0) <= n < expected):
            if number - 1 not in frames:
                shift, unbroken = None, 0
            if shift is None and frames[number] != number:
                shift = number, frames[number]
            unbroken += 1
            if shift and unbroken >= span_frames:
                return shift
        return None
