"""One run of `check`: find the items, have them checked, and keep the records."""

import contextlib
import os
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import xxhash

from vidcheck.checking.lane import Lane
from vidcheck.checking.plan import Say, make_plan
from vidcheck.checking.pool import LanePool, Ready
from vidcheck.checking.resume import fingerprint_of, still_stands
from vidcheck.errors import UsageError
from vidcheck.results.encoding import to_json
from vidcheck.results.manifests import Manifest, store_list
from vidcheck.results.records import NOT_DECODED, Finding, Record, with_findings
from vidcheck.results.run_folder import RecordReader, Run, RunWriter, create_run, is_run, read_root
from vidcheck.results.settings import Environment, Settings
from vidcheck.sources.claims import CLAIM_CODES, FRAMES, SECONDS, broken_claim
from vidcheck.sources.corpus import find_corpus, is_inside
from vidcheck.sources.items import Item
from vidcheck.sources.selection import is_in_sample, is_in_shard, sample_cutoff
from vidcheck.workers.specs import specs_of

if TYPE_CHECKING:
    from vidcheck.checking.ray_pool import RayPool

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
        specs_of(settings, True, os.getcwd(), None)  # refuses a mistyped one now
        self.corpus = corpus = find_corpus(
            scope.sources,
            scope.root,
            list_format=scope.list_format or list_format,
            frame_folders=settings.frame_folders,
        )
        self._is_new_run = scope.out is not None and not self._join_run(scope.out)
        self.sample_cutoff = scope.sample and sample_cutoff(map(corpus.name_of, corpus.paths), scope.sample)
        self.total = sum(1 for _ in self._items()) if scope.shard else len(corpus.paths)
        self.resumed = 0
        self.without_work = 0  # resumed or left out of the sample, so no guide to the time left

    def records(self) -> Generator[Record, None, None]:
        """As they finish, and with them the earlier ones that still stand."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.corpus.close)
            if not self.corpus.paths:
                return
            stack.enter_context(pool := self._pool())
            self.manifest = self._describe(pool.environment())
            earlier = writer = None
            if self.scope.out is not None:
                earlier = stack.enter_context(RecordReader(Run(self.scope.out)))
                writer = stack.enter_context(contextlib.closing(RunWriter(self.scope.out, self.manifest)))
            tasks = self._tasks(earlier)
            results = pool.map(Lane.check, tasks) if isinstance(pool, LanePool) else pool.check(tasks)
            for result in stack.enter_context(contextlib.closing(results)):
                record = self._with_claims(result)
                if record.checked_at_ns is None:
                    # Another machine's clock may have been ahead, and the newest record must win.
                    after_ns = earlier.checked_at_ns(record.path) + 1 if earlier else 0
                    stamps = {
                        "checked_at_ns": max(time.time_ns(), after_ns),
                        "fingerprint": self.manifest.fingerprint,
                    }
                    record = msgspec.structs.replace(record, kind=self._kind, **stamps)
                    if writer:
                        writer.append(record)
                yield record
            if writer:
                writer.finish()

    @property
    def _kind(self) -> str:
        return "frame-folder" if self._settings.frame_folders else "video"

    def _pool(self) -> "LanePool | RayPool":
        run_dir = None if self.scope.out is None else os.path.abspath(self.scope.out)
        if self.scope.ray is not None:
            from vidcheck.checking.ray_pool import RayPool

            return RayPool(self.scope.ray, self._settings, run_dir, self.scope.jobs)
        plan = msgspec.structs.replace(make_plan(self._settings, self._say), run_dir=run_dir)
        return LanePool(plan, max(1, min(self.scope.jobs or plan.default_jobs(), self.total)))

    def _items(self) -> Iterator[Item]:
        for path in self.corpus.paths:
            if is_in_shard(name := self.corpus.name_of(path), self.scope.shard):
                yield Item(path=path, name=name, only_if_suspect=self.scope.suspects)

    def _tasks(self, earlier: RecordReader | None) -> Iterator[Item | Ready[Record]]:
        is_warned = False
        for item in self._items():
            record = earlier.get(item.name) if earlier else None
            if record and record.fingerprint != self.manifest.fingerprint and not is_warned:
                self._say(_REPLACES_RECORDS)
                is_warned = True
            is_sampled = is_in_sample(item.name, self.sample_cutoff)
            needs_decoding = is_sampled and not self._settings.quick and not item.only_if_suspect
            # Repeated reads test the storage as it is now, so no earlier answer will do.
            if (
                record
                and self._settings.reads == 1
                and still_stands(record, item, self.manifest.fingerprint, needs_decoding)
            ):
                self.resumed += 1
            elif is_sampled:
                yield item
                continue
            elif record is None or record.findings != (_UNSAMPLED,):
                record = Record(path=item.name, status="unchecked", findings=(_UNSAMPLED,))
            self.without_work += 1
            yield Ready(record)

    def _with_claims(self, record: Record) -> Record:
        """The list may have changed where the video has not, so its claims are judged afresh."""
        if not self.corpus.lists and record.status == "ok":
            return record
        claim = self.corpus.paths.get(os.path.normpath(os.path.join(self.corpus.root, record.path)))
        claimed = list(filter(None, [broken_claim(claim, record)]))
        if claimed == [finding for finding in record.findings if finding.code in CLAIM_CODES]:
            return record
        others = [finding for finding in record.findings if finding.code not in CLAIM_CODES]
        return msgspec.structs.replace(with_findings(record, [*others, *claimed]), checked_at_ns=None)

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
            sources=tuple(self.scope.sources),
            sources_digest=xxhash.xxh3_64_hexdigest(to_json(sorted(self.corpus.sources))),
            items=self.total,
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
    return list_format, msgspec.structs.replace(settings, loader_options=options)
