"""A DataLoader's workers, and how they ended.

torch's exception does not tell: a worker that dies as it hands over a tensor gives a connection error.
"""

from __future__ import annotations

import signal
import threading
from multiprocessing.connection import wait
from multiprocessing.context import ForkContext, ForkProcess
from typing import Any, Callable, Iterable, List, Tuple

# A dying process closes its sockets a moment before it has an exit code.
_DYING_SECONDS = 1.0
_NOTICING_SECONDS = 0.3

ReportDeaths = Callable[[List[Tuple[int, int]]], None]  # takes each process with its exit code


class Forks(ForkContext):
    """A `multiprocessing_context` for a DataLoader, which remembers the workers that it starts."""

    def __init__(self) -> None:
        self._workers: list[ForkProcess] = []
        self._has_loader_ended = threading.Event()

    def Process(self, *arguments: Any, **options: Any) -> ForkProcess:  # type: ignore[override]
        self._workers.append(ForkProcess(*arguments, **options))
        return self._workers[-1]

    def drain(self, loader: Iterable[Any], report_deaths: ReportDeaths) -> None:
        """Run the loader to its end, and report the process and exit code of each worker that died.

        Any other failure is raised. torch sets its handler of SIGCHLD only once, so a process can do this
        only once.
        """
        try:
            try:
                batches = iter(loader)  # which forks, and so comes before the thread
                threading.Thread(target=self._watch_workers, args=[report_deaths], daemon=True).start()
                for _ in batches:
                    pass
            finally:  # the handler raises at any moment, even here
                self._has_loader_ended.set()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        except Exception:
            self._has_loader_ended.set()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            deaths = self._wait_for_deaths()
            if not deaths:
                raise
            report_deaths(deaths)  # now, since dropping the exception waits for the other workers

    def _watch_workers(self, report_deaths: ReportDeaths) -> None:
        """Report a death that torch overlooks.

        Its handler raises once, wherever the main thread is, and a destructor swallows that. torch then needs
        five seconds to notice, which would pass for a hang.
        """
        wait([worker.sentinel for worker in self._workers])
        if self._has_loader_ended.wait(_NOTICING_SECONDS):
            return
        deaths = [(pid, exit_code) for pid, exit_code in self._wait_for_deaths() if exit_code]
        if deaths and not self._has_loader_ended.is_set():
            report_deaths(deaths)

    def _wait_for_deaths(self) -> list[tuple[int, int]]:
        started = [worker for worker in self._workers if worker.pid]
        ended = wait([worker.sentinel for worker in started], _DYING_SECONDS)
        for worker in started:
            if worker.sentinel in ended:
                worker.join(_DYING_SECONDS)
        return [(w.pid, w.exitcode) for w in started if w.pid and w.exitcode is not None]
