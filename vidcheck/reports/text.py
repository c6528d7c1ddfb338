"""The report for a terminal. It stays short however many items fail."""

from collections.abc import Iterable, Iterator, Sequence

import click

from vidcheck.errors import without_errno
from vidcheck.reports.group_text import describe_briefly, describe_in_full
from vidcheck.reports.groups import Groups
from vidcheck.reports.item_text import COLOURS
from vidcheck.reports.loader_names import with_release_names
from vidcheck.reports.own_faults import OwnFaults
from vidcheck.reports.summary import RISK_ADVICE, Summary
from vidcheck.results.catalogue import meaning_of
from vidcheck.results.records import Record, Speed
from vidcheck.system.shell import printable
from vidcheck.system.wording import count_of, describe_rate

_MAX_ITEMS_IN_FULL = 3  # with more, each gets one line
_MAX_FINDINGS = 5
_MAX_GROUPS = 15


class TextReport:
    def __init__(
        self, sample_cutoff: int | None = None, *, shows_all_findings: bool = False, is_verbose: bool = False
    ) -> None:
        self.is_verbose = is_verbose
        self._max_findings = None if shows_all_findings else _MAX_FINDINGS
        self.summary = Summary(sample_cutoff)
        self._groups, self._own_faults = Groups(), OwnFaults()

    def add(self, record: Record) -> None:
        record = with_release_names(record)
        self.summary.add(record)
        if record.findings:
            self._groups.add(self._own_faults.take_from(record))

    def lines(self, remarks: Sequence[str] = (), conclusion: Iterable[str] = ()) -> Iterator[str]:
        """Yield the findings, the loaders, these remarks, the totals, and last this conclusion."""
        summary, groups = self.summary, self._groups.ranked()[:_MAX_GROUPS]
        yield from self._own_faults.fault_lines()
        is_brief = self._groups.items > _MAX_ITEMS_IN_FULL
        if is_brief and summary.kind != "sample":
            yield from describe_briefly(groups)
        else:
            yield from describe_in_full(groups, self._max_findings)
        habits = list(self._own_faults.habit_lines(shows_examples=not is_brief))
        if habits or (is_brief and summary.kind != "sample"):
            yield from (*habits, "")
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
        only_loader = None if self.is_verbose else _only_loader(summary)
        if only_loader is None:
            yield from _loader_lines(summary)
        yield from map(printable, remarks)
        yield totals(summary) + (printable(f", through {only_loader}") if only_loader else "")
        yield from map(printable, conclusion)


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


def _only_loader(summary: Summary) -> str | None:
    """Describe the run's loader if it has only one, and that always agreed. A table would say no more."""
    if len(summary.outcomes) != 1 or summary.outcomes_seen() != ["agrees"]:
        return None
    (key,) = summary.outcomes
    name = " ".join(
        filter(None, [key.id.removesuffix(f" {key.version}").removesuffix(f"@{key.version}"), key.version])
    )
    return f"{name} on the {key.device.upper()}" if key.device else name


def _loader_lines(summary: Summary) -> Iterator[str]:
    if not summary.outcomes:
        return
    seen = summary.outcomes_seen()
    header = ["Loaders", "version", "device", *seen, *(["frames/s", "clips/s"] if summary.speeds else [])]
    rows = []
    for key, counts in summary.outcomes.items():
        name = key.id.removesuffix(f" {key.version}")
        row = [printable(text or "-") for text in (name, key.version, key.ran_on)]
        row += [f"{counts[outcome]:,}" for outcome in seen]
        if summary.speeds:
            speed = summary.speeds.get(key, Speed())
            row += [describe_rate(speed.frames_per_second), describe_rate(speed.clips_per_second)]
        rows.append(row)
    titles, *lines = table([header, *rows], right_aligned=set(range(3, len(header))))
    yield from (heading(titles), *lines)
    yield ""
