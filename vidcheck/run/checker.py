"""`vidcheck.Checker`, which checks one video after another inside someone else's job."""

import contextlib
import io
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, Self

from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.pipelines.taking import take_pipeline
from vidcheck.loaders.specs import specs_of
from vidcheck.options import DEFAULT_TIMEOUT_SECONDS, given_among, values_for
from vidcheck.results.records import Record
from vidcheck.results.settings import Device, Settings, settings_of
from vidcheck.run.plan import Plan, make_plan
from vidcheck.run.request import without_list_options
from vidcheck.run.resume import fingerprint_of
from vidcheck.run.tasks import CheckTask
from vidcheck.run.worker import CheckWorker
from vidcheck.sources.addresses import Address, located
from vidcheck.sources.items import Item, LocalCopy, video_at
from vidcheck.sources.storage.files import Storage
from vidcheck.sources.storage.scratch import ending_of_copy
from vidcheck.sources.storage.stamps import Stamp
from vidcheck.sources.storage.urls import is_url, public
from vidcheck.system.scratch_folders import ScratchFolder

Video = bytes | bytearray | memoryview | IO[bytes] | str | os.PathLike[str]


class Checker:
    """Checks videos through loaders that stay started between calls.

    Each argument is the flag of that name. Threads may share one checker, and `jobs` of them work at once.
    A copy in another process, by pickling or by a fork, starts workers of its own.
    """

    def __init__(
        self,
        loaders: str | Iterable[str] | None = None,
        *,
        pipeline: str | None = None,
        pipeline_args: Mapping[str, object] | None = None,
        reader: str | None = None,
        device: Device = "auto",
        loader_options: Mapping[str, object] | None = None,
        sequence_length: int | None = None,
        stride: int = 1,
        seeks: bool = True,
        forecast_dali: str | None = None,
        quick: bool = False,
        suspects: bool = False,
        jobs: int | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        min_psnr: float | None = None,
        tolerance: float | None = None,
        require: str | Iterable[str] | None = None,
    ) -> None:
        arguments = dict(locals())
        if jobs is not None and jobs < 1:
            raise UsageError(f"the number of jobs must be at least 1, not {jobs}")
        self._working_dir, self._jobs, self._only_suspects = os.getcwd(), jobs, suspects
        taken = take_pipeline(arguments, given_among(arguments), None, self._working_dir)
        self._settings = without_list_options(settings_of(**values_for("settings", taken.values)))
        specs_of(self._settings, True, self._working_dir, None)  # refuses a mistyped one now
        self._by_pid: dict[int, _Workers] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_by_pid": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check(self, video: Video, name: str | None = None) -> Record:
        """Return the record of a video that is given as bytes, a binary file, a path or a URL.

        `name` becomes the record's `path`. Give it the video's ending, which some loaders go by.
        A bad video is a record, even if it hangs or crashes a loader. A bad request raises ValueError,
        and a machine that cannot do the job raises RuntimeError.
        """
        workers = self._own_workers()
        with self._item_for(video, name, workers.scratch) as item, workers.one() as worker:
            fingerprint = workers.fingerprint_by(worker)
            return worker.check(CheckTask(item, self._only_suspects, fingerprint))

    def close(self) -> None:
        """End the workers. A later call starts new ones."""
        if workers := self._by_pid.pop(os.getpid(), None):
            workers.close()

    def _own_workers(self) -> "_Workers":
        if workers := self._by_pid.get(os.getpid()):
            return workers
        return self._by_pid.setdefault(os.getpid(), _Workers(self._settings, self._working_dir, self._jobs))

    @contextlib.contextmanager
    def _item_for(self, video: Video, name: str | None, scratch: ScratchFolder) -> Iterator[Item]:
        if isinstance(video, str | os.PathLike):
            text, storage = os.fspath(video), Storage(self._settings.timeout_seconds)
            base, member = Address.under(os.getcwd(), text, located)
            address = Address(storage.note(base) if is_url(base) else base, member)
            if address.is_archive:
                raise UsageError(f"{public(text)} is an archive; give one video of it, or use vidcheck.check")
            yield video_at(address, name or public(text), storage.file_at)
            return
        own_name = getattr(video, "name", None)
        name = name or (own_name if isinstance(own_name, str) else "video")
        with tempfile.NamedTemporaryFile(suffix=ending_of_copy(name), dir=scratch.path) as copy:
            _write_video(video, copy)
            copy.flush()
            yield LocalCopy(key=name, path=copy.name, original_stamp=Stamp(bytes=copy.tell()))


def _write_video(video: Any, copy: IO[bytes]) -> None:
    """Write all of a video. A file that can seek is read from its start, and left where it was."""
    if isinstance(video, io.TextIOBase):
        raise UsageError("a video must be a binary file, and this one is open as text")
    if not hasattr(video, "read"):
        try:
            copy.write(memoryview(video))  # which also takes Arrow's buffers and NumPy's arrays
        except TypeError:
            kind = f"{type(video).__module__}.{type(video).__name__}"
            raise UsageError(f"a video is bytes, a binary file or a path on disk, not a {kind}") from None
    elif getattr(video, "seekable", bool)():
        position = video.tell()
        video.seek(0)
        shutil.copyfileobj(video, copy)
        video.seek(position)
    else:
        shutil.copyfileobj(video, copy)


class _Workers:
    """The workers of one checker in one process. Each starts when a call finds none idle."""

    def __init__(self, settings: Settings, working_dir: str, jobs: int | None) -> None:
        self._plan: Plan = make_plan(settings, working_dir=working_dir)
        self.scratch = ScratchFolder()
        self._room, self._lock = threading.Semaphore(self._plan.jobs(jobs)), threading.Lock()
        self._all: list[CheckWorker] = []
        self._idle: list[CheckWorker] = []
        self._fingerprint: str | None = None
        self.close = weakref.finalize(self, _close, os.getpid(), self._all, self._idle)

    @contextlib.contextmanager
    def one(self) -> Iterator[CheckWorker]:
        """Give an idle worker. One whose call is interrupted is ended, as its answer is still to come."""
        with self._room:
            with self._lock:
                if not self.close.alive:
                    raise CannotCheckError("the checker was closed")
                if not self._idle:
                    self._all.append(CheckWorker(self._plan, len(self._all)))
                    self._idle.append(self._all[-1])
                worker = self._idle.pop()
            try:
                yield worker
            except BaseException:
                worker.close()
                raise
            self._idle.append(worker)

    def fingerprint_by(self, worker: CheckWorker) -> str:
        self._fingerprint = self._fingerprint or fingerprint_of(self._plan.settings, worker.environment())
        return self._fingerprint


def _close(owner_pid: int, workers: list[CheckWorker], idle: list[CheckWorker]) -> None:
    """End the workers, unless this is a fork of their owner. A busy one is closed by its own thread."""
    if os.getpid() != owner_pid:
        return
    for worker in workers:
        worker.stop()
    while idle:
        idle.pop().close()
