"""The table's data, as blocks of JSON. A row's details are a block that is parsed only when it is opened."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from vidcheck.reports.page.details import Details, as_json
from vidcheck.reports.page.kinds import Kind
from vidcheck.results.records import Record
from vidcheck.system.shell import printable

_ROWS_PER_BLOCK = 5000


class Table:
    """The rows of the page. It takes all before it gives any, since the counts above are made from them."""

    def __init__(self) -> None:
        self.kinds: Counter[Kind] = Counter()  # in rows
        self.details = Details()
        self._kind_numbers: dict[Kind, int] = {}
        self._blocks: list[tuple[str, str]] = []
        self._rows: list[list[object]] = []  # those that are in no block yet
        self._count = 0

    def add(
        self, record: Record, kind: Kind, run_dirs: Mapping[str, Path], video_numbers: Sequence[int] = ()
    ) -> int:
        """Add a row, and return its number. An episode's row has the numbers of its videos' rows."""
        number = self._count
        self._count += 1
        self.kinds[kind] += 1
        kind_number = self._kind_numbers.setdefault(kind, len(self._kind_numbers))
        self._rows.append([printable(record.path), kind_number, record.frames, *video_numbers])
        if len(self._rows) == _ROWS_PER_BLOCK:
            self._blocks.append((f"rows-{number}", as_json(self._rows)))
            self._rows = []
        if detail := self.details.encode(record, kind.prospect, run_dirs):
            self._blocks.append((f"detail-{number}", detail))
        return number

    def blocks(self) -> Iterator[tuple[str, str]]:
        """Yield the id and the JSON of each block."""
        yield from self._blocks
        yield "rows-last", as_json(self._rows)
        yield "kinds", as_json(msgspec.to_builtins(list(self._kind_numbers)))
