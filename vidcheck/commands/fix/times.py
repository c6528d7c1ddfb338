"""Did the output keep the original's time? All of it is measured on the two files."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vidcheck.checks.traits.rates import TIE_FRAMES, shown_from
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.times import assumed_frame_seconds, frame_seconds
from vidcheck.commands.fix.likeness import UnlikeError
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.media.stock import Stock

_ROUNDING_FRAMES = 0.25  # what a coarse time base can do to a frame's time
_PADDING_SAMPLES = 2 * 1152  # an audio encoder fills its last frame, and a container may not say by how much
_UNSEEN_SECONDS = 0.05  # by which a subtitle may move


class Shift(NamedTuple):
    """How far a track has moved, and how much of that means nothing."""

    seconds: float
    slack_seconds: float


class Retiming(NamedTuple):
    old_seconds: list[float]
    drift_seconds: float  # the most that a frame moves against the sound, or without any, against the first
    drifts: bool
    start_moves: bool
    old_indices: Sequence[int]  # of the picture that each frame of the output must show

    @property
    def reindexes(self) -> bool:
        return list(self.old_indices) != list(range(len(self.old_seconds)))

    @property
    def dropped_indices(self) -> list[int]:
        return sorted(set(range(len(self.old_seconds))) - set(self.old_indices))

    def table(self) -> bytes:
        """Return a CSV of each picture's old index and time and, if indices moved, its first new one."""
        header = "index,seconds"
        rows = [f"{index},{seconds:.6f}" for index, seconds in enumerate(self.old_seconds)]
        if self.reindexes:
            firsts = {old: new for new, old in reversed(list(enumerate(self.old_indices)))}
            header += ",new_index"
            rows = [f"{row},{firsts.get(index, '')}" for index, row in enumerate(rows)]
        return "".join(f"{line}\n" for line in (header, *rows)).encode()


def why_rate_is_false(output: Video, *, may_start_late: bool = False) -> str | None:
    """Return why `index / fps` is not each frame's time or the header is untrue, or None if all is true."""
    scan, timeline = output.scan, Timeline(output.scan)
    if not scan.rate_from_header or timeline.lacks_timestamps:
        return "it states no rate"
    frame_pts = 1 / (scan.rate_from_header * scan.time_base)
    origin_pts = timeline.stamps[0] if may_start_late else 0
    for index, stamp in enumerate(one - origin_pts for one in timeline.stamps):
        if abs(stamp - index * frame_pts) > frame_pts / 100:
            seconds, stated = float(stamp * scan.time_base), float(index / scan.rate_from_header)
            return f"frame {index} is at {seconds:.3f} s, and by the header's rate at {stated:.3f} s"
    if not scan.frames_from_header == timeline.frames_from_duration == timeline.frames:
        return f"the header's count and duration are not those of its {timeline.frames} frames"
    return None


def match_times(
    original: Video, reference: ReferenceFacts, output: Video, shifts: Sequence[Shift]
) -> Retiming:
    """Find the picture that the original shows in the middle of each frame of a steady output.

    Times count from the first frame. Only the sound can drift, once the output is found to show these.
    """
    old, new = (
        assumed_frame_seconds(Timeline(original.scan), reference),
        frame_seconds(Timeline(output.scan), None),
    )
    frame_length = 1 / float(output.scan.rate_from_header or 1)
    middles = np.array(new) - new[0] + frame_length * (0.5 - TIE_FRAMES)
    old_indices = (np.searchsorted(shown_from(old), middles) - 1).tolist()
    sound_moved = _against_pictures(shifts, new[0] - old[0])
    drift_seconds = max(map(abs, sound_moved))
    start_moves = abs(new[0] - old[0]) > _ROUNDING_FRAMES * frame_length
    return Retiming(old, drift_seconds, drift_seconds > 0, start_moves, old_indices)


def measure_retiming(
    original: Video, reference: ReferenceFacts, output: Video, shifts: Sequence[Shift], is_salvage: bool
) -> Retiming:
    """Measure how far the frames of an output that keeps its indices have moved in time.

    Raises UnlikeError if it has another duration. A steady video that keeps its duration keeps its rate.
    """
    timeline = Timeline(original.scan)
    old, new = frame_seconds(timeline, reference), frame_seconds(Timeline(output.scan), None)
    if not old:  # a bare stream has only its rate
        old = [float(index / (original.scan.rate_from_header or 25)) for index in range(len(new))]
    frame_length = (old[-1] - old[0]) / max(1, len(old) - 1)
    slack = max(_ROUNDING_FRAMES * frame_length, 1e-3)
    if timeline.steps:
        slack = max(slack, 2 * float(original.scan.time_base))
    slack = min(slack, frame_length / 2 or slack)
    old_span, new_span = old[-1] - old[0], new[-1] - new[0]
    if abs(new_span - old_span) > slack and not is_salvage:
        raise UnlikeError(
            f"it lasts {new_span + frame_length:.3f} s, and the original {old_span + frame_length:.3f} s"
        )
    moved = [(after - new[0]) - (before - old[0]) for before, after in zip(old, new, strict=False)]
    sound_moved = _against_pictures(shifts, new[0] - old[0])
    drift_seconds = max(abs(frame - sound) for frame in (min(moved), max(moved)) for sound in sound_moved)
    return Retiming(old, drift_seconds, drift_seconds > slack, abs(new[0] - old[0]) > slack, range(len(old)))


def stream_shifts(old: Stock, new: Stock) -> Iterator[Shift]:
    """Yield how far each track of sound or of subtitles has moved by the files' own clocks.

    That is measured at its end, since its start may have been cut.
    """
    for was, now in zip(old.sound, new.sound, strict=False):
        if (
            was.sound
            and now.sound
            and was.sound.end_seconds is not None
            and now.sound.end_seconds is not None
        ):
            padding_seconds = max(_PADDING_SAMPLES / (was.sound.rate or 8000), was.sound.packet_seconds)
            yield Shift(now.sound.end_seconds - was.sound.end_seconds, padding_seconds)
    if len(old.subtitles) == len(new.subtitles):
        for was, now in zip(old.subtitles, new.subtitles, strict=True):
            yield Shift(max(now.cue_seconds) - max(was.cue_seconds), _UNSEEN_SECONDS)


def _against_pictures(shifts: Sequence[Shift], pictures_moved_seconds: float) -> list[float]:
    """Return how far each track has moved against the first picture."""
    moved = ((seconds - pictures_moved_seconds, slack) for seconds, slack in shifts)
    return [seconds if abs(seconds) > slack else 0.0 for seconds, slack in moved] or [0.0]
