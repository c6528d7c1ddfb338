"""A JUnit test case for each item."""

from collections.abc import Iterable, Iterator, Sequence
from xml.sax.saxutils import escape, quoteattr

import click

from vidcheck.plumbing.shell import printable
from vidcheck.reports.item_text import describe
from vidcheck.reports.summary import Summary
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Record


def junit_lines(records: Iterable[Record], summary: Summary, gaps: Sequence[str]) -> Iterator[str]:
    """Yield the JUnit document. A gap in the run is an error, so that a missing shard cannot pass."""
    statuses = summary.statuses + summary.mixes
    counts = f'tests="{statuses.total() + len(gaps)}" failures="{statuses["error"]}" errors="{len(gaps)}"'
    counts += f' skipped="{statuses["unchecked"]}"'
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<testsuites {counts}>\n<testsuite name="vidcheck" {counts}>\n'
    for gap in gaps:
        error = f"<error message={quoteattr(gap)}/>"
        yield f'<testcase classname="vidcheck" name="the run is whole">{error}</testcase>\n'
    for record in records:
        yield f'<testcase classname="vidcheck" name={_attribute(record.path)}>{_body(record)}</testcase>\n'
    yield "</testsuite>\n</testsuites>\n"


def _body(record: Record) -> str:
    if record.status == "ok":
        return ""
    if record.status == "unchecked":
        reason = next((f.message for f in record.findings if f.code in (COULD_NOT_CHECK, NOT_DECODED)), "")
        return f"<skipped message={_attribute(reason)}/>"
    text = escape("\n".join(map(click.unstyle, describe(record))))
    if record.status == "warning":
        return f"<system-out>{text}</system-out>"
    first = record.findings[0]
    return f"<failure type={_attribute(first.code)} message={_attribute(first.message)}>{text}</failure>"


def _attribute(text: str) -> str:
    return quoteattr(printable(text))
