"""All that the table shows of a row or filters it by, but for its path and its length."""

from typing import Literal, NamedTuple

import msgspec

from vidcheck.curation.readiness import Prospect
from vidcheck.reports.summary import causes_of, risks_of
from vidcheck.results.assessment import Blocker, assess, first_blocking
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Finding, LoaderResult, Record
from vidcheck.system.shell import printable

# The two sorts of row, as the page's address names them.
ITEMS, EPISODES = "items", "episodes"

UNCHECKED_CODES = (COULD_NOT_CHECK, NOT_DECODED)

LoaderOutcome = Literal["right", "faulty", "not checked"]


class FindingKind(NamedTuple):
    """A finding, without what differs from one video to the next."""

    code: str
    loader: str  # empty for a finding about the file
    basis: str
    severity: str


class Kind(msgspec.Struct, frozen=True, kw_only=True):
    """The attributes by which the page counts and filters a row. Most rows share them with many others."""

    unit: str
    status: str
    prospect: Prospect | None
    step: str
    causes: tuple[tuple[str, str], ...]  # severity and code
    effects: tuple[str, ...]  # labels, which are only shown
    faults: tuple[FindingKind, ...]
    outcomes: tuple[tuple[str, LoaderOutcome], ...]  # by loader


def kind_of(record: Record, unit: str, prospect: Prospect | None, step: str) -> Kind:
    """Return the kind of a record's row."""
    causes = causes_of(record)
    faults = {
        FindingKind(finding.code, printable(finding.loader or ""), finding.basis, finding.severity)
        for finding in record.findings
        if is_fault(finding)
    }
    return Kind(
        unit=unit,
        status=record.status,
        prospect=prospect,
        step=step,
        causes=(*causes, *(("note", code) for code in risks_of(record))),
        effects=tuple(sorted({effect for effects in causes.values() for effect in effects})),
        faults=tuple(sorted(faults)),
        outcomes=tuple((printable(result.id), _outcome_of(result, record)) for result in record.loaders),
    )


def is_fault(finding: Finding) -> bool:
    """Return whether a finding is more than a trait. One that the user ignores did still happen."""
    is_unchecked = assess(finding).blocker is Blocker.UNCHECKED
    return finding.severity != "note" or finding.ignored is not None or is_unchecked


def _outcome_of(result: LoaderResult, record: Record) -> LoaderOutcome:
    """Return what a loader's read of a video came to. Only a read that was checked in full can be right."""
    seen = [finding for finding in record.findings if finding.basis == "observed"]
    if any(found.loader == result.id and "error" in (found.severity, found.ignored) for found in seen):
        return "faulty"
    its_own = (found for found in seen if found.loader in (None, result.id))
    if first_blocking(its_own, Blocker.UNCHECKED) or result.outcome == "unavailable":
        return "not checked"
    return "right" if result.outcome == "agrees" else "faulty"
