"""Carry out the attempts that `retries` asks for, through one loader on one video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.compare.tolerances import EXACT
from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.findings import judge_loader
from vidcheck.checks.video.in_order import InOrderReader
from vidcheck.checks.video.loader_run import LoaderRun, ReadOptions
from vidcheck.checks.video.loader_side import InOrderRead
from vidcheck.checks.video.probing import Prober
from vidcheck.checks.video.retries import Attempt, Purpose, Retry, conclude, next_attempt
from vidcheck.errors import BadFileError
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.results.records import Finding, Sampling, Status, status_of

# A flat picture may show only the loader's range, and a later one with detail its upsampling too.
_MAX_REFITS = 2


def ways_to_read(loader: LoaderFacts, samplings: Sequence[Sampling]) -> list[ReadOptions]:
    """Return the reads that a loader can make: of every frame, and of each sample that is asked for."""
    ways = [ReadOptions()] if loader.features.reads_by_index else []
    if loader.features.samples:
        seen_as = dict.fromkeys(one.only(loader.features.sampling_keys) for one in samplings or [Sampling()])
        ways += [ReadOptions(sampling=sampling) for sampling in seen_as]
    return ways


@dataclass(frozen=True)
class AttemptRunner:
    """An attempt reads the video in order, again if another conversion may fit better, and probes it."""

    supervisor: LoaderSupervisor
    reader: InOrderReader
    video: Video
    traits: Sequence[Finding]
    time_probes: tuple[Probe, ...]

    def run_to_conclusion(self, first_read: InOrderRead) -> LoaderRun:
        """Finish the first attempt, make as many more as the policy asks for, and return the run to judge."""
        attempts = [self._finish(Purpose.FIRST, first_read, self.traits, self.time_probes)]
        while retry := next_attempt(attempts):
            attempts.append(self._make(retry, attempts[0]))
        self.supervisor.process.end_stalled_call()
        return conclude(attempts)

    def worst_of(self, first_read: InOrderRead, other_ways: Sequence[ReadOptions]) -> LoaderRun:
        """Conclude the first read and one in each other way, and return the first with the worst findings."""
        runs = [self.run_to_conclusion(first_read)]
        for options in other_ways:
            runs.append(
                self.run_to_conclusion(self.reader.read_through(self.supervisor, self.video, options))
            )
        if not other_ways:
            return runs[0]
        return min(runs, key=lambda run: get_args(Status).index(status_of(judge_loader(run)[1])))

    def _make(self, retry: Retry, first: Attempt) -> Attempt:
        if not retry.keeps_stalled_call:
            self.supervisor.process.end_stalled_call()
        if retry.waits_for_gpu:
            self.supervisor.wait_out_shortage()
        if retry.purpose is not Purpose.OTHER_STREAM:
            read = self.reader.read_through(self.supervisor, self.video, retry.options)
            return self._finish(retry.purpose, read, self.traits, self.time_probes)
        try:
            return self._attempt_on_other_stream(retry.options)
        except BadFileError as error:  # that stream does not decode, so the loader cannot have read it
            return Attempt(retry.purpose, replace(first.run, unavailable=str(error)))

    def _attempt_on_other_stream(self, options: ReadOptions) -> Attempt:
        scan = scan_video(self.video.path, self.video.beat, options.other_stream_index)
        read = self.reader.read_through(self.supervisor, replace(self.video, scan=scan), options)
        traits = find_traits(Timeline(scan), read.run.reference, read.run.settings)
        return self._finish(Purpose.OTHER_STREAM, read, traits, ())

    def _finish(
        self, purpose: Purpose, read: InOrderRead, traits: Sequence[Finding], time_probes: tuple[Probe, ...]
    ) -> Attempt:
        """Complete an attempt whose first read in order is made, and return all that was observed."""
        read = self.with_best_conversion(read)
        run = Prober(self.supervisor, read, self.reader.show_step).probe(traits, time_probes)
        return Attempt(
            purpose,
            replace(run, stated_reason=read.client.stated_reason()),
            self.supervisor.process.stalled_call(),
            read.client.longest_wait_seconds,
        )

    def with_best_conversion(self, read: InOrderRead) -> InOrderRead:
        """Read in order up to twice more while another conversion fits better, and return the best read."""
        for _ in range(_MAX_REFITS):
            before, read = read.run, self._refit(read)
            if read.run is before:
                break
        return read

    def _refit(self, read: InOrderRead) -> InOrderRead:
        """Read in order once more if another conversion may fit, and return the better read."""
        first, comparison = read.run, read.comparison
        if comparison is None or first.loss:
            return read
        other = comparison.other_explanation()
        if other is None:
            return read
        again = self.reader.read_through(
            self.supervisor, comparison.video, replace(first.options, explanation=other)
        )
        is_stricter = other.conversion == comparison.explanation.conversion and other.band == EXACT
        hides_wrong_frames = comparison.never_rounds and bool(again.run.in_order.errors)
        if again.run.opened and (
            is_stricter or (again.run.fits_better_than(first) and not hides_wrong_frames)
        ):
            return again
        return read._replace(client=again.client)
