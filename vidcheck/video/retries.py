"""Read a video once more through one loader, where its first run leaves open what is to blame."""

from collections.abc import Sequence
from dataclasses import replace

from vidcheck.compare.appearance import AppearanceWarning
from vidcheck.compare.tolerances import EXACT
from vidcheck.loaders.failures import Failure
from vidcheck.media.opening import BadFileError
from vidcheck.media.scan import scan_video
from vidcheck.plumbing.retry import with_second_try
from vidcheck.results.records import Finding
from vidcheck.traits.detection import find_traits
from vidcheck.traits.timing import Timeline
from vidcheck.video.in_order import read_in_order
from vidcheck.video.loader_run import LoaderRun, Reading
from vidcheck.video.probing import probe

_CLIPS_READ_AHEAD = 4  # by the GPU readers, whose failure may so belong to a later clip than the one awaited


def best_explained(first: LoaderRun) -> LoaderRun:
    """Reads the video in order once more, if another conversion may explain it better."""
    other = first.comparison.other_explanation() if first.comparison and not _loss_in(first) else None
    if other is None:
        return first
    second = read_in_order(replace(first.reading, explanation=other), [first.client])[1][0]
    assert first.comparison is not None
    is_stricter = other.conversion == first.comparison.explanation.conversion and other.band == EXACT
    return second if second.opened and (is_stricter or _misfit(second) < _misfit(first)) else first


def settle(run: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    """The run that is to be judged."""
    run = _on_its_own_stream(_without_padding(_in_fresh_process(run, traits), traits))
    return replace(run, stated_reason=run.client.stated_reason())


def _again(run: LoaderRun, reading: Reading, traits: Sequence[Finding]) -> LoaderRun:
    return probe(best_explained(read_in_order(reading, [run.client])[1][0]), traits)


def _loss_in(run: LoaderRun) -> Failure | None:
    return next((failure for failure in run.failures if failure.how in ("hang", "crash", "machine")), None)


def _in_fresh_process(first: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    lost, first_wait_seconds = _loss_in(first), first.client.longest_wait_seconds
    second = with_second_try(
        first,
        _loss_in,
        lambda patience: _again(first, replace(first.reading, patience=patience, fresh=True), traits),
    )
    if lost is None or second.unavailable:  # if the known clip now fails, it is the machine
        return second
    failures = [
        replace(failure, repeats=failure.how == lost.how) if failure.how in ("hang", "crash") else failure
        for failure in second.failures
    ]
    second = replace(second, reading=first.reading, failures=tuple(failures))
    if lost.how == "machine" or any(failure.how in (lost.how, "hang") for failure in failures):
        return second
    if lost.how == "crash":
        return replace(second, failures=(*failures, replace(lost, repeats=False)))
    if any(failure.how in ("crash", "machine") for failure in failures):
        return second  # it did not finish, so it was not merely slow
    stalled = second.client.longest_wait_seconds < first_wait_seconds / 2
    then = "a fresh process had no such delay" if stalled else "with twice the time it finished"
    slowness = Finding(
        code="slow",
        severity="warning" if stalled else "note",
        loader=first.client.info.id,
        stage=lost.stage,
        index=lost.index,
        repeats=False,
        message=f"{lost.text}; {then}",
    )
    return replace(second, slowness=slowness)


def _without_padding(padded: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    """A failure in the padded last clip is one that the user's own settings may never meet."""
    setting = padded.client.features and padded.client.features.padding_setting
    failure = next((failure for failure in padded.failures if failure.stage == "order"), None)
    if not setting or failure is None or failure.how in ("machine", "unsupported"):
        return padded
    tail_frames = _CLIPS_READ_AHEAD * padded.reading.settings.sequence_length
    if (failure.index or 0) < (padded.frames_declared or 0) - tail_frames:
        return padded
    plain = _in_fresh_process(_again(padded, replace(padded.reading, padded=False), traits), traits)
    if plain.unavailable or any(other.stage in ("open", "order") for other in plain.failures):
        return padded
    return replace(
        plain, reading=padded.reading, failures=(*plain.failures, replace(failure, setting=setting))
    )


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
                replace(first.reading, explanation=None, video=replace(video, scan=scan)), [first.client]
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
    return len(read.faults) + len(read.unconfirmed) + len(run.after_seeks.faults) + len(
        run.failures
    ) + miscount, len(read.warnings)
