"""What an opened row shows beyond its kind: findings, plots and pictures, as far as there is room."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from vidcheck.curation.readiness import Prospect
from vidcheck.reports.item_text import command_line
from vidcheck.reports.page.code_spans import split_message
from vidcheck.reports.summary import label_of
from vidcheck.results.evidence import read_evidence
from vidcheck.results.records import NOT_DECODED, Finding, Record
from vidcheck.system.shell import printable

# Past these a page gets slow to open and too large to send. Every item still has its row and its next step.
_EVIDENCE_BYTES = 24 << 20
_DETAIL_BYTES = 16 << 20

# With any other, a command that mends the file would contradict the next step.
_PROSPECTS_WITH_COMMAND = (Prospect.MENDABLE, None)


class Details:
    """Encodes the details of one row after another, until the page is full."""

    def __init__(self) -> None:
        self._evidence_bytes = self._detail_bytes = 0
        self.is_abridged = False

    def encode(self, record: Record, prospect: Prospect | None, run_dirs: Mapping[str, Path]) -> str | None:
        """Return a record's details as JSON, or None if it has none or there is no room for them."""
        if record.status == "ok" or all(finding.code == NOT_DECODED for finding in record.findings):
            return None
        # Warnings must not use up the room that errors need.
        room_bytes = _DETAIL_BYTES if record.status == "error" else _DETAIL_BYTES // 2
        if self._detail_bytes >= room_bytes:
            self.is_abridged = True
            return None
        detail: dict[str, Any] = {"findings": list(map(_describe_finding, record.findings))}
        if record.fix and prospect in _PROSPECTS_WITH_COMMAND:
            detail["command"] = command_line(record.fix)
        self._detail_bytes += len(as_json(detail))
        stored = [
            self._read(one.id, one.evidence, run_dirs[one.id]) for one in record.loaders if one.evidence
        ]
        return as_json({**detail, "evidence": list(filter(None, stored)), "lacksEvidence": None in stored})

    def _read(self, loader_id: str, relative: str, run_dir: Path) -> dict[str, Any] | None:
        """Return a loader's plot and pictures, or None if they are gone or there is no room for them."""
        if self._evidence_bytes >= _EVIDENCE_BYTES:
            self.is_abridged = True
            return None
        if (found := read_evidence(run_dir, relative)) is None:
            return None
        evidence, jpegs = found
        pictures = [base64.b64encode(jpeg).decode() for jpeg in jpegs]
        shown = {"loader": printable(loader_id), "pictures": pictures, **msgspec.to_builtins(evidence)}
        self._evidence_bytes += len(as_json(shown))
        return shown


def _describe_finding(finding: Finding) -> list[object]:
    label = f"ignored {label_of(finding)}" if finding.ignored else label_of(finding)
    message = printable(finding.message)
    parts = [message] if finding.loader else split_message(message)  # a loader's words are never ours
    return [finding.severity, finding.code, label, printable(finding.loader or ""), parts]


def as_json(value: object) -> str:
    """Return JSON that is safe inside a script element."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")
