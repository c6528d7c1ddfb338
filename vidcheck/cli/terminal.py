"""Results go to stdout, and progress to stderr."""

import contextlib
import itertools
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

import click

from vidcheck.errors import CannotCheckError
from vidcheck.reports.text import TextReport, totals
from vidcheck.system.encoding import to_json
from vidcheck.system.shell import printable

_RESULTS = sys.stdout  # while work goes on, what libraries print is sent to stderr


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def print_lines(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        click.echo(line.encode(encoding, "backslashreplace").decode(encoding))


def print_report(
    report: TextReport, remarks: Sequence[str], conclusion: Iterable[str] = (), *, prints_lines: bool
) -> None:
    """Print the report. Where stdout carries lines of results, print only its end, to stderr."""
    if prints_lines:
        for line in itertools.chain(remarks, [click.unstyle(totals(report.summary))], conclusion):
            say(line)
    else:
        print_lines(report.lines(remarks, conclusion))


def print_result(line: bytes) -> None:
    _RESULTS.buffer.write(line + b"\n")
    _RESULTS.buffer.flush()


def print_json(value: object) -> None:
    print_result(to_json(value))


def stop_on_sigterm() -> None:
    """Make a scheduler's SIGTERM end a run as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextlib.contextmanager
def finally_printing(print_report: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Print at the end, and also on an early stop if the function that it yields has been called."""
    has_result = threading.Event()
    try:
        yield has_result.set
    except (KeyboardInterrupt, CannotCheckError):
        if has_result.is_set():
            print_report()
        raise
    print_report()
