"""What went into a destination and what did not, counted as it is written."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from vidcheck.results.decisions import Decision, Drop, Keep, Reason
from vidcheck.system.index import Index
from vidcheck.system.shell import as_cell, printable

# The user asked for the first, and the second has its cause in another line.
_NO_FAULT = (Reason.TOO_SHORT, Reason.PARTNER)


@dataclass
class Outcome:
    """The totals count videos, or episodes for a LeRobot dataset."""

    kept: int = 0
    mended: int = 0
    left_out: Index[str, Drop] = field(default_factory=Index)  # by key
    also_left_out: Index[str, Drop] = field(default_factory=Index)  # rows, and files that are not counted
    archives_left_out: list[str] = field(default_factory=list)  # of which nothing is kept
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # why the destination is not ready as it stands

    def count(self, key: str, decision: Decision) -> None:
        if isinstance(decision, Drop):
            self.left_out.add(key, decision)
        elif isinstance(decision, Keep):
            self.kept += 1
        else:
            self.mended += 1

    @property
    def without_verdict(self) -> int:
        """How many things are left out that may well be healthy."""
        return sum(drop.lacks_verdict for _, drop in self._all_left_out())

    @property
    def has_faults(self) -> bool:
        return bool(self.warnings) or any(drop.reason not in _NO_FAULT for _, drop in self._all_left_out())

    def write_left_out(self, output: BinaryIO) -> None:
        """Write a line with a name and a reason for each thing that is left out."""
        for key, drop in self._all_left_out():
            output.write(f"{_cell(key)}\t{_cell(str(drop))}\n".encode())

    def _all_left_out(self) -> Iterator[tuple[str, Drop]]:
        for key, (*_, drop) in itertools.chain(self.left_out.by_key(), self.also_left_out.as_added()):
            yield key, drop


def _cell(text: str) -> str:
    """Return text that stays text, also in a spreadsheet that splits lines at commas or semicolons."""
    shown = as_cell(text)
    if '"' in shown or any(as_cell(part) != printable(part) for part in shown.replace(";", ",").split(",")):
        return '"' + shown.replace('"', '""') + '"'
    return shown
