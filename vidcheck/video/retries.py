"""Read a video once more through one loader, where its first run leaves open what is to blame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vidcheck.compare.appearance import AppearanceWarning
from vidcheck.compare.tolerances import EXACT
from vidcheck.errors import BadFileError
from vidcheck.loaders.failures import Failure
from vidcheck.machine.process import RETRY_TIMEOUT_FACTOR
from vidcheck.media.scan import scan_video
from vidcheck.results.records import Finding
from vidcheck.traits.detection import find_traits
from vidcheck.traits.timing import Timeline
from vidcheck.video.in_order import read_in_order
from vidcheck.video.loader_run import LoaderRun, loss_among
from vidcheck.video.probing import probe

_CLIPS_READ_AHEAD = 4  # by the GPU readers, whose failure may so belong to a later clip than the one awaited
_AFTER_OTHERS = Finding(
    code="after-others",
    severity="note",
    message="it failed in a process that had read other videos, and not in a fresh one; try --together",
)


def best_explained(first: LoaderRun) -> LoaderRun:
    """Reads the video in order once more, if another conversion may explain it better."""
    other = (
        first.comparison.other_explanation() if first.comparison and not loss_among(first.failures) else None
    )
    if other is None:
        return first
    second = read_in_order(replace(first.reading, explanation=other), [first.client])[1][0]
    assert first.comparison is not None
    is_stricter = other.conversion == first.comparison.explanation.conversion and other.band == EXACT
    return second if second.opened and (is_stricter or _misfit(second) < _misfit(first)) else first


def settle(first: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    """The run that is to be judged."""
    run = _on_its_own_stream(_with_padding_apart(first, traits))
    run.client.end_stalled_call()
    return replace(run, stated_reason=run.client.stated_reason())


def _again(run: LoaderRun, traits: Sequence[Finding], **changes: Any) -> LoaderRun:
    reading = replace(run.reading, **changes)
    return probe(best_explained(read_in_order(reading, [run.client])[1][0]), traits)


def _hangs(run: LoaderRun) -> bool:
    return any(failure.how == "hang" for failure in run.failures)


def _with_padding_apart(first: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    """A failure in the padded last clip is one that the user's own settings may never meet."""
    plain = None
    if _hangs(first) and _failure_in_padding(first):  # a stall without padding would confirm this one too
        plain = _again(first, traits, padded=False, fresh=True, timeout_factor=_patience_for(first))
    if plain and _hangs(plain) and not first.client.end_stalled_call():
        padded, plain = first, _after_loss(first, plain)
    else:
        padded = _in_fresh_process(first, traits)
        if _failure_in_padding(padded):
            first.client.end_stalled_call()
            plain = _in_fresh_process(plain or _again(padded, traits, padded=False, fresh=False), traits)
    if plain is None or (failure := _failure_in_padding(padded)) is None or plain.unavailable:
        return padded
    if any(other.stage in ("open", "order") for other in plain.failures):
        return plain if padded is first and _hangs(first) else padded
    return replace(plain, reading=padded.reading, failures=(*plain.failures, failure))


def _failure_in_padding(run: LoaderRun) -> Failure | None:
    """With the setting that it may need."""
    setting = run.client.features and run.client.features.padding_setting
    failure = next((failure for failure in run.failures if failure.stage == "order"), None)
    if not setting or failure is None or failure.how in ("machine", "unsupported"):
        return None
    tail_frames = _CLIPS_READ_AHEAD * run.reading.settings.sequence_length
    is_in_tail = (failure.index or 0) >= (run.frames_declared or 0) - tail_frames
    return replace(failure, setting=setting) if is_in_tail else None


def _patience_for(first: LoaderRun) -> int:
    """A stalled call that is left to run gets its longer wait meanwhile, at no cost in time."""
    return 1 if first.client.has_stalled_call else RETRY_TIMEOUT_FACTOR


def _in_fresh_process(first: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    client, lost = first.client, loss_among(first.failures)
    if lost is None:
        return _apart_from_other_videos(first, traits)
    if lost.is_shortage:
        client.wait_out_shortage()
    first_wait_seconds = client.longest_wait_seconds
    second = _again(first, traits, fresh=True, timeout_factor=_patience_for(first))
    if client.end_stalled_call() and _hangs(second):  # it is only slow, or slow as well
        second = _again(first, traits, fresh=True, timeout_factor=RETRY_TIMEOUT_FACTOR)
    second = _after_loss(first, second)
    if lost.how != "hang" or second.unavailable or loss_among(second.failures):
        return second
    stalled = client.longest_wait_seconds < first_wait_seconds / 2
    then = "a fresh process had no such delay" if stalled else "with twice the time it finished"
    slowness = Finding(
        code="slow",
        severity="warning" if stalled else "note",
        stage=lost.stage,
        index=lost.index,
        repeats=False,
        message=f"{lost.text}; {then}",
    )
    return replace(second, first_try=slowness)


def _after_loss(first: LoaderRun, second: LoaderRun) -> LoaderRun:
    """The second, with whether its losses repeat the first's."""
    lost = loss_among(first.failures)
    if lost is None or second.unavailable:  # if the known clip now fails, it is the machine
        return second
    is_repeated = any(failure.how == lost.how for failure in second.failures)
    failures = [
        replace(failure, repeats=is_repeated)
        if failure.how in ("hang", "crash") and is_repeated == (failure.how == lost.how)
        else failure
        for failure in second.failures
    ]
    second = replace(second, reading=first.reading, failures=tuple(failures))
    if lost.how != "crash" or loss_among(failures):
        return second
    if _may_be_spoiled(first):
        return replace(second, first_try=_AFTER_OTHERS)
    return replace(second, failures=(*failures, replace(lost, repeats=False)))


def _may_be_spoiled(run: LoaderRun) -> bool:
    """Decoders on a GPU outlive their videos, so a fault there counts only in a process without others."""
    return run.client.spec.uses_gpu and not run.was_fresh


def _apart_from_other_videos(first: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    if not _may_be_spoiled(first) or not _has_fault(first):
        return first
    second = _again(first, traits, fresh=True, explanation=None)
    if loss_among(second.failures):
        return _in_fresh_process(second, traits)
    return second if second.unavailable or _has_fault(second) else replace(second, first_try=_AFTER_OTHERS)


def _has_fault(run: LoaderRun) -> bool:
    """Leaving aside a matrix or a rotation, which a loader ignores on every video or on none."""
    looks_wrong = any(
        w.code not in ("wrong-matrix", "rotation-ignored", "resized") for w in run.in_order.warnings
    )
    miscounts = run.frames_declared not in (None, len(run.in_order.expected))
    return looks_wrong or miscounts or _misfit(run)[0] > 0


def _on_its_own_stream(first: LoaderRun) -> LoaderRun:
    """A loader that reads another stream is judged against that one, if that explains it better."""
    best, read, video = first, first.in_order, first.reading.video
    is_resized = any(warning.code == "resized" for warning in read.warnings)
    if (
        not read.faults
        and not read.unconfirmed
        and len(read.delivered) in (0, len(read.expected))
        and not is_resized
    ):
        return first
    for stream_index in video.scan.other_stream_indices:
        try:
            scan = scan_video(video.path, video.beat, stream_index)
            reference, (other,) = read_in_order(
                replace(first.reading, explanation=None, time_probes=(), video=replace(video, scan=scan)),
                [first.client],
            )
        except BadFileError:
            continue
        other = probe(best_explained(other), find_traits(Timeline(scan), reference, first.reading.settings))
        if not other.unavailable and _misfit(other) < _misfit(best):
            message = f"it reads stream #{stream_index}, and FFmpeg prefers #{video.scan.stream_index}"
            warnings = [
                *other.in_order.warnings,
                AppearanceWarning("other-stream", message, "several-video-streams"),
            ]
            best = replace(other, in_order=replace(other.in_order, warnings=warnings))
    return best


def _misfit(run: LoaderRun) -> tuple[int, int]:
    read = run.in_order
    miscount = abs(len(read.delivered) - len(read.expected))
    wrong_pictures = len(read.faults) + len(read.unconfirmed) + len(run.after_seeks.faults)
    return wrong_pictures + len(run.failures) + miscount, len(read.warnings)
