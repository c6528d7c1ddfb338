"""Ask a loader for frames out of order, on a newly opened video, as a training sample would."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vidcheck.compare.probes import Probe, ProbePlanner
from vidcheck.compare.seeks import SeekComparison
from vidcheck.loaders.failures import Failure, LoaderFailedError
from vidcheck.media.conversion import Picture
from vidcheck.results.records import Finding
from vidcheck.traits.causes import RISKY_TRAITS
from vidcheck.video.loader_run import LoaderRun, close_video

_MAX_FAILED_PROBES = 3


def probe(run: LoaderRun, traits: Sequence[Finding]) -> LoaderRun:
    if run.comparison is None or any(failure.how in ("unsupported", "machine") for failure in run.failures):
        return run
    planned, failures = _plan(run, traits), list[Failure]()
    asked = 0
    with tempfile.TemporaryFile() as spool:
        seeks = SeekComparison(run.comparison, run.in_order, spool)
        while asked < len(planned) and run.client.is_alive and len(failures) < _MAX_FAILED_PROBES:
            for new_failures in _read(run, seeks, planned[asked:]):
                asked += 1
                failures += new_failures
            failures += close_video(run.client, run.reading, run.reference)
        verdict = seeks.verdict(planned, lambda frames: _read_again(run, frames, failures))
    return replace(
        run, probes=tuple(planned[:asked]), after_seeks=verdict, failures=(*run.failures, *failures)
    )


def _read_again(run: LoaderRun, frames: int, failures: list[Failure]) -> Iterator[Picture]:
    """The first pictures in order. If it cannot give them, that joins the failures."""
    client, video = run.client, run.reading.video
    seconds = run.reading.allowed_seconds(len(video.scan.packets), run.reference)
    try:
        if client.is_alive:  # else the probe that it was lost on is a finding already
            client.open(video.path, lambda: seconds)
            yield from client.read_in_order(frames, lambda: seconds, run.reading.padded)
    except LoaderFailedError as error:
        failures.append(client.classify(error, "order"))
    failures += close_video(client, run.reading, run.reference)


def _plan(run: LoaderRun, traits: Sequence[Finding]) -> list[Probe]:
    _, width, height = run.reference.size_changes[0]
    declared, settings, loader = run.frames_declared or 0, run.reading.settings, run.client.spec.loader
    return ProbePlanner(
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


def _read(run: LoaderRun, seeks: SeekComparison, probes: Sequence[Probe]) -> Iterator[list[Failure]]:
    """What went wrong with each probe, up to the first on which the loader raises or is lost."""
    client, video = run.client, run.reading.video
    # A seek can rewind to the start, and some loaders read the file through to build their index.
    seconds = run.reading.allowed_seconds(len(video.scan.packets), run.reference)
    answers = client.read_probes([probe.indices for probe in probes], lambda: seconds)
    for number, probe in enumerate(probes):
        wanted, received, errors = len(probe.indices), 0, []
        try:
            if number == 0:
                client.open(video.path, lambda: seconds)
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
