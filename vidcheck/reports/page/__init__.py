"""One HTML page that needs no other file. Users' text reaches it only as JSON, and is shown only as text."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import msgspec

import vidcheck
from vidcheck.plumbing.shell import printable, shell_line
from vidcheck.reports.summary import Summary, causes_of, label_of
from vidcheck.results.catalogue import catalogue, is_lost_data, meaning_of
from vidcheck.results.evidence import read_evidence
from vidcheck.results.records import Record

# Past these a page gets slow to open and too large to send. Every item still has its row.
_EVIDENCE_BYTES = 24 << 20
_DETAIL_BYTES = 16 << 20
_ROWS_PER_BLOCK = 5000

_HERE = Path(__file__).parent


def page_pieces(
    records: Iterable[tuple[Record, Path]], summary: Summary, remarks: Sequence[str]
) -> Iterator[str]:
    """`records` come with their run folders."""
    script = (_HERE / "page.js").read_text()
    template = jinja2.Environment(autoescape=True).from_string((_HERE / "page.html").read_text())
    return template.generate(
        summary=summary,
        outcomes=summary.outcomes_seen(),
        remarks=remarks,
        meaning_of=meaning_of,
        printable=printable,
        version=vidcheck.__version__,
        style=(_HERE / "page.css").read_text(),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        advice=_as_json({code: entry.advice for code, entry in catalogue().items()}),
        blocks=_Blocks().of(records),
    )


class _Blocks:
    """Details are blocks of their own, which the page parses only when a row is opened."""

    def __init__(self) -> None:
        self._evidence_bytes = self._detail_bytes = 0

    def of(self, records: Iterable[tuple[Record, Path]]) -> Iterator[tuple[str, str]]:
        rows = []
        for number, (record, run_dir) in enumerate(records):
            causes = causes_of(record)
            effects = sorted({effect for effects in causes.values() for effect in effects})
            loaders = [
                f"{result.id} {result.outcome}" for result in record.loaders if result.outcome != "agrees"
            ]
            cells = [
                record.path,
                record.status,
                " ".join(cause.code for cause in causes),
                ", ".join(effects),
                ", ".join(loaders),
            ]
            rows.append([*map(printable, cells), record.frames])
            is_plain = record.status == "ok" or all(
                finding.code == "not-decoded" for finding in record.findings
            )
            # Warnings must not use up the room that errors need.
            if not is_plain and self._detail_bytes < _DETAIL_BYTES / (1 if record.status == "error" else 2):
                yield f"detail-{number}", self._detail(record, run_dir)
            if len(rows) == _ROWS_PER_BLOCK:
                yield f"rows-{number}", _as_json(rows)
                rows = []
        yield "rows-last", _as_json(rows)

    def _detail(self, record: Record, run_dir: Path) -> str:
        findings = [
            [finding.severity, label_of(finding), printable(finding.loader or ""), printable(finding.message)]
            for finding in record.findings
        ]
        detail: dict[str, Any] = {
            "findings": findings,
            "command": shell_line(record.fix.command) if record.fix else None,
            "isGone": any(map(is_lost_data, record.findings)),
            "lacksEvidence": False,
        }
        self._detail_bytes += len(_as_json(detail))
        detail["evidence"] = []
        for result in (result for result in record.loaders if result.evidence):
            has_room = self._evidence_bytes < _EVIDENCE_BYTES
            if not has_room or (found := read_evidence(run_dir, result.evidence or "")) is None:
                detail["lacksEvidence"] = True
                continue
            pictures = [base64.b64encode(jpeg).decode() for jpeg in found[1]]
            detail["evidence"].append(
                {"loader": printable(result.id), "pictures": pictures, **msgspec.to_builtins(found[0])}
            )
            self._evidence_bytes += len(_as_json(detail["evidence"][-1]))
        return _as_json(detail)


def _as_json(value: object) -> str:
    """Safe inside a script element."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")
