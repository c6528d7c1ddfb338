"""What the user says goes by position, and which of the corpus's lists or folders each such thing follows."""

import contextlib
import glob
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vidcheck.curation.curator import Curator
from vidcheck.curation.labels.columns import Column, column_of_files
from vidcheck.curation.labels.entries import Entries, entries_of
from vidcheck.curation.labels.kinds import is_prose, is_tools_own, may_be_labels_after_all
from vidcheck.curation.labels.names import words_in
from vidcheck.curation.labels.roles import Role, Roles
from vidcheck.curation.labels.steps import Step, loose_videos_below
from vidcheck.errors import UsageError
from vidcheck.sources.addresses import Address, name_under
from vidcheck.sources.storage.urls import is_url
from vidcheck.sources.units import Unit, UnitKind
from vidcheck.system.wording import count_of, first_few


class _Follower(NamedTuple):
    """A column that the user has named. A table may be either of two, with and without its first row."""

    name: str
    readings: Sequence[Column]


class ByPosition:
    """The columns that `--by-position` names. Creating it, and asking for steps, can raise UsageError."""

    def __init__(self, paths: Sequence[str], curator: Curator, roles: Roles) -> None:
        self._curator, self._corpus, self._roles = curator, curator.corpus, roles
        self.entry_files: dict[str, Entries] = {}  # each of which loses entries
        self.entries: set[str] = set()  # the files and folders that are each one entry
        named = [
            _Follower(path, self._readings_of(path)) for given in paths for path in self._spelled_out(given)
        ]
        self._with_videos = [one.readings[0] for one in named if one.readings[0].has_videos]
        self._labels = [one for one in named if not one.readings[0].has_videos]

    def steps_of_videos(self) -> Iterator[Step]:
        """Yield the named columns of videos that have one length. One alone leads labels, or follows."""
        by_length = defaultdict(list)
        for column in self._with_videos:
            by_length[len(column)].append(column)
        of_labels = {len(column) for follower in self._labels for column in follower.readings}
        for length, columns in by_length.items():
            if len(columns) > 1:
                yield _with_one_order(columns, self._curator)
            elif length not in of_labels:
                yield self._step_of(_Follower(columns[0].name, columns))

    def steps_of_labels(self) -> Iterator[Step]:
        """Yield each column of labels with the one that it follows, once the videos are in step."""
        return map(self._step_of, self._labels)

    def _step_of(self, follower: _Follower) -> Step:
        lengths = {len(column): column for column in follower.readings}
        named = [one for one in self._with_videos if one.name != follower.name and len(one) in lengths]
        possible = [one for one in self._possible_leads() if not _is_part_of(one.name, follower)]
        leads = named or [one for one in possible if len(one) in lengths]
        if not leads:
            counts = first_few([f"{self._shown(one.name)} has {len(one):,}" for one in possible], 4)
            entries = count_of(len(follower.readings[0]), "entry", "entries")
            raise UsageError(
                f"{follower.name} has {entries}, so it cannot follow a list or a folder by position: {counts}"
            )
        own_words = self._words_of(follower.name)
        shared = [len(own_words & self._words_of(lead.name)) for lead in leads]
        first, *others = (lead for lead, count in zip(leads, shared, strict=True) if count == max(shared))
        for other in others:
            if (len(other), self._dropped_in(other)) != (len(first), self._dropped_in(first)):
                raise UsageError(
                    f"{follower.name} could follow {self._shown(first.name)} or {self._shown(other.name)}; "
                    "give --by-position for the one that it follows as well"
                )
        return _with_one_order([first, lengths[len(first)]], self._curator)

    def _spelled_out(self, pattern: str) -> list[str]:
        """Return the files of a pattern if each follows a list, a folder or a shard of its own, or else it.

        So `prompts_*.txt` beside `videos_0.txt` and `videos_1.txt` is two files of labels, not two labels.
        """
        files = (
            []
            if os.path.exists(pattern)
            else sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
        )
        files = list(filter(self._is_entry, files))
        if len(files) < 2:
            return files or [pattern]
        if any(Address(file) in self._corpus.uses for file in files):
            return [pattern]
        lengths = defaultdict(set)
        for lead in self._possible_leads():
            if (length := len(lead)) > 1:
                for word in self._words_of(lead.name):
                    lengths[word].add(length)
        common_words = set.intersection(*map(self._words_of, files))
        of_namesakes = {
            file: {length for word in self._words_of(file) - common_words for length in lengths[word]}
            for file in files
        }
        if all(of_namesakes.values()) and any(self._lengths_of(file) & of_namesakes[file] for file in files):
            return files
        return [pattern]

    def _lengths_of(self, file: str) -> set[int]:
        """Return how many labels a file may hold."""
        with contextlib.suppress(UsageError):
            if entries := entries_of(file, file):
                count = sum(1 for _ in entries.cells())
                return {count, count - entries.may_have_header}
        return set()

    def _dropped_in(self, column: Column) -> list[int]:
        return _dropped_in(column, self._curator)

    def _possible_leads(self) -> Iterator[Column]:
        corpus = self._corpus
        yield from (Column(one.original, one.units) for one in corpus.lists)
        yield from (Column(address, table.units) for address, table in self._roles.tables.items())
        folders = {corpus.root: None}
        for address in corpus.loose:
            folder = os.path.dirname(address.base)
            while folder.startswith(corpus.root) and folder not in folders:
                folders[folder], folder = None, os.path.dirname(folder)
        with_videos = sorted(base for base in corpus.archives if self._curator.archive(base).videos)
        for folder in folders:
            if videos := loose_videos_below(folder, corpus):
                yield self._column_of(folder, videos)
        for folder, shards in itertools.groupby(with_videos, key=os.path.dirname):
            yield self._column_of(folder, list(shards))
        yield from (self._column_of(base, [base]) for base in with_videos)

    def _readings_of(self, path: str) -> list[Column]:
        corpus = self._corpus
        for video_list in corpus.lists:
            if video_list.original == path:
                return [Column(path, video_list.units)]
        if table := self._roles.tables.get(path):
            return [Column(path, table.units)]
        if videos := loose_videos_below(path, corpus):
            return [self._column_of(path, videos)]
        if path in corpus.archives and self._curator.archive(path).samples:
            return [self._column_of(path, [path])]
        if os.path.isfile(path) or (is_url(path) and path in self._roles.files):
            return self._entry_columns(path)
        pattern = f"{glob.escape(path)}/*" if os.path.isdir(path) else path
        files = [file for file in sorted(glob.glob(pattern, recursive=True)) if self._is_entry(file)]
        if not files:
            raise UsageError(f"--by-position {path} names no file")
        self.entries.update(files)
        return [self._column_of(path, files)]

    def _is_entry(self, file: str) -> bool:
        found = self._roles.files.newest(file)
        if is_tools_own(os.path.basename(file)) or (is_prose(file) and not may_be_labels_after_all(file)):
            return False
        return found is None or found.role != Role.CARD

    def _entry_columns(self, path: str) -> list[Column]:
        entries = entries_of(self._roles.local_path(path), path)
        if entries is None or not entries.has_positions:
            raise UsageError(
                f"--by-position {path}: vidcheck drops entries only from lines, a JSON array, CSV, Parquet, "
                ".npy, a shard or a folder; convert it to one of those"
            )
        self.entry_files[path], count = entries, sum(1 for _ in entries.cells())

        def column_from(first: int) -> Column:
            return Column(path, lambda: (Unit(UnitKind.ENTRY, (), path, at) for at in range(first, count)))

        return [column_from(1), column_from(0)] if entries.may_have_header else [column_from(0)]

    def _column_of(self, name: str, paths: list[str]) -> Column:
        return column_of_files(name, paths, self._curator, lambda path: Address(path) in self._corpus.uses)

    def _shown(self, name: str) -> str:
        return os.path.basename(name) if name == self._corpus.root else name_under(self._corpus.root, name)

    def _words_of(self, name: str) -> set[str]:
        if name == self._corpus.root:
            return set()
        return set(words_in(os.path.splitext(name_under(self._corpus.root, name))[0]))


def _is_part_of(name: str, follower: _Follower) -> bool:
    """Return whether a column is the follower, or holds just its videos under another name."""
    if name == follower.name:
        return True
    return follower.readings[0].has_videos and f"{follower.name}/".startswith(f"{name}/")


def _dropped_in(column: Column, curator: Curator) -> list[int]:
    return [position for position, moves in column.changes(curator).items() if moves is None]


def _with_one_order(columns: list[Column], curator: Curator) -> Step:
    """Return the columns, unless what they lose depends on whether `10.mp4` comes before `2.mp4`."""
    dropped = sorted({position for column in columns for position in _dropped_in(column, curator)})
    if len({tuple(column.positions_by_number(dropped)) for column in columns}) > 1:
        names = " and ".join(column.name for column in columns)
        raise UsageError(
            f"{names} cannot be paired, since the names sort one way as text and another as numbers; "
            "check a list of the videos in the order that training takes them"
        )
    return columns
