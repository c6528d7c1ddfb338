"""One run of `check`: find the items, have them checked, and keep the records."""

import contextlib
import os
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from vidcheck.checking.lane import Lane
from vidcheck.checking.plan import Say, make_plan
from vidcheck.checking.pool import LanePool, Ready
from vidcheck.errors import UsageError
from vidcheck.results.records import Record
from vidcheck.results.run_folder import Manifest, RunWriter, create_run, is_run, read_root
from vidcheck.results.settings import Environment, Settings
from vidcheck.sources.corpus import find_corpus, is_inside
from vidcheck.sources.items import Item


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which items a run takes, and where it works."""

    sources: Sequence[str]
    root: str | None = None
    out: Path | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"the number of jobs must be at least 1, not {self.jobs}")


class Job:
    """Creating one raises UsageError for a bad request; `records` does the work."""

    def __init__(self, scope: Scope, settings: Settings, say: Say = lambda _: None) -> None:
        self.scope = scope
        self.corpus = find_corpus(scope.sources, scope.root)
        self._is_new_run = scope.out is not None and not self._join_run(scope.out)
        run_dir = None if scope.out is None else os.path.abspath(scope.out)
        self.plan = msgspec.structs.replace(make_plan(settings, say), run_dir=run_dir)
        self.total = len(self.corpus.paths)
        self.environment: Environment | None = None

    def records(self) -> Generator[Record, None, None]:
        """As they finish."""
        if not self.total:
            return
        with contextlib.ExitStack() as stack:
            jobs = min(self.scope.jobs or self.plan.default_jobs(), self.total)
            pool = stack.enter_context(LanePool(self.plan, jobs))
            self.environment = pool.environment()
            writer = self._open_writer(stack, self.environment)
            for record in stack.enter_context(contextlib.closing(pool.map(Lane.check, self._tasks()))):
                record = msgspec.structs.replace(record, checked_at_ns=time.time_ns())
                if writer:
                    writer.append(record)
                yield record
            if writer:
                writer.finish()

    def _tasks(self) -> Iterator[Item | Ready[Record]]:
        for path in self.corpus.paths:
            yield Item(path=path, name=self.corpus.name_of(path))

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
        if not is_inside(self.corpus.root, root):
            raise UsageError(f"{out} holds a run of {root}, and these sources are in {self.corpus.root}")
        self.corpus.root = root
        return True

    def _open_writer(self, stack: contextlib.ExitStack, environment: Environment) -> RunWriter | None:
        if self.scope.out is None:
            return None
        if self._is_new_run:
            create_run(self.scope.out, self.corpus.root)
        manifest = Manifest(
            started_at_ns=time.time_ns(),
            working_dir=os.getcwd(),
            sources=tuple(self.scope.sources),
            items=self.total,
            settings=self.plan.settings,
            environment=environment,
        )
        return stack.enter_context(contextlib.closing(RunWriter(self.scope.out, manifest)))
