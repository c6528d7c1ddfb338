"""One run of `check`: find the items, have them checked, and keep the records."""

import contextlib
import os
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import xxhash
from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.loaders.specs import first_installed, name_in, specs_of
from vidcheck.machine.interpreters import active_python
from vidcheck.mixes.examples import Examples
from vidcheck.plumbing.encoding import to_json
from vidcheck.plumbing.wording import count_of
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.manifests import Manifest, Together, read_manifests, store_list, writers_of
from vidcheck.results.records import NOT_DECODED, Finding, Record
from vidcheck.results.run_folder import RecordReader, Run, RunWriter, create_run, is_run, read_root
from vidcheck.results.settings import Environment, Settings
from vidcheck.run.plan import Say, make_plan
from vidcheck.run.pool import WorkerPool
from vidcheck.run.prefetch import Fetch, Prefetcher
from vidcheck.run.ray_pool import RayPool
from vidcheck.run.resume import fingerprint_of, is_current, shorter_timeout_fingerprints
from vidcheck.run.tasks import CheckTask, MixTask
from vidcheck.run.worker import CheckWorker
from vidcheck.sources.addresses import address_under, is_inside, split_member
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.discovery import find_corpus
from vidcheck.sources.expectations import FRAMES, SECONDS
from vidcheck.sources.globs import PathRules
from vidcheck.sources.items import Item, Unreadable
from vidcheck.sources.selection import ShardSelector, is_in_sample, sample_cutoff
from vidcheck.sources.urls import public

_Pool = WorkerPool[Fetch | CheckTask, Record] | RayPool

_UNSAMPLED = Finding(code=NOT_DECODED, severity="note", message="it is not in the sample")
_REPLACES_RECORDS = (
    "The run folder has records from other settings, loaders or versions. The new ones take their place."
)


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which items a run takes, and where it works."""

    sources: Sequence[str]
    root: str | None = None
    out: Path | None = None
    jobs: int | None = None
    list_format: str | None = None
    suspects: bool = False
    sample: int | None = None
    shard: tuple[int, int] | None = None
    ray: str | None = None
    together: bool = False
    allow_empty: bool = False
    rules: PathRules = field(default_factory=PathRules)

    def __post_init__(self) -> None:
        for name, value in (("number of jobs", self.jobs), ("sample", self.sample)):
            if value is not None and value < 1:
                raise UsageError(f"the {name} must be at least 1, not {value}")


class Job:
    """Creating one raises UsageError for a bad request; `records` does the work."""

    manifest: Manifest  # once the workers have started

    def __init__(self, scope: Scope, settings: Settings, say: Say = lambda _: None) -> None:
        list_format, settings = _take_list_format(settings)
        self.scope, self._settings, self._say = scope, settings, say
        if scope.together and (settings.quick or settings.kind != "video"):
            raise UsageError("--together needs videos that are decoded, so not --quick or --frame-folders")
        specs_of(settings, True, os.getcwd(), None)  # refuses a mistyped one now
        self.corpus = corpus = find_corpus(
            scope.sources,
            scope.root,
            list_format=scope.list_format or list_format,
            kind=settings.kind,
            run_dir=scope.out,
            allow_empty=scope.allow_empty,
            timeout_seconds=settings.timeout_seconds,
        )
        if corpus.cameras:
            self._settings = _as_lerobot_loads(settings)
        self._is_new_run = scope.out is not None and not self._join_run(scope.out)
        self.excluded = 0
        self._share = ShardSelector(scope.shard, map(corpus.name_of, corpus.archives))
        self.sample_cutoff = scope.sample and sample_cutoff(
            (item.key for item in corpus.items() if not self._excludes(item.key)), scope.sample
        )
        # Archives are read only once, so how many videos they hold is known at the end.
        self.total = None if corpus.archives else len(corpus.paths)
        if self.total and (scope.shard or scope.rules.exclude):
            self.total = sum(1 for _ in self._items())
        self._workers: Sequence[CheckWorker] = ()
        self.is_finished = False
        self._writer: RunWriter | None = None
        self._shorter_timeouts: set[str] = set()
        self._has_warned = False
        self.together: Together | None = None
        self.resumed = self.forgotten = 0
        self.without_work = 0  # resumed or left out of the sample, so no guide to the time left

    def nothing_found(self) -> str:
        noun = "video" if self._settings.kind == "video" else "folder of frames"
        sources = ", ".join(map(public, self.scope.sources))
        but = f", but for {self.excluded:,} that --exclude leaves out" * bool(self.excluded)
        return " ".join([f"no {noun} was found in {sources}{but}.", *self.corpus.remarks])

    def activity(self) -> str:
        """What is being done with the item that has taken longest so far. For any thread."""
        return max((worker.activity() for worker in self._workers), default=(0, ""))[1]

    def records(self) -> Generator[Record, None, None]:
        """As they finish, and with them the earlier ones that still stand."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.corpus.close)
            if self.corpus.is_empty:
                return
            self._prefetcher = Prefetcher()
            stack.callback(self._prefetcher.close)
            pool = stack.enter_context(contextlib.closing(self._pool()))
            stack.callback(self._prefetcher.stop)
            self._workers = pool.workers if isinstance(pool, WorkerPool) else ()
            self.manifest = self._describe(pool.environment())
            earlier = None
            if self.scope.out is not None:
                earlier = stack.enter_context(RecordReader(Run(self.scope.out)))
                self._shorter_timeouts = shorter_timeout_fingerprints(
                    self.manifest, read_manifests(self.scope.out)
                )
                self._writer = stack.enter_context(
                    contextlib.closing(RunWriter(self.scope.out, self.manifest))
                )
            examples = Examples(self._settings.sequence_length)
            for record in self._each_alone(pool, earlier):
                if self.scope.together:
                    examples.add(with_ignored(record, ()))
                yield record
            if self.scope.together:
                self.together = self._all_together(pool, examples)
                yield from self.together.records
            if self._writer:
                self._writer.finish(self.total or 0, self.together)
            self.is_finished = True

    def _each_alone(self, pool: _Pool, earlier: RecordReader | None) -> Iterator[Record]:
        unseen, items = earlier.paths() if earlier else set(), 0
        formers: set[str] = set()  # the keys that an earlier release gave these URLs
        for item in self._items(self._prefetcher.archive_reader):
            items += 1
            unseen.discard(item.key)
            if unseen and "?" in item.key and (former := self.corpus.former_key(item.key)) in unseen:
                formers.add(former)
            replaces_ns = earlier.checked_at_ns(item.key) if earlier else 0
            ignored = self.scope.rules.ignored_codes(item.key, address_under(self.corpus.root, item.key))
            task = CheckTask(item, self.scope.suspects, self.manifest.fingerprint, replaces_ns, ignored)
            if record := self._without_checking(task, earlier.get(item.key) if earlier else None):
                self.without_work += 1
                yield record
            elif isinstance(pool, WorkerPool):
                pool.submit(self._prefetcher.begin(task))
            else:
                pool.submit(task)
            yield from map(self._stored, pool.results())
        yield from map(self._stored, pool.results(waits_for_all=True))
        self.total = items
        if earlier and unseen:
            self._forget(earlier, unseen, formers)

    def _forget(self, earlier: RecordReader, unseen: set[str], formers: set[str]) -> None:
        """The records of videos that have left these sources. Other sources may share the run folder."""
        assert self._writer and self.scope.out
        corpus, same_sources = self.corpus, writers_of(self.scope.out, self.manifest.sources_digest)
        wholes = tuple(f"{folder}/" for folder in corpus.folders) + tuple(
            f"{one}#" for one in corpus.archives
        )

        def has_left(key: str) -> bool:
            if not self._share.has(key) or split_member(key)[0] in corpus.listings.unreached:
                return False
            if key in formers:
                return True
            address = address_under(corpus.root, key)
            return earlier.writer_of(key) in same_sources or (
                address.startswith(wholes) and not os.path.lexists(address)
            )

        if gone := [(key, earlier.checked_at_ns(key)) for key in sorted(filter(has_left, unseen))]:
            self._writer.forget(gone)
        self.forgotten = len(gone)

    def _all_together(self, pool: _Pool, examples: Examples) -> Together:
        chosen = examples.chosen()
        keys = {example.key for some in chosen.values() for example in some}
        self._say(f"Reading {count_of(len(keys), 'video')} together, each time in a fresh process.")
        found = pool.check_together(
            MixTask(chosen, {item.key: item for item in self._items() if item.key in keys})
        )
        stamp = {"checked_at_ns": time.time_ns(), "fingerprint": self.manifest.fingerprint}
        records = (with_ignored(replace(record, **stamp), self.scope.rules.ignore) for record in found)
        return Together(tuple(records), tuple(examples.coverage(chosen)))

    def _pool(self) -> _Pool:
        run_dir = None if self.scope.out is None else os.path.abspath(self.scope.out)
        if self.scope.ray is not None:
            return RayPool(self.scope.ray, self._settings, run_dir, self.scope.jobs)
        plan = replace(make_plan(self._settings, self._say), run_dir=run_dir)
        return WorkerPool(plan, plan.jobs(self.scope.jobs), self._prefetcher.check, self.total)

    def _items(self, reader: ArchiveReader | None = None) -> Iterator[Item]:
        def is_wanted(archive: str) -> bool:
            return self._share.reaches_into(archive) and not self._excludes(archive)

        self.excluded = sum(self._excludes(self.corpus.name_of(archive)) for archive in self.corpus.archives)
        for item in self.corpus.items(is_wanted, reader):
            if self._excludes(item.key):
                self.excluded += 1
            elif self._share.has(item.key):
                yield item

    def _excludes(self, key: str) -> bool:
        rules = self.scope.rules
        return bool(rules.exclude) and rules.excludes(key, address_under(self.corpus.root, key))

    def _without_checking(self, task: CheckTask, earlier: Record | None) -> Record | None:
        """The record of an item that is unchanged, or is not in the sample."""
        item, fingerprint = task.item, self.manifest.fingerprint
        if (
            earlier
            and earlier.fingerprint not in (fingerprint, *self._shorter_timeouts)
            and not self._has_warned
        ):
            self._say(_REPLACES_RECORDS)
            self._has_warned = True
        is_sampled = is_in_sample(item.key, self.sample_cutoff) or isinstance(item, Unreadable)
        needs_decoding = is_sampled and not self._settings.quick and not task.only_if_suspect
        # Repeated reads test the storage as it is now, so no earlier answer will do.
        if (
            earlier
            and self._settings.reads == 1
            and is_current(earlier, item, fingerprint, self._shorter_timeouts, needs_decoding)
        ):
            self.resumed += 1
            return earlier if task.judged(earlier) == earlier else self._stored(task.finished(earlier))
        if is_sampled:
            return None
        return (
            earlier
            if earlier and earlier.findings == (_UNSAMPLED,)
            else self._stored(task.record_of(_UNSAMPLED))
        )

    def _stored(self, record: Record) -> Record:
        if self._writer:
            self._writer.append(record)
        return record

    def _join_run(self, out: Path) -> bool:
        """Whether the folder is a run already. If so, its root stands."""
        for folder in self.corpus.folders:
            if is_inside(out, folder):
                raise UsageError(
                    f"the run folder {out} is inside the corpus {folder}, which is never written to"
                )
        if not is_run(out):
            return False
        root = read_root(out)
        if not is_inside(self.corpus.root, root) and not self.corpus.lists:
            raise UsageError(f"{out} holds a run of {root}, and these sources are in {self.corpus.root}")
        self.corpus.root = root
        return True

    def _describe(self, environment: Environment) -> Manifest:
        """Also makes the run folder, and copies the lists into it."""
        out = self.scope.out
        if out is not None and self._is_new_run:
            create_run(out, self.corpus.root)
        return Manifest(
            started_at_ns=time.time_ns(),
            working_dir=os.getcwd(),
            sources=tuple(map(public, self.scope.sources)),
            root=self.scope.root and public(self.scope.root, is_folder=True),
            sources_digest=xxhash.xxh3_64_hexdigest(to_json(sorted(self.corpus.sources))),
            items=self.total or 0,
            folders=tuple(self.corpus.folders),
            remarks=tuple(self.corpus.remarks),
            settings=self._settings,
            environment=environment,
            fingerprint=fingerprint_of(self._settings, environment),
            shard=self.scope.shard,
            suspects=self.scope.suspects,
            sample_cutoff=self.sample_cutoff,
            lists=tuple(store_list(out, *found) for found in self.corpus.lists) if out else (),
        )


def _take_list_format(settings: Settings) -> tuple[str | None, Settings]:
    """DALI's own options for the unit of a list's ranges describe the user's list, not vidcheck's probes."""
    options = dict(settings.loader_options)
    units = [options.pop(key) for key in ("file_list_frame_num", "file_list_format") if key in options]
    list_format = (FRAMES if units[0] in (True, "frames") else SECONDS) if units else None
    return list_format, replace(settings, loader_options=options)


def _as_lerobot_loads(settings: Settings) -> Settings:
    loaders = settings.loaders or (first_installed(("torchcodec", "pyav"), "video", active_python()),)
    options = {"seek_mode": "approximate"} if "torchcodec" in map(name_in, loaders) else {}
    return replace(settings, loaders=loaders, loader_options=options | settings.loader_options)
