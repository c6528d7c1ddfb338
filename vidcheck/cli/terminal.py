"""Results go to stdout, and progress to stderr."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator

import click

from vidcheck.errors import CannotCheckError
from vidcheck.results.encoding import to_json
from vidcheck.results.shell import printable

_LOG_SECONDS = 30.0

Advance = Callable[[str], None]  # told of each finished item, with a word on the state of things


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def print_lines(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        click.echo(line.encode(encoding, "backslashreplace").decode(encoding))


def print_json(value: object) -> None:
    sys.stdout.buffer.write(to_json(value) + b"\n")
    sys.stdout.buffer.flush()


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
        yield _logger(verb, total)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = [
        TextColumn(verb),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[rate]}"),
        TimeRemainingColumn(),
        TextColumn("left  {task.description}"),
    ]
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task("", total=total, rate="")

        def advance(state: str) -> None:
            bar.advance(task)
            speed = bar.tasks[0].speed
            bar.update(task, description=state, rate=f"{speed:.1f}/s" if speed else "")

        yield advance


def _logger(verb: str, total: int | None) -> Advance:
    started = logged = time.monotonic()
    done = 0

    def advance(state: str) -> None:
        nonlocal done, logged
        done += 1
        if (now := time.monotonic()) - logged > _LOG_SECONDS:
            logged, rate = now, done / (now - started)
            left = f"/{total:,}, {(total - done) / rate / 60:.1f} min left" if total else ""
            say(f"{verb} {done:,}{left}, {rate:.1f}/s, {state}")

    return advance
