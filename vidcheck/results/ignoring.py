"""Findings that the user has accepted. Each becomes a note, so that nothing else need know of them."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.results.catalogue import catalogue
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Finding, Record, with_findings
from vidcheck.system.wording import did_you_mean


def require_ignorable(codes: Iterable[str]) -> None:
    """Raise UsageError for a code that does not exist, or that may not be ignored."""
    for code in codes:
        if code in (COULD_NOT_CHECK, NOT_DECODED):
            raise UsageError(f"{code} cannot be ignored, since the video would pass unchecked; use --exclude")
        if code not in catalogue():
            raise UsageError(f"there is no finding {code!r}.{did_you_mean(code, catalogue())}")


def with_ignored(record: Record, codes: Collection[str]) -> Record:
    """Return the record with just those findings ignored whose code or cause is among these."""

    def judged(finding: Finding) -> Finding:
        severity = finding.ignored or finding.severity
        if severity != "note" and (finding.code in codes or finding.cause in codes):
            return replace(finding, severity="note", ignored=severity)
        return replace(finding, severity=severity, ignored=None) if finding.ignored else finding

    findings = tuple(map(judged, record.findings))
    return record if findings == record.findings else with_findings(record, findings)
