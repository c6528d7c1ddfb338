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
from vidcheck.commands.fix.whole.found_lists import ListFinder
from vidcheck.commands.fix.whole.layout import PIPED_LIST
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.commands.fix.whole.tree import tree_of
from vidcheck.curation.curator import Curator
from vidcheck.curation.mended import References
from vidcheck.errors import UsageError
from vidcheck.reports.clean_lists import rows_line
from vidcheck.results.decisions import CHANGED, KEEP, NO_RECORD, Decision, Drop, Reason, Replace
from vidcheck.sources.addresses import Address, folder_of
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.detection import LIST_ENDINGS, is_list
from vidcheck.sources.lists.rows import Row
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.lists.video_list import MOVED, Rewrite, VideoList
from vidcheck.sources.storage.scratch import local_copy
from vidcheck.sources.units import Unit
from vidcheck.system.index import Index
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
        self._curator, self._corpus = curator, curator.corpus
        self._destination, self._layout = destination, destination.layout
        self._delivery, self._outcome, self._items = delivery, outcome, items
        self._finder = ListFinder(items)
        self._stems = {os.path.splitext(item)[0] for item in items}
        self._absent = sorted(item for item in items if Address.parse(item) not in delivery.new_addresses)
        self._lists: dict[Path, tuple[int, list[int]]] = {}  # their kept rows and their dropped lines

    def deliver(self, datasets: Collection[str], left_out: Mapping[str, Drop]) -> None:
        """Deliver all of it. A table of these LeRobot datasets is passed on as it is, or is `left_out`."""
        folders, files = tree_of(self._corpus)
        for folder in folders:  # an empty one too, or the classes after it would get other numbers
            failure_of(functools.partial(self._destination.make_folder, self._layout.folder_name_of(folder)))
        for video_list in self._corpus.lists:
            self._deliver_given_list(video_list, files)
        tables = tuple(f"{top}/{folder}/" for top in datasets for folder in ("data", "meta"))
        # An archive that holds no video is one more file.
        self._deliver_files([*files, *self._corpus.archives], tables, left_out)
        for path, (kept_rows, dropped_lines) in self._lists.items():
            self._outcome.warnings += stale_labels.parallel_files(path, kept_rows, dropped_lines, self._lists)
        if not datasets:
            self._remark_on_emptied_folders(folders)

    def _deliver_files(self, files: list[str], tables: tuple[str, ...], left_out: Mapping[str, Drop]) -> None:
        """Deliver each of these files that is no video and is not there yet, and note those that fail."""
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

    def _deliver_given_list(self, video_list: VideoList, files: Index[str, None]) -> None:
        stored = video_list.stored
        if video_list.path is None:  # it has signed URLs, and changed while the videos were being mended
            self._outcome.also_left_out[stored.source] = CHANGED
            return
        rewrite, dropped = self._rewrite_of(video_list, self._curator.decide, stored.source, "")
        file_name = (
            PIPED_LIST if stored.is_piped else os.path.basename(self._layout.name_of(video_list.original))
        )
        name = os.path.relpath(os.path.join(rewrite.new_base_dir or "", file_name), self._layout.dest_dir)
        namesake = os.path.join(stored.base_dir, file_name)
        if namesake in files and namesake != video_list.original:
            name = _prefixed(name)
        path = write_at_free_name(self._destination, name, rewrite.write, self._outcome)
        self._lists[path] = rewrite.kept_rows, list(dropped)
        tally = Counter({label: rows for label, rows in rewrite.tally.items() if label in list(Reason)})
        self._outcome.remarks.append(
            f"{path} is the list. {rows_line(tally + Counter(good=rewrite.kept_rows))}"
        )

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

        with self._corpus.storage.file_at(address.base).open() as file:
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
            text = ListText(path, name) if may_be_list else None
            found = text and self._finder.open(text, folder_of(address.base))
            if found:
                own_folder = self._layout.folder_name_of(folder_of(address.base))
                rewrite, dropped = self._rewrite_of(found, self._decide_found_row, name, own_folder)
                for _ in rewrite.rows():
                    pass
        except UsageError:
            found = None
        if not found:
            self._warn_if_it_names_absent_videos(name, path)
            return
        self._lists[self._layout.dest_dir / name] = rewrite.kept_rows, list(dropped)
        if dropped or rewrite.tally[MOVED]:
            self._destination.write(name, rewrite.write, origin=address.base)
            rows = count_of(rewrite.tally.total(), "row")
            self._outcome.remarks.append(
                f"{self._layout.dest_dir / name} keeps {rewrite.kept_rows:,} of {rows}."
            )

    def _decide_found_row(self, unit: Unit) -> Decision:
        """Return whether a row stays. What it expects was never checked, so only its videos count."""
        for address, expected in unit.videos:
            if address in self._delivery.new_addresses:
                decision, record = self._curator.video(address), self._curator.checked.runs.get(address)
                referred = References.of_row(expected)
                if (
                    isinstance(decision, Replace)
                    and record
                    and (refusal := referred.refusal_of(record, decision.repair))
                ):
                    return refusal
            elif str(address) in self._items:
                return Drop(Reason.PARTNER)
            elif address.is_remote or address.is_local_file:
                return Drop(Reason.UNCHECKED, "its video lies outside what was checked")
            else:
                return Drop(Reason.ERRORS, "missing: its video is not there")
        return KEEP

    def _rewrite_of(
        self, video_list: VideoList, decide: Callable[[Unit], Decision], name: str, own_folder: str
    ) -> tuple[Rewrite, dict[int, None]]:
        """Return a list on its way, and the lines that it will have dropped once it is read.

        Paths that started above the root will start at its own folder.
        """
        base_dir, dropped = video_list.resolver.base_dir, dict[int, None]()
        new_base = self._layout.folder_name_of(base_dir) if self._layout.holds(base_dir) else own_folder

        def note(row: Row, drop: Drop) -> None:
            dropped[row.line] = None
            # The line of one of its videos may explain it already.
            if not any(one.key_under(self._layout.root) in self._outcome.left_out for one in row.paths):
                self._outcome.also_left_out[f"{name}, line {row.line}"] = drop

        new_address_of, new_base_dir = (
            self._delivery.new_addresses.newest,
            str(self._layout.dest_dir / new_base),
        )
        return Rewrite(video_list, decide, new_address_of, new_base_dir, on_drop=note), dropped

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
        stored = self._corpus.storage.file_at(address.base)
        with stored.open() as source:  # which refuses a pipe
            if address.is_remote:
                with local_copy(source, "", stored.stamp().bytes, None, lambda: None) as path:
                    if address.base.lower().endswith(LIST_ENDINGS):
                        stored.confirm_end_of_list(path)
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
