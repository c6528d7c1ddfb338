"""One run of `fix`."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from vidcheck.checks.traits.encoding import ENCODERS, encoder_of
from vidcheck.checks.traits.encoding_choice import installed_ffmpeg
from vidcheck.commands.fix.keeping import Reliances
from vidcheck.commands.fix.mending import mend
from vidcheck.commands.fix.parts import Parts
from vidcheck.commands.fix.provers import Provers
from vidcheck.commands.fix.script import script_lines
from vidcheck.commands.fix.tasks import FixRequest, FixTask, fix_tasks, in_archive_order
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.verdicts import CodecOf, any_codec
from vidcheck.errors import CannotCheckError
from vidcheck.results.manifests import Manifest
from vidcheck.results.repairs import RECEIPTS_DIR, Repair
from vidcheck.run.plan import Say, plan_of, settings_for_proof
from vidcheck.run.pool import WorkerPool
from vidcheck.run.ray_pool import RayPool, Setup, TaskLost
from vidcheck.run.worker import CheckWorker, WorkerLostError
from vidcheck.sources.addresses import Address
from vidcheck.sources.partitions import PartitionSelector
from vidcheck.system.ffmpeg import require_ffmpeg
from vidcheck.system.index import Spool
from vidcheck.system.wording import codec_name

_Done = tuple[FixTask, Repair]


class Workplace(NamedTuple):
    """Where the copies are made, and which of them."""

    jobs: int | None = None
    shard: tuple[int, int] | None = None
    ray: str | None = None


class FixJob:
    """Mends the faulty videos of some runs into a folder."""

    def __init__(
        self,
        plan: CorpusPlan,
        dest_dir: Path,
        request: FixRequest,
        workplace: Workplace,
        codec_of: CodecOf = any_codec,
    ) -> None:
        checked, self._workplace = plan.curator.checked, workplace
        self._corpus, self._dest_dir = checked.corpus, dest_dir.absolute()
        self._provers, self._parts = Provers(checked.runs), Parts(self._dest_dir, request)
        partition = PartitionSelector(workplace.shard, self._corpus.root, self._corpus.archives)
        records = self._provers.records()
        if workplace.shard:
            records = (one for one in records if partition.has(Address.of_key(self._corpus.root, one.path)))
        self._tasks = Spool(
            fix_tasks(records, checked, self._dest_dir, request, Reliances(plan).of, codec_of)
        )
        self.step, self.total = "encoding" if request.options.recipe else "mending", len(self._tasks)
        self.without_work, self.is_one_shard = 0, workplace.shard is not None

    def repairs(self, say: Say) -> Generator[Repair, None, None]:
        """Yield a result for every record, as they finish."""
        shard = self._workplace.shard
        # Each video is proved with the loaders that it was checked with, and a run folder may hold several.
        by_fingerprint: dict[str | None, Spool[FixTask]] = defaultdict(Spool)
        settled: Spool[Repair] = Spool()
        if shard is None:
            self._parts.gather()
        for task in self._tasks:
            if isinstance(task, Repair):
                settled.add(task)
            elif result := self._parts.result_of(task):
                settled.add(result)
            else:
                by_fingerprint[task.record.fingerprint].add(task)
        if self._workplace.ray is None:
            for codec in {task.request.options.codec for some in by_fingerprint.values() for task in some}:
                _require_encoder(codec, say)
        with self._parts.writing(shard) if shard else contextlib.nullcontext(lambda *_: None) as note:
            for fingerprint, tasks in by_fingerprint.items():
                for task, repair in self._mend_all(tasks, self._provers.manifest_of(fingerprint), say):
                    note(task, repair)
                    yield repair
        for result in settled:
            self.without_work += 1
            yield result

    def finish(self) -> None:
        """Remove what only the work needed, unless a last step is still to come."""
        if not self.is_one_shard:
            self._parts.remove()
            with contextlib.suppress(OSError):
                (self._dest_dir / RECEIPTS_DIR).rmdir()  # if nothing was written

    def script(self) -> Iterator[str]:
        """Yield the lines of a POSIX shell script that runs the first plan for each video."""
        return script_lines(self._provers, self._tasks)

    def _mend_all(self, tasks: Spool[FixTask], manifest: Manifest, say: Say) -> Iterator[_Done]:
        jobs, _, ray = self._workplace
        pool: WorkerPool[FixTask, _Done] | RayPool[FixTask, _Done]
        if ray is None:
            plan = plan_of(manifest, say)
            pool = WorkerPool(plan, plan.jobs(jobs), _mend, len(tasks))
        else:
            setup = Setup(settings_for_proof(manifest), None, manifest.working_dir)
            pool = RayPool(ray, setup, jobs, _mend_on_node, _as_seen_here)
        with contextlib.closing(pool):
            pool.environment()
            for task in in_archive_order(tasks, self._corpus):
                pool.submit(task)
                yield from pool.results()
            yield from pool.results(waits_for_all=True)


def _require_encoder(uniform_codec: str | None, say: Say) -> None:
    """Raise CannotCheckError unless ffmpeg writes a codec that will do, and say if it lacks the usual."""
    require_ffmpeg()
    wanted = [uniform_codec] if uniform_codec else list(ENCODERS)
    usable = [codec for codec in wanted if codec in installed_ffmpeg().codecs]
    if not usable:
        raise CannotCheckError(
            f"this ffmpeg was built without {', '.join(map(encoder_of, wanted))}. "
            "Get a full one with `apt install ffmpeg` or `conda install -c conda-forge 'ffmpeg=*=gpl*'`"
        )
    if usable[0] != wanted[0]:
        others = " or ".join(map(codec_name, usable))
        say(f"This ffmpeg was built without {encoder_of(wanted[0])}, so it writes {others} instead.")


def _mend(worker: CheckWorker, task: FixTask) -> _Done:
    try:
        return task, worker.call(mend, task)
    except WorkerLostError as error:
        return task, Repair(path=task.item.key, outcome="unproved", reason=str(error))


def _mend_on_node(worker: CheckWorker, task: FixTask) -> _Done:
    _require_encoder(task.request.options.codec, lambda _: None)
    return _mend(worker, task)


def _as_seen_here(task: FixTask, answer: _Done | TaskLost) -> _Done:
    """Return a node's result, unless Ray lost it or its output is on a disk that this machine lacks."""
    if isinstance(answer, TaskLost):
        return task, Repair(path=task.item.key, outcome="unproved", reason=answer.reason)
    if (output := answer[1].output) and not os.path.exists(output):
        raise CannotCheckError(f"a node wrote {output}, which is not here; --dest must be on shared storage")
    return answer
