"""Items that fail alike, of which a report shows only the first few."""

import bisect
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from vidcheck.reports.item_text import needs_fresh_copy
from vidcheck.reports.summary import causes_of
from vidcheck.results.records import MIX, Record

_KEPT_OF_EACH = 5
_MAX_GROUPS = 1000
_MAX_FILES = 1000


class Likeness(NamedTuple):
    severity: str
    code: str
    detail: str  # what else they must share
    has_lost_data: bool


@dataclass
class Group:
    likeness: Likeness
    count: int = 0
    first: list[Record] = field(default_factory=list)
    files: Counter[str] = field(default_factory=Counter)  # that a dataset's failing samples opened last


class Groups:
    def __init__(self) -> None:
        self._groups: dict[Likeness, Group] = {}
        self.items = 0

    def add(self, record: Record) -> None:
        if not (causes := causes_of(record)):
            return
        self.items += 1
        likeness = Likeness(*next(iter(causes)), _detail_of(record), needs_fresh_copy(record))
        if likeness not in self._groups and len(self._groups) >= _MAX_GROUPS:
            return
        group = self._groups.setdefault(likeness, Group(likeness))
        group.count += 1
        bisect.insort(group.first, record, key=_sort_key)
        del group.first[_KEPT_OF_EACH:]
        opened = (record.findings[0].details or {}).get("files")
        if record.kind == "sample" and opened:
            last_opened = opened[-1]
            if last_opened in group.files or len(group.files) < _MAX_FILES:
                group.files[last_opened] += 1

    def ranked(self) -> list[Group]:
        """Return the groups with errors first, and of those the commonest."""
        return sorted(
            self._groups.values(),
            key=lambda g: (g.likeness.severity, g.first[0].kind != MIX, -g.count, _sort_key(g.first[0])),
        )


def _detail_of(record: Record) -> str:
    finding = record.findings[0]
    if record.kind == MIX:
        return record.path
    if record.kind != "sample":
        return ""
    exception = re.match(r"[\w.]+(?=:)", finding.message) if finding.code == "sample-error" else None
    line, when = ((finding.details or {}).get(key) for key in ("line", "when"))
    parts = []
    if exception:
        parts.append(exception[0])
    if line:
        parts.append(f"at {line}")
    if when:
        parts.append(when)
    return ", ".join(parts)


def _sort_key(record: Record) -> str:
    return record.path.zfill(12) if record.kind == "sample" else record.path
