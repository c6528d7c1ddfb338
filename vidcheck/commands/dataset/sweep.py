"""Fetch every sample of a dataset in supervised workers: alone, and then under a DataLoader."""

import threading
from array import array
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator

from vidcheck.commands.dataset.frames import frame_findings, remarks_on_frames
from vidcheck.commands.dataset.process import DatasetProcess, Fetch, Target
from vidcheck.commands.dataset.sample_findings import (
    Shapes,
    When,
    batch_findings,
    empty_list_findings,
    findings_of,
    is_faulty,
    shape_difference,
)
from vidcheck.commands.watch.recording import Recording
from vidcheck.errors import CannotCheckError
from vidcheck.results.records import Finding, Record, not_checked, with_findings
from vidcheck.run.pool import Pool
from vidcheck.system.process import Tries, try_twice
from vidcheck.system.resources import usable_cpus

# Samples that draw random numbers get about this many tries in all, and at least one each.
_RANDOM_TRIES, _MAX_SEEDS = 4000, 16
# Other seeds that must fail too before a failure is called constant. The dearer a try, the fewer.
_OTHER_SEEDS = {"ok": 12, "error": 12, "crash": 4, "hang": 1, "machine": 0}
_MAX_LOST_LOADERS = 3
_MAX_DEFAULT_JOBS = 8  # each holds a copy of the dataset
_UNSEEN, _FAILED = -2, -1


class Sweep:
    def __init__(
        self,
        target: Target,
        timeout_seconds: float,
        jobs: int | None,
        seeds: int | None,
        limit: int | None,
        recording: Recording,
    ) -> None:
        self._timeout_seconds, self._limit = timeout_seconds, limit
        self._recording, self._jobs = recording, jobs
        self._processes = [
            DatasetProcess(target, None, recording.variables(at_startup=False))
            for _ in range(jobs or min(usable_cpus(), _MAX_DEFAULT_JOBS))
        ]
        self._pool = Pool(self._processes, self._try_sample)
        self._main = self._processes[0]
        self._main.start()
        length = self._main.features["length"]
        self.total: int | None = None if length is None else min(length, limit or length)
        self._seeds = seeds or max(1, min(_MAX_SEEDS, _RANDOM_TRIES // (self.total or 1)))
        # A generator of the dataset's own cannot be seen to draw, so asking for seeds retries every sample.
        self._retries_all = seeds is not None
        self._findings: dict[int, list[Finding]] = defaultdict(list)
        self._shape_numbers: dict[Shapes, int] = {}
        self._shape_of = array("i", [_UNSEEN]) * (self.total or 0)
        self._checksums = array("L", [0]) * (self.total or 0)
        self._cleared = bytearray(self.total or 0)  # nonzero once a sample has passed its last stage
        self._is_finished = False
        self._lock = threading.Lock()
        self.remarks = list(target.remarks)
        if self._main.features["has_own_keys"]:
            self.remarks.append("The sampler gives keys of its own, so an index is a position in one epoch.")

    def run(self) -> Generator[str, None, None]:
        """Fetch the samples, yielding the name of the stage each time one is done, and judge their frames."""
        try:
            if self.total is None:
                yield from self._iterate()
            else:
                yield from self._fetch_alone(self.total)
                self._judge_shapes()
                yield from self._fetch_under_dataloader()
        finally:
            self._pool.close()
            self._recording.end(was_stopped=True)
        self.remarks += remarks_on_frames(self._recording)
        for index, finding in frame_findings(self._recording, self._timeout_seconds, self._jobs):
            self._add_finding(index, finding)
        self._is_finished = True

    def _add_finding(self, index: int, finding: Finding) -> None:
        """Give a sample a finding on its frames. A failure that reached the sweep is known already."""
        is_known = any(one.code in ("sample-error", "hang", "crash") for one in self._findings.get(index, ()))
        if not (is_known and finding.code in ("swallowed-error", "hang", "crash", "slow", "loader-error")):
            self._findings[index].append(finding)

    def records(self) -> Iterator[Record]:
        """Yield a record for each sample that was reached, and last one for what belongs to no sample."""
        stopped = [] if self._is_finished else [not_checked("the sweep was stopped before its end")]
        for index, shape in enumerate(self._shape_of):
            if shape == _UNSEEN:
                continue
            findings = list(self._findings.get(index, ()))
            if not self._cleared[index] or self._recording.videos:
                findings += stopped
            yield with_findings(Record(kind="sample", path=str(index), status="ok"), findings)
        findings = list(self._findings.get(-1, ()))
        if self.total is None or _UNSEEN in self._shape_of:
            findings += stopped
        if findings:
            yield with_findings(Record(kind="sample", path="the rest", status="ok"), findings)

    def _seed_for(self, index: int, attempt: int) -> int:
        return (attempt * (self._main.features["length"] or 0) + index) % 2**32

    def _fetch(self, process: DatasetProcess, index: int, attempt: int, timeout_factor: int = 1) -> Fetch:
        seconds = timeout_factor * self._timeout_seconds
        return list(process.fetches("fetch", seconds, index=index, seed=self._seed_for(index, attempt)))[-1]

    def _fetch_alone(self, total: int) -> Iterator[str]:
        for index in range(total):
            self._pool.submit(index)
            yield from ("alone" for _ in self._pool.results(waits_for_all=index == total - 1))

    def _try_seed(self, process: DatasetProcess, index: int, attempt: int) -> Tries[Fetch]:
        return try_twice(lambda factor: self._fetch(process, index, attempt, factor), is_faulty)

    def _try_sample(self, process: DatasetProcess, index: int) -> None:
        attempt = 0
        fetch, again, has_failed = self._try_seed(process, index, attempt)
        first = fetch
        if process.features["length"] != self._main.features["length"]:
            raise CannotCheckError("the factory gives datasets of different lengths from call to call")
        while not has_failed and (fetch.is_random or self._retries_all) and attempt + 1 < self._seeds:
            attempt += 1
            fetch, again, has_failed = self._try_seed(process, index, attempt)
        if has_failed and fetch.how in ("hang", "machine") and not is_faulty(again):
            message = f"{fetch.text}; a second try finished"  # it is slow, or the machine was at fault
            self._findings[index].append(
                Finding(code="slow", severity="warning", index=index, message=message)
            )
            if attempt == 0:
                first = again
        elif has_failed:
            self._findings[index] += self._classify_failure(process, fetch, again, attempt)
        if warnings := list(empty_list_findings(first)):
            self._findings[index] += warnings
        self._note_shape(index, first)

    def _classify_failure(
        self, process: DatasetProcess, fetch: Fetch, again: Fetch, attempt: int
    ) -> Iterator[Finding]:
        # Where no generator was drawn from, the seed cannot matter, but an unseeded one may.
        other_seeds = _OTHER_SEEDS[fetch.how] if fetch.is_random or fetch.how != "error" else 4
        tries = attempt + 2  # those that passed, the one that failed, and its repeat
        failures = 2 if is_faulty(again) else 1
        for other in range(attempt + 1, attempt + 1 + other_seeds):
            if failures < tries:
                break
            tries += 1
            if is_faulty(self._fetch(process, fetch.index, other)):
                failures += 1
        when: When = "always" if failures == tries else "sometimes"
        is_seeded = is_faulty(again) and (fetch.is_random or fetch.how in ("hang", "crash"))
        seed = self._seed_for(fetch.index, attempt) if is_seeded else None
        return findings_of(fetch, when, seed, f" ({failures} of {tries} tries)")

    def _note_shape(self, index: int, fetch: Fetch) -> None:
        if fetch.how != "ok":
            self._shape_of[index] = _FAILED
            return
        shapes = tuple((path, shape) for path, shape in fetch.report["shapes"])
        self._checksums[index] = fetch.report["checksum"]
        with self._lock:
            self._shape_of[index] = self._shape_numbers.setdefault(shapes, len(self._shape_numbers))

    def _judge_shapes(self) -> None:
        """Note each sample whose shape the user's collate function cannot batch with the usual shape."""
        counts = Counter(number for number in self._shape_of if number >= 0)
        if len(counts) < 2 or not self._main.features["collates"]:
            return
        shapes, usual = list(self._shape_numbers), counts.most_common(1)[0][0]
        examples = {number: index for index, number in reversed(list(enumerate(self._shape_of)))}
        messages = {}
        for number in counts.keys() - {usual}:
            if reason := self._try_collating([examples[usual], examples[number]]):
                messages[number] = f"{shape_difference(shapes[number], shapes[usual])}: {reason}"
        for index, number in enumerate(self._shape_of):
            if message := messages.get(number):
                self._findings[index].append(
                    Finding(code="will-not-collate", severity="error", index=index, message=message)
                )
        if messages and not self._main.features["is_loader"]:
            self.remarks.append(
                "If you batch with a collate_fn of your own, let the factory return your DataLoader."
            )

    def _try_collating(self, indices: list[int]) -> str | None:
        """Return why these samples of different shapes cannot share a batch, or None if they can."""
        if not self._main.features["has_torch"]:
            return "so they cannot be stacked"
        seeds = [self._seed_for(index, 0) for index in indices]
        failures = list(
            self._main.fetches("collate", 2 * self._timeout_seconds, indices=indices, seeds=seeds)
        )
        return failures[0].text if failures else None

    def _fetch_under_dataloader(self) -> Iterator[str]:
        if not self._main.features["has_torch"]:
            self.remarks.append("torch is not installed, so the dataset was not tried under a DataLoader.")
            return
        left = dict.fromkeys(
            i
            for i, shape in enumerate(self._shape_of)
            if shape >= 0 and all(finding.severity == "warning" for finding in self._findings.get(i, ()))
        )
        changed = []
        for _ in range(_MAX_LOST_LOADERS):
            if not left:
                break
            for process in self._processes:
                process.close()  # the workers must fork from a process that has fetched nothing
            for fetch in self._fetch_in_workers(list(left)):
                left.pop(fetch.index, None)
                if is_faulty(fetch):
                    self._findings[fetch.index] += findings_of(fetch, "workers-only")
                elif fetch.report["checksum"] != self._checksums[fetch.index]:
                    changed.append(fetch.index)
                else:
                    self._cleared[fetch.index] = True
                yield "under a DataLoader"
            if -1 in self._findings:
                break
        for index in left:
            self._findings[index].append(not_checked("the DataLoader failed before it reached this sample"))
        self._judge_changed_samples(changed)

    def _fetch_in_workers(self, indices: list[int]) -> Iterator[Fetch]:
        """Yield each sample's fetch under a DataLoader, and note failures of collating on the way."""
        seeds = [self._seed_for(index, 0) for index in indices]
        raised: dict[tuple[int, ...], Fetch] = {}  # until the worker has found the samples to blame
        for event in self._main.request(
            "fetch_in_workers", 2 * self._timeout_seconds, indices=indices, seeds=seeds
        ):
            if not isinstance(event, Fetch):
                fetch = raised.pop(tuple(event["batch"]), None)
                if fetch is not None:
                    self._blame_samples(fetch, event["indices"])
            elif not event.batch:
                yield event
            elif event.how == "error":
                raised[tuple(event.batch)] = event
            elif is_faulty(event):
                self._blame_samples(event, event.batch)
        for fetch in raised.values():
            self._blame_samples(fetch, fetch.batch)

    def _blame_samples(self, batch: Fetch, indices: list[int]) -> None:
        for index in dict.fromkeys(indices):
            self._findings[index] += batch_findings(batch, index)

    def _judge_changed_samples(self, indices: list[int]) -> None:
        """Warn of the samples that have other values under several workers than alone.

        Workers that share an open file get each other's bytes, and nothing is raised.
        """
        for index in indices:
            if self._fetch(self._main, index, 0).report.get("checksum") != self._checksums[index]:
                return  # it draws from a generator of its own, so a change says nothing
            message = "with the same seed, it has other values under several DataLoader workers than alone"
            self._findings[index].append(
                Finding(code="differs-in-workers", severity="warning", index=index, message=message)
            )

    def _iterate(self) -> Iterator[str]:
        self.remarks.append(
            "It can only be iterated, so an index is a position in one pass, and no seed is varied."
        )
        faulty = []
        for fetch in self._main.fetches("iterate", self._timeout_seconds, limit=self._limit):
            if is_faulty(fetch):
                faulty.append(fetch)
                self._findings[fetch.index] = list(findings_of(fetch))  # until the second pass
            if fetch.index >= 0:
                self._cleared.append(True)
                self._shape_of.append(_FAILED)
            yield "in order"
        if faulty:
            self._iterate_again(faulty)

    def _iterate_again(self, faulty: list[Fetch]) -> None:
        """Make a second pass in a new process, to learn which faults of the first always come."""
        self._main.close()
        reach = max(0, *(fetch.index for fetch in faulty)) + 1
        again = {
            f.index
            for f in self._main.fetches("iterate", 2 * self._timeout_seconds, limit=reach)
            if is_faulty(f)
        }
        for fetch in faulty:
            when: When = "always" if fetch.index in again else "sometimes"
            self._findings[fetch.index] = list(findings_of(fetch, when, None, " (two passes)"))
        if faulty[-1].how != "ok":
            self._findings[-1].append(not_checked("an iterator cannot go on past a failure"))
