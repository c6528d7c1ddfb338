"""Ask a loader for frames out of order, on a newly opened video, as a training sample would."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vidcheck.compare.probes import Probe, ProbePlanner
from vidcheck.compare.seeks import SeekComparison
from vidcheck.loaders.client import LoaderUnavailableError
from vidcheck.loaders.failures import Failure, LoaderFailedError
from vidcheck.media.conversion import Picture
from vidcheck.results.records import Finding
from vidcheck.traits.causes import RISKY_TRAITS
from vidcheck.video.loader_run import LoaderRun, close_video, loss_among

_MAX_FAILED_PROBES = 4


def probe(run: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    if run.comparison is None or any(failure.how in ("unsupported", "machine") for failure in run.failures):
        return run
    planned, asked, failures = _plan(run, traits), list[Probe](), list(run.failures)
    waiting, failed = planned, list[Probe]()
    run.reading.show_step("seeking, {} probes", 0, len(planned))
    with tempfile.TemporaryFile() as spool:
        seeks = SeekComparison(run.comparison, run.in_order, spool)
        while len(failures) < len(run.failures) + _MAX_FAILED_PROBES and _can_go_on(run, failures):
            hung_at = {failure.index for failure in failures if failure.how == "hang"}
            if not (waiting := [probe for probe in waiting if hung_at.isdisjoint(probe.indices)]):
                break
            present = _brief_after_hang(run, failures)
            alike = [probe for probe in waiting if bool(probe.seconds) == bool(waiting[0].seconds)]
            for new_failures in _read(present, seeks, alike):
                failed += waiting[:1] * bool(new_failures)
                asked, waiting = [*asked, waiting[0]], waiting[1:]
                failures += new_failures
                run.reading.show_step("seeking, {} probes", len(asked), len(planned))
            failures += close_video(run.client, present.reading, run.reference)
        verdict = seeks.verdict(planned, lambda frames: _read_again(run, frames, failures))
    # A stall after the first had only a brief deadline, and so proves nothing.
    later_stalls = [failure for failure in failures if failure.how == "hang"][1:]
    failures = [failure for failure in failures if all(failure is not stall for stall in later_stalls)]
    return replace(
        run, probes=tuple(asked), failed_probes=tuple(failed), after_seeks=verdict, failures=tuple(failures)
    )


def _can_go_on(run: LoaderRun, failures: Sequence[Failure]) -> bool:
    """A lost process is replaced, unless the whole video is about to be tried again."""
    if any(failure.how == "machine" for failure in failures) or (
        loss_among(failures) and not run.reading.fresh
    ):
        return False
    with contextlib.suppress(LoaderUnavailableError):
        run.client.revive()
    return run.client.is_alive


def _brief_after_hang(run: LoaderRun, failures: Sequence[Failure]) -> LoaderRun:
    has_hung = any(failure.how == "hang" for failure in failures)
    return replace(run, reading=replace(run.reading, is_brief=has_hung))


def _read_again(run: LoaderRun, frames: int, failures: list[Failure]) -> Iterator[Picture]:
    """The first pictures in order. If it cannot give them, that joins the failures."""
    if not _can_go_on(run, failures):
        return  # what it was lost on is a finding already
    client, reading = run.client, _brief_after_hang(run, failures).reading
    seconds = reading.allowed_seconds(len(reading.video.scan.packets), run.reference)
    try:
        client.open(reading.video.path, lambda: seconds)
        yield from client.read_in_order(frames, lambda: seconds, reading.padded)
    except LoaderFailedError as error:
        failures.append(client.classify(error, "order"))
    failures += close_video(client, reading, run.reference)


def _plan(run: LoaderRun, traits: Sequence[Finding]) -> list[Probe]:
    _, width, height = run.reference.size_changes[0]
    declared, settings, loader = run.frames_declared or 0, run.reading.settings, run.client.spec.loader
    by_time = run.reading.time_probes if run.client.features and run.client.features.reads_by_time else ()
    by_index = ProbePlanner(
        frames=declared if 0 < declared < 2**31 else len(run.in_order.delivered),
        frame_pixels=width * height,
        keyframes=run.reference.keyframe_indices,
        suspects=sorted({trait.index for trait in traits if trait.index is not None}),
        is_risky=any(trait.code in RISKY_TRAITS for trait in traits),
        sequence_length=settings.sequence_length,
        stride=settings.stride,
        clips_only=loader.clips_only,
        rewinds=loader.rewinds,
    ).plan()
    return [*by_time, *by_index]


def _read(run: LoaderRun, seeks: SeekComparison, probes: Sequence[Probe]) -> Iterator[list[Failure]]:
    """What went wrong with each probe, up to the first on which the loader raises or is lost."""
    client, video = run.client, run.reading.video
    # A seek can rewind to the start, and some loaders read the file through to build their index.
    seconds = run.reading.allowed_seconds(len(video.scan.packets), run.reference)
    answers: Iterator[Iterator[Picture]] = iter(())
    for number, probe in enumerate(probes):
        wanted, received, errors = len(probe.indices), 0, []
        try:
            if number == 0:
                client.open(video.path, lambda: seconds)
                if probe.seconds:
                    answers = client.read_times(
                        [one.seconds for one in probes], probe.by_rate, lambda: seconds
                    )
                else:
                    answers = client.read_probes([one.indices for one in probes], lambda: seconds)
            for received, picture in enumerate(next(answers), 1):
                if received <= wanted:
                    seeks.add(probe, probe.indices[received - 1], picture)
            if received != wanted:
                came = received if received < wanted else "more"
                text = f"asked for {wanted} frames ({probe}), it returned {came}"
                errors.append(LoaderFailedError("error", text))
            if number == len(probes) - 1:
                next(answers, None)  # the request's end
            is_broken_off = False
        except LoaderFailedError as error:
            errors, is_broken_off = [*errors, error], True
        index = probe.indices[min(received, wanted - 1)]
        yield [replace(client.classify(error, "probe", index), setting=probe.setting) for error in errors]
        if is_broken_off:
            return
