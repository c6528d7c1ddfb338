"""A bar on a terminal, and a line now and then in a log. Both go to stderr."""

import contextlib
import datetime
import sys
import threading
from collections.abc import Callable, Iterator

from vidcheck.cli.terminal import say
from vidcheck.system.shell import printable

_LOG_SECONDS = 10.0
_LONGEST_LOG_SECONDS = 60.0  # the lines thin out to this, so that a long run does not fill its log
_BAR_SECONDS = 0.2
_PACE_SECONDS = 3600.0  # long, since one video can take minutes

# Told of each finished item, with a word on the state of things and how many so far took no work.
Advance = Callable[[str, int], None]


@contextlib.contextmanager
def progress(
    verb: str, total: int | None, *, prints_results: bool = False, activity: Callable[[], str] = str
) -> Iterator[Advance]:
    """Show progress within the block. Another thread asks `activity` how the current item is doing."""
    meter = _Meter(verb, total, not sys.stderr.isatty() or (prints_results and sys.stdout.isatty()), activity)
    shower = threading.Thread(target=meter.show_until_done, daemon=True)
    shower.start()
    try:
        yield meter.advance
    finally:
        meter.is_done.set()
        shower.join()


class _Meter:
    def __init__(self, verb: str, total: int | None, is_log: bool, activity: Callable[[], str]) -> None:
        self._verb, self._total, self._is_log, self._activity = verb, total, is_log, activity
        self._done = self._without_work = 0
        self._state = ""
        self.is_done = threading.Event()

    def advance(self, state: str, without_work: int) -> None:
        self._done, self._state, self._without_work = self._done + 1, state, without_work

    def show_until_done(self) -> None:
        pause_seconds = _LOG_SECONDS if self._is_log else _BAR_SECONDS
        if self.is_done.wait(pause_seconds):
            return  # without having paid for the import
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        bar = Progress(
            *(
                self._verb,
                BarColumn(20),
                MofNCompleteColumn(),
                TextColumn("{task.description}", markup=False),
            ),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=_PACE_SECONDS,
        )
        task_id, task, worked = bar.add_task("", total=self._total), bar.tasks[0], 0
        with contextlib.nullcontext() if self._is_log else bar, contextlib.suppress(BrokenPipeError):
            while True:
                # An item that took no work says nothing of the pace.
                done, newly_worked = self._done, max(0, self._done - self._without_work - worked)
                task.completed, worked = done - newly_worked, worked + newly_worked
                if newly_worked:
                    bar.advance(task_id, newly_worked)
                text = self._text(task.speed, task.time_remaining)
                bar.update(task_id, description=text)
                if self._is_log:
                    count = f"{done:,}/{self._total:,}" if self._total else f"{done:,}"
                    say(f"{self._verb} {count}, {text}" if text else f"{self._verb} {count}")
                    pause_seconds = min(1.2 * pause_seconds, _LONGEST_LOG_SECONDS)
                if self.is_done.wait(pause_seconds):
                    return

    def _text(self, per_second: float | None, seconds_left: float | None) -> str:
        parts = [self._state, self._activity()]
        if per_second:
            pace = f"{per_second:.1f}/s" if per_second >= 1 else f"{1 / per_second:.1f} s each"
            parts[:0] = [pace, f"{datetime.timedelta(seconds=seconds_left)} left" if seconds_left else ""]
        return printable(", ".join(filter(None, parts)))
