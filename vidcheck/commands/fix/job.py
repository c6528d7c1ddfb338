"""One run of `fix`."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path

from vidcheck.checks.traits.encoding import ENCODERS, encoder_of
from vidcheck.checks.traits.encoding_choice import installed_ffmpeg
from vidcheck.commands.fix.keeping import Reliances
from vidcheck.commands.fix.mending import mend
from vidcheck.commands.fix.script import script_lines
from vidcheck.commands.fix.tasks import FixRequest, FixTask, fix_tasks, in_archive_order
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.verdicts import CodecOf, any_codec
from vidcheck.errors import CannotCheckError
from vidcheck.results.manifests import manifest_of
from vidcheck.results.repairs import RECEIPTS_DIR, Repair
from vidcheck.run.plan import Say, plan_of
from vidcheck.run.pool import WorkerPool
from vidcheck.run.worker import CheckWorker, WorkerLostError
from vidcheck.system.ffmpeg import require_ffmpeg
from vidcheck.system.wording import codec_name


class FixJob:
    """Mends the faulty videos of one run into a folder."""

    def __init__(
        self, plan: CorpusPlan, dest_dir: Path, request: FixRequest, codec_of: CodecOf = any_codec
    ) -> None:
        checked = plan.curator.checked
        self._corpus, self._dest_dir = checked.corpus, dest_dir.absolute()
        (self._run,) = checked.runs.runs
        self._tasks = functools.partial(
            fix_tasks, self._run, self._corpus, self._dest_dir, request, Reliances(plan).of, codec_of
        )
        # Each video is proved with the loaders that it was checked with, and a run folder may hold several.
        self._by_fingerprint: dict[str | None, list[FixTask]] = defaultdict(list)
        for task in self._tasks():
            if isinstance(task, FixTask):
                self._by_fingerprint[task.record.fingerprint].append(task)
        self.step, self.total = "encoding" if request.options.recipe else "mending", len(self._run)
        self.without_work = 0

    def repairs(self, jobs: int | None, say: Say) -> Generator[Repair, None, None]:
        """Yield a result for every record, as they finish."""
        for codec in {
            task.request.options.codec for tasks in self._by_fingerprint.values() for task in tasks
        }:
            _require_encoder(codec, say)
        for fingerprint, tasks in self._by_fingerprint.items():
            plan = plan_of(manifest_of(self._run.path, fingerprint), say)
            with contextlib.closing(WorkerPool(plan, plan.jobs(jobs), _mend, len(tasks))) as pool:
                pool.environment()
                for task in in_archive_order(tasks, self._corpus):
                    pool.submit(task)
                    yield from pool.results()
                yield from pool.results(waits_for_all=True)
        for result in (task for task in self._tasks() if isinstance(task, Repair)):
            self.without_work += 1
            yield result
        with contextlib.suppress(OSError):
            (self._dest_dir / RECEIPTS_DIR).rmdir()  # if nothing was written

    def script(self) -> Iterator[str]:
        """Yield the lines of a POSIX shell script that runs the first plan for each video."""
        return script_lines(self._run, self._tasks())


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


def _mend(worker: CheckWorker, task: FixTask) -> Repair:
    try:
        return worker.call(mend, task)
    except WorkerLostError as error:
        return Repair(path=task.item.key, outcome="unproved", reason=str(error))
