"""The report for a terminal. It stays short however many items fail."""

from collections.abc import Iterator, Sequence

import click

from vidcheck.errors import without_errno
from vidcheck.plumbing.shell import printable, shell_line
from vidcheck.plumbing.wording import count_of, describe_rate
from vidcheck.reports.groups import Group, Groups
from vidcheck.reports.item_text import (
    COLOURS,
    coloured,
    describe,
    describe_finding,
    describe_remedy,
    finding_lines,
    needs_fresh_copy,
    select_main_findings,
)
from vidcheck.reports.own_faults import OwnFaults
from vidcheck.reports.summary import RISK_ADVICE, Summary
from vidcheck.results.catalogue import meaning_of
from vidcheck.results.records import Record, Speed

_MAX_ITEMS_IN_FULL = 3  # with more, each gets one line
_MAX_FINDINGS = 5
_MAX_GROUPS = 15
_MAX_FILES = 5


class TextReport:
    def __init__(self, sample_cutoff: int | None = None, *, shows_all_findings: bool = False) -> None:
        self._max_findings = None if shows_all_findings else _MAX_FINDINGS
        self.summary = Summary(sample_cutoff)
        self._groups, self._own_faults = Groups(), OwnFaults()

    def add(self, record: Record) -> None:
        self.summary.add(record)
        self._groups.add(self._own_faults.take_from(record))

    def lines(self, remarks: Sequence[str] = ()) -> Iterator[str]:
        summary, groups = self.summary, self._groups.ranked()[:_MAX_GROUPS]
        yield from self._own_faults.lines()
        yield from self._describe_groups(groups)
        if sum(len(group.first) for group in groups) < self._groups.items and summary.kind != "sample":
            yield from _tabulate_causes(summary)
        elif unshown := self._groups.items - sum(group.count for group in groups):
            yield from (f"… and {unshown:,} more that fail in other ways; --format jsonl lists all.", "")
        yield from _risk_lines(summary)
        if summary.reasons_not_checked:
            yield heading("Not checked")
            reasons = summary.reasons_not_checked.most_common()
            yield from table(
                [[f"{count:,}", printable(without_errno(reason))] for reason, count in reasons],
                right_aligned={0},
            )
            yield ""
        yield from _loader_lines(summary)
        yield from map(printable, remarks)
        yield totals(summary)

    def _describe_groups(self, groups: Sequence[Group]) -> Iterator[str]:
        is_brief = self._groups.items > _MAX_ITEMS_IN_FULL
        for group in groups:
            if group.first[0].kind in ("video", "frame-folder") and (is_brief or group.count > 1):
                yield from _describe_video_group(group, is_brief)
            else:
                yield from describe(group.first[0], max_findings=self._max_findings)
                yield from _describe_similar_samples(group)
            if not is_brief or self.summary.kind == "sample" or group is groups[-1]:
                yield ""
        if is_brief and (remedies := list(_summarise_remedies(groups))):
            yield from (*remedies, "")


def _tabulate_causes(summary: Summary) -> Iterator[str]:
    causes = summary.ranked_causes()
    yield heading("By cause")
    rows = [[f"{count:,}", *cause, summary.effects_of(cause)] for cause, count in causes[:_MAX_GROUPS]]
    yield from table(rows, right_aligned={0})
    if len(causes) > _MAX_GROUPS:
        yield f"  … and {len(causes) - _MAX_GROUPS} rarer ones"
    yield ""


def _risk_lines(summary: Summary) -> Iterator[str]:
    if not summary.risks:
        return
    yield heading("Risky traits: decode these next")
    for code, count in summary.ranked_risks():
        examples = summary.risk_examples[code]
        yield f"  {code}, {count_of(count, 'video')}: {meaning_of(code)}"
        yield from (f"    {printable(f'{path}: {message}')}" for path, message in examples)
        if count > len(examples):
            yield f"    … and {count - len(examples):,} more"
    yield f"  {RISK_ADVICE}"
    yield ""


def totals(summary: Summary) -> str:
    counts = [
        click.style(f"{summary.statuses[status]:,} {status}", fg=colour)
        for status, colour in COLOURS.items()
        if summary.statuses[status]
    ]
    if not counts:
        return "Nothing was checked."
    line = f"{count_of(summary.total, summary.kind.replace('-', ' '))}: {', '.join(counts)}"
    if summary.mixes["error"]:
        line += f"; together, {count_of(summary.mixes['error'], 'failure')}"
    return line


def _describe_video_group(group: Group, is_brief: bool) -> Iterator[str]:
    severity, code, _ = group.likeness
    videos = count_of(group.count, group.first[0].kind.replace("-", " "))
    yield f"{coloured(severity)}  {heading(code)}, {videos}: {meaning_of(code)}"
    for record in group.first:
        if is_brief:
            own = [f for f in record.findings if (f.cause or f.code) == code and f.severity == severity]
            found = [f for f in record.findings if f.severity != "note"]
            more = f" (+{len(found) - 1} more)" if len(found) > 1 else ""
            yield f"    {printable(record.path)}: {describe_finding(select_main_findings(own)[0])}{more}"
        else:
            yield f"    {printable(record.path)}"
            yield from (f"  {line}" for line in finding_lines(record, False, _MAX_FINDINGS))
    if group.count > len(group.first):
        yield f"    … and {group.count - len(group.first):,} more"
    if not is_brief:
        yield from describe_remedy(group.first[0], "the first")
    elif command := _command_of(group):
        yield f"      {command}"


def _command_of(group: Group) -> str:
    return shell_line(group.first[0].fix.command) if group.first[0].fix else ""


def _summarise_remedies(groups: Sequence[Group]) -> Iterator[str]:
    """Yield the remedies once for all groups, for a report that shows each in brief."""
    if any(map(_command_of, groups)):
        yield "Each ffmpeg command should mend the first video of its group, but is not yet proved."
    if lost := [group.likeness.code for group in groups if needs_fresh_copy(group.first[0])]:
        yield f"No re-encode can mend {', '.join(dict.fromkeys(lost))}: get fresh copies."


def _describe_similar_samples(group: Group) -> Iterator[str]:
    """Yield the lines on a dataset's other samples that fail as the group's first does."""
    if group.count == 1:
        return
    indices = ", ".join(record.path for record in group.first)
    if group.count > len(group.first):
        indices += ", …"
    how = printable(group.likeness.detail or group.likeness.code)
    yield f"    {count_of(group.count, 'sample')} fail alike ({how}): {printable(indices)}"
    for file, count in group.files.most_common(_MAX_FILES):
        yield f"      {count:,} opened {printable(file)}"
    if len(group.files) > _MAX_FILES:
        yield "      … and others opened other files; --format jsonl lists all."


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
    if not summary.outcomes:
        return
    seen = summary.outcomes_seen()
    header = ["", "version", "device", *seen, *(["frames/s", "clips/s"] if summary.speeds else [])]
    rows = []
    for key, counts in summary.outcomes.items():
        row = [printable(text or "-") for text in (key.id, key.version, key.ran_on)]
        row += [f"{counts[outcome]:,}" for outcome in seen]
        if summary.speeds:
            speed = summary.speeds.get(key, Speed())
            row += [describe_rate(speed.frames_per_second), describe_rate(speed.clips_per_second)]
        rows.append(row)
    yield heading("Loaders")
    yield from table([header, *rows], right_aligned=set(range(3, len(header))))
    yield ""
