"""When a video is read again through a loader, and which reading counts. Nothing here touches a process.

    while retry := next_attempt(attempts):
        attempts.append(read(retry))
    return conclude(attempts)

The attempts fall into series. The first series reads the video as it is. A second leaves out the padded last
clip, if that is where the first fails. Each is a first attempt, and then `ALONE`, `REPEAT` and `MORE_TIME` at
most once each, in that order. docs/judging.md has the policy as a table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from vidcheck.checks.compare.appearance import AppearanceWarning
from vidcheck.checks.video.loader_run import CLIPS_READ_AHEAD, LoaderRun, ReadOptions
from vidcheck.loaders.failures import Failure
from vidcheck.loaders.process import StalledCall
from vidcheck.results.records import Finding
from vidcheck.system.process import RETRY_TIMEOUT_FACTOR

MAX_ATTEMPTS = 8  # two series of four. A file with other video streams may add one attempt for each

_ON_EVERY_VIDEO_OR_NONE = ("wrong-matrix", "washed-out", "rotation-ignored", "wrong-rotation", "resized")
_AFTER_OTHERS = Finding(
    code="after-others",
    severity="note",
    message="it failed in a process that had read other videos, and not in a fresh one; try --together",
)


class Purpose(Enum):
    """The question that an attempt is to answer."""

    FIRST = auto()
    WITHOUT_PADDING = auto()  # does it fail only in a clip that the user's settings may never ask for?
    ALONE = auto()  # was it the videos before it that spoiled the GPU's decoder?
    REPEAT = auto()  # does the hang, the crash or the machine's failure come again?
    MORE_TIME = auto()  # the stalled call returned late, so is the video only slow?
    OTHER_STREAM = auto()  # does the loader read another stream than FFmpeg prefers?


@dataclass(frozen=True)
class Retry:
    """How to read the video next."""

    purpose: Purpose
    options: ReadOptions
    keeps_stalled_call: bool = False  # so that it gets a second timeout meanwhile, at no cost in time
    waits_for_gpu: bool = False


@dataclass(frozen=True)
class Attempt:
    """One reading of the video, in order and with probes."""

    purpose: Purpose
    run: LoaderRun
    stalled_call: StalledCall | None = None  # when the attempt ended
    longest_wait_seconds: float = 0.0


def next_attempt(attempts: Sequence[Attempt]) -> Retry | None:
    """Return how to read the video once more, or None if these attempts leave no doubt."""
    if attempts[-1].purpose is Purpose.OTHER_STREAM:
        return _next_stream(attempts)
    retry = _next_on_preferred_stream(attempts)
    assert retry is None or len(attempts) < MAX_ATTEMPTS
    return retry or _next_stream(attempts)


def conclude(attempts: Sequence[Attempt]) -> LoaderRun:
    """Return the run that is to be judged, once `next_attempt` asks for no more."""
    preferred = best = _conclude_preferred_stream(attempts)
    for attempt in attempts:
        other = attempt.run
        if attempt.purpose is Purpose.OTHER_STREAM and not other.unavailable and other.fits_better_than(best):
            best = _with_stream_warning(other, preferred)
    return best


def _next_on_preferred_stream(attempts: Sequence[Attempt]) -> Retry | None:
    padded, unpadded = _series_of(attempts)
    first = padded[0].run
    if len(attempts) == 1 and first.hangs and _failure_in_padding(first):
        # A stall without padding would confirm the first as well, and save a timeout.
        return _after_loss(Purpose.WITHOUT_PADDING, padded[0], attempts, replace(first.options, padded=False))
    if _hangs_either_way(padded, unpadded):
        return None
    if retry := _next_in_series(padded, attempts):
        return retry
    settled = _conclude_series(padded)
    if _failure_in_padding(settled) is None:
        return None
    if not unpadded:
        return Retry(Purpose.WITHOUT_PADDING, replace(settled.options, padded=False, fresh=False))
    return _next_in_series(unpadded, attempts)


def _next_in_series(series: Sequence[Attempt], attempts: Sequence[Attempt]) -> Retry | None:
    """Return the attempt that would show whether the last failure of a series is the video's own."""
    last = series[-1]
    if last.purpose is Purpose.MORE_TIME:
        return None
    if last.purpose is Purpose.REPEAT:
        if last.run.hangs and last.stalled_call == "returned":
            return Retry(Purpose.MORE_TIME, replace(last.run.options, timeout_factor=RETRY_TIMEOUT_FACTOR))
        return None
    if loss := last.run.loss:
        retry = _after_loss(Purpose.REPEAT, last, attempts, last.run.options)
        return replace(retry, waits_for_gpu=loss.is_shortage)
    if last.purpose is not Purpose.ALONE and _may_be_spoiled(last.run) and _has_fault(last.run):
        return Retry(Purpose.ALONE, replace(last.run.options, fresh=True, explanation=None))
    return None


def _after_loss(purpose: Purpose, lost: Attempt, attempts: Sequence[Attempt], options: ReadOptions) -> Retry:
    """Return an attempt in a fresh process. Either it or the call that stalled gets twice the time."""
    position = next(number for number, attempt in enumerate(attempts) if attempt is lost)
    # The call that stalled is kept until an attempt has tried the same thing. One without padding that
    # passed has not, so the call may go on through the next attempt as well.
    is_unconfirmed = all(
        later.purpose is Purpose.WITHOUT_PADDING and not later.run.hangs for later in attempts[position + 1 :]
    )
    keeps_stalled_call = is_unconfirmed and attempts[-1].stalled_call is not None
    timeout_factor = 1 if keeps_stalled_call else RETRY_TIMEOUT_FACTOR
    return Retry(purpose, replace(options, fresh=True, timeout_factor=timeout_factor), keeps_stalled_call)


def _next_stream(attempts: Sequence[Attempt]) -> Retry | None:
    """Return an attempt against the next of the file's other streams, if the pictures do not fit this one."""
    run = _conclude_preferred_stream(attempts)
    streams_tried = sum(attempt.purpose is Purpose.OTHER_STREAM for attempt in attempts)
    untried = run.scan.other_stream_indices[streams_tried:]
    if not untried or _fits_its_stream(run):
        return None
    return Retry(Purpose.OTHER_STREAM, replace(run.options, explanation=None, other_stream_index=untried[0]))


def _conclude_preferred_stream(attempts: Sequence[Attempt]) -> LoaderRun:
    """Return the run on FFmpeg's stream. A failure that only padding brings is marked with that setting."""
    padded, unpadded = _series_of(attempts)
    hangs_either_way = _hangs_either_way(padded, unpadded)
    with_padding = padded[0].run if hangs_either_way else _conclude_series(padded)
    failure = _failure_in_padding(with_padding)
    if failure is None or not unpadded:
        return with_padding
    plain = _mark_repeats(with_padding, unpadded[0].run) if hangs_either_way else _conclude_series(unpadded)
    if plain.unavailable:
        return with_padding
    if any(other.stage in ("open", "order") for other in plain.failures):  # so it is not the padding
        return plain if hangs_either_way else with_padding
    return replace(
        plain,
        options=with_padding.options,
        failures=(*plain.failures, failure),
        stated_reason=plain.stated_reason or with_padding.stated_reason,
    )


def _conclude_series(series: Sequence[Attempt]) -> LoaderRun:
    """Return the last run of a series, with what the earlier ones add to it."""
    last = series[-1]
    if last.purpose is Purpose.ALONE and not last.run.unavailable and not _has_fault(last.run):
        return replace(last.run, first_try=_AFTER_OTHERS)
    if last.purpose not in (Purpose.REPEAT, Purpose.MORE_TIME):
        return last.run
    lost = series[-2] if last.purpose is Purpose.REPEAT else series[-3]
    run, loss = _mark_repeats(lost.run, last.run), lost.run.loss
    if loss is None or run.unavailable or run.loss:
        return run
    if loss.how == "hang":
        return replace(run, first_try=_slowness(loss, lost, last))
    if loss.how == "crash" and _may_be_spoiled(lost.run):
        return replace(run, first_try=_AFTER_OTHERS)
    if loss.how == "crash":
        return replace(run, failures=(*run.failures, replace(loss, repeats=False)))
    return run  # it was the machine, which has recovered


def _mark_repeats(lost: LoaderRun, retried: LoaderRun) -> LoaderRun:
    """Return the retried run, in which each hang or crash says whether the first loss came again.

    It gets the lost run's options back, so that a later attempt does not inherit the longer timeout.
    """
    loss = lost.loss
    if loss is None or retried.unavailable:  # if the known clip now fails, it is the machine
        return retried
    came_again = any(failure.how == loss.how for failure in retried.failures)

    def marked(failure: Failure) -> Failure:
        if failure.how not in ("hang", "crash"):
            return failure
        if failure.how == loss.how:
            return replace(failure, repeats=True)
        return failure if came_again else replace(failure, repeats=False)

    return replace(retried, options=lost.options, failures=tuple(map(marked, retried.failures)))


def _slowness(stall: Failure, stalled: Attempt, finished: Attempt) -> Finding:
    """Return the finding for a call that passed its deadline once, on a video that was then read whole."""
    was_one_off = finished.longest_wait_seconds < stalled.longest_wait_seconds / 2
    then = "a fresh process had no such delay" if was_one_off else "with twice the time it finished"
    return Finding(
        code="slow",
        severity="warning" if was_one_off else "note",
        stage=stall.stage,
        index=stall.index,
        repeats=False,
        message=f"{stall.text}; {then}",
    )


def _with_stream_warning(other: LoaderRun, preferred: LoaderRun) -> LoaderRun:
    read_index, preferred_index = other.scan.stream_index, preferred.scan.stream_index
    message = f"it reads stream #{read_index}, and FFmpeg prefers #{preferred_index}"
    warnings = [*other.in_order.warnings, AppearanceWarning("other-stream", message, "several-video-streams")]
    return replace(other, in_order=replace(other.in_order, warnings=warnings))


def _series_of(attempts: Sequence[Attempt]) -> tuple[list[Attempt], list[Attempt]]:
    """Return the attempts on the preferred stream: those with padding, and those without."""
    own = [attempt for attempt in attempts if attempt.purpose is not Purpose.OTHER_STREAM]
    return [one for one in own if one.run.options.padded], [one for one in own if not one.run.options.padded]


def _hangs_either_way(padded: Sequence[Attempt], unpadded: Sequence[Attempt]) -> bool:
    """Return whether the first attempt hung in its padding for good, and the next hung without it."""
    if len(padded) > 1 or not unpadded or not padded[0].run.hangs:
        return False
    return unpadded[0].run.hangs and unpadded[0].stalled_call != "returned"


def _failure_in_padding(run: LoaderRun) -> Failure | None:
    """Return the failure in the padded last clip, if there is one, marked with the setting that pads."""
    setting = run.loader.features.padding_setting
    failure = next((failure for failure in run.failures if failure.stage == "order"), None)
    if not setting or failure is None or failure.how in ("machine", "unsupported"):
        return None
    tail_frames = CLIPS_READ_AHEAD * run.settings.sequence_length
    is_in_tail = (failure.index or 0) >= (run.frames_declared or 0) - tail_frames
    return replace(failure, setting=setting) if is_in_tail else None


def _may_be_spoiled(run: LoaderRun) -> bool:
    """Return whether earlier videos may be to blame, since decoders on a GPU outlive their videos."""
    return run.loader.spec.uses_gpu and not run.was_fresh


def _has_fault(run: LoaderRun) -> bool:
    """Return whether anything is wrong that a spoiled decoder could cause."""
    looks_wrong = any(warning.code not in _ON_EVERY_VIDEO_OR_NONE for warning in run.in_order.warnings)
    miscounts = run.frames_declared not in (None, len(run.in_order.expected))
    return looks_wrong or miscounts or run.fault_count > 0


def _fits_its_stream(run: LoaderRun) -> bool:
    """Return whether nothing in the pictures suggests that they are of another stream."""
    read = run.in_order
    if read.faults or read.unconfirmed or any(warning.code == "resized" for warning in read.warnings):
        return False
    return len(read.delivered) in (0, len(read.expected))
