"""What a new file cannot keep of the old one: its timing, and frames that are gone."""

import itertools
from fractions import Fraction
from typing import NamedTuple

from vidcheck.media.reference import ReferenceFacts
from vidcheck.plumbing.wording import first_few
from vidcheck.traits.timing import Timeline


class Retiming(NamedTuple):
    old_seconds: list[float]
    drift_seconds: float  # the most that a frame moves against the first, and so against the audio
    drifts: bool
    moves: bool  # also if only the start does


def retiming(timeline: Timeline, reference: ReferenceFacts, rate: Fraction) -> Retiming:
    stamps = [stamp for stamp in reference.timestamps if stamp is not None]
    if timeline.lacks_timestamps or len(stamps) < reference.frames:
        return Retiming([], 0.0, False, False)
    seconds = [float(stamp * timeline.scan.time_base) for stamp in stamps]
    drift_seconds = max(abs(time - seconds[0] - index / rate) for index, time in enumerate(seconds))
    drifts = drift_seconds > 0.25 / rate  # less is the rounding of a coarse time base
    return Retiming(seconds, drift_seconds, drifts, drifts or abs(seconds[0]) > 0.25 / rate)


def lost_frames(timeline: Timeline, reference: ReferenceFacts) -> tuple[tuple[int, int], ...]:
    """The first and last index of each stretch that the whole video had and the reference does not give."""
    scan = timeline.scan
    decoded = {stamp for stamp in reference.timestamps if stamp is not None}
    if not timeline.usual_step or not decoded:
        present = set(range(reference.frames))
    elif len(timeline.irregular_indices) <= max(3, timeline.frames // 20):  # so a hole is a lost frame
        present = {round((stamp - timeline.stamps[0]) / timeline.usual_step) for stamp in decoded}
    else:
        present = {index for index, stamp in enumerate(timeline.stamps) if stamp in decoded}
    stated = scan.frames_from_header or (timeline.frames_from_duration if scan.is_cut_short else 0) or 0
    whole = max(stated - sum(packet.is_hidden for packet in scan.packets), timeline.frames)
    edges = [-1, *sorted(present), max(whole, max(present) + 1)]
    return tuple((low + 1, high - 1) for low, high in itertools.pairwise(edges) if high - low > 1)


def describe_loss(lost: tuple[tuple[int, int], ...], reference: ReferenceFacts) -> str:
    stretches = [str(first) if first == last else f"{first} to {last}" for first, last in lost]
    parts = [f"lost: frames {first_few(stretches)}"] if lost else []
    if (first := min([*reference.damage, *reference.gaps, reference.frames])) < reference.frames:
        parts.append(f"pictures from index {first} to a later keyframe may be spoiled")
    return "; ".join(parts) or "the file does not say which frames are lost"
