"""Deliver what a corpus has besides videos, each file as its role says."""

import dataclasses
import fnmatch
import functools
import glob
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from vidcheck.commands.fix.whole.dataset_cards import updated_card
from vidcheck.commands.fix.whole.delivery import Delivery, failure_of
from vidcheck.commands.fix.whole.destination import Destination, OccupiedError, Writer
from vidcheck.commands.fix.whole.layout import PIPED_LIST
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.curation.labels.columns import entry_for
from vidcheck.curation.labels.entries import Entries
from vidcheck.curation.labels.reach import Extent
from vidcheck.curation.labels.roles import Found, Role
from vidcheck.curation.labels.tables import PathTable, files_named_in
from vidcheck.curation.plan import CorpusPlan
from vidcheck.errors import UsageError
from vidcheck.reports.clean_lists import rows_line
from vidcheck.results.decisions import CHANGED, Decision, Drop, Reason
from vidcheck.sources.addresses import Address, folder_of
from vidcheck.sources.archives.indexes import ShardDescription
from vidcheck.sources.folders import walk
from vidcheck.sources.lists.rows import Row
from vidcheck.sources.lists.video_list import MOVED, Rewrite, VideoList
from vidcheck.sources.units import Unit, UnitKind
from vidcheck.system.wording import count_of, first_few

_MAY_BE_STALE = Drop(Reason.MAY_BE_STALE, "a video could not be delivered; run fix again to be asked")


class LabelDelivery:
    """Delivers lists and other files. It runs after the videos, as a row stays only if its videos came."""

    def __init__(
        self, plan: CorpusPlan, destination: Destination, delivery: Delivery, outcome: Outcome
    ) -> None:
        self._plan, self._curator, self._corpus, self._roles = (
            plan,
            plan.curator,
            plan.curator.corpus,
            plan.roles,
        )
        self._destination, self._layout = destination, destination.layout
        self._delivery, self._outcome = delivery, outcome
        self._new_folders: dict[str, str] = {}  # of the given lists, by their old ones
        self._left_behind: list[str] = []
        self._orphans: dict[str, str] = {}  # the sidecars of lost videos, with the names that they would have
        self._delivered_tables: list[Path] = []

    def deliver(self, left_out: Mapping[str, Drop]) -> None:
        """Deliver all of it, but for the files that are `left_out`."""
        # Nothing was open before the delivery, so these come of a failure on the way.
        questions = self._plan.questions()
        left_out = {**dict.fromkeys(questions.files, _MAY_BE_STALE), **left_out}
        for names in questions.views:
            self._outcome.warnings.append(f"{first_few(names, 3)} are no longer in step; run fix again.")
        # An empty folder too, or the classes after it would get other numbers.
        for folder in self._roles.folders:
            if not self._is_dropped_entry(folder):
                failure_of(
                    functools.partial(self._destination.make_folder, self._layout.folder_name_of(folder))
                )
        for video_list in self._corpus.lists:
            self._deliver_given_list(video_list)
        for file, (*_, found) in self._roles.files.as_added():
            self._note(file, left_out.get(file) or self._deliver_file(file, found))
        for file in self._named_out_of_reach():
            self._note(file, self._deliver_file(file, Found(Role.UNKNOWN, Extent.BESIDE_LIST)))
        self._settle_orphans()
        if self._left_behind:
            self._outcome.remarks.append(f"Left behind, as a tool's own: {first_few(self._left_behind, 3)}.")

    def _settle_orphans(self) -> None:
        """Deliver the sidecars of lost videos that a kept row names, and say which are left behind."""
        if not self._orphans:
            return
        named = files_named_in(self._delivered_tables, self._orphans)
        for file in named:
            self._note(file, self._delivery.copy(Address(file), self._orphans[file]))
        if gone := [name for file, name in self._orphans.items() if file not in named]:
            self._outcome.remarks.append(f"Left out with their videos: {first_few(gone, 3)}.")

    def _note(self, file: str, failure: Drop | None) -> None:
        if failure is not None:
            self._outcome.also_left_out.add(Address(file).key_under(self._layout.root), failure)
            if failure.reason == Reason.OCCUPIED:
                self._outcome.warnings.append(
                    f"{failure.detail} is not as vidcheck wrote it, and may be stale."
                )

    def _named_out_of_reach(self) -> list[str]:
        """Return the files that only `--by-position` has brought into the corpus."""
        named = self._plan.by_position
        files = list(named.entry_files) if named else []
        for entry in sorted(named.entries) if named else ():
            below = [os.path.join(folder, name) for folder, names in walk(entry) for name in names or ()]
            files += below if os.path.isdir(entry) else [entry]
        return [
            one
            for one in files
            if one not in self._roles.files and self._plan.videos.of(Address(one)) is None
        ]

    def _deliver_file(self, file: str, found: Found) -> Drop | None:
        """Deliver a file or leave it behind, as its role says. Returns why it is lost, if it is."""
        plan, name = self._plan, self._name_of(file, found.extent)
        if found.role == Role.LEFT_OUT:
            return found.why_left_out
        if plan.by_position and (entries := plan.by_position.entry_files.get(file)):
            return self._write_entries(file, name, entries, self._dropped_positions(file, entries))
        if self._is_dropped_entry(file) or self._delivery.has(Address(file)):
            return None
        if plan.is_in_step(file) and found.role != Role.TABLE:
            return self._deliver_in_step(file, name)
        if found.role == Role.TOOLS and not plan.is_wanted_though_hidden(file):
            self._left_behind.append(Address(file).key_under(self._layout.root))
            return None
        if found.role == Role.SIDECAR and not any(map(self._delivery.has, found.owners)):
            self._orphans[file] = name
            return None
        if found.role == Role.TABLE and not plan.is_doubtful(file):
            self._delivered_tables.append(self._layout.dest_dir / name)
            return self._deliver_table(file, name)
        if found.role == Role.CARD and (card := self._new_card(file)):
            self._outcome.remarks.append(
                f"{self._layout.dest_dir / name} has lost what it said of the rows that left."
            )
            return self._write(file, name, lambda output: output.write(card))
        has_new_shards = self._delivery.rewritten or self._outcome.archives_left_out
        if found.role == Role.UNKNOWN and has_new_shards and (described := self._roles.description_of(file)):
            return self._deliver_description(file, name, described)
        return self._delivery.copy(Address(file), name)

    def _name_of(self, file: str, extent: Extent) -> str:
        """Return a file's name in the destination. One that lay beside a list, or above the root, moves."""
        folder, name = os.path.split(file)
        if extent == Extent.BESIDE_LIST and folder in self._new_folders:
            is_sidecar = (found := self._roles.files.newest(file)) and found.role == Role.SIDECAR
            if not is_sidecar:
                return os.path.join(self._new_folders[folder], name)
        if extent == Extent.BESIDE_LIST and file not in self._roles.files and not self._layout.holds(folder):
            return os.path.relpath(file, os.path.commonpath([file, self._layout.root]))
        return self._layout.name_of(file)

    def _is_dropped_entry(self, path: str) -> bool:
        entry = self._plan.entry_around(path)
        return entry is not None and isinstance(self._curator.decide(entry_for(entry)), Drop)

    def _deliver_in_step(self, file: str, name: str) -> Drop | None:
        """Deliver a file that is one entry of a column, or a shard of labels with the samples that stay."""
        archive = self._curator.archive(file) if file in self._corpus.archives else None
        if archive is None or not self._curator.sidecars_left_out(archive):
            return self._delivery.copy(Address(file), name)
        if all(isinstance(self._curator.decide(unit), Drop) for unit, _ in archive.samples):
            self._outcome.archives_left_out.append(name)
            return None
        return self._delivery.archive(file, archive)

    def _deliver_description(self, file: str, name: str, described: ShardDescription) -> Drop | None:
        def new_shard_at(shard: str) -> str | None:
            delivered = self._delivery.new_addresses.newest(Address(shard))
            return delivered.base if delivered else None

        if described.shards and not any(map(new_shard_at, described.shards)):
            return None
        if all(new_shard_at(shard) and shard not in self._delivery.rewritten for shard in described.shards):
            return self._delivery.copy(Address(file), name)
        return self._write(file, name, functools.partial(described.rebuild, new_shard_at))

    def _dropped_positions(self, file: str, entries: Entries) -> set[int]:
        units = (Unit(UnitKind.ENTRY, (), file, position) for position, _ in enumerate(entries.cells()))
        return {int(unit.key) for unit in units if isinstance(self._curator.decide(unit), Drop)}

    def _write_entries(self, file: str, name: str, entries: Entries, dropped: Collection[int]) -> Drop | None:
        if not dropped:
            return self._delivery.copy(Address(file), name)
        lost = count_of(len(dropped), "entry", "entries")
        self._outcome.remarks.append(f"{self._layout.dest_dir / name} has lost {lost}.")
        return self._write(
            file, name, functools.partial(entries.write, lambda position: position not in dropped)
        )

    def _deliver_table(self, file: str, name: str) -> Drop | None:
        table = self._roles.tables[file]
        if not isinstance(table, PathTable):
            dropped = {}
            for unit in table.units():
                if isinstance(decision := self._curator.decide(unit), Drop):
                    dropped[int(unit.key)] = decision
                    self._note_dropped_row(
                        f"{name}, entry {int(unit.key) + 1}", [one for one, _ in unit.videos], decision
                    )
            return self._write_entries(file, name, table.entries, dropped)
        rewrite = self._rewrite_of(
            table.video_list,
            lambda row: self._curator.decide(table.narrowed(row)),
            name,
            os.path.dirname(name),
        )
        for _ in rewrite.rows():
            pass
        if rewrite.kept_rows == rewrite.tally.total() and not rewrite.tally[MOVED]:
            return self._delivery.copy(Address(file), name)
        rows = count_of(rewrite.tally.total(), "row")
        self._outcome.remarks.append(f"{self._layout.dest_dir / name} keeps {rewrite.kept_rows:,} of {rows}.")
        return self._write(file, name, rewrite.write)

    def _deliver_given_list(self, video_list: VideoList) -> None:
        stored = video_list.stored
        if video_list.path is None:  # it has signed URLs, and changed while the videos were being mended
            self._outcome.also_left_out.add(stored.source, CHANGED)
            return
        rewrite = self._rewrite_of(video_list, self._curator.decide, stored.source, "")
        file_name = (
            PIPED_LIST if stored.is_piped else os.path.basename(self._layout.name_of(video_list.original))
        )
        name = os.path.relpath(os.path.join(rewrite.new_base_dir or "", file_name), self._layout.dest_dir)
        namesake = os.path.join(stored.base_dir, file_name)
        if namesake in self._roles.files and namesake != video_list.original:
            name = _prefixed(name)
        if any(manifest.pipeline.dali_version for manifest in self._curator.checked.manifests):
            # DALI goes by the folder that training runs in, from where the old rows lead to the originals.
            rewrite = dataclasses.replace(rewrite, new_base_dir=stored.base_dir)
        path = write_at_free_name(self._destination, name, rewrite.write, self._outcome)
        self._delivered_tables.append(path)
        self._new_folders.setdefault(os.path.dirname(video_list.original), os.path.dirname(name))
        tally = Counter({label: rows for label, rows in rewrite.tally.items() if label in list(Reason)})
        self._outcome.remarks.append(
            f"{path} is the list. {rows_line(tally + Counter(good=rewrite.kept_rows))}"
        )

    def _rewrite_of(
        self, video_list: VideoList, decide: Callable[[Unit], Decision], name: str, own_folder: str
    ) -> Rewrite:
        """Return a list on its way. Paths that started above the root will start at its own folder."""
        base_dir = video_list.resolver.base_dir
        new_base = self._layout.folder_name_of(base_dir) if self._layout.holds(base_dir) else own_folder

        def note(row: Row, drop: Drop) -> None:
            self._note_dropped_row(f"{name}, line {row.line}", row.paths, drop)

        new_address_of, new_base_dir = (
            self._delivery.new_addresses.newest,
            str(self._layout.dest_dir / new_base),
        )
        return Rewrite(video_list, decide, new_address_of, new_base_dir, on_drop=note)

    def _note_dropped_row(self, name: str, videos: Collection[Address], drop: Drop) -> None:
        """Name a dropped row, unless the line of one of its videos explains it."""
        if not any(one.key_under(self._layout.root) in self._outcome.left_out for one in videos):
            self._outcome.also_left_out.add(name, drop)

    def _new_card(self, file: str) -> bytes | None:
        """Return a dataset card without what it says of rows that left, or None if it can stay as it is."""
        if not self._outcome.left_out:
            return None

        def is_emptied(pattern: str) -> bool:
            whole_pattern = f"{glob.escape(folder_of(file))}/{pattern.replace('**/', '*')}"
            files = (Address(address.base) for address, _ in self._plan.videos)
            matches = {one for one in files if fnmatch.fnmatch(one.base, whole_pattern)}
            return bool(matches) and not any(map(self._delivery.has, matches))

        content = Path(self._roles.local_path(file)).read_bytes()
        return updated_card(os.path.basename(file), content, is_emptied)

    def _write(self, file: str, name: str, writer: Writer) -> Drop | None:
        return failure_of(lambda: self._destination.write(name, writer, origin=file))


def write_at_free_name(destination: Destination, name: str, writer: Writer, outcome: Outcome) -> Path:
    """Write a file of vidcheck's own making, under another name if this one is taken. Returns its path."""
    dest_dir = destination.layout.dest_dir
    try:
        destination.make_folder(os.path.dirname(name))
    except OccupiedError as error:
        raise UsageError(
            f"{error} is in the way of {dest_dir / name}, and vidcheck did not put it there"
        ) from None
    while True:
        try:
            destination.write(name, writer)
        except OccupiedError:
            if not destination.has(name):
                outcome.warnings.append(f"{dest_dir / name} is not as vidcheck wrote it, and is left alone.")
            name = _prefixed(name)
        else:
            return dest_dir / name


def _prefixed(name: str) -> str:
    folder, file_name = os.path.split(name)
    return os.path.join(folder, f"vidcheck-{file_name}")
