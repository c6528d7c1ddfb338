"""Groups of items that fail alike, as text: in full if there are few, and else in a line for each item."""

import re
import textwrap
from collections.abc import Iterator, Sequence

import click

from vidcheck.reports.groups import Group
from vidcheck.reports.item_text import (
    coloured,
    command_line,
    describe,
    describe_finding,
    describe_remedy,
    finding_lines,
    select_main_findings,
)
from vidcheck.results.catalogue import meaning_of
from vidcheck.results.records import Record
from vidcheck.system.shell import printable
from vidcheck.system.wording import count_of

_COLUMNS = 120
_MIN_MESSAGE_COLUMNS = 50  # a path is never cut, so a long one makes the line longer
_MAX_FILES = 5
_KINDS_WITH_CAUSES = ("video", "frame-folder")


def describe_in_full(groups: Sequence[Group], max_findings: int | None) -> Iterator[str]:
    """Yield each group's items with all their main findings, and a blank line after each group."""
    for group in groups:
        if group.first[0].kind in _KINDS_WITH_CAUSES and group.count > 1:
            yield _heading_of(group)
            for record in group.first:
                yield f"    {printable(record.path)}"
                yield from (f"  {line}" for line in finding_lines(record, False, max_findings))
                if record is group.first[0] and record.fix:
                    yield from (f"  {line}" for line in describe_remedy(record))
            if not group.first[0].fix:
                yield from describe_remedy(group.first[0])
        else:
            yield from describe(group.first[0], max_findings=max_findings)
            yield from _describe_similar_samples(group)
        yield ""


def describe_briefly(groups: Sequence[Group]) -> Iterator[str]:
    """Yield a line for each of the groups' first items. All that need a fresh copy come under one heading."""
    lost = [one for one in groups if one.likeness.has_lost_data and one.likeness.severity == "error"]
    for group in groups:
        if group.first[0].kind not in _KINDS_WITH_CAUSES:
            yield from describe(group.first[0], max_findings=1)
        elif group not in lost:
            yield _heading_of(group)
            yield from _item_lines(group, "more")
        elif group is lost[0]:
            videos = count_of(sum(one.count for one in lost), "video")
            advice = "No re-encode can bring the data back, so get fresh copies."
            title = click.style("damaged", bold=True)
            yield f"{coloured(group.likeness.severity)}  {title}, {videos}: {advice}"
            for one in lost:
                yield from _item_lines(one, f"more ({one.likeness.code})")
    if any(group.first[0].fix and group.first[0].fix.command for group in groups):
        yield "Each ffmpeg command should mend the video above it, but is not yet proved."


def _heading_of(group: Group) -> str:
    code, items = group.likeness.code, count_of(group.count, group.first[0].kind.replace("-", " "))
    return f"{coloured(group.likeness.severity)}  {click.style(code, bold=True)}, {items}: {meaning_of(code)}"


def _item_lines(group: Group, more: str) -> Iterator[str]:
    for record in group.first:
        yield _item_line(record, group)
        if record is group.first[0] and record.fix and record.fix.command:
            yield f"      {command_line(record.fix)}"
    if group.count > len(group.first):
        yield f"    … and {group.count - len(group.first):,} {more}"


def _item_line(record: Record, group: Group) -> str:
    """Return an item's path and the main finding that puts it in its group, cut to fit the screen."""
    found = [finding for finding in record.findings if finding.severity != "note"]
    own = [
        f for f in found if (f.severity, f.cause or f.code) == (group.likeness.severity, group.likeness.code)
    ]
    name, _, message = describe_finding(select_main_findings(own)[0]).partition(": ")
    start = f"    {printable(record.path)}: {name}: "
    others = f" (+{len(found) - 1} more)" if len(found) > 1 else ""
    columns = max(_COLUMNS - len(click.unstyle(start)), _MIN_MESSAGE_COLUMNS)
    first_clause = re.split(r"; | \(", message)[0]
    for text in (message + others, first_clause + others):
        if len(text) <= columns:
            return start + text
    return start + textwrap.shorten(message, columns, placeholder=" …")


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
