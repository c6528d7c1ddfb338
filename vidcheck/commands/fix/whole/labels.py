"""Deliver what a corpus has besides videos: its lists, its folders, and the other files in them."""

import contextlib
import fnmatch
import functools
import glob
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from vidcheck.commands.fix.whole import stale_labels
from vidcheck.commands.fix.whole.dataset_cards import CARD_NAMES, updated_card
from vidcheck.commands.fix.whole.delivery import Delivery, failure_of
from vidcheck.commands.fix.whole.destination import Destination, OccupiedError, Writer
from vidcheck.commands.fix.whole.layout import PIPED_LIST
from vidcheck.commands.fix.whole.lists import ListFinder, MovedList, guessed_reading
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.curation.curator import Curator
from vidcheck.curation.decisions import CHANGED, NO_RECORD, Drop, Reason
from vidcheck.curation.episodes import DatasetDecisions
from vidcheck.curation.lists import RunList, open_run_list
from vidcheck.errors import UsageError
from vidcheck.reports.clean_lists import rows_line
from vidcheck.sources.addresses import Address, folder_of
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.detection import LIST_ENDINGS, is_list
from vidcheck.sources.lists.rows import ListFormat, Row
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.storage.scratch import local_copy
from vidcheck.system.wording import count_of, first_few


class LabelDelivery:
    """Delivers lists and other files. It runs after the videos, as a row stays only if its videos came."""

    def __init__(
        self,
        curator: Curator,
        destination: Destination,
        delivery: Delivery,
        outcome: Outcome,
        items: Collection[str],
    ) -> None:
        """Prepare the delivery. `items` has the addresses of the videos and of archives that hold some."""
        self._curator, self._inventory = curator, curator.inventory
        self._destination, self._layout = destination, destination.layout
        self._delivery, self._outcome, self._items = delivery, outcome, items
        self._finder = ListFinder(items)
        self._stems = {os.path.splitext(item)[0] for item in items}
        self._absent = sorted(item for item in items if Address.parse(item) not in delivery.new_addresses)
        self._lists: dict[Path, MovedList] = {}  # by their paths in the destination

    def deliver(self, datasets: Mapping[str, DatasetDecisions]) -> None:
        """Deliver all of it. A table of these LeRobot datasets is passed on as it is, or left out."""
        folders, files = self._inventory.tree
        for folder in folders:  # an empty one too, or the classes after it would get other numbers
            failure_of(functools.partial(self._destination.make_folder, self._layout.folder_name_of(folder)))
        for run_list in self._inventory.lists:
            self._deliver_run_list(run_list, files)
        # An archive that holds no video is one more file.
        self._deliver_files({**files, **self._inventory.recorded_members}, datasets)
        for path, moved in self._lists.items():
            self._outcome.warnings += stale_labels.parallel_files(path, moved, self._lists)
        if not datasets:
            self._remark_on_emptied_folders(folders)

    def _deliver_files(self, files: Collection[str], datasets: Mapping[str, DatasetDecisions]) -> None:
        """Deliver each of these files that is no video and is not there yet, and note those that fail."""
        tables = tuple(f"{top}/{folder}/" for top in datasets for folder in ("data", "meta"))
        left_out = {table: why for one in datasets.values() for table, why in one.tables_left_out.items()}
        for file in files:
            if file in self._items or self._destination.has(self._layout.name_of(file)):
                continue
            address = Address(file)
            deliver = self._delivery.file if file.startswith(tables) else self._deliver_other
            failure = left_out.get(file) or deliver(address)
            if failure is None:
                continue
            self._outcome.also_left_out[address.key_under(self._layout.root)] = failure
            if failure.reason == Reason.OCCUPIED:
                self._outcome.warnings.append(
                    f"{failure.detail} is not as vidcheck wrote it, and may be stale."
                )

    def _remark_on_emptied_folders(self, folders: Collection[str]) -> None:
        absent = [item for item in self._absent if is_video_name(item) and Address.parse(item).member is None]
        emptied = stale_labels.emptied_folders(absent, set(self._items) - set(self._absent))
        below_root = set(folders) - {self._layout.root}
        if names := [self._layout.folder_name_of(folder) for folder in emptied if folder in below_root]:
            self._outcome.remarks.append(
                f"No video is left in {first_few(names, 3)}. A reader that takes its classes from the files, "
                "as Hugging Face's videofolder does, now numbers them differently."
            )

    def _deliver_run_list(self, run_list: RunList, files: Collection[str]) -> None:
        stored = run_list.stored
        if run_list.path is None:  # it has signed URLs, and changed while the videos were being mended
            self._outcome.also_left_out[stored.source] = CHANGED
            return

        def refusal_of(row: Row) -> Drop | None:
            decision = self._curator.row(row, run_list.reading)
            return decision if isinstance(decision, Drop) else None

        moved = self._moved(open_run_list(self._inventory.runs, run_list), refusal_of, "")
        file_name = (
            PIPED_LIST if stored.is_piped else os.path.basename(self._layout.name_of(run_list.original))
        )
        name = os.path.relpath(os.path.join(moved.new_base_dir, file_name), self._layout.dest_dir)
        namesake = os.path.join(stored.base_dir, file_name)
        if namesake in files and namesake != run_list.original:
            name = _prefixed(name)
        path = write_at_free_name(self._destination, name, moved.write, self._outcome)
        self._lists[path] = moved
        self._note_dropped_rows(stored.source, moved)
        tally = Counter(str(drop.reason) for _, drop in moved.dropped) + Counter(good=moved.kept_rows)
        self._outcome.remarks.append(f"{path} is the list. {rows_line(tally)}")

    def _deliver_other(self, address: Address) -> Drop | None:
        if is_video_name(address.base):  # it has come since the corpus was searched
            return NO_RECORD
        failure = failure_of(lambda: self._rewrite_if_outdated(address))
        if failure is not None or self._destination.has(self._layout.name_of(address.base)):
            return failure
        return self._delivery.file(address)

    def _rewrite_if_outdated(self, address: Address) -> None:
        """Write a list or a dataset card anew, if it would no longer fit the videos."""
        stem, ending = os.path.splitext(address.base)
        is_sidecar = stem in self._stems or stem in self._items
        if os.path.basename(address.base) in CARD_NAMES:
            self._rewrite_card(address)
        elif ending.lower() in stale_labels.LABEL_ENDINGS and not is_sidecar:
            with self._made_local(address) as path:
                self._rewrite_list(address, path)

    def _rewrite_card(self, address: Address) -> None:
        if not self._outcome.left_out:
            return
        folder = folder_of(address.base)

        def is_emptied(pattern: str) -> bool:
            matches = fnmatch.filter(self._items, f"{glob.escape(folder)}/{pattern.replace('**/', '*')}")
            return bool(matches) and all(
                Address.parse(one) not in self._delivery.new_addresses for one in matches
            )

        with self._inventory.stored_file_at(address.base).open() as file:
            card = updated_card(os.path.basename(address.base), file.read(), is_emptied)
        if card is not None:
            name = self._layout.name_of(address.base)
            self._destination.write(name, lambda output: output.write(card), origin=address.base)
            self._outcome.remarks.append(
                f"{self._layout.dest_dir / name} has lost what it said of the rows that left."
            )

    def _rewrite_list(self, address: Address, path: str) -> None:
        name = self._layout.name_of(address.base)
        try:
            may_be_list = name.lower().endswith(LIST_ENDINGS) or (not Path(name).suffix and is_list(path))
            moved = self._found_list(ListText(path, name), folder_of(address.base)) if may_be_list else None
        except UsageError:
            moved = None
        if moved is None:
            self._warn_if_it_names_absent_videos(name, path)
            return
        self._lists[self._layout.dest_dir / name] = moved
        if moved.dropped or moved.has_edited_rows:
            self._destination.write(name, moved.write, origin=address.base)
            self._note_dropped_rows(name, moved)
            rows = count_of(moved.kept_rows + len(moved.dropped), "row")
            self._outcome.remarks.append(
                f"{self._layout.dest_dir / name} keeps {moved.kept_rows:,} of {rows}."
            )

    def _found_list(self, text: ListText, folder: str) -> MovedList | None:
        """Return a list that the run was not given, read to its end, or None if the file is not one."""
        listed = self._finder.open(text, folder)
        if listed is None:
            return None
        refusal_of = functools.partial(self._refusal_of_found_row, guessed_reading(listed))
        moved = self._moved(listed, refusal_of, self._layout.folder_name_of(folder))
        for _ in moved.rows():
            pass
        return moved

    def _refusal_of_found_row(self, reading: ListReading, row: Row) -> Drop | None:
        """Return why a row goes. What it expects was never checked, so only its videos count."""
        for address in map(Address.parse, row.paths):
            if address in self._delivery.new_addresses:
                continue
            if str(address) in self._items:
                return Drop(Reason.PARTNER)
            if address.is_remote or address.is_local_file:
                return Drop(Reason.UNCHECKED, "its video lies outside what was checked")
            return Drop(Reason.ERRORS, "missing: its video is not there")
        return self._curator.refusal_for_labels(row, reading)

    def _moved(
        self, listed: ListFormat, refusal_of: Callable[[Row], Drop | None], own_folder: str
    ) -> MovedList:
        """Return a list on its way. Paths that started above the root will start at its own folder."""
        base_dir = listed.resolver.base_dir
        new_base = self._layout.folder_name_of(base_dir) if self._layout.holds(base_dir) else own_folder
        return MovedList(
            listed, str(self._layout.dest_dir / new_base), self._delivery.new_addresses, refusal_of
        )

    def _note_dropped_rows(self, list_name: str, moved: MovedList) -> None:
        """Name each dropped row, unless the line of one of its videos explains it."""
        for row, drop in moved.dropped:
            keys = (Address.parse(path).key_under(self._layout.root) for path in row.paths)
            if not any(key in self._outcome.left_out for key in keys):
                self._outcome.also_left_out[f"{list_name}, line {row.line}"] = drop

    def _warn_if_it_names_absent_videos(self, name: str, path: str) -> None:
        if not self._absent:
            return
        if named := stale_labels.absent_videos_named_in(path, name.endswith(".gz"), self._absent):
            self._outcome.warnings.append(
                f"{self._layout.dest_dir / name} is not a list that vidcheck can rewrite, "
                f"and still names what is left out: {first_few(named, 3)}."
            )

    @contextlib.contextmanager
    def _made_local(self, address: Address) -> Iterator[str]:
        place = self._inventory.stored_file_at(address.base)
        with place.open() as source:  # which refuses a pipe
            if address.is_remote:
                with local_copy(source, "", place.stamp().bytes, None, lambda: None) as path:
                    if address.base.lower().endswith(LIST_ENDINGS):
                        place.confirm_end_of_list(path)
                    yield path
            else:
                yield address.base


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
