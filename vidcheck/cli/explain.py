"""`vidcheck explain`."""

import itertools
import re
import textwrap
from collections.abc import Iterator

import click

from vidcheck.cli import options, terminal
from vidcheck.errors import UsageError
from vidcheck.reports.text import heading, table
from vidcheck.results.catalogue import OUTCOME_MEANINGS, catalogue, glossary, terms_in
from vidcheck.system.wording import did_you_mean

_SAME_AS = {"unchecked": "not-checked"}
_LABELS = ("predicted", "cause", "also", "note", "ignored", "error", "warning")  # printed before a code
_WIDTH = 90


@click.command("explain")
@click.argument("words", metavar="[CODE]", nargs=-1, shell_complete=options.complete_code)
def command(words: tuple[str, ...]) -> None:
    """Say what a finding or a term means, and what to do. Without CODE, list all the findings."""
    terminal.print_lines(_explanation(" ".join(words)) if words else _overview())


def _overview() -> Iterator[str]:
    for group, entries in itertools.groupby(catalogue().items(), key=lambda entry: entry[1].group):
        yield heading(group)
        yield from table([[code, entry.meaning] for code, entry in entries])
        yield ""


def _explanation(text: str) -> Iterator[str]:
    """Yield the lines that explain a code or term, also one pasted as `predicted hang [decord]:`."""
    words = re.findall(r"[a-z][a-z-]*", text.lower().replace("_", "-"))
    first = next((word for word in words if word not in _LABELS), "")
    code = next((one for one in ("-".join(words), _SAME_AS.get(first, first)) if one in catalogue()), None)
    if code is None:
        terms = {term.lower(): meaning for term, meaning in (glossary() | OUTCOME_MEANINGS).items()}
        if text.lower() not in terms:
            guess = did_you_mean(first, [*catalogue(), *terms])
            raise UsageError(f"there is no finding {text!r}.{guess} `vidcheck explain` lists them all.")
        yield from textwrap.wrap(f"{text}: {terms[text.lower()]}", _WIDTH)
        return
    entry = catalogue()[code]
    yield f"{heading(code)}: {entry.meaning}"
    sections = {"Why": entry.why, "What to do": entry.advice, "How to prevent it": entry.prevention}
    for title, body in sections.items():
        if body:
            yield from ("", heading(title), *_indented(body, "  "))
    if used := terms_in(" ".join([*words[:1], entry.meaning, *sections.values()])):
        yield from ("", heading("Terms"))
        yield from (line for term in used for line in _indented(f"{term}: {glossary()[term]}", "    "))


def _indented(text: str, later_lines: str) -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent="  ", subsequent_indent=later_lines, break_on_hyphens=False
    )
