"""The user's own list, with only its good rows or only its bad ones."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from vidcheck.curation.curator import Curator
from vidcheck.curation.decisions import Decision, Drop, Reason, Replace
from vidcheck.curation.lists import RunList, open_run_list
from vidcheck.errors import UsageError
from vidcheck.sources.addresses import Address
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.rows import ListFormat, Row

_GOOD, _SWAPPED, _NO_VIDEO = "good", "good, with a fixed file", "with no video, kept"


class CleanList:
    def __init__(self, curator: Curator, wants_good: bool) -> None:
        self._curator, self._wants_good = curator, wants_good
        self._tally: Counter[str] = Counter()
        self._notes: list[str] = []
        self._rows_written = 0

    @property
    def has_swapped(self) -> bool:
        """Whether a mended file stands in any good row."""
        return self._tally[_SWAPPED] > 0

    def write(self, output: BinaryIO, source: str | None) -> None:
        """Write the list that is called `source`, or the run's only one, or else a path on each line."""
        run_list = self._chosen_list(source)
        if run_list is not None and run_list.path is not None:
            if run_list.has_changed:
                self._notes.append(
                    f"{run_list.original} has changed since the check. These are its old rows."
                )
            listed = open_run_list(self._curator.inventory.runs, run_list)
            listed.write(self._wanted_rows(listed, run_list.reading), output)
            return
        if run_list is not None:
            name = run_list.stored.source
            self._notes.append(f"{name} has signed URLs and was not kept, so only paths are written.")
        output.writelines(os.fsencode(f"{path}\n") for path in self._wanted_paths())

    def remarks(self) -> Iterator[str]:
        """Yield what there is to say of the list, once it is written."""
        yield from self._notes
        yield rows_line(self._tally)
        if not self._rows_written:
            yield f"The list is empty: no row is {'good' if self._wants_good else 'bad'}."

    def _chosen_list(self, source: str | None) -> RunList | None:
        lists = choices = self._curator.inventory.lists
        if source is not None:
            choices = [
                one for one in lists if source == one.stored.source or os.path.abspath(source) == one.original
            ]
        if len({one.stored.copy for one in choices}) > 1 or (source and not choices):
            names = ", ".join(one.stored.source for one in lists) or "none"
            raise UsageError(f"choose one of the run's lists with --list: {names}")
        return choices[-1] if choices else None

    def _wanted_paths(self) -> Iterator[str]:
        inventory = self._curator.inventory
        decisions = self._curator.videos()
        for address in sorted(decisions, key=str):
            decision = decisions[address]
            if isinstance(decision, Replace):
                path = decision.path
            elif address.member is not None or inventory.is_archive(address):
                path = address.key_under(inventory.runs.root)
            else:
                path = address.base
            if "\n" in path or "\r" in path:
                self._tally["not written, as their names hold a line break"] += 1
                continue
            self._count_row(decision, _SWAPPED if isinstance(decision, Replace) else _GOOD)
            if self._is_wanted(decision):
                yield path

    def _wanted_rows(self, listed: ListFormat, reading: ListReading) -> Iterator[Row]:
        for row in listed.rows():
            if row.is_header:
                yield row
                continue
            decision, written = self._curator.row(row, reading), row
            label = _GOOD if row.paths else _NO_VIDEO
            if not isinstance(decision, Drop) and (outputs := self._mended_files(row)):
                swapped = listed.swapped(row, outputs)
                if swapped is None:
                    decision = Drop(Reason.NO_PLACE_FOR_PATH)
                else:
                    written, label = swapped, _SWAPPED
            self._count_row(decision, label)
            if self._is_wanted(decision):
                yield written

    def _mended_files(self, row: Row) -> dict[str, str]:
        if not self._curator.uses_mended_files:
            return {}
        decisions = {path: self._curator.video(Address.parse(path)) for path in row.paths}
        return {path: one.path for path, one in decisions.items() if isinstance(one, Replace)}

    def _count_row(self, decision: Decision, label_if_good: str) -> None:
        self._tally[decision.reason if isinstance(decision, Drop) else label_if_good] += 1
        if self._is_wanted(decision):
            self._rows_written += 1

    def _is_wanted(self, decision: Decision) -> bool:
        is_good = not isinstance(decision, Drop)
        return is_good == self._wants_good


def rows_line(tally: Counter[str]) -> str:
    """Return a line that counts a list's rows by what became of them."""
    return "Rows: " + ("; ".join(f"{count:,} {label}" for label, count in tally.most_common()) or "none")
