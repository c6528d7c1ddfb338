"""Results go to stdout, and progress to stderr."""

import contextlib
import datetime
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import click

from vidcheck.errors import CannotCheckError
from vidcheck.reports.text import TextReport, totals
from vidcheck.results.encoding import to_json
from vidcheck.results.shell import printable

_RESULTS = sys.stdout  # while work goes on, what libraries print is sent to stderr
_LOG_SECONDS = 30.0
_BAR_SECONDS = 0.05

# Told of each finished item, with a word on the state of things and how many so far took no work.
Advance = Callable[[str, int], None]


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def print_lines(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        click.echo(line.encode(encoding, "backslashreplace").decode(encoding))


def print_report(report: TextReport, remarks: Sequence[str], *, prints_lines: bool) -> None:
    """Beside JSON Lines, only the remarks and the totals, on stderr."""
    if prints_lines:
        for line in [*remarks, click.unstyle(totals(report.summary))]:
            say(line)
    else:
        print_lines(report.lines(remarks))


def print_json(value: object) -> None:
    _RESULTS.buffer.write(to_json(value) + b"\n")
    _RESULTS.buffer.flush()


def stop_on_sigterm() -> None:
    """A scheduler's SIGTERM ends a run as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextlib.contextmanager
def finally_printing(print_report: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Prints at the end, and also on an early stop if the function that it yields has been called."""
    has_result = threading.Event()
    try:
        yield has_result.set
    except (KeyboardInterrupt, CannotCheckError):
        if has_result.is_set():
            print_report()
        raise
    print_report()


@contextlib.contextmanager
def progress(verb: str, total: int | None, *, prints_results: bool = False) -> Iterator[Advance]:
    """A bar on a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty() or (prints_results and sys.stdout.isatty()):
        of_total = f"/{total:,}" if total else ""
        yield _Pace(total, _LOG_SECONDS, lambda done, text: say(f"{verb} {done:,}{of_total}, {text}")).advance
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = [TextColumn(verb), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")]
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task("", total=total)
        yield _Pace(
            total, _BAR_SECONDS, lambda done, text: bar.update(task, completed=done, description=text)
        ).advance


class _Pace:
    def __init__(self, total: int | None, interval_seconds: float, show: Callable[[int, str], None]) -> None:
        self._total, self._interval_seconds, self._show = total, interval_seconds, show
        self._started = self._shown_at = time.monotonic()
        self._done = 0

    def advance(self, state: str, without_work: int) -> None:
        self._done += 1
        if (now := time.monotonic()) - self._shown_at < self._interval_seconds:
            return
        self._shown_at = now
        rate = max(0, self._done - without_work) / (now - self._started)
        parts = [f"{rate:.1f}/s" if rate >= 1 else f"{1 / rate:.1f} s each"] if rate else []
        if rate and self._total:
            parts.append(f"{datetime.timedelta(seconds=round((self._total - self._done) / rate))} left")
        self._show(self._done, ", ".join(filter(None, [*parts, state])))
