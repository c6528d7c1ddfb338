"""The table's data, as blocks of JSON. A row's details are a block that is parsed only when it is opened."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from vidcheck.curation.readiness import Prospect
from vidcheck.reports.page.details import Details, as_json
from vidcheck.reports.page.kinds import Kind
from vidcheck.results.records import NOT_DECODED, Record
from vidcheck.system.index import Spool
from vidcheck.system.shell import printable

_ROWS_PER_BLOCK = 5000
MAX_GOOD_ROWS = 50_000  # and as many that were only scanned, since a browser cannot open millions


class LeftOut(NamedTuple):
    """The rows of one status that are counted and not shown. They are the last by name."""

    rows: int
    first_path: str


class Table:
    """The rows of the page. It takes all before it gives any, since the counts above are made from them."""

    def __init__(self) -> None:
        self.kinds: Counter[Kind] = Counter()  # in rows
        self.details = Details()
        self._kind_numbers: dict[Kind, int] = {}
        self._blocks: Spool[tuple[str, str]] = Spool(at_a_time=1)
        self._rows: list[list[object]] = []  # those that are in no block yet
        self._count = 0
        self._plain_rows: Counter[str] = Counter()  # by status
        self.left_out: dict[str, LeftOut] = {}  # by status

    def add(
        self, record: Record, kind: Kind, run_dirs: Mapping[str, Path], video_numbers: Sequence[int] = ()
    ) -> int | None:
        """Count a row, and return its number if it is shown. An episode's has those of its videos' rows."""
        self.kinds[kind] += 1
        if _has_nothing_against_it(record, kind):
            self._plain_rows[kind.status] += 1
            if (rows := self._plain_rows[kind.status] - MAX_GOOD_ROWS) > 0:
                first = self.left_out[kind.status].first_path if rows > 1 else record.path
                self.left_out[kind.status] = LeftOut(rows, first)
                return None
        number = self._count
        self._count += 1
        kind_number = self._kind_numbers.setdefault(kind, len(self._kind_numbers))
        self._rows.append([printable(record.path), kind_number, record.frames, *video_numbers])
        if len(self._rows) == _ROWS_PER_BLOCK:
            self._blocks.add((f"rows-{number}", as_json(self._rows)))
            self._rows = []
        if detail := self.details.encode(record, kind.prospect, run_dirs):
            self._blocks.add((f"detail-{number}", detail))
        return number

    def blocks(self) -> Iterator[tuple[str, str]]:
        """Yield the id and the JSON of each block."""
        yield from self._blocks
        yield "rows-last", as_json(self._rows)
        yield "kinds", as_json(msgspec.to_builtins(list(self._kind_numbers)))


def _has_nothing_against_it(record: Record, kind: Kind) -> bool:
    if record.episodes or record.kind == "episode" or kind.causes:
        return False
    if kind.status == "ok":
        return kind.prospect in (Prospect.READY, None)
    return all(fault.code == NOT_DECODED for fault in kind.faults)
