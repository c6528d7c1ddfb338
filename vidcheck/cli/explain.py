"""`vidcheck explain`."""

import difflib
import itertools
import textwrap
from collections.abc import Iterator

import click

from vidcheck.cli import terminal
from vidcheck.errors import UsageError
from vidcheck.reports.text import heading, table
from vidcheck.results.catalogue import catalogue


@click.command("explain")
@click.argument("code", required=False)
def command(code: str | None) -> None:
    """Say what a finding means, why it happens and what to do. Without CODE, list them all."""
    terminal.print_lines(_overview() if code is None else _explanation(code))


def _overview() -> Iterator[str]:
    for group, entries in itertools.groupby(catalogue().items(), key=lambda entry: entry[1].group):
        yield heading(group)
        yield from table([[code, entry.meaning] for code, entry in entries])
        yield ""


def _explanation(code: str) -> Iterator[str]:
    if code not in catalogue():
        guess = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(code, catalogue(), 1))
        raise UsageError(f"there is no finding {code!r}.{guess} `vidcheck explain` lists them all.")
    entry = catalogue()[code]
    yield f"{heading(code)}: {entry.meaning}"
    for title, text in (("Why", entry.why), ("What to do", entry.advice)):
        yield from ("", heading(title), *textwrap.wrap(text, 90, initial_indent="  ", subsequent_indent="  "))
