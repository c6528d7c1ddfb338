"""Keep several lanes busy on this machine."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable
from types import TracebackType
from typing import Generic, NamedTuple, Self, TypeVar

from vidcheck.checking.lane import Lane
from vidcheck.checking.plan import Plan
from vidcheck.results.settings import Environment

T = TypeVar("T")
R = TypeVar("R")

_STOP_SECONDS = 1.0


class Ready(NamedTuple, Generic[R]):
    """A result that needs no lane, such as one from an earlier run."""

    result: R


class LanePool:
    def __init__(self, plan: Plan, jobs: int) -> None:
        self._lanes = [Lane(plan, number) for number in range(jobs)]
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        for lane in self._lanes:
            lane.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if not any(thread.is_alive() for thread in self._threads):
            for lane in self._lanes:
                lane.close()

    def environment(self) -> Environment:
        """Starts every lane. Raises UsageError or CannotCheckError."""
        for lane in self._lanes:
            lane.launch()
        return self._lanes[0].environment()

    def map(self, work: Callable[[Lane, T], R], tasks: Iterable[T | Ready[R]]) -> Generator[R, None, None]:
        """The results as they finish. Only a few tasks are taken ahead."""
        waiting: queue.SimpleQueue[tuple[T] | None] = queue.SimpleQueue()
        finished: queue.SimpleQueue[Ready[R] | BaseException] = queue.SimpleQueue()

        def serve(lane: Lane) -> None:
            while (task := waiting.get()) is not None:
                try:
                    finished.put(Ready(work(lane, task[0])))
                except BaseException as error:
                    finished.put(error)
                    return

        def take() -> R:
            outcome = finished.get()
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome.result

        self._threads = [threading.Thread(target=serve, args=(lane,), daemon=True) for lane in self._lanes]
        for thread in self._threads:
            thread.start()
        unfinished = 0
        try:
            for task in tasks:
                if isinstance(task, Ready):
                    yield task.result
                else:
                    waiting.put((task,))
                    unfinished += 1
                while unfinished >= 2 * len(self._lanes) or not finished.empty():
                    unfinished -= 1
                    yield take()
            for _ in range(unfinished):
                yield take()
        finally:
            for _ in self._threads:
                waiting.put(None)
