"""One decision for each video, sample and row of a corpus."""

import functools
from collections.abc import Iterator, Sequence

from vidcheck.curation import references, verdicts
from vidcheck.curation.archives import ArchiveDecisions, decide_archive
from vidcheck.curation.decisions import CHANGED, KEEP, NO_RECORD, Decision, Drop, Keep, Reason, Replace
from vidcheck.curation.inventory import Inventory
from vidcheck.curation.lists import RunList, rows_of
from vidcheck.curation.mended import RepairOf, no_repair
from vidcheck.curation.references import References
from vidcheck.curation.verdicts import Policy
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair
from vidcheck.sources import expectations
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import Expectation
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.rows import Row


class Curator:
    """Goes through the corpus's items, not the records. No record, or one of other bytes, means `Drop`.

    A row or a sample is kept only if all its videos are.
    """

    def __init__(self, inventory: Inventory, policy: Policy, repair_of: RepairOf = no_repair) -> None:
        self.inventory, self.policy, self.repair_of = inventory, policy, repair_of
        self.unconfirmed: set[Address] = set()  # kept, though their storage did not say if they have changed
        self.rows_left_out = 0  # though their videos stay, for other rows; known after `videos`
        self._runs = inventory.runs
        self._loose: dict[str, Decision] = {}
        self._archives: dict[str, ArchiveDecisions] = {}
        self._of_columns = functools.cache(lambda base: references.of_columns(inventory.stored_file_at(base)))

    @property
    def uses_mended_files(self) -> bool:
        return self.repair_of is not no_repair

    def videos(self) -> dict[Address, Decision]:
        """Return the decision on every video. One that only rows name goes if all those rows go."""
        decisions = {address: self.video(address) for address in self.inventory.loose_items()}
        decisions |= self._videos_of_lists()
        for base in dict.fromkeys([*self.inventory.recorded_members, *self._archives]):
            archive = self.archive(base)
            decisions |= {Address(base, member): decision for member, decision in archive.videos.items()}
            if archive.unlisted_rest is not None:
                decisions[Address(base)] = archive.unlisted_rest
        return decisions

    def video(self, address: Address) -> Decision:
        """Return the decision on one video, whatever the rows that name it expect."""
        if address.member is not None:
            return self.archive(address.base).videos.setdefault(address.member, NO_RECORD)
        if address.base not in self._loose:
            record = self._runs.get(address.base)
            decision = self.by_record(address, record)
            if isinstance(decision, Drop):
                was_read = record is not None and record.file.digest is not None
                if was_read and self.inventory.is_unchanged(address, record) is False:
                    decision = CHANGED  # it may be the fresh copy that its finding asked for
            elif self.has_changed(address, record):
                decision = CHANGED
            self._loose[address.base] = decision
        return self._loose[address.base]

    def drop(self, address: Address, why: Drop) -> None:
        """Take back the decision on a video that could not be delivered, so that its rows go too."""
        if address.member is None:
            self._loose[address.base] = why
        else:
            self.archive(address.base).videos[address.member] = why

    def by_record(self, address: Address, record: Record | None) -> Decision:
        """Return what becomes of a video, provided that it is still what was checked."""
        original = verdicts.judge_original(record, self.policy)
        if record is None or (repair := self.repair_of(record)) is None:
            return original
        if verdicts.is_too_short(record):
            return Drop(Reason.TOO_SHORT)
        if refusal := self._refusal_of_tables(address, record, repair):
            return original if isinstance(original, Keep) else refusal
        if isinstance(original, Keep):
            of_rows = self._references_of_rows.get(address, ())
            if any(referred.refusal_of(record, repair) for referred in of_rows):
                return original
        return Replace(repair)  # for the rows that it fits

    def fits_no_row(self, address: Address, record: Record, repair: Repair) -> bool:
        """Return whether only rows name a video, and its mended file fits none of them."""
        has_moved = repair.retimed or repair.reindexed
        if not has_moved or address.member is not None or address.base in self.inventory.found:
            return False
        of_rows = self._references_of_rows.get(address, {References()})
        return all(referred.refusal_of(record, repair) for referred in of_rows)

    def _refusal_of_tables(self, address: Address, record: Record, repair: Repair) -> Drop | None:
        """Return why a mended file does not fit the LeRobot tables or the Parquet row of its video."""
        if record.episodes:
            return verdicts.refusal_for_episodes(repair) or verdicts.refusal_for_times(record, repair)
        if address.member is None:
            return None
        return self._of_columns(address.base).refusal_of(record, repair)

    def has_changed(self, address: Address, record: Record | None) -> bool:
        """Return whether a video is known to be gone, or to be another than the one that was checked."""
        is_unchanged = self.inventory.is_unchanged(address, record)
        if is_unchanged is None:
            self.unconfirmed.add(address)
        return is_unchanged is False

    def row(self, row: Row, reading: ListReading) -> Keep | Drop:
        """Return the decision on a row of a list."""
        for path in row.paths:
            expected = reading.expectations_of(row, path)
            if refusal := self._refusal_of_row(Address.parse(path), expected):
                return refusal
        if self.uses_mended_files and (refusal := self.refusal_for_labels(row, reading)):
            return refusal
        if row.has_frame_images and "unchecked" not in self.policy.keep:
            return Drop(Reason.UNCHECKED, "it gives a video as frame images")
        if row.unread:
            return Drop(Reason.NOT_UNDERSTOOD, row.unread)
        return KEEP

    def refusal_for_labels(self, row: Row, reading: ListReading) -> Drop | None:
        """Return why a row's times, indices or rate do not fit a mended file, if they do not."""
        for path in row.paths:
            decision = self.video(Address.parse(path))
            if not isinstance(decision, Replace) or (record := self._runs.get(path)) is None:
                continue
            if refusal := references.of_row(row, reading, path).refusal_of(record, decision.repair):
                return refusal
        return None

    def archive(self, base: str) -> ArchiveDecisions:
        """Return the decisions on an archive's members."""
        if base not in self._archives:
            self._archives[base] = decide_archive(self.inventory, base, self.by_record)
            self.unconfirmed.update(Address(base, name) for name in self._archives[base].unconfirmed)
        return self._archives[base]

    @functools.cached_property
    def videos_with_times(self) -> set[Address]:
        """The videos of which some row gives a range in seconds."""
        return {
            Address.parse(path)
            for run_list, row in self._all_rows()
            for path in row.paths
            if references.is_in_seconds(expectations.reach_of(row, run_list.stored.meaning, path))
        }

    def _all_rows(self) -> Iterator[tuple[RunList, Row]]:
        return rows_of(self._runs, self.inventory.lists)

    @functools.cached_property
    def _references_of_rows(self) -> dict[Address, set[References]]:
        """What the rows that name each video refer to."""
        found: dict[Address, set[References]] = {}
        for run_list, row in self._all_rows():
            for path in row.paths:
                referred = references.of_row(row, run_list.reading, path)
                found.setdefault(Address.parse(path), set()).add(referred)
        return found

    def _videos_of_lists(self) -> dict[Address, Decision]:
        decisions: dict[Address, Decision] = {}
        dropped_rows = []
        for run_list, row in self._all_rows():
            of_row = self.row(row, run_list.reading)
            if isinstance(of_row, Drop) and row.paths and not row.unread:
                dropped_rows.append(row.paths)
            for address in map(Address.parse, row.paths):
                own = self.video(address)
                stands_alone = address.member is not None or address.base in self.inventory.found
                if isinstance(of_row, Keep) or isinstance(own, Drop) or stands_alone:
                    decisions[address] = own
                elif len(row.paths) > 1 and of_row.reason != Reason.NOT_UNDERSTOOD:
                    decisions.setdefault(address, Drop(Reason.PARTNER, f"line {row.line} is left out"))
                else:
                    decisions.setdefault(address, of_row)
        self.rows_left_out = sum(
            not any(isinstance(decisions[Address.parse(path)], Drop) for path in paths)
            for paths in dropped_rows
        )
        return decisions

    def _refusal_of_row(self, address: Address, expected: Sequence[Expectation]) -> Drop | None:
        if expected and (record := self._runs.get(str(address))):
            for expectation in expected:
                if unmet := verdicts.judge_expectation(record, expectation):
                    return unmet
        decision = self.video(address)
        return decision if isinstance(decision, Drop) else None
