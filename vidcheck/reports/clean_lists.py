"""The user's own list, with only its good rows or only its bad ones."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from vidcheck.errors import UsageError
from vidcheck.reports.merged import MergedRuns
from vidcheck.reports.row_verdicts import RowJudge, Verdict
from vidcheck.results.manifests import StoredList, copy_name, read_manifests
from vidcheck.results.records import MIX
from vidcheck.sources import expectations
from vidcheck.sources.addresses import address_under, is_archive_name, split_member
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import ListFormat, Resolver, Row
from vidcheck.sources.lists.text import ListText


class Move(NamedTuple):
    """Where a list and its videos are going."""

    base_dir: str
    new_address: Callable[[str], str]


def lists_of(runs: MergedRuns, source: str | None = None) -> list[tuple[StoredList, str | None]]:
    """The newest of each, or of that one, with where it can be read. One with signed URLs may be gone."""
    found = [(manifest, run.path) for run in runs.runs for manifest in read_manifests(run.path)]
    lists = {}
    for manifest, run_dir in sorted(found, key=lambda pair: pair[0].started_at_ns):
        for stored in manifest.lists:
            original = os.path.normpath(os.path.join(manifest.working_dir, stored.source))
            if not source or source == stored.source or os.path.abspath(source) == original:
                lists[original] = stored, str(run_dir / stored.copy)

    def readable(original: str, stored: StoredList, copy: str) -> str | None:
        if os.path.exists(copy):
            return copy
        return original if os.path.isfile(original) and copy_name(original) == stored.copy else None

    return [(stored, readable(original, stored, copy)) for original, (stored, copy) in lists.items()]


@dataclass
class CleanList:
    runs: MergedRuns
    wants_good: bool
    judge: RowJudge
    source: str | None = None  # which list, if the run had several
    move: Move | None = None
    _tally: Counter[str] = field(default_factory=Counter)
    _notes: list[str] = field(default_factory=list)
    _written = _swapped = 0

    def write(self, output: BinaryIO) -> None:
        choices = lists_of(self.runs, self.source)
        if len({stored.copy for stored, _ in choices}) > 1 or (self.source and not choices):
            names = ", ".join(stored.source for stored, _ in lists_of(self.runs)) or "none"
            raise UsageError(f"choose one of the run's lists with --list: {names}")
        for stored, path in choices[-1:]:
            if path:
                self.write_list(stored, path, output)
                return
            self._notes.append(
                f"{stored.source} has signed URLs and was not kept, so only paths are written."
            )
        output.writelines(os.fsencode(line) for line in self._plain_lines())

    def write_list(self, stored: StoredList, path: str, output: BinaryIO) -> None:
        # The run knows which spelling of a path was checked, wherever this is run.
        resolver = Resolver(stored.base_dir, self.runs.has, lambda _: self.runs.paths())
        resolver.new_base_dir = self.move.base_dir if self.move else None
        listed = open_list(ListText(path, stored.source), resolver)
        listed.reads_ranges = stored.meaning != expectations.LABELS
        rows = (self._sorted_row(listed, row, stored.meaning) for row in listed.rows())
        listed.write(filter(None, rows), output)

    def tally_line(self) -> str:
        return "Rows: " + (
            "; ".join(f"{count:,} {why}" for why, count in self._tally.most_common()) or "none"
        )

    def remarks(self) -> Iterator[str]:
        """Once it is written."""
        yield from (*self._notes, self.tally_line())
        if self.judge.fixed_dir and not self._swapped:
            yield f"No fixed file in {self.judge.fixed_dir} matches a video of this run, so none is used."
        if not self.judge.can_see_corpus:
            yield f"{self.runs.root} is not on this machine, so its videos are taken to be unchanged."
        if not self._written:
            yield f"The list is empty: no row is {'good' if self.wants_good else 'bad'}."

    def _plain_lines(self) -> Iterator[str]:
        for record in (record for record in self.runs if record.kind != MIX):
            path = address_under(self.runs.root, record.path)
            objection, repair = self.judge.verdict(
                path, self.runs.get(path) if self.judge.fixed_dir else record
            )
            if "\n" in path or "\r" in path:
                self._tally["not written, as their names hold a line break"] += 1
            elif self._takes(objection, repair is not None):
                original = record.path if is_archive_name(split_member(path)[0]) else path
                yield f"{repair.output if repair and not objection else original}\n"

    def _sorted_row(self, listed: ListFormat, row: Row, meaning: str) -> Row | None:
        if row.is_header:
            return row
        verdicts = {
            path: self.judge.verdict(
                path, self.runs.get(path), expectations.expectation_of(row, meaning, path)
            )
            for path in row.paths
        }
        objection = next((objection for objection, _ in verdicts.values() if objection), None)
        if row.has_frame_images and "unchecked" not in self.judge.keep:
            objection = objection or "unchecked"
        if row.unread:
            objection = objection or "with a video or a range that was not understood"
        if not row.paths and not objection:
            return row if self._takes(None, False, "with no video, kept") else None
        written = row if objection else self._rewritten(listed, row, verdicts)
        if written is None:
            objection = "fixed, but this format has no place for a path; see `fix --whole`"
        is_swapped = any(verdict.repair for verdict in verdicts.values())
        return written or row if self._takes(objection, is_swapped) else None

    def _rewritten(self, listed: ListFormat, row: Row, verdicts: dict[str, Verdict]) -> Row | None:
        if self.move is None:
            outputs = {path: repair.output or "" for path, (_, repair) in verdicts.items() if repair}
            return listed.swapped(row, outputs) if outputs else row
        moved = {path: new for path in row.paths if (new := self.move.new_address(path)) != path}
        # A relative path, or a Kinetics ID, leads to its video in the new place as it did in the old.
        old_base, new_base = f"{listed.resolver.base_dir}/", os.path.join(self.move.base_dir, "")
        is_alike = all(old.removeprefix(old_base) == new.removeprefix(new_base) for old, new in moved.items())
        return (
            row
            if is_alike and old_base not in str(row.raw).replace("\\/", "/")
            else listed.swapped(row, moved) or row
        )

    def _takes(self, objection: str | None, is_swapped: bool, label: str = "good") -> bool:
        self._tally[objection or ("good, with a fixed file" if is_swapped else label)] += 1
        self._swapped += is_swapped
        self._written += self.wants_good == (objection is None)
        return self.wants_good == (objection is None)
