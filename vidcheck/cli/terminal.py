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
from vidcheck.plumbing.encoding import to_json
from vidcheck.plumbing.shell import printable
from vidcheck.reports.text import TextReport, totals

_RESULTS = sys.stdout  # while work goes on, what libraries print is sent to stderr
_LOG_SECONDS = 30.0
_BAR_SECONDS = 0.05
_PACE_SECONDS = 3600.0  # long, since one video can take minutes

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
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    is_log = not sys.stderr.isatty() or (prints_results and sys.stdout.isatty())
    bar = Progress(
        *(verb, BarColumn(), MofNCompleteColumn(), "{task.description}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=_PACE_SECONDS,
    )
    task_id, task, shown_at, skipped = bar.add_task("", total=total), bar.tasks[0], time.monotonic(), 0

    def advance(state: str, without_work: int) -> None:
        nonlocal shown_at, skipped
        if without_work > skipped:  # such an item says nothing of the pace
            task.completed, skipped = task.completed + 1, skipped + 1
        else:
            bar.advance(task_id)
        if time.monotonic() - shown_at < (_LOG_SECONDS if is_log else _BAR_SECONDS):
            return
        shown_at, rate, left = time.monotonic(), task.speed, task.time_remaining
        pace = rate and (f"{rate:.1f}/s" if rate >= 1 else f"{1 / rate:.1f} s each")
        text = ", ".join(
            map(str, filter(None, [pace, left and f"{datetime.timedelta(seconds=left)} left", state]))
        )
        bar.update(task_id, description=text)
        if is_log:
            say(f"{verb} {task.completed:,.0f}{f'/{total:,}' if total else ''}, {text}")

    with contextlib.nullcontext() if is_log else bar:
        yield advance
