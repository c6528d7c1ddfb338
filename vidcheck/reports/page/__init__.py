"""One HTML page that needs no other file. Users' text reaches it only as JSON, and is shown only as text."""

import base64
import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import msgspec

import vidcheck
from vidcheck.plumbing.shell import printable, shell_line
from vidcheck.plumbing.wording import first_few
from vidcheck.reports.summary import RISK_ADVICE, Summary, causes_of, cautions_of, label_of, risks_of
from vidcheck.results.catalogue import OUTCOME_MEANINGS, catalogue, is_lost_data, meaning_of
from vidcheck.results.evidence import read_evidence
from vidcheck.results.records import Record
from vidcheck.run.merged import MergedRuns

# Past these a page gets slow to open and too large to send. Every item still has its row.
_EVIDENCE_BYTES = 24 << 20
_DETAIL_BYTES = 16 << 20
_ROWS_PER_BLOCK = 5000

_HERE = Path(__file__).parent


def page_pieces(runs: MergedRuns, summary: Summary, remarks: Sequence[str]) -> Iterator[str]:
    script = "".join((_HERE / name).read_text(encoding="utf-8") for name in ("detail.js", "page.js"))
    template = jinja2.Environment(autoescape=True).from_string((_HERE / "page.html").read_text())
    loaders = _count_by_loader(summary)
    seen = {outcome for _, counts in loaders.values() for outcome in counts}
    corpus, date = runs.root, None
    if runs.manifests:
        manifest = runs.manifests[-1]
        date = time.strftime("%Y-%m-%d at %H:%M UTC", time.gmtime(manifest.started_at_ns / 1e9))
        if manifest.lists:
            corpus += f" ({first_few(sorted(set(manifest.sources)), 3)})"
    return template.generate(
        summary=summary,
        statuses=summary.statuses + summary.mixes,
        loaders=loaders,
        outcomes={outcome: meaning for outcome, meaning in OUTCOME_MEANINGS.items() if outcome in seen},
        corpus=corpus,
        date=date,
        remarks=remarks,
        risk_advice=RISK_ADVICE,
        meaning_of=meaning_of,
        printable=printable,
        version=vidcheck.__version__,
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        catalogue=_as_json({code: [entry.meaning, entry.advice] for code, entry in catalogue().items()}),
        blocks=_Blocks().of(runs.with_run_dirs()),
    )


def _count_by_loader(summary: Summary) -> dict[str, tuple[str, Counter[str]]]:
    """Return by loader its versions and devices, and how many items have each outcome or caution."""
    ran_as: dict[str, list[str]] = defaultdict(list)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for key, outcomes in summary.outcomes.items():
        ran_as[key.id].append(" ".join(filter(None, [key.version, key.ran_on])))
        counts[key.id] += outcomes
    for (loader_id, caution), count in sorted(summary.cautions.items()):
        counts[loader_id][caution] = count
    return {
        loader_id: (", ".join(ran_as[loader_id]) or "did not run", counts[loader_id]) for loader_id in counts
    }


def _kind_of(record: Record) -> str:
    """Return as JSON all that the table shows or filters by, but for the path and the length."""
    causes = causes_of(record)
    loaders = [*((result.id, result.outcome) for result in record.loaders), *sorted(cautions_of(record))]
    return _as_json(
        {
            "status": record.status,
            "causes": [*causes, *(("note", code) for code in risks_of(record))],
            "effects": sorted({effect for effects in causes.values() for effect in effects}),
            "loaders": [(printable(loader_id), outcome) for loader_id, outcome in loaders],
        }
    )


class _Blocks:
    """Writes the page's data. Each item's details are a block that is parsed only when its row is opened."""

    def __init__(self) -> None:
        self._evidence_bytes = self._detail_bytes = 0

    def of(self, records: Iterable[tuple[Record, Path]]) -> Iterator[tuple[str, str]]:
        rows = []
        kinds: dict[str, int] = {}
        for number, (record, run_dir) in enumerate(records):
            rows.append(
                [printable(record.path), kinds.setdefault(_kind_of(record), len(kinds)), record.frames]
            )
            is_plain = record.status == "ok" or all(
                finding.code == "not-decoded" for finding in record.findings
            )
            # Warnings must not use up the room that errors need.
            if not is_plain and self._detail_bytes < _DETAIL_BYTES / (1 if record.status == "error" else 2):
                yield f"detail-{number}", self._encode_detail(record, run_dir)
            if len(rows) == _ROWS_PER_BLOCK:
                yield f"rows-{number}", _as_json(rows)
                rows = []
        yield "rows-last", _as_json(rows)
        yield "kinds", f"[{','.join(kinds)}]"

    def _encode_detail(self, record: Record, run_dir: Path) -> str:
        findings = [
            [
                finding.severity,
                f"ignored {label_of(finding)}" if finding.ignored else label_of(finding),
                printable(finding.loader or ""),
                printable(finding.message),
            ]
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
    """Return JSON that is safe inside a script element."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")
