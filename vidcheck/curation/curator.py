"""One decision for each video, sample and row of a corpus."""

import functools
from collections.abc import Iterator, Sequence

from vidcheck.curation import verdicts
from vidcheck.curation.archives import ArchiveDecisions, decide_archive, has_time_columns
from vidcheck.curation.decisions import CHANGED, KEEP, NO_RECORD, Decision, Drop, Keep, Reason, Replace
from vidcheck.curation.inventory import Inventory
from vidcheck.curation.lists import RunList, open_run_list
from vidcheck.curation.mended import RepairOf, no_repair
from vidcheck.curation.verdicts import Policy
from vidcheck.results.records import Record
from vidcheck.sources import expectations
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import Expectation, ListedReach
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.rows import Row

_IN_SECONDS = (expectations.SECONDS, expectations.SECONDS_OR_FRAMES, expectations.NAMED)


class Curator:
    """Goes through the corpus's items, not the records. No record, or one of other bytes, means `Drop`.

    A row or a sample is kept only if all its videos are.
    """

    def __init__(self, inventory: Inventory, policy: Policy, repair_of: RepairOf = no_repair) -> None:
        self.inventory, self.policy, self.repair_of = inventory, policy, repair_of
        self.unconfirmed: set[Address] = set()  # kept, though their storage did not say if they have changed
        self._runs = inventory.runs
        self._loose: dict[str, Decision] = {}
        self._archives: dict[str, ArchiveDecisions] = {}
        self._has_time_columns = functools.cache(functools.partial(has_time_columns, inventory))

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
        if record is None or verdicts.is_too_short(record) or (repair := self.repair_of(record)) is None:
            return original
        refusal = verdicts.refusal_for_times(record, repair)
        if refusal is None:
            return Replace(repair)
        if record.episodes or self._has_time_columns(address.base):
            return original if isinstance(original, Keep) else refusal
        if isinstance(original, Keep) and address in self.videos_with_times:
            return original
        return Replace(repair)  # for the rows that have no times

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
        if refusal := self.refusal_for_row_times(row, reading.meaning):
            return refusal
        if row.has_frame_images and "unchecked" not in self.policy.keep:
            return Drop(Reason.UNCHECKED, "it gives a video as frame images")
        if row.unread:
            return Drop(Reason.NOT_UNDERSTOOD, row.unread)
        return KEEP

    def refusal_for_row_times(self, row: Row, meaning: str) -> Drop | None:
        """Return why a row's range in seconds cannot go with a mended file, if it has such a range."""
        for path in row.paths:
            if not _is_in_seconds(expectations.reach_of(row, meaning, path)):
                continue
            record = self._runs.get(path)
            if record is None or not isinstance(decision := self.video(Address.parse(path)), Replace):
                continue
            if refusal := verdicts.refusal_for_times(record, decision.repair):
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
            if _is_in_seconds(expectations.reach_of(row, run_list.stored.meaning, path))
        }

    def _all_rows(self) -> Iterator[tuple[RunList, Row]]:
        for run_list in self.inventory.lists:
            if run_list.path is not None:
                yield from ((run_list, row) for row in open_run_list(self._runs, run_list).rows())

    def _videos_of_lists(self) -> dict[Address, Decision]:
        decisions: dict[Address, Decision] = {}
        for run_list, row in self._all_rows():
            of_row = self.row(row, run_list.reading)
            for address in map(Address.parse, row.paths):
                own = self.video(address)
                stands_alone = address.member is not None or address.base in self.inventory.found
                if isinstance(of_row, Keep) or isinstance(own, Drop) or stands_alone:
                    decisions[address] = own
                elif len(row.paths) > 1 and of_row.reason != Reason.NOT_UNDERSTOOD:
                    decisions.setdefault(address, Drop(Reason.PARTNER, f"line {row.line} is left out"))
                else:
                    decisions.setdefault(address, of_row)
        return decisions

    def _refusal_of_row(self, address: Address, expected: Sequence[Expectation]) -> Drop | None:
        if expected and (record := self._runs.get(str(address))):
            for expectation in expected:
                if unmet := verdicts.judge_expectation(record, expectation):
                    return unmet
        decision = self.video(address)
        return decision if isinstance(decision, Drop) else None


def _is_in_seconds(listed: ListedReach | None) -> bool:
    return listed is not None and listed.reach > 0 and listed.meaning in _IN_SECONDS
