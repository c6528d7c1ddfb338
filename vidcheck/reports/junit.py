"""A JUnit test case for each item."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from xml.sax.saxutils import escape, quoteattr

import click

from vidcheck.reports.item_text import describe
from vidcheck.reports.summary import Summary
from vidcheck.results.assessment import Blocker, first_blocking
from vidcheck.results.records import MIX, Record
from vidcheck.system.shell import printable


def junit_lines(records: Iterable[Record], summary: Summary, gaps: Sequence[str]) -> Iterator[str]:
    """Yield the JUnit document. A gap in the run is an error, so that a missing shard cannot pass."""
    statuses = summary.statuses + summary.mixes
    counts = f'tests="{statuses.total() + len(gaps)}" failures="{statuses["error"]}" errors="{len(gaps)}"'
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    # Jenkins' schema allows `skipped` only on the inner element.
    yield f'<testsuites {counts}>\n<testsuite name="vidcheck" {counts} skipped="{statuses["unchecked"]}">\n'
    if gpus := summary.gpu_names():
        yield f'<properties><property name="gpu" value={_attribute(", ".join(gpus))}/></properties>\n'
    names = _UniqueNames()
    for gap in gaps:
        yield _test_case(names.take("the run is whole"), f"<error message={_attribute(gap)}/>")
    for record in records:
        name = printable(record.path)
        may_repeat = record.kind == MIX or "\\" in name  # an escaped name can equal another's own spelling
        yield _test_case(names.take(name) if may_repeat else name, _body(record))
    yield "</testsuite>\n</testsuites>\n"


class _UniqueNames:
    """The names of test cases. One that comes again is numbered, since CI keeps a history for each."""

    def __init__(self) -> None:
        self._times_taken: Counter[str] = Counter()

    def take(self, name: str) -> str:
        self._times_taken[name] += 1
        return name if self._times_taken[name] == 1 else f"{name} ({self._times_taken[name]})"


def _test_case(name: str, body: str) -> str:
    return f'<testcase classname="vidcheck" name={quoteattr(name)}>{body}</testcase>\n'


def _body(record: Record) -> str:
    if record.status == "ok":
        return ""
    if record.status == "unchecked":
        unchecked = first_blocking(record.findings, Blocker.UNCHECKED)
        reason = unchecked.message if unchecked else ""
        return f"<skipped message={_attribute(reason)}/>"
    text = escape("\n".join(map(click.unstyle, describe(record))))
    if record.status == "warning":
        return f"<system-out>{text}</system-out>"
    first = record.findings[0]
    return f"<failure type={_attribute(first.code)} message={_attribute(first.message)}>{text}</failure>"


def _attribute(text: str) -> str:
    return quoteattr(printable(text))
