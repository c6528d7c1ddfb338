"""One run of `check`: have each item checked, or reuse its earlier record, and keep the records."""

import contextlib
import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from vidcheck.checks.together.examples import Examples
from vidcheck.errors import UsageError
from vidcheck.loaders.specs import specs_of
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.manifests import Manifest, Together
from vidcheck.results.records import NOT_DECODED, Finding, Record
from vidcheck.results.settings import Settings
from vidcheck.run.groups import Group, groups_of, with_own_options
from vidcheck.run.plan import Say, make_plan
from vidcheck.run.pool import WorkerPool
from vidcheck.run.prefetch import Fetch, Prefetcher
from vidcheck.run.ray_pool import RayPool, Setup, record_as_seen_here
from vidcheck.run.request import Scope, corpus_of, without_list_options
from vidcheck.run.resume import is_current, ran_on, shorter_timeout_fingerprints
from vidcheck.run.selection import Selection
from vidcheck.run.store import RunStore
from vidcheck.run.tasks import CheckTask
from vidcheck.run.together import TogetherCheck
from vidcheck.run.worker import CheckWorker
from vidcheck.sources.items import Item
from vidcheck.sources.storage.urls import public

_Pool = WorkerPool[Fetch | CheckTask, Record] | RayPool[CheckTask, Record]

_UNSAMPLED = Finding(code=NOT_DECODED, severity="note", message="it is not in the sample")
_REPLACES_RECORDS = (
    "The run folder has records from other settings, loaders, versions or GPUs. New ones take their place."
)


@dataclass
class Counts:
    """How many items a job has dealt with so far, and in what way."""

    seen: int = 0
    resumed: int = 0
    without_work: int = 0  # resumed or left out of the sample, so no guide to the time left
    forgotten: int = 0


class Job:
    """One run of `check`. Creating it raises UsageError for a bad request, and `records` does the work."""

    manifest: Manifest  # of the current group, once its workers have started

    def __init__(self, scope: Scope, settings: Settings, say: Say = lambda _: None) -> None:
        if scope.together and (settings.quick or settings.kind != "video"):
            raise UsageError("--together needs videos that are decoded, so not --quick or --frame-folders")
        specs_of(settings, True, os.getcwd(), None)  # refuses a mistyped one now
        self.scope, self._settings, self._say = scope, without_list_options(settings), say
        self.corpus = corpus_of(scope, settings)
        self._store = RunStore(scope, self.corpus)
        self.selection = Selection(self.corpus, scope)
        self.total = self.selection.count()  # with archives, None until they have been read
        self.counts = Counts()
        self.together: Together | None = None
        self.is_finished = False
        self.loader_names: set[str] = set()  # of every group so far
        self._workers: Sequence[CheckWorker] = ()
        self._gpu_names: set[str | None] = set()  # of the cards that the current group can use
        self._has_warned = False

    @property
    def mixes(self) -> tuple[Record, ...]:
        """Return the failures that `--together` found, once `records` has ended."""
        return self.together.records if self.together else ()

    def nothing_found(self) -> str:
        """Return the message for a job that has no item."""
        noun = "video" if self.corpus.kind == "video" else "folder of frames"
        message = f"no {noun} was found in {', '.join(map(public, self.scope.sources))}"
        if self.selection.excluded:
            message += f", but for {self.selection.excluded:,} that --exclude leaves out"
        return " ".join([f"{message}.", *self.corpus.remarks])

    def activity(self) -> str:
        """Say what is being done with the item that has taken longest so far. Any thread may ask."""
        return max((worker.activity() for worker in self._workers), default=(0, ""))[1]

    def records(self) -> Generator[Record, None, None]:
        """Yield one record for each item as it finishes, or its earlier record if that is current."""
        with contextlib.closing(self.corpus), contextlib.closing(self._store):
            if self.corpus.is_empty:
                return
            groups = groups_of(self.corpus, self.selection, self._settings)
            if len(groups) > 1 and self._settings.loader_options:
                groups = with_own_options(groups, self._try_loaders)
            together = TogetherCheck(self.scope.rules.ignore, self._say) if self.scope.together else None
            for group in groups:
                yield from self._check_group(group, together)
            self.total = self.counts.seen
            self.counts.forgotten = self._store.forget_departed(self.selection.partition)
            self.together = together.result() if together else None
            self._store.finish(self.total, self.together)
            self.is_finished = True

    def _check_group(self, group: Group, together: TogetherCheck | None) -> Iterator[Record]:
        """Start a group's workers, yield the record of each of its items, and then try them together."""
        with self._started_pool(group.settings, self.total) as (pool, prefetcher):
            self._workers = pool.workers if isinstance(pool, WorkerPool) else ()
            self.manifest = self._store.begin(
                group.settings, pool.environment(), self.total or 0, self.selection.sample_cutoff
            )
            self.loader_names.update(info.name for info in self.manifest.environment.loaders)
            self._gpu_names = {info.gpu for info in self.manifest.environment.loaders}
            if isinstance(pool, WorkerPool):
                self._gpu_names.update(pool.gpu_names)
            examples = Examples(group.settings.sequence_length)
            for record in self._check_each_alone(group, pool, prefetcher):
                if together:
                    examples.add(with_ignored(record, ()))
                yield record
            if together:
                together.try_group(
                    examples, group.items(self.selection), self.manifest.fingerprint, pool.check_together
                )

    def _check_each_alone(self, group: Group, pool: _Pool, prefetcher: Prefetcher) -> Iterator[Record]:
        shorter_timeouts = shorter_timeout_fingerprints(self.manifest, self._store.manifests())
        for item in group.items(self.selection, prefetcher.archive_reader):
            self.counts.seen += 1
            earlier = self._store.meet(item)
            if earlier and earlier.fingerprint not in (self.manifest.fingerprint, *shorter_timeouts):
                self._warn_of_replacing()
            task = self._task_for(item, earlier)
            if record := self._record_without_work(task, earlier, shorter_timeouts):
                self.counts.without_work += 1
                yield record
            elif isinstance(pool, WorkerPool):
                pool.submit(prefetcher.begin(task))
            else:
                pool.submit(task)
            yield from map(self._store.keep, pool.results())
        yield from map(self._store.keep, pool.results(waits_for_all=True))

    def _task_for(self, item: Item, earlier: Record | None) -> CheckTask:
        return CheckTask(
            item,
            only_if_suspect=self.scope.suspects,
            fingerprint=self.manifest.fingerprint,
            replaces_ns=(earlier.checked_at_ns or 0) if earlier else 0,
            ignored_codes=self.selection.ignored_codes(item),
            watched=self.scope.watched(item.address) if self.scope.watched else None,
        )

    def _record_without_work(
        self, task: CheckTask, earlier: Record | None, shorter_timeouts: set[str]
    ) -> Record | None:
        """Return the record of an item that is unchanged or is not in the sample, and otherwise None."""
        if earlier and self._can_reuse(earlier, task, shorter_timeouts):
            self.counts.resumed += 1
            if task.judged(earlier) == earlier:
                return earlier
            return self._store.keep(task.finished(earlier))
        if self.selection.is_sampled(task.item):
            return None
        if earlier and earlier.findings == (_UNSAMPLED,):
            return earlier
        return self._store.keep(task.record_of(_UNSAMPLED))

    def _can_reuse(self, earlier: Record, task: CheckTask, shorter_timeouts: set[str]) -> bool:
        if self._settings.reads > 1:
            return False  # repeated reads test the storage as it is now
        if task.watched is not None:
            return False  # another job makes other reads
        if not ran_on(earlier, self._gpu_names):
            return False
        may_only_scan = self._settings.quick or task.only_if_suspect
        needs_decoding = self.selection.is_sampled(task.item) and not may_only_scan
        return is_current(earlier, task.item, self.manifest.fingerprint, shorter_timeouts, needs_decoding)

    def _warn_of_replacing(self) -> None:
        if not self._has_warned:
            self._say(_REPLACES_RECORDS)
            self._has_warned = True

    def _try_loaders(self, settings: Settings) -> None:
        """Start the loaders once, for the error that they raise if they cannot take these settings."""
        with self._started_pool(settings, 1) as (pool, _):
            pool.environment()

    @contextlib.contextmanager
    def _started_pool(self, settings: Settings, tasks: int | None) -> Iterator[tuple[_Pool, Prefetcher]]:
        """Give a pool of workers, here or on Ray, with the prefetcher that copies items for it."""
        run_dir = None if self.scope.out is None else os.path.abspath(self.scope.out)
        with contextlib.closing(Prefetcher()) as prefetcher:
            pool: _Pool
            if self.scope.ray is not None:
                setup = Setup(settings, run_dir, os.getcwd())
                pool = RayPool(self.scope.ray, setup, self.scope.jobs, CheckWorker.check, record_as_seen_here)
            else:
                plan = replace(make_plan(settings, self._say), run_dir=run_dir)
                pool = WorkerPool(plan, plan.jobs(self.scope.jobs), prefetcher.check, tasks)
            try:
                yield pool, prefetcher
            finally:
                prefetcher.stop()  # first, or the pool would wait for a copy
                pool.close()
