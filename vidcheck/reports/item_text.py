"""One item as text: what is wrong with it, why, and what to run."""

from collections.abc import Iterator, Sequence

import click

from vidcheck.errors import without_errno
from vidcheck.reports.summary import label_of
from vidcheck.results.assessment import Cure, assess
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import COULD_NOT_CHECK, Finding, Fix, Record
from vidcheck.system.shell import printable, shell_line

COLOURS = {"error": "red", "warning": "yellow", "unchecked": "cyan", "ok": "green"}
_MAX_DETAIL_LINES = 5
_DETAIL_TITLES = {
    "line": "at",
    "source": "code",
    "raised_as": "raised as",
    "printed": "printed",
    "files": "opened",
    "command": "run",
}


def describe(record: Record, *, notes: bool = False, max_findings: int | None = None) -> Iterator[str]:
    """Yield the lines on one item: what is wrong, why, and what to run."""
    name = f"index {record.path}" if record.kind == "sample" and record.path.isdigit() else record.path
    yield f"{coloured(record.status)}  {printable(name)}"
    yield from finding_lines(record, notes, max_findings)
    yield from describe_remedy(record)


def coloured(status: str) -> str:
    return click.style(status, fg=COLOURS[status], bold=True)


def finding_lines(record: Record, notes: bool, max_findings: int | None) -> Iterator[str]:
    found = [f for f in record.findings if f.severity != "note" or f.code == COULD_NOT_CHECK]
    shown = select_main_findings(found)[:max_findings] if max_findings else found
    for finding in shown:
        yield f"    {describe_finding(finding)}"
        if record.kind != "frame-folder":  # whose message already names the files
            yield from _detail_lines(finding)
    said = set(map(label_of, shown))
    if others := [label for label in dict.fromkeys(map(label_of, found)) if label not in said]:
        yield f"    also: {', '.join(others)}"
    yield from _describe_notes(record, found, notes)


def _describe_notes(record: Record, found: Sequence[Finding], shows_all: bool) -> Iterator[str]:
    """Yield a line for each note that explains one of `found`, or for every note."""
    causes = {finding.cause for finding in record.findings if not finding.ignored}
    for finding in record.findings:
        if finding not in found and (shows_all or finding.code in causes):
            role = "ignored" if finding.ignored else _name_role(finding.code, found)
            yield f"    {role}: {finding.code}: {printable(finding.message)}"


def command_line(fix: Fix) -> str:
    """Return a suggested command for a shell, with a comment on what its copy would lose."""
    return shell_line(fix.command) + (f"  # loses: {', '.join(fix.loses)}" if fix.loses else "")


def describe_remedy(record: Record) -> Iterator[str]:
    """Yield the lines that say how an item can be mended, or that it cannot."""
    if record.fix is not None and not record.fix.command:
        yield f"    `vidcheck fix` has a {'lossless remux' if record.fix.lossless else 're-encode'} to try."
    elif record.fix is not None:
        yield "    this should mend it, but is not yet proved:"
        yield f"      {command_line(record.fix)}"
    elif needs_fresh_copy(record) and all(
        one.basis == "predicted" for one in record.findings if one.severity != "note"
    ):
        yield "    It is probably damaged. A full check says whether it is."
    elif needs_fresh_copy(record):
        yield "    No re-encode can bring the data back: get a fresh, readable copy."


def needs_fresh_copy(record: Record) -> bool:
    return any(assess(f).cure is Cure.FRESH_COPY and f.code != "missing" for f in record.findings)


def describe_topic(record: Record) -> Iterator[str]:
    """Yield the lines on one of the topics that `doctor` examines."""
    yield f"{coloured(record.status)}  {printable(record.path)}"
    for finding in record.findings:
        yield f"    {printable(finding.message) if finding.code == 'fact' else describe_finding(finding)}"
        yield from _detail_lines(finding)


def _name_role(trait: str, found: Sequence[Finding]) -> str:
    """Return the word that introduces a trait.

    One that explains only a warning must not read as the cause of an error above it.
    """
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


def select_main_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings worth showing where room is short.

    Of a damaged file that is the damage, since loaders must then fail, and the line at which a job hides
    that. Of a forecast it is the first finding.
    """
    damage = [finding for finding in findings if is_damage(finding.code) and finding.severity == "error"]
    predictions = {finding.loader: finding for finding in findings[::-1] if finding.basis == "predicted"}
    kept = [finding for finding in findings if finding.basis == "observed" or finding in predictions.values()]
    return damage + [one for one in kept if one.code == "swallowed-error"] if damage else kept


def describe_finding(finding: Finding) -> str:
    loader = f" [{finding.loader}]" if finding.loader and finding.basis == "observed" else ""
    return click.style(label_of(finding), fg=COLOURS.get(finding.severity)) + printable(
        f"{loader}: {without_errno(finding.message)}"
    )
