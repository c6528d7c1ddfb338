"""Keep several workers busy on this machine."""

import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Protocol, TypeVar

from vidcheck.results.records import Record
from vidcheck.results.settings import Environment
from vidcheck.run.plan import Plan
from vidcheck.run.tasks import MixTask
from vidcheck.run.worker import CheckWorker


class _Stoppable(Protocol):
    def stop(self) -> None: ...
    def close(self) -> None: ...


T = TypeVar("T")
R = TypeVar("R")
W = TypeVar("W", bound=_Stoppable)


class Pool(Generic[W, T, R]):
    """Gives each task to `work`, with a worker that is idle. Results come in the order that they finish."""

    def __init__(self, workers: Sequence[W], work: Callable[[W, T], R]) -> None:
        self.workers, self._work = workers, work
        self._idle: queue.SimpleQueue[W] = queue.SimpleQueue()
        for worker in workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(len(workers))
        self._done: queue.SimpleQueue[Future[R]] = queue.SimpleQueue()
        self._unfinished = 0

    def submit(self, task: T) -> None:
        self._unfinished += 1
        self._threads.submit(self._run, task).add_done_callback(self._done.put)

    def results(self, *, waits_for_all: bool = False) -> Iterator[R]:
        """Yield the results that are ready. Wait while two tasks a worker are unfinished, so few queue up."""
        while self._unfinished >= (1 if waits_for_all else 2 * len(self.workers)) or not self._done.empty():
            if waits_for_all:
                self._wind_down(self._unfinished)
            self._unfinished -= 1
            yield self._done.get().result()

    def close(self) -> None:
        for worker in self.workers:
            worker.stop()
        self._threads.shutdown(cancel_futures=True)
        for worker in self.workers:
            worker.close()

    def _wind_down(self, unfinished: int) -> None:
        """React to the end of the tasks drawing near. A subclass may put its idle workers to use."""

    def _run(self, task: T) -> R:
        worker = self._idle.get()
        try:
            return self._work(worker, task)
        finally:
            self._idle.put(worker)


class WorkerPool(Pool[CheckWorker, T, R]):
    def __init__(
        self, plan: Plan, jobs: int, work: Callable[[CheckWorker, T], R], tasks: int | None = None
    ) -> None:
        """Make a worker for each job, but no more than there are `tasks`, if that is known."""
        count = jobs if tasks is None else max(1, min(jobs, tasks))
        super().__init__([CheckWorker(plan, number) for number in range(count)], work)
        self._jobs = jobs
        self.gpu_names = plan.gpu_names

    def _wind_down(self, unfinished: int) -> None:
        if unfinished < self._jobs:
            for worker in self.workers:
                worker.allow_second_thread()

    def environment(self) -> Environment:
        """Start every worker, and return what the first found. Raises UsageError or CannotCheckError."""
        for worker in self.workers:
            worker.launch()
        return self.workers[0].environment()

    def check_together(self, task: MixTask) -> list[Record]:
        """Read videos together in the first worker. The others are stopped, so this must come last."""
        for worker in self.workers[1:]:
            worker.stop()  # its loaders hold memory on the GPU
        return self.workers[0].check_together(task)
