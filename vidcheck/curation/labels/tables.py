"""The files in a corpus that are tables of its videos, though the run was not given them."""

import contextlib
import functools
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from vidcheck.curation.labels.entries import WHOLE, Cells, Entries, entries_of, readings_of
from vidcheck.curation.labels.names import Names, holder_of, natural_key, splits_in, words_in
from vidcheck.curation.mended import named_columns
from vidcheck.errors import UsageError
from vidcheck.sources.addresses import Address, folder_of, is_archive_name
from vidcheck.sources.expectations import NamedColumns
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.detection import LIST_ENDINGS
from vidcheck.sources.lists.rows import Resolver
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.lists.video_list import VideoList
from vidcheck.sources.storage.urls import is_url
from vidcheck.sources.units import Unit, UnitKind, VideoRef

_ROWS_SAMPLED = 1000
_LONGEST_CHANCE_WORD = 3  # in letters
_FILE_NAME = re.compile(r".+\.[^\W\d]\w{1,4}|.+\.3g[p2]|.+://.+")
_CLASS_WORDS = frozenset({"class", "classes", "label", "labels", "category", "categories"})
_OFFSET_WORDS = frozenset({"offset", "offsets", "byte", "bytes", "pos", "position", "row", "size", "index"})
_NAMING_WORDS = frozenset({"video", "vid", "clip", "file", "filename", "name", "path", "key"})


@dataclass(frozen=True)
class PathTable:
    """A list in a format that `check` reads, whose paths lead to the corpus's videos."""

    video_list: VideoList
    names: Names

    def units(self) -> Iterator[Unit]:
        return map(self.narrowed, self.video_list.units())

    def narrowed(self, row: Unit) -> Unit:
        """Return a row with only its videos of the corpus, since nothing else is a reason for it to go."""
        videos = tuple(video for video in row.videos if self.names.has(video.address))
        return Unit(UnitKind.ENTRY, videos, row.holder, row.key)


@dataclass(frozen=True)
class NameTable:
    """A file whose entries name videos by a file name, an ID or the end of a path."""

    address: str
    entries: Entries
    columns: tuple[str | int, ...]  # those that name videos
    names: Names

    def units(self) -> Iterator[Unit]:
        for position, cells in enumerate(self.entries.cells()):
            named = dict.fromkeys(itertools.chain(*self.named_in(cells)))
            if position == 0 and not named and self.entries.may_have_header:
                continue
            referred = (_references_of(tuple(cells), sum(map(_is_number, cells.values()))),)
            yield Unit(
                UnitKind.ENTRY, tuple(VideoRef(one, referred) for one in named), self.address, position
            )

    def named_in(self, cells: Cells) -> list[list[Address]]:
        """Return the videos that each naming cell of an entry can mean."""
        hints = _hints_of(cells, self.address)
        return [self.names.named_by(cells[column], hints) for column in self.columns if column in cells]

    def doubts(self) -> Iterator[list[Address]]:
        """Yield the videos of each cell that can mean more than one."""
        return (named for cells in self.entries.cells() for named in self.named_in(cells) if len(named) > 1)


Table = PathTable | NameTable


def table_in(address: str, path: str, root: str, names: Names) -> Table | None:
    """Return the file at this address as a table of the corpus's videos, or None if it is not seen to be one.

    `path` is where it can be read.
    """
    with contextlib.suppress(UsageError):  # which says that it is not in that format
        if _has_labels_between_its_paths(address, path):
            return None
        if path_table := _path_table(address, path, root, names):
            return path_table
    for entries in readings_of(path, address):
        with contextlib.suppress(UsageError):
            if name_table := _name_table(address, entries, names):
                return name_table
    return None


def files_named_in(tables: Iterable[os.PathLike[str]], files: Iterable[str]) -> set[str]:
    """Return those of the files for which a cell of these tables has the name, or the end of the path."""
    named: set[str] = set()
    by_name = defaultdict(list)
    for file in files:
        by_name[os.path.basename(file)].append(file)
    for table in map(os.fspath, tables):
        with contextlib.suppress(UsageError, OSError):
            entries = entries_of(table, table)
            for text in (text for cells in (entries.cells() if entries else ()) for text in cells.values()):
                end = "/" + re.sub(r"^\.*/", "", text)
                named.update(file for file in by_name.get(os.path.basename(text), ()) if file.endswith(end))
    return named


def _has_labels_between_its_paths(address: str, path: str) -> bool:
    """Return whether a text has lines that name videos, and a count or lines that name no file at all."""
    entries = entries_of(path, address)
    cells = itertools.islice(entries.cells(), _ROWS_SAMPLED) if entries else ()
    lines = [list(line.values()) for line in cells if WHOLE in line and not line[WHOLE].startswith("#")]
    if not any(is_video_name(text) for line in lines for text in line):
        return False
    return lines[0][0].isdecimal() or not all(any(map(_FILE_NAME.fullmatch, line)) for line in lines[1:])


def _path_table(address: str, path: str, root: str, names: Names) -> PathTable | None:
    if not address.lower().endswith(LIST_ENDINGS):
        return None
    text, folder = ListText(path, address), folder_of(address)
    above = [root] if is_url(folder) else map(str, PurePosixPath(folder).parents)
    for base_dir in (folder, *above):
        video_list = VideoList.read(text, address, Resolver(base_dir, names.has, names.paths))
        rows = [row for row in itertools.islice(video_list.rows(), _ROWS_SAMPLED) if str(row.raw).strip()]
        named = [one for row in rows for one in row.paths]
        strangers = [one for one in named if not names.has(one)]
        if not any(is_video_name(str(one)) or one.is_archive for one in named):
            return None
        if len(strangers) == len(named) or any(
            names.named_by(os.path.basename(str(one))) for one in strangers
        ):
            continue  # its paths start elsewhere
        naming_rows = sum(any(names.has(one) or is_video_name(str(one)) for one in row.paths) for row in rows)
        is_one_document = len(rows) == 1 and len(named) > 1
        # A count beside the name of a shard would go stale.
        describes_shards = any(
            one.is_archive and not is_archive_name(str(row.raw).strip()) for row in rows for one in row.paths
        )
        if is_one_document or describes_shards or 2 * naming_rows < len(rows) - rows[0].is_header:
            return None
        for _ in video_list.rows():  # which raises for a fault further down
            pass
        return PathTable(video_list, names)
    return None


def _name_table(address: str, entries: Entries, names: Names) -> NameTable | None:
    matches: dict[str | int, list[str]] = defaultdict(list)
    strangers: Counter[str | int] = Counter()  # the cells that name videos of other corpora
    rows = 0
    for cells in itertools.islice(filter(None, entries.cells()), _ROWS_SAMPLED):
        rows += 1
        for column, text in cells.items():
            named = [] if _is_first_word_of_a_sentence(column, cells) else names.named_by(text)
            if any(one.is_archive or (one.member and _may_hold_offsets(cells)) for one in named):
                return None
            if named:
                matches[column].append(text)
            elif is_video_name(text):
                strangers[column] += 1
    for _ in entries.cells():  # which raises for a fault further down
        pass
    labels = rows - entries.may_have_header
    columns = []
    for column, texts in matches.items():
        # Where just half of the lines name videos, the others may be their labels.
        needed = labels if isinstance(column, str) else labels + 1
        is_mostly_names = 2 * (len(texts) + strangers[column]) >= needed
        if is_mostly_names and _are_names(address, column, texts, len(texts) >= labels, names):
            columns.append(column)
    return NameTable(address, entries, tuple(columns), names) if columns else None


def _is_first_word_of_a_sentence(column: str | int, cells: Cells) -> bool:
    return column == 0 and WHOLE in cells and cells[0].isalpha() and cells.get(1, "").isalpha()


def _are_names(table: str, column: str | int, texts: list[str], is_complete: bool, names: Names) -> bool:
    """Return whether a column's cells are meant as names. A number or a word may match a stem by chance."""
    if all(map(is_video_name, texts)):
        return True
    words, is_unique = words_in(str(column)), len(set(texts)) == len(texts)
    if not _CLASS_WORDS.isdisjoint(words):
        return False
    if not _NAMING_WORDS.isdisjoint(words):
        return True
    if len(set(texts)) < 2 or (isinstance(column, int) and column not in (0, WHOLE)):
        return False
    if not all(re.fullmatch(r"0|[1-9]\d*", text) for text in texts):
        return is_unique or min(map(len, texts)) > _LONGEST_CHANCE_WORD  # captions may start with "a"
    if not (is_complete and is_unique and (isinstance(column, int) or words == ["id"])):
        return False
    holders = {holder_of(address) for text in texts for address in names.named_by(text)}
    names_all = len(texts) >= min(_ROWS_SAMPLED, sum(names.videos_in[holder] for holder in holders))
    return _are_numbers_of_videos(os.path.basename(table), column, texts, names_all)


def _are_numbers_of_videos(table: str, column: str | int, numbers: list[str], names_all: bool) -> bool:
    """Return whether distinct numbers, each some video's stem, are not rather those of classes or of rows."""
    is_in_order = numbers == sorted(numbers, key=natural_key)
    if names_all:
        # In that order it makes no difference whether the numbers are names or positions.
        return is_in_order or isinstance(column, str) or _CLASS_WORDS.isdisjoint(words_in(table))
    counts_rows = is_in_order and int(numbers[-1]) <= len(numbers)
    return isinstance(column, str) and (not counts_rows or bool(splits_in(table)))


def _may_hold_offsets(cells: Cells) -> bool:
    """Return whether an entry that names a member of a shard may also say where in the shard that lies."""
    unnamed = [text for column, text in cells.items() if isinstance(column, int) and column != WHOLE]
    words = {word for column in cells for word in words_in(str(column))}
    return sum(map(_is_number, unnamed)) > 1 or not _OFFSET_WORDS.isdisjoint(words)


def _hints_of(cells: Cells, table: str) -> set[str]:
    """Return the texts that may be the folder of an entry's video, such as its class or the table's name."""
    return {*cells.values(), *os.path.splitext(table)[0].split("/"), *words_in(os.path.basename(table))}


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?\d*\.?\d+", text) is not None


@functools.lru_cache(maxsize=256)
def _references_of(columns: tuple[str | int, ...], numbers: int) -> NamedColumns:
    if all(isinstance(column, str) for column in columns):
        return named_columns(list(map(str, columns)))
    has_range = numbers >= 3  # as in `path label start end`
    return NamedColumns(has_times=has_range, has_indices=has_range)
