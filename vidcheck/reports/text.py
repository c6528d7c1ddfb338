"""The report for a terminal. It stays short however many items fail."""

from collections.abc import Iterator, Sequence

import click

from vidcheck.plumbing.shell import printable, shell_line
from vidcheck.plumbing.wording import count_of
from vidcheck.reports.groups import Group, Groups
from vidcheck.reports.summary import Summary, label_of
from vidcheck.results.catalogue import FRAMES_GONE, is_lost_data, meaning_of
from vidcheck.results.records import COULD_NOT_CHECK, Finding, Record

_COLOURS = {"error": "red", "warning": "yellow", "unchecked": "cyan", "ok": "green"}
_MAX_ITEMS_IN_FULL = 3  # with more, each gets one line
_MAX_FINDINGS = 5
_MAX_GROUPS = 15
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
        self._groups = Groups()

    def add(self, record: Record) -> None:
        self.summary.add(record)
        self._groups.add(record)

    def lines(self, remarks: Sequence[str] = ()) -> Iterator[str]:
        summary, groups = self.summary, self._groups.ranked()[:_MAX_GROUPS]
        is_brief = self._groups.items > _MAX_ITEMS_IN_FULL
        for group in groups:
            if group.first[0].kind in ("video", "frame-folder") and (is_brief or group.count > 1):
                yield from _video_group(group, is_brief)
            else:
                yield from describe(group.first[0], max_findings=self._max_findings)
                yield from _like_the_first(group)
            yield from [""] * (not is_brief or summary.kind == "sample" or group is groups[-1])
        if is_brief and (ways_out := list(_ways_out(groups))):
            yield from (*ways_out, "")
        if sum(len(group.first) for group in groups) < self._groups.items and summary.kind != "sample":
            causes = summary.ranked_causes()
            yield heading("By cause")
            rows = [
                [f"{count:,}", *cause, summary.effects_of(cause)] for cause, count in causes[:_MAX_GROUPS]
            ]
            yield from table(rows, right_aligned={0})
            yield from [f"  … and {len(causes) - _MAX_GROUPS} rarer ones"] * (len(causes) > _MAX_GROUPS)
            yield ""
        elif unshown := self._groups.items - sum(group.count for group in groups):
            yield from (f"… and {unshown:,} more that fail in other ways; --format jsonl lists all.", "")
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
    yield f"{_coloured(record.status)}  {printable(name)}"
    yield from _finding_lines(record, notes, max_findings)
    yield from _way_out(record, "it")


def _coloured(status: str) -> str:
    return click.style(status, fg=_COLOURS[status], bold=True)


def _video_group(group: Group, is_brief: bool) -> Iterator[str]:
    severity, code, _ = group.likeness
    videos = count_of(group.count, group.first[0].kind.replace("-", " "))
    yield f"{_coloured(severity)}  {heading(code)}, {videos}: {meaning_of(code)}"
    for record in group.first:
        if is_brief:
            own = [f for f in record.findings if (f.cause or f.code) == code and f.severity == severity]
            found = [f for f in record.findings if f.severity != "note"]
            more = f" (+{len(found) - 1} more)" * (len(found) > 1)
            yield f"    {printable(record.path)}: {describe_finding(_most_telling(own)[0])}{more}"
        else:
            yield f"    {printable(record.path)}"
            yield from (f"  {line}" for line in _finding_lines(record, False, _MAX_FINDINGS))
    if group.count > len(group.first):
        yield f"    … and {group.count - len(group.first):,} more"
    if not is_brief:
        yield from _way_out(group.first[0], "the first" if group.count > 1 else "it")
    elif command := _command_of(group):
        yield f"      {command}"


def _command_of(group: Group) -> str:
    return shell_line(group.first[0].fix.command) if group.first[0].fix else ""


def _ways_out(groups: Sequence[Group]) -> Iterator[str]:
    """Said once for all, where each group is shown in brief."""
    if any(map(_command_of, groups)):
        yield "Each ffmpeg command should mend the first video of its group, but is not yet proved."
    if lost := [group.likeness.code for group in groups if _needs_fresh_copy(group.first[0])]:
        yield f"No re-encode can mend {', '.join(dict.fromkeys(lost))}: get fresh copies."


def _like_the_first(group: Group) -> Iterator[str]:
    """A dataset's other samples that fail in the same way."""
    if group.count == 1:
        return
    indices = ", ".join(record.path for record in group.first) + ", …" * (group.count > len(group.first))
    how = printable(group.likeness.detail or group.likeness.code)
    yield f"    {count_of(group.count, 'sample')} fail alike ({how}): {printable(indices)}"
    for file, count in group.files.most_common(_MAX_DETAIL_LINES):
        yield f"      {count:,} opened {printable(file)}"
    if len(group.files) > _MAX_DETAIL_LINES:
        yield "      … and others opened other files; --format jsonl lists all."


def _finding_lines(record: Record, notes: bool, max_findings: int | None) -> Iterator[str]:
    causes = {finding.cause for finding in record.findings if not finding.ignored}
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
            role = "ignored" if finding.ignored else _role(finding.code, found)
            yield f"    {role}: {finding.code}: {printable(finding.message)}"


def _way_out(record: Record, which: str) -> Iterator[str]:
    if record.fix is not None and not record.fix.command:
        yield f"    `vidcheck fix` has a {'lossless remux' if record.fix.lossless else 're-encode'} to try."
    elif record.fix is not None:
        yield f"    this should mend {which}, but is not yet proved:"
        yield f"      {shell_line(record.fix.command)}"
    elif _needs_fresh_copy(record):
        yield "    No re-encode can bring the data back: get a fresh, readable copy."


def _needs_fresh_copy(record: Record) -> bool:
    return any(is_lost_data(f) and f.code != "missing" and not f.ignored for f in record.findings)


def describe_topic(record: Record) -> Iterator[str]:
    """One of `doctor`'s."""
    yield f"{_coloured(record.status)}  {printable(record.path)}"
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
