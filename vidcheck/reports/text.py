"""The report for a terminal. It stays short however many items fail."""

import bisect
from collections.abc import Iterator, Sequence

import click

from vidcheck.plumbing.shell import printable, shell_line
from vidcheck.plumbing.wording import count_of
from vidcheck.reports.summary import Summary, label_of
from vidcheck.results.catalogue import FRAMES_GONE, is_lost_data
from vidcheck.results.records import COULD_NOT_CHECK, MIX, Finding, Record

_COLOURS = {"error": "red", "warning": "yellow", "unchecked": "cyan", "ok": "green"}
_MAX_ITEMS = 15
_MAX_WARNED_ITEMS = 5
_MAX_FINDINGS = 5
_MAX_CAUSES = 15
_MAX_DETAIL_LINES = 5
_DETAIL_TITLES = {
    "line": "at",
    "source": "code",
    "raised_as": "raised as",
    "printed": "printed",
    "files": "opened",
    "command": "run",
}


class TextReport:
    def __init__(self, sample_cutoff: int | None = None, *, shows_all_findings: bool = False) -> None:
        self._max_findings = None if shows_all_findings else _MAX_FINDINGS
        self.summary = Summary(sample_cutoff)
        self._shown: list[Record] = []

    def add(self, record: Record) -> None:
        self.summary.add(record)
        if record.status == "error" or any(finding.severity == "warning" for finding in record.findings):
            bisect.insort(self._shown, record, key=_rank)
            del self._shown[_MAX_ITEMS:]

    def lines(self, remarks: Sequence[str] = ()) -> Iterator[str]:
        summary = self.summary
        errors = [record for record in self._shown if record.status == "error"]
        for record in self._shown[: len(errors) + _MAX_WARNED_ITEMS]:
            yield from describe(record, max_findings=self._max_findings)
            yield ""
        if unshown := summary.statuses["error"] + summary.mixes["error"] - len(errors):
            yield from (f"… and {unshown:,} more with errors.", "")
        if causes := summary.ranked_causes():
            yield heading("By cause")
            rows = [
                [f"{count:,}", *cause, summary.effects_of(cause)] for cause, count in causes[:_MAX_CAUSES]
            ]
            yield from table(rows, right_aligned={0})
            yield from [f"  … and {len(causes) - _MAX_CAUSES} rarer ones"] * (len(causes) > _MAX_CAUSES)
            yield ""
        if summary.reasons_not_checked:
            yield heading("Not checked")
            reasons = summary.reasons_not_checked.most_common()
            yield from table(
                [[f"{count:,}", printable(reason)] for reason, count in reasons], right_aligned={0}
            )
            yield ""
        yield from _loader_lines(summary)
        yield from map(printable, remarks)
        yield totals(summary)


def totals(summary: Summary) -> str:
    counts = [
        click.style(f"{summary.statuses[status]:,} {status}", fg=colour)
        for status, colour in _COLOURS.items()
        if summary.statuses[status]
    ]
    noun = summary.kind.replace("-", " ")
    mixes = f"; together, {count_of(summary.mixes['error'], 'failure')}" * bool(summary.mixes["error"])
    return (
        f"{count_of(summary.total, noun)}: {', '.join(counts)}{mixes}" if counts else "Nothing was checked."
    )


def describe(record: Record, *, notes: bool = False, max_findings: int | None = None) -> Iterator[str]:
    """One item: what is wrong, why, and what to run."""
    name = f"index {record.path}" if record.kind == "sample" and record.path.isdigit() else record.path
    yield f"{click.style(record.status, fg=_COLOURS[record.status], bold=True)}  {printable(name)}"
    causes = {finding.cause for finding in record.findings}
    found = [f for f in record.findings if f.severity != "note" or f.code == COULD_NOT_CHECK]
    shown = _most_telling(found)[:max_findings] if max_findings else found
    for finding in shown:
        yield f"    {describe_finding(finding)}"
        if record.kind != "frame-folder":  # whose message already names the files
            yield from _detail_lines(finding)
    if others := dict.fromkeys(label_of(finding) for finding in found if finding not in shown):
        yield f"    also: {', '.join(others)}"
    for finding in record.findings:
        if finding not in found and (notes or finding.code in causes):
            yield f"    {_role(finding.code, found)}: {finding.code}: {printable(finding.message)}"
    if record.fix is not None and not record.fix.command:
        yield f"    `vidcheck fix` has a {'lossless remux' if record.fix.lossless else 're-encode'} to try."
    elif record.fix is not None:
        yield f"    suggested {'lossless remux' if record.fix.lossless else 're-encode'}, not yet proved:"
        yield f"      {shell_line(record.fix.command)}"
    elif any(is_lost_data(f) and f.code != "missing" for f in record.findings):
        yield "    No re-encode can bring the data back: get a fresh, readable copy."


def describe_topic(record: Record) -> Iterator[str]:
    """One of `doctor`'s."""
    yield f"{click.style(record.status, fg=_COLOURS[record.status], bold=True)}  {printable(record.path)}"
    for finding in record.findings:
        yield f"    {printable(finding.message) if finding.code == 'fact' else describe_finding(finding)}"
        yield from _detail_lines(finding)


def _role(trait: str, found: Sequence[Finding]) -> str:
    """A trait that explains only a warning must not read as the cause of an error above it."""
    effects = [finding for finding in found if finding.cause == trait]
    if not effects:
        return "note"
    if any(f.severity == "error" for f in found) and all(f.severity != "error" for f in effects):
        return f"cause of {', '.join(dict.fromkeys(map(label_of, effects)))}"
    return "cause"


def _detail_lines(finding: Finding) -> Iterator[str]:
    for key, title in _DETAIL_TITLES.items():
        value = (finding.details or {}).get(key) or []
        lines = value if isinstance(value, list) else value.splitlines()
        yield from (f"      {title}: {printable(line)}" for line in lines[-_MAX_DETAIL_LINES:])


def _most_telling(findings: Sequence[Finding]) -> list[Finding]:
    """Of a damaged file the damage, since loaders must then fail; of a forecast, its first finding."""
    damage = [finding for finding in findings if finding.code in FRAMES_GONE and finding.severity == "error"]
    predictions = {finding.loader: finding for finding in findings[::-1] if finding.basis == "predicted"}
    kept = [finding for finding in findings if finding.basis == "observed" or finding in predictions.values()]
    return damage or kept


def describe_finding(finding: Finding) -> str:
    loader = f" [{finding.loader}]" if finding.loader and finding.basis == "observed" else ""
    return click.style(label_of(finding), fg=_COLOURS.get(finding.severity)) + printable(
        f"{loader}: {finding.message}"
    )


def heading(text: str) -> str:
    return click.style(text, bold=True)


def table(rows: Sequence[Sequence[str]], right_aligned: set[int] | None = None) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            cell.rjust(width) if place in (right_aligned or ()) else cell.ljust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        yield ("  " + "  ".join(cells)).rstrip()


def _rank(record: Record) -> tuple[bool, bool, bool, str]:
    """Errors, then what has a fix to offer, then the rest."""
    return (
        record.status != "error",
        record.kind != MIX,
        record.status != "error" and record.fix is None,
        record.path.zfill(12) if record.kind == "sample" else record.path,
    )


def _loader_lines(summary: Summary) -> Iterator[str]:
    if summary.outcomes:
        seen = summary.outcomes_seen()
        rows = [
            [
                printable(key.id),
                printable(key.version or "-"),
                key.device or "-",
                *(f"{counts[o]:,}" for o in seen),
            ]
            for key, counts in summary.outcomes.items()
        ]
        yield heading("Loaders")
        yield from table(
            [["", "version", "device", *seen], *rows], right_aligned=set(range(3, 3 + len(seen)))
        )
        yield ""
