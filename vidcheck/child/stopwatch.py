"""How long a loader itself works, without the time that vidcheck takes in and beside its process."""

from __future__ import annotations

import contextlib
import time
from typing import Iterator


class Stopwatch:
    """A clock that runs only while this thread is in the loader's code.

    A decoder's threads also work ahead between the calls, so their CPU time counts wherever this thread is.
    """

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._wall_seconds = self._left_out_cpu_seconds = 0.0
        self._cpu_seconds_at_start = time.process_time()
        self._wall_seconds_at_resume = time.perf_counter()

    def pause(self) -> None:
        self._wall_seconds += time.perf_counter() - self._wall_seconds_at_resume
        self._cpu_seconds_at_pause = time.thread_time()

    def resume(self) -> None:
        self._left_out_cpu_seconds += time.thread_time() - self._cpu_seconds_at_pause
        self._wall_seconds_at_resume = time.perf_counter()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()

    def lap_seconds(self) -> float:
        """Return the time since the last lap: that in the calls or, if it is more, the loader's CPU time."""
        self.pause()
        cpu_seconds = time.process_time() - self._cpu_seconds_at_start - self._left_out_cpu_seconds
        seconds = max(self._wall_seconds, cpu_seconds)
        self.restart()
        return seconds


STOPWATCH = Stopwatch()  # a process has one loader, whose adapter pauses this for what training does once
