"""`vidcheck explain`."""

import itertools
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from vidcheck.cli import options, terminal
from vidcheck.errors import UsageError
from vidcheck.reports.text import heading, table
from vidcheck.results.catalogue import OUTCOME_MEANINGS, catalogue, glossary, terms_in
from vidcheck.system.wording import did_you_mean

_SAME_AS = {"unchecked": "not-checked"}
_LABELS = ("predicted", "cause", "also", "note", "ignored", "error", "warning")  # printed before a code
_WIDTH = 90


class _Message(msgspec.Struct):
    """What FFmpeg or a loader prints, known by any one of some phrases."""

    phrases: list[str]
    meaning: str
    advice: str
    verdict: str = "Not harmless"

    def is_in(self, text: str) -> bool:
        return any(phrase.lower() in " ".join(text.lower().split()) for phrase in self.phrases)


class _Printed(msgspec.Struct):
    words: dict[str, str]
    messages: list[_Message]


def _printed() -> _Printed:
    return msgspec.toml.decode(Path(__file__).with_name("printed.toml").read_bytes(), type=_Printed)


@click.command("explain", context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="[CODE|MESSAGE]", nargs=-1, shell_complete=options.complete_code)
def command(words: tuple[str, ...]) -> None:
    """Say what a finding, a term or a loader's error message means. Without one, list all the findings."""
    terminal.print_lines(_explanation(" ".join(words)) if words else _overview())


def _overview() -> Iterator[str]:
    for group, entries in itertools.groupby(catalogue().items(), key=lambda entry: entry[1].group):
        yield heading(group)
        yield from table([[code, entry.meaning] for code, entry in entries])
        yield ""


def _explanation(text: str) -> Iterator[str]:
    """Yield the lines that explain a code or term, also one pasted as `predicted hang [decord]:`."""
    printed = _printed()
    if message := next((one for one in printed.messages if one.is_in(text)), None):
        yield from textwrap.wrap(f"{message.verdict}. {message.meaning}", _WIDTH)
        yield from ("", heading("What to do"), *_indented(message.advice, "  "))
        return
    words = re.findall(r"[a-z][a-z-]*", text.lower().replace("_", "-"))
    first = next((word for word in words if word not in _LABELS), "")
    code = next((one for one in ("-".join(words), _SAME_AS.get(first, first)) if one in catalogue()), None)
    if code is None:
        terms = {term.lower(): meaning for term, meaning in (glossary() | OUTCOME_MEANINGS).items()}
        terms |= printed.words
        term = next((one for one in (text.lower(), "-".join(words), first) if one in terms), None)
        if term is None or (term == first and len(words) > 1 and "-" not in term):
            guess = did_you_mean(first, [*catalogue(), *terms])
            raise UsageError(
                f"there is no finding {text!r}.{guess} `vidcheck explain` lists them all. For a loader's "
                "message that is not known, `vidcheck inspect VIDEO` shows whether any frame is wrong."
            )
        yield from textwrap.wrap(f"{term}: {terms[term]}", _WIDTH)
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
