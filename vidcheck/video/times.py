"""When each frame is on screen, and the probe that asks for it by time."""

from collections.abc import Sequence

from vidcheck.compare.probes import Probe
from vidcheck.media.reference import ReferenceFacts
from vidcheck.traits.timing import Timeline


def frame_seconds(timeline: Timeline, reference: ReferenceFacts | None) -> list[float]:
    """Return each frame's time, by the reference's index if there is one, or nothing if they are unknown."""
    stamps = timeline.stamps if reference is None else reference.timestamps
    if timeline.lacks_timestamps or None in stamps:
        stamps = timeline.decoding_stamps if reference is None or reference.frames == timeline.frames else []
    numerator, denominator = timeline.scan.time_base.as_integer_ratio()
    return sorted(stamp * numerator / denominator for stamp in stamps if stamp is not None)


def probe_of(indices: Sequence[int], shown_at: Sequence[float], timeline: Timeline) -> Probe:
    """Return a probe for the time just after each frame appears. Later, rounding would pick the next."""
    usual_seconds = 1 / float(timeline.scan.rate_from_header or 30)

    def just_after(index: int) -> float:
        lasts = shown_at[index + 1] - shown_at[index] if index + 1 < len(shown_at) else usual_seconds
        return shown_at[index] - shown_at[0] + min(lasts, usual_seconds) / 8

    return Probe(tuple(indices), seconds=tuple(map(just_after, indices)))
