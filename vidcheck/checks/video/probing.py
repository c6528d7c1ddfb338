"""Ask a loader for frames out of order, on a newly opened video, as a training sample would."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vidcheck.checks.compare.pixels import checksum
from vidcheck.checks.compare.probes import Probe, ProbePlanner
from vidcheck.checks.compare.seeks import SeekComparison
from vidcheck.checks.traits.risks import RISKY_TRAITS
from vidcheck.checks.video.loader_run import LoaderRun, allowed_seconds, loss_among
from vidcheck.checks.video.loader_side import InOrderRead, close_video
from vidcheck.checks.video.spoiling import Answer, Checksums, find_spoilers, without_spoiled_tail
from vidcheck.loaders.failures import Failure, LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import Picture
from vidcheck.results.records import Finding
from vidcheck.system.heartbeat import ShowStep

_MAX_FAILED_PROBES = 4


class Prober:
    """The probing of one video that was read in order. After a failed probe, it opens the video anew."""

    def __init__(self, supervisor: LoaderSupervisor, read: InOrderRead, show_step: ShowStep) -> None:
        self._supervisor, self._show_step = supervisor, show_step
        self._run, self._client, self._comparison = read
        self._failures = list(self._run.failures)
        self._planned: list[Probe] = []
        self._asked: list[Probe] = []
        self._failed: list[Probe] = []
        self._answers: list[Answer] = []  # of the probes that did not fail
        self._clip_seconds: dict[Probe, float] = {}

    def probe(self, traits: Sequence[Finding], time_probes: Sequence[Probe]) -> LoaderRun:
        """Return the run with what the probes showed. `time_probes` go only to a loader that takes times."""
        run, comparison = self._run, self._comparison
        if comparison is None or any(one.how in ("unsupported", "machine") for one in run.failures):
            return run
        if run.options.sampling is not None or not (run.loader.spec.loader.seeks and run.settings.seeks):
            return run
        if run.loader.features.reads_by_time:
            self._planned += time_probes
        self._planned += _probes_by_index(run, traits)
        self._show_progress()
        while True:
            with tempfile.TemporaryFile() as spool:
                seeks = SeekComparison(comparison, run.in_order, spool)
                self._ask_all(seeks)
                found = self._find_spoilers()
                if not found:
                    verdict = seeks.verdict(self._planned, self._read_start_again)
                    break
            run = without_spoiled_tail(replace(self._run, spoilers=(*run.spoilers, *found)))
            self._start_again_without(found)
        return replace(
            run,
            probes=(*run.spoilers, *self._asked),
            failed_probes=(*run.spoilers, *self._failed),
            after_seeks=verdict,
            clip_seconds=tuple(self._clip_seconds.values()),
            failures=tuple(_without_later_stalls(self._failures)),
        )

    def _find_spoilers(self) -> list[Probe]:
        spoilers = find_spoilers(self._answers, self._run.in_order, self._ask_anew)
        return [] if loss_among(self._failures) else spoilers

    def _start_again_without(self, spoilers: Sequence[Probe]) -> None:
        """Forget what the probes have shown, since these may have spoiled any of the others."""
        self._planned = [probe for probe in self._planned if probe not in spoilers]
        self._failures = list(self._run.failures)
        self._asked, self._failed, self._answers = [], [], []

    def _ask_anew(self, probes: Sequence[Probe]) -> list[Checksums] | None:
        """Return each probe's pictures on a newly opened video, unjudged, or None if the loader fails.

        A loader that has hung or crashed is not asked, since each question might cost a timeout.
        """
        if loss_among(self._failures) or not self._revive_unless_futile():
            return None
        answers = None
        try:
            answers = [tuple(map(checksum, pictures)) for pictures in self._answers_to(probes)]
        except LoaderFailedError as error:
            failure = replace(self._client.classify(error, "probe"), setting=probes[0].setting)
            if loss_among([failure]):
                self._failures.append(failure)
        self._failures += close_video(self._client, self._run, self._has_hung)
        return answers

    @property
    def _has_hung(self) -> bool:
        return any(failure.how == "hang" for failure in self._failures)

    def _ask_all(self, seeks: SeekComparison) -> None:
        waiting = self._planned
        while len(self._failures) < len(self._run.failures) + _MAX_FAILED_PROBES:
            has_process = self._revive_unless_futile()
            hung_at = {failure.index for failure in self._failures if failure.how == "hang"}
            waiting = [probe for probe in waiting if hung_at.isdisjoint(probe.indices)]
            if not has_process or not waiting:
                return
            has_hung = self._has_hung
            # One request is either by time or by index.
            batch = [probe for probe in waiting if bool(probe.seconds) == bool(waiting[0].seconds)]
            waiting = waiting[self._ask_batch(seeks, batch) :]
            self._failures += close_video(self._client, self._run, has_hung)

    def _ask_batch(self, seeks: SeekComparison, batch: Sequence[Probe]) -> int:
        """Ask for these probes, up to the first on which the loader raises or is lost. Returns how many."""
        answers = self._answers_to(batch)
        for asked, probe in enumerate(batch, 1):
            wanted, received, errors, is_broken_off = len(probe.indices), 0, [], False
            checksums = []
            try:
                for received, picture in enumerate(next(answers), 1):
                    if received <= wanted:
                        checksums.append(checksum(picture))
                        seeks.add(probe, probe.indices[received - 1], picture, checksums[-1])
                if received != wanted:
                    errors.append(_miscount(probe, received))
                if asked == len(batch):
                    next(answers, None)  # the request's end
            except LoaderFailedError as error:
                errors.append(error)
                is_broken_off = True
            self._note_probe(probe, errors, probe.indices[min(received, wanted - 1)])
            if not errors:
                self._answers.append(Answer(probe, tuple(checksums)))
                if probe.is_clip(self._run.settings.sequence_length, self._run.settings.stride):
                    self._clip_seconds.setdefault(probe, self._client.own_seconds)
            if is_broken_off:
                return asked
        return len(batch)

    def _answers_to(self, batch: Sequence[Probe]) -> Iterator[Iterator[Picture]]:
        """Open the video, and yield the pictures of each probe. Raises LoaderFailedError."""
        seconds = self._seconds_for_whole_video()
        self._client.open(self._run.path, lambda: seconds)
        if batch[0].seconds:
            times = [probe.seconds for probe in batch]
            yield from self._client.read_times(times, batch[0].by_rate, lambda: seconds)
        else:
            yield from self._client.read_probes([probe.indices for probe in batch], lambda: seconds)

    def _note_probe(self, probe: Probe, errors: Sequence[LoaderFailedError], index: int) -> None:
        self._asked.append(probe)
        if errors:
            self._failed.append(probe)
        for error in errors:
            self._failures.append(
                replace(self._client.classify(error, "probe", index), setting=probe.setting)
            )
        self._show_progress()

    def _read_start_again(self, frames: int) -> Iterator[Picture]:
        """Yield the first pictures in order once more. If the loader cannot, that joins the failures."""
        if not self._revive_unless_futile():
            return  # what it was lost on is a finding already
        run, has_hung, seconds = self._run, self._has_hung, self._seconds_for_whole_video()
        try:
            self._client.open(run.path, lambda: seconds)
            yield from self._client.read_in_order(frames, lambda: seconds, run.options.padded)
        except LoaderFailedError as error:
            self._failures.append(self._client.classify(error, "order"))
        self._failures += close_video(self._client, run, has_hung)

    def _revive_unless_futile(self) -> bool:
        """Replace a lost process, and return whether there is one to go on with."""
        is_the_machine = any(failure.how == "machine" for failure in self._failures)
        will_be_read_again = loss_among(self._failures) is not None and not self._run.options.fresh
        if is_the_machine or will_be_read_again:
            return False
        with contextlib.suppress(LoaderUnavailableError):
            self._supervisor.revive()
        return self._supervisor.process.is_alive

    def _seconds_for_whole_video(self) -> float:
        """Return a call's deadline. A seek can rewind to the start, and an index may need the whole file."""
        return allowed_seconds(self._run, len(self._run.scan.packets), self._has_hung)

    def _show_progress(self) -> None:
        self._show_step("seeking, {} probes", len(self._asked), len(self._planned))


def _probes_by_index(run: LoaderRun, traits: Sequence[Finding]) -> list[Probe]:
    _, width, height = run.reference.size_changes[0]
    declared, loader = run.frames_declared or 0, run.loader.spec.loader
    return ProbePlanner(
        frames=declared if 0 < declared < 2**31 else len(run.in_order.delivered),
        frame_pixels=width * height,
        keyframes=run.reference.keyframe_indices,
        suspects=sorted({trait.index for trait in traits if trait.index is not None}),
        is_risky=any(trait.code in RISKY_TRAITS for trait in traits),
        sequence_length=run.settings.sequence_length,
        stride=run.settings.stride,
        clips_only=loader.clips_only,
        rewinds=loader.rewinds,
    ).plan()


def _miscount(probe: Probe, received: int) -> LoaderFailedError:
    wanted = len(probe.indices)
    came = received if received < wanted else "more"
    return LoaderFailedError("error", f"asked for {wanted} frames ({probe}), it returned {came}")


def _without_later_stalls(failures: Sequence[Failure]) -> Iterator[Failure]:
    """Yield all but the stalls after the first, which had only a brief deadline and so prove nothing."""
    has_hung = False
    for failure in failures:
        if failure.how != "hang" or not has_hung:
            yield failure
        has_hung = has_hung or failure.how == "hang"
