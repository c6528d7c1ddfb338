"""The user's own list, with only its good rows or only its bad ones."""

import os
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.reports.merged import MergedRuns
from vidcheck.results.manifests import StoredList, copy_name, read_manifests
from vidcheck.results.records import MIX, Record, status_of
from vidcheck.results.repairs import Repair, read_receipt
from vidcheck.run.resume import is_unchanged
from vidcheck.sources import expectations
from vidcheck.sources.addresses import address_under, is_archive_name, is_url, split_member
from vidcheck.sources.items import FrameFolder, Member, video_at
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import ListFormat, Resolver, Row
from vidcheck.sources.lists.text import ListText

# A predicted count only leaves the last frames unread.
_HARMLESS_PREDICTIONS = ("frame-count",)


@dataclass
class CleanList:
    runs: MergedRuns
    wants_good: bool
    keep: Collection[str] = ()  # "unchecked", "predicted"
    fixed_dir: Path | None = None
    source: str | None = None  # which list, if the run had several
    tally: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    _written = _swapped = 0

    def remarks(self) -> Iterator[str]:
        """Once it is written."""
        yield from self.notes
        yield "Rows: " + ("; ".join(f"{count:,} {why}" for why, count in self.tally.most_common()) or "none")
        if self.fixed_dir and not self._swapped:
            yield f"No fixed file in {self.fixed_dir} matches a video of this run, so none was swapped in."
        if not self._written:
            yield f"The list is empty: no row is {'good' if self.wants_good else 'bad'}."

    def write(self, output: BinaryIO) -> None:
        if (chosen := self._chosen_list()) is None:
            output.writelines(os.fsencode(line) for line in self._plain_lines())
            return
        stored, path = chosen
        # The run knows which spelling of a path was checked, wherever this is run.
        resolver = Resolver(stored.base_dir, self.runs.has, lambda _: self.runs.paths())
        listed = open_list(ListText(path, stored.source), resolver)
        listed.reads_ranges = stored.meaning != expectations.LABELS
        rows = (self._sorted_row(listed, row, stored.meaning) for row in listed.rows())
        listed.write(filter(None, rows), output)

    def _chosen_list(self) -> tuple[StoredList, str] | None:
        """With where it can be read."""
        found = [(manifest, run.path) for run in self.runs.runs for manifest in read_manifests(run.path)]
        lists = {
            os.path.normpath(os.path.join(manifest.working_dir, stored.source)): (stored, run_dir)
            for manifest, run_dir in sorted(found, key=lambda pair: pair[0].started_at_ns)
            for stored in manifest.lists
        }
        choices = [
            pair
            for path, pair in lists.items()
            if not self.source or self.source == pair[0].source or os.path.abspath(self.source) == path
        ]
        if len({stored.copy for stored, _ in choices}) > 1 or (self.source and not choices):
            names = ", ".join(stored.source for stored, _ in lists.values()) or "none"
            raise UsageError(f"choose one of the run's lists with --list: {names}")
        if not choices:
            return None
        stored, run_dir = choices[-1]
        if (run_dir / stored.copy).exists():
            return stored, str(run_dir / stored.copy)
        original = next(path for path, pair in lists.items() if pair == choices[-1])
        if os.path.isfile(original) and copy_name(original) == stored.copy:
            return stored, original
        self.notes.append(f"{stored.source} has signed URLs and was not kept, so only paths are written.")
        return None

    def _plain_lines(self) -> Iterator[str]:
        for record in (record for record in self.runs if record.kind != MIX):
            path = address_under(self.runs.root, record.path)
            own = self.runs.get(path) if self.fixed_dir else record
            objection, repair = self._judge(path, own, None)
            if "\n" in path or "\r" in path:
                self.tally["not written, as their names hold a line break"] += 1
            elif self._takes(objection, repair is not None):
                is_stored_inside = is_archive_name(split_member(path)[0])
                yield f"{repair.output if repair else record.path if is_stored_inside else path}\n"

    def _sorted_row(self, listed: ListFormat, row: Row, meaning: str) -> Row | None:
        if row.is_header:
            return row
        verdicts = {
            path: self._judge(path, self.runs.get(path), expectations.expectation_of(row, meaning, path))
            for path in row.paths
        }
        objection = next((objection for objection, _ in verdicts.values() if objection), None)
        if row.has_frame_images and "unchecked" not in self.keep:
            objection = objection or "unchecked"
        if row.unread:
            objection = objection or "with a video or a range that was not understood"
        if not row.paths and not objection:
            return row if self._takes(None, False, "with no video, kept") else None
        replacements = {path: repair.output or "" for path, (_, repair) in verdicts.items() if repair}
        written = listed.swapped(row, replacements) if replacements and not objection else row
        if written is None:
            objection = "fixed, but this format has no place for a path"
        return written or row if self._takes(objection, bool(replacements)) else None

    def _takes(self, objection: str | None, is_swapped: bool, label: str = "good") -> bool:
        self.tally[objection or ("good, with a fixed file" if is_swapped else label)] += 1
        self._swapped += is_swapped
        self._written += self.wants_good == (objection is None)
        return self.wants_good == (objection is None)

    def _judge(
        self, address: str, record: Record | None, expectation: expectations.Expectation | None
    ) -> tuple[str | None, Repair | None]:
        objection, repair = self._judge_as_checked(record, expectation)
        if objection is None and repair is None and is_stale(address, record):
            return "gone or changed since the check", None
        return objection, repair

    def _judge_as_checked(
        self, record: Record | None, expectation: expectations.Expectation | None
    ) -> tuple[str | None, Repair | None]:
        """What speaks against a row's video, or else the fixed file that stands in for it."""
        if record is None:
            return None if "unchecked" in self.keep else "unchecked", None
        if (broken := expectations.unmet_expectation(expectation, record)) and broken.severity == "error":
            return "with a wrong range or count", None
        findings = [
            finding for finding in record.findings if finding.code not in expectations.EXPECTATION_CODES
        ]
        status = status_of(findings)
        is_predicted = any(f.basis == "predicted" and f.code not in _HARMLESS_PREDICTIONS for f in findings)
        objection = None
        if status == "error":
            objection = "with errors"
        elif is_predicted and "predicted" not in self.keep:
            objection = "with a predicted failure"
        elif status == "unchecked" and "unchecked" not in self.keep:
            objection = "unchecked"
        if any(finding.code == "too-short" and finding.severity == "warning" for finding in findings):
            return objection or "shorter than a clip", None  # and so is its fix
        if (repair := self._repair_of(record)) is None:
            return objection, None
        if (
            repair.retimed
            and expectation
            and expectation.reach
            and expectation.meaning
            in (expectations.SECONDS, expectations.SECONDS_OR_FRAMES, expectations.NAMED)
        ):
            return objection and "fixed, but retimed so that the range in seconds would shift", None
        return None, repair

    def _repair_of(self, record: Record) -> Repair | None:
        if self.fixed_dir is None or record.fix is None:
            return None
        receipt = read_receipt(self.fixed_dir, record.path)
        if receipt is None or not receipt.repair.fixed or receipt.source_digest != record.file.digest:
            return None
        output = self.fixed_dir.absolute() / receipt.output_name
        if not output.is_file() or output.stat().st_size != receipt.output_bytes:
            return None
        return replace(receipt.repair, output=str(output))


def is_stale(address: str, record: Record | None) -> bool:
    """Remote storage is not asked, since that takes a request for each row, and credentials."""
    if is_url(address):
        return False
    item = (
        FrameFolder(key="", location=address)
        if record and record.kind == "frame-folder"
        else video_at(address, "")
    )
    try:
        if record is None or record.file.digest is None:
            return not item.stamp()
        if isinstance(item, Member):
            return item.stamp().mtime_ns != record.file.mtime_ns
        return not is_unchanged(record, item)
    except OSError:
        return True
