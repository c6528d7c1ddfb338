"""Which frames of a damaged video are gone."""

import itertools

from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.reference import ReferenceFacts
from vidcheck.system.wording import first_few


def lost_frames(timeline: Timeline, reference: ReferenceFacts) -> tuple[tuple[int, int], ...]:
    """Return the first and last index of each stretch that the whole video had and the reference lacks."""
    scan = timeline.scan
    decoded = {stamp for stamp in reference.timestamps if stamp is not None}
    if scan.unread_indices and reference.frames == timeline.frames:  # AVI's times close up over the hole
        present = set(range(reference.frames + len(scan.unread_indices))) - set(scan.unread_indices)
    elif not timeline.usual_step or not decoded:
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
