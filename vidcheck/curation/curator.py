"""One decision for each unit of a corpus, and from those one for each video."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vidcheck.curation import episodes, verdicts
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.episodes import CameraVerdict
from vidcheck.curation.mended import OF_EPISODES, References, RepairOf, moves_of, no_repair, record_of_copy
from vidcheck.curation.samples import CheckedArchive
from vidcheck.curation.verdicts import Policy
from vidcheck.results.decisions import (
    CHANGED,
    KEEP,
    NO_RECORD,
    SHIFTED,
    Decision,
    Drop,
    Keep,
    Reason,
    Replace,
    joint,
)
from vidcheck.results.records import Record
from vidcheck.sources.addresses import Address, AddressIndex
from vidcheck.sources.archives.listing import Listing
from vidcheck.sources.units import Unit, UnitKind, VideoRef
from vidcheck.system.index import Index


class ArchiveContents(NamedTuple):
    """The samples of an archive, each with the names of its sidecars."""

    listing: Listing | None
    samples: list[tuple[Unit, list[str]]]
    unlisted_rest: Decision | None  # on what cannot be named, such as all that lies behind damage

    @property
    def videos(self) -> list[Address]:
        return [address for unit, _ in self.samples for address, _ in unit.videos]


class Curator:
    """Decides what is fit to train on. A video without a record, or with one of other bytes, is not.

    With `for_copy` the decisions are for a new corpus, whose archives and datasets can lose bad parts.
    """

    def __init__(
        self,
        checked: CheckedCorpus,
        policy: Policy,
        repair_of: RepairOf = no_repair,
        *,
        for_copy: bool = False,
    ) -> None:
        self.checked, self.corpus, self._runs = checked, checked.corpus, checked.runs
        self.policy, self._repair_of, self._for_copy = policy, repair_of, for_copy
        self.unconfirmed = (
            0  # the videos that are kept, though their storage did not say if they have changed
        )
        # Each is decided once, so that a video and its rows cannot come to differ.
        self._decided: AddressIndex[Decision | None] = AddressIndex()
        self._archives: Index[str, ArchiveContents] = Index()
        self._dropped_units: Index[str, Drop] = Index()
        self._cameras: dict[Address, CameraVerdict] = {}
        self._columns_of = functools.cache(lambda base: References.of_columns(checked.storage.file_at(base)))

    def decide(self, unit: Unit) -> Decision:
        """Return the decision on a unit, which is kept only if all its videos are and it has no fault."""
        if unit.kind == UnitKind.EPISODE:
            of_videos = [self.camera(video.address).of(int(unit.key)) for video in unit.videos]
        else:
            of_videos = [
                self._as_used(video, was_checked=unit.kind != UnitKind.ENTRY) for video in unit.videos
            ]
        waived = Reason.UNCHECKED if self.policy.keeps_unchecked else None
        faults = [fault for fault in unit.own_faults if fault.reason != waived]
        if len(of_videos) > 1 and len(set(map(moves_of, of_videos))) > 1:
            faults.append(SHIFTED)
        if self._dropped_units:
            faults += self._dropped_units.values_of(f"{unit.holder}\0{unit.key}")
        return joint([*of_videos, *faults])

    def drop_unit(self, unit: Unit, why: Drop) -> None:
        """Leave a unit out for another's sake. A video that stands alone, or is in a sample, goes too."""
        if unit.kind != UnitKind.VIDEO:
            self._dropped_units.add(f"{unit.holder}\0{unit.key}", why)
        if unit.kind in (UnitKind.VIDEO, UnitKind.SAMPLE):
            for address, _ in unit.videos:
                self.drop(address, why)

    def video(self, address: Address) -> Decision:
        """Return the decision on one video, whatever the rows that name it expect."""
        if known := self._decided.values_of(address):
            return known[-1] or KEEP
        if address.member is not None:
            self.archive(address.base)  # which decides on all that the archive has
            return self.video(address) if address in self._decided else NO_RECORD
        record = self._runs.get(address)
        decision = self.by_record(address, record)
        if not isinstance(decision, Drop):
            decision = self._unless_changed(decision, self.checked.is_unchanged(address, record))
        elif record and record.file.digest and self.checked.is_unchanged(address, record) is False:
            decision = CHANGED  # it may be the fresh copy that its finding asked for
        self._note(address, decision)
        return decision

    def drop(self, address: Address, why: Drop) -> None:
        """Take back the decision on a video that could not be delivered, so that its units go too."""
        self._note(address, why)
        if address in self._cameras:
            self._cameras[address] = self._cameras[address]._replace(file=why, of_other_episodes=why)

    def by_record(self, address: Address, record: Record | None) -> Decision:
        """Return what becomes of a video, provided that it is still what was checked."""
        original = verdicts.judge_original(record, self.policy)
        if record is not None and self.policy.takes_only_copies:
            return self._by_copy_alone(address, record)
        if record is None or (repair := self._repair_of(record)) is None:
            return original
        if verdicts.is_too_short(record):
            return Drop(Reason.TOO_SHORT)
        of_tables = References() if address.member is None else self._columns_of(address.base)
        if refusal := (OF_EPISODES if record.episodes else of_tables).refusal_of(record, repair):
            return original if isinstance(original, Keep) else refusal
        if isinstance(original, Keep):
            rows = map(References.of_row, self.corpus.rows_naming(address))
            if any(referred.refusal_of(record, repair) for referred in rows):
                return original
        return Replace(repair)  # for the rows that it fits

    def _by_copy_alone(self, address: Address, record: Record) -> Decision:
        repair = self._repair_of(record)
        if repair is None or repair.outcome in ("unchecked", "unproved"):
            return Drop(Reason.UNCHECKED, repair.reason if repair else "")
        if not repair.fixed:
            return Drop(Reason.NOT_ENCODED, repair.reason)
        of_tables = References() if address.member is None else self._columns_of(address.base)
        return of_tables.refusal_of(record, repair) or Replace(repair)

    def archive(self, base: str) -> ArchiveContents:
        """Return an archive's samples, and decide on their videos. A sample stays or leaves whole."""
        if known := self._archives.newest(base):
            return known
        records = {address: self._runs.get(address) for address in self._runs.members_of(base)}
        alone = {address: self.by_record(address, record) for address, record in records.items()}
        staying = next((address for address, one in alone.items() if not isinstance(one, Drop)), None)
        archive = CheckedArchive.of(self.checked, base, records, staying)
        contents = ArchiveContents(archive.listing, list(archive.units()), self._on_unlisted_rest(archive))
        for unit, _ in contents.samples:
            for address, _ in unit.videos:
                own = alone.get(address) or self.by_record(address, None)
                if not isinstance(own, Drop):
                    own = self._unless_changed(own, archive.is_unchanged(address))
                self._note(address, own)
            if isinstance(of_sample := self.decide(unit), Drop):
                within = {address: self._within(unit, of_sample, address) for address, _ in unit.videos}
                for address, decision in within.items():
                    self._note(address, decision)
        self._archives.add(base, contents)
        return contents

    def sidecars_left_out(self, archive: ArchiveContents) -> set[str]:
        """Return the members of an archive that are no videos, and leave with their samples."""
        return {
            name for unit, names in archive.samples if isinstance(self.decide(unit), Drop) for name in names
        }

    def episodes(self) -> Iterator[tuple[Unit, Decision]]:
        """Yield each episode of the corpus's LeRobot datasets, with the decision on it."""
        return ((unit, self.decide(unit)) for unit in episodes.episode_units(self.checked, self._for_copy))

    def camera(self, address: Address) -> CameraVerdict:
        """Return what becomes of a LeRobot dataset's video, and what it means for each episode in it."""
        if address not in self._cameras:
            self._cameras[address] = self._judge_camera(address)
        return self._cameras[address]

    def videos(self) -> "VideoDecisions":
        """Decide on every unit, and return what that makes of every video."""
        found, archives = VideoDecisions(self), dict.fromkeys(self.corpus.archives)
        for unit in self.corpus.units():
            of_unit = self.decide(unit)
            for address, _ in unit.videos:
                if address.member is not None or self.corpus.is_archive(address):
                    archives[address.base] = None
                if not self.corpus.is_archive(address):
                    found.add(address, self._within(unit, of_unit, address))
            if (
                unit.kind == UnitKind.ROW
                and isinstance(of_unit, Drop)
                and of_unit.reason != Reason.NOT_UNDERSTOOD
            ):
                found.add_dropped_row([address for address, _ in unit.videos])
        for address in self._runs.addresses():
            if address.member is not None or self.corpus.is_archive(address):
                archives[address.base] = None
            else:
                found.add(address, None)
        for base in archives:
            archive = self.archive(base)
            for address in archive.videos:
                found.add(address, self.video(address))
            if archive.unlisted_rest is not None:
                found.add(Address(base), archive.unlisted_rest)
        return found

    def _as_used(self, video: VideoRef, was_checked: bool) -> Decision:
        """Return the decision on a video, for a unit that expects these things of it."""
        address, expected = video
        if self.corpus.is_archive(address):
            return self._as_a_whole(self.archive(address.base))
        decision = self.video(address)
        if not expected or (record := self._runs.get(address)) is None:
            return decision
        if was_checked and (unmet := verdicts.unmet_expectation(record, expected)):
            return unmet
        if not isinstance(decision, Replace):
            return decision
        refusal = References.of_row(expected).refusal_of(record, decision.repair)
        return (
            refusal
            or verdicts.unmet_expectation(record_of_copy(record, decision.repair), expected)
            or decision
        )

    def _as_a_whole(self, archive: ArchiveContents) -> Decision:
        """Return the decision on a row that names an archive."""
        every = [*map(self.video, archive.videos), *filter(None, [archive.unlisted_rest])]
        if every and all(isinstance(decision, Drop) for decision in every):
            return every[0]
        is_intact = all(isinstance(decision, Keep) for decision in every) and not self.sidecars_left_out(
            archive
        )
        return KEEP if is_intact or self._for_copy else Drop(Reason.PART_OF_ARCHIVE)

    def _within(self, unit: Unit, of_unit: Decision, address: Address) -> Decision:
        """Return what becomes of a video as far as one of its units goes."""
        own = self.video(address)
        if isinstance(own, Drop) or not isinstance(of_unit, Drop):
            return own
        if of_unit in (*unit.own_faults, SHIFTED) or len(unit.videos) == 1:
            return of_unit
        if unit.kind == UnitKind.ROW:
            return Drop(Reason.PARTNER, f"line {unit.key} is left out")
        culprits = [other.member for other, _ in unit.videos if isinstance(self.video(other), Drop)]
        return Drop(Reason.PARTNER, f"{culprits[0]} is left out") if culprits else of_unit

    def _on_unlisted_rest(self, archive: CheckedArchive) -> Decision | None:
        if archive.listing is not None:
            return archive.listing.damage and Drop(Reason.ERRORS, ": ".join(archive.listing.damage))
        if archive.own_record or not archive.records:
            return self.by_record(Address(archive.base), archive.own_record)
        return None

    def _judge_camera(self, address: Address) -> CameraVerdict:
        record = self._runs.get(address)
        if record is None:
            return CameraVerdict(self.video(address), {}, self.video(address))
        if record.file.digest is None:
            file = of_others = self.video(address)
        else:
            usable = episodes.file_to_train_on(record, self._repair_of(record), self.policy)
            file = of_others = self._unless_changed(usable, self.checked.is_unchanged(address, record))
            if file != CHANGED:
                of_others = episodes.refusal_for_tables(self.checked, address, record) or file
        camera = self.corpus.cameras.get(address)
        lacks_obstacles = self._for_copy and camera is not None and camera.can_open_without_obstacles
        faults = episodes.faults_by_episode(record, isinstance(file, Replace), lacks_obstacles, self.policy)
        return CameraVerdict(file, faults, of_others)

    def _unless_changed(self, decision: Decision, is_unchanged: bool | None) -> Decision:
        if is_unchanged is None:
            self.unconfirmed += 1
        return CHANGED if is_unchanged is False else decision

    def _note(self, address: Address, decision: Decision) -> None:
        self._decided.add(
            address, None if isinstance(decision, Keep) else decision
        )  # None is faster to store


class VideoDecisions:
    """The decision on every video of a corpus. A video stays if any unit that it is in does."""

    def __init__(self, curator: Curator) -> None:
        self._curator = curator
        self._by_unit: AddressIndex[Decision | bool] = AddressIndex()  # True is `Keep`, and False a record
        self._dropped_rows: Index[str, Sequence[Address]] = Index()

    def add(self, address: Address, decision: Decision | None) -> None:
        """Note what one unit makes of a video or, with None, only that the video has a record."""
        self._by_unit.add(address, True if isinstance(decision, Keep) else decision or False)

    def add_dropped_row(self, videos: Sequence[Address]) -> None:
        if videos:
            self._dropped_rows.add(videos[0].base, videos)

    def __iter__(self) -> Iterator[tuple[Address, Decision]]:
        """Yield each video with its decision, in the order of their addresses."""
        return ((address, self._settled(address, noted)) for address, noted in self._by_unit.by_key())

    def of(self, address: Address) -> Decision | None:
        """Return the decision on a video, or None if the corpus has no such video."""
        noted = self._by_unit.values_of(address)
        return self._settled(address, noted) if noted else None

    def rows_left_out(self) -> int:
        """Return how many rows are left out, though their videos stay."""
        rows = (videos for _, some in self._dropped_rows.by_key() for videos in some)
        return sum(all(isinstance(self.of(address), Keep | Replace) for address in videos) for videos in rows)

    def _settled(self, address: Address, noted: list[Decision | bool]) -> Decision:
        decisions = [KEEP if isinstance(one, bool) else one for one in noted if one is not False]
        if not decisions:  # it has left the sources, or they cannot be searched now
            return self._curator.video(address)
        return next((one for one in decisions if not isinstance(one, Drop)), decisions[0])
