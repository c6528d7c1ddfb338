"""A frame can be right and its time wrong: the time that a loader tells, or that `index / fps` gives."""

import math
from collections.abc import Iterator, Sequence

from vidcheck.checks.traits.risks import OF_TIMES
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.checks.video.times import TimeError, fps_of, frame_seconds, furthest_from_rate
from vidcheck.media.reference import ReferenceFacts
from vidcheck.results.records import Finding, Sampling
from vidcheck.results.settings import Settings
from vidcheck.system.wording import count_of

WRONG_TIME = "wrong-time"

_ROUNDING_SECONDS = 1e-6
# A header's rate is far from the mean by this share. Phones vary by a percent or two around theirs.
_FAR_RATE_SHARE = 0.05


def told_time_findings(run: LoaderRun) -> Iterator[Finding]:
    """Yield an error for the sampled frame whose time is furthest off, if any is beyond the tolerance."""
    timeline = Timeline(run.scan)
    shown_at, fps = frame_seconds(timeline, run.reference), fps_of(timeline)
    if not shown_at and fps:  # a player shows the frames of a file without times at the header's rate
        shown_at = [index / fps for index in range(run.reference.frames)]
    if run.told is None or not shown_at:
        return
    told = [
        pair for pair in zip(run.told.indices, run.told.seconds, strict=True) if 0 <= pair[0] < len(shown_at)
    ]
    tolerance_seconds = _tolerance_seconds(shown_at, run.settings)

    def errors_from(start_seconds: float) -> list[TimeError]:
        errors = (TimeError(index, seconds, shown_at[index] - start_seconds) for index, seconds in told)
        return [error for error in errors if error.seconds > tolerance_seconds]

    # A time counts from the first frame, as in a player, unless all are on the file's own clock.
    wrong = errors_from(shown_at[0])
    if not wrong or not errors_from(0):
        return
    worst = max(wrong, key=lambda error: error.seconds)
    how = "sampling" if run.options.sampling == Sampling() else f"sampling with {run.options.sampling}"
    yield Finding(
        code=WRONG_TIME,
        severity="error",
        stage="sample",
        index=worst.frame_index,
        count=len(wrong),
        message=(
            f"{how}, it says that frame {worst.frame_index} is at {_both_times(worst)} "
            f"({len(wrong):,} of {count_of(len(told), 'time')} wrong)"
        ),
        details=_details_of(worst),
    )


def warn_of_times(
    timeline: Timeline,
    reference: ReferenceFacts | None,
    traits: Sequence[Finding],
    samplings: Sequence[Sampling],
    settings: Settings,
    runs: Sequence[LoaderRun] = (),
) -> list[Finding]:
    """Return a warning if `index / fps` is off and is likely to be used, unless an error says so."""
    passed_by_chance = [
        run.loader.info.id
        for run in runs
        if run.loader.features.times_by_rate and not any(told_time_findings(run))
    ]
    if runs and not passed_by_chance and all(run.loader.info.tells_times for run in runs):
        return []
    shown_at, fps = frame_seconds(timeline, reference), fps_of(timeline)
    worst = furthest_from_rate(shown_at, fps)
    if worst is None or fps is None or worst.seconds <= _tolerance_seconds(shown_at, settings):
        return []
    by_rate = next((sampling for sampling in samplings if sampling.fps), None)
    mean_fps = 1 / step_seconds if (step_seconds := _mean_step_seconds(shown_at)) else fps
    if passed_by_chance:
        reason = f"another sample of {passed_by_chance[0]} may have any frame"
    elif by_rate:
        reason = f"a row samples it with {by_rate}"
    elif not math.isclose(fps, mean_fps, rel_tol=_FAR_RATE_SHARE):
        reason = f"its header states {fps:.4g} fps and the mean is {mean_fps:.4g}"
    else:
        return []
    present = {trait.code for trait in traits}
    return [
        Finding(
            code=WRONG_TIME,
            severity="warning",
            basis="predicted" if by_rate or passed_by_chance else "observed",
            stage="scan",
            index=worst.frame_index,
            cause=next((code for code in OF_TIMES if code in present), None),
            message=f"{reason}, and index / fps puts frame {worst.frame_index} at {_both_times(worst)}",
            details=_details_of(worst),
        )
    ]


def _tolerance_seconds(shown_at: Sequence[float], settings: Settings) -> float:
    """Return how far a time may be off: the user's tolerance, or else the mean length of a frame."""
    if settings.has_own_tolerance:
        return settings.tolerance_seconds
    return _mean_step_seconds(shown_at) + _ROUNDING_SECONDS


def _mean_step_seconds(shown_at: Sequence[float]) -> float:
    return (shown_at[-1] - shown_at[0]) / max(1, len(shown_at) - 1)


def _both_times(error: TimeError) -> str:
    decimals = 2 if error.seconds >= 0.02 else 4
    return f"{error.told_seconds:.{decimals}f} s, but it is at {error.true_seconds:.{decimals}f} s"


def _details_of(error: TimeError) -> dict[str, float]:
    return {"told_seconds": round(error.told_seconds, 6), "true_seconds": round(error.true_seconds, 6)}
