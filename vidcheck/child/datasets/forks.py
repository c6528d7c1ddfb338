"""A DataLoader's workers, and how they ended.

torch's exception does not tell: a worker that dies as it hands over a tensor gives a connection error.
"""

from __future__ import annotations

import signal
from multiprocessing.connection import wait
from multiprocessing.context import ForkContext, ForkProcess
from typing import Any, Callable, Iterable

# A dying process closes its sockets a moment before it has an exit code.
_DYING_SECONDS = 1.0


class Forks(ForkContext):
    """This is a `multiprocessing_context` for a DataLoader, which remembers the workers that it starts."""

    def __init__(self) -> None:
        self._workers: list[ForkProcess] = []

    def Process(self, *arguments: Any, **options: Any) -> ForkProcess:  # type: ignore[override]
        self._workers.append(ForkProcess(*arguments, **options))
        return self._workers[-1]

    def drain(self, loader: Iterable[Any], report_deaths: Callable[[list[tuple[int, int]]], None]) -> None:
        """Run the loader to its end, and report the process and exit code of each worker that died.

        Any other failure is raised. torch sets its handler of SIGCHLD only once, so a process can do this
        only once.
        """
        try:
            try:
                for _ in loader:
                    pass
            finally:  # the handler raises at any moment, even here
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        except Exception:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            deaths = self._wait_for_deaths()
            if not deaths:
                raise
            report_deaths(deaths)  # now, since dropping the exception waits for the other workers

    def _wait_for_deaths(self) -> list[tuple[int, int]]:
        started = [worker for worker in self._workers if worker.pid]
        ended = wait([worker.sentinel for worker in started], _DYING_SECONDS)
        for worker in started:
            if worker.sentinel in ended:
                worker.join(_DYING_SECONDS)
        return [(w.pid, w.exitcode) for w in started if w.pid and w.exitcode is not None]
