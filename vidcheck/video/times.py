"""Where a list gives times: which frame is on screen then, and whether the usual arithmetic finds it."""

import bisect
from collections.abc import Iterator, Sequence

from vidcheck.compare.probes import Probe
from vidcheck.media.reference import ReferenceFacts
from vidcheck.results.records import Finding
from vidcheck.traits.timing import Timeline


def frame_seconds(timeline: Timeline, reference: ReferenceFacts | None) -> list[float]:
    """Each frame's timestamp, by the reference's index if there is one. Empty if they are not known."""
    stamps = timeline.stamps if reference is None else reference.timestamps
    if timeline.lacks_timestamps or None in stamps:
        stamps = timeline.decoding_stamps if reference is None or reference.frames == timeline.frames else []
    numerator, denominator = timeline.scan.time_base.as_integer_ratio()
    return sorted(stamp * numerator / denominator for stamp in stamps if stamp is not None)


def probe_of(
    indices: Sequence[int], shown_at: Sequence[float], timeline: Timeline, by_rate: bool = False
) -> Probe:
    """Each time is just after its frame appears. Later, rounding would rightly pick the next."""
    usual_seconds = 1 / float(timeline.scan.rate_from_header or 30)

    def just_after(index: int) -> float:
        lasts = shown_at[index + 1] - shown_at[index] if index + 1 < len(shown_at) else usual_seconds
        return shown_at[index] - shown_at[0] + min(lasts, usual_seconds) / 8

    return Probe(tuple(indices), seconds=tuple(map(just_after, indices)), by_rate=by_rate)


def time_probes(times: Sequence[float], timeline: Timeline, reference: ReferenceFacts | None) -> list[Probe]:
    """Times count from the first frame, as in a player. One past the end is a fault of the list."""
    shown_at, duration = frame_seconds(timeline, reference), timeline.duration_seconds or 0
    if not shown_at:
        return []
    indices = (bisect.bisect(shown_at, shown_at[0] + time + 1e-6) - 1 for time in times if time < duration)
    return [probe_of([index], shown_at, timeline) for index in dict.fromkeys(indices)]


def usual_arithmetic(probes: Sequence[Probe], timeline: Timeline, is_needed: bool) -> Iterator[Finding]:
    """`is_needed` if a loader of the run cannot read by time, so that training code must do this."""
    rate = timeline.scan.rate_from_header
    asked = [(probe.seconds[0], probe.indices[0]) for probe in probes if probe.seconds and rate]
    if wrong := [(time, index, got) for time, index in asked if (got := round(time * (rate or 0))) != index]:
        time, index, got = wrong[0]
        yield Finding(
            code="wrong-frame",
            severity="error" if is_needed else "warning",
            basis="observed" if is_needed else "predicted",
            stage="probe",
            index=index,
            returned_index=got,
            count=len(wrong),
            cause="variable-rate" if timeline.irregular_indices else None,
            message=f"at {time:.3f} s frame {index} is on screen, but the usual round(time * fps) is {got}",
            details={"seconds": round(time, 6)},
        )
