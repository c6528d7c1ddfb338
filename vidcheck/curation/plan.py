"""What becomes of a whole corpus: its units kept in step, its other files, and what only the user can say."""

import functools
import os
from collections.abc import Iterator
from typing import NamedTuple

from vidcheck.curation.curator import Curator, VideoDecisions
from vidcheck.curation.labels.by_position import ByPosition
from vidcheck.curation.labels.columns import Column, keep_in_step
from vidcheck.curation.labels.roles import Role, Roles
from vidcheck.curation.labels.steps import Step, lockstep_readers, parallel_shards
from vidcheck.curation.labels.tables import NameTable
from vidcheck.curation.labels.views import possible_views, tables_alike
from vidcheck.curation.mended import moves_of
from vidcheck.results.decisions import Drop, Keep
from vidcheck.results.journal import Answers
from vidcheck.sources.addresses import Address
from vidcheck.sources.globs import PathRules
from vidcheck.system.wording import count_of


class Breaks(NamedTuple):
    """The ways in which a plan can make a reference to the corpus wrong."""

    left_out: int  # videos and rows, so that positions and counts shift
    rewrites_archives: bool  # so that offsets shift
    moved: int  # videos whose times or indices move

    def __str__(self) -> str:
        parts = (
            [f"leave out {count_of(self.left_out, 'video or row', 'videos or rows')}"]
            if self.left_out
            else []
        )
        if self.rewrites_archives:
            parts.append("write archives anew")
        if self.moved:
            parts.append(f"move the times or indices of {count_of(self.moved, 'video')}")
        return " and ".join(parts)


class Questions(NamedTuple):
    """What must be answered before a corpus can be delivered."""

    breaks: Breaks
    files: list[str]  # that have no role
    views: list[list[str]]  # sets of folders, patterns or lists that may be paired

    def __bool__(self) -> bool:
        return bool(self.files or self.views)


class CorpusPlan:
    """Makes a curator's decisions hold for all that goes in step. Raises UsageError if an answer cannot."""

    def __init__(self, curator: Curator, answers: Answers) -> None:
        self.curator, self._corpus, self._answers = curator, curator.corpus, answers
        self._by_name = PathRules(exclude=answers.by_name, base_dirs=answers.base_dirs)
        self._videos: VideoDecisions | None = None
        self._steps: list[Step] = [*lockstep_readers(curator), *parallel_shards(curator)]
        self.by_position: ByPosition | None = None
        self.settle()
        if answers.by_position:
            self.by_position = ByPosition(answers.by_position, curator, self.roles)
            for find_steps in (self.by_position.steps_of_videos, self.by_position.steps_of_labels):
                self._steps += find_steps()
                self.settle()

    @property
    def videos(self) -> VideoDecisions:
        return self._decide_videos() if self._videos is None else self._videos

    def _decide_videos(self) -> VideoDecisions:
        self._videos = self.curator.videos()
        # So that a table which was not checked sees a video go that has lost all its rows.
        for address, decision in self._videos if self._corpus.lists else ():
            if not isinstance(decision, Drop) or self._corpus.is_archive(address):
                continue
            if not isinstance(self.curator.video(address), Drop):
                self.curator.drop(address, decision)
        return self._videos

    @property
    def has_steps(self) -> bool:
        return bool(self._steps)

    @functools.cached_property
    def roles(self) -> Roles:
        return Roles(self.curator, lambda: (address for address, _ in self.videos))

    def settle(self) -> bool:
        """Leave out all that goes in step with what is left out by now, and return whether there was more."""
        has_dropped, self._videos = False, None
        while self._steps:
            self._decide_videos()
            outcomes = [keep_in_step(step, self.curator) for step in self._steps]
            if not any(outcomes):
                break
            has_dropped = True
        return has_dropped

    def is_by_name(self, path: str) -> bool:
        """Return whether the user has said that a file or a folder does not go by position."""
        return self._by_name.excludes(Address(path).key_under(self._corpus.root), Address(path))

    def is_wanted_though_hidden(self, path: str) -> bool:
        """Return whether `--by-name` spells out a tool's file. A wildcard must not take `.env` along."""
        spelled = [
            one
            for one in self._answers.by_name
            if any(part[:1] == "." and part.strip(".") for part in one.split("/"))
        ]
        rules = PathRules(exclude=spelled, base_dirs=self._answers.base_dirs)
        return rules.excludes(Address(path).key_under(self._corpus.root), Address(path))

    def is_in_step(self, path: str) -> bool:
        """Return whether a file is a column, or one entry of a column, or lies in a folder that is one."""
        if any(column.name == path for step in self._steps for column in step):
            return True
        return self.entry_around(path) is not None

    def entry_around(self, path: str) -> str | None:
        """Return the file itself, or the folder above it, that `--by-position` takes for one entry."""
        entries = self.by_position.entries if self.by_position else ()
        while entries and path not in entries and path != os.path.dirname(path):
            path = os.path.dirname(path)
        return path if path in entries else None

    def is_doubtful(self, table: str) -> bool:
        """Return whether a table has a name that can mean several videos, of which only some are kept."""
        found = self.roles.tables[table]
        doubts = found.doubts() if isinstance(found, NameTable) else ()
        return any(len({isinstance(self.curator.video(one), Drop) for one in named}) > 1 for named in doubts)

    def questions(self) -> Questions:
        """Return what has no role and may go wrong. There is nothing if the plan breaks nothing."""
        rewrites = any(Address(base).is_remote for base in self._corpus.archives)
        left_out, moved, changed_folders = self.videos.rows_left_out(), 0, set()
        for address, decision in self.videos:
            if not isinstance(decision, Keep):
                changed_folders.add(os.path.dirname(address.base))
                rewrites |= address.member is not None
                left_out += isinstance(decision, Drop)
                moved += bool(moves_of(decision))
        left_out += sum(found.role == Role.LEFT_OUT for _, (*_, found) in self.roles.files.as_added())
        breaks = Breaks(left_out, rewrites, moved)
        if not any(breaks):
            return Questions(breaks, [], [])
        # `--keep` says what the labels refer to, which is all that a move leaves open.
        asks_of_files = left_out or rewrites or self._answers.keep is None
        files = list(self._files_without_role()) if asks_of_files else []
        tables = [Column(one.original, one.units) for one in self._corpus.lists]
        tables += [Column(address, table.units) for address, table in self.roles.tables.items()]
        alike = [*possible_views(changed_folders, self.curator), *tables_alike(tables)]
        views = [[column.name for column in columns] for columns in alike if self._would_part(columns)]
        return Questions(breaks, files, views)

    def left_behind_by_a_list(self) -> list[str]:
        """Return what goes by position, or may, and so would be mispaired with one filtered list."""
        lists = {one.original for one in self._corpus.lists}
        names = [column.name for step in self._steps for column in step if column.name not in lists]
        try:
            questions = self.questions()
        except OSError:  # a remote folder cannot be listed now
            return names
        return [*names, *questions.files, *(name for some in questions.views for name in some)]

    def _files_without_role(self) -> Iterator[str]:
        for file, (*_, found) in self.roles.files.as_added():
            is_open = found.role == Role.UNKNOWN or (found.role == Role.TABLE and self.is_doubtful(file))
            if is_open and not (
                self.is_in_step(file) or self.roles.description_of(file) or self.is_by_name(file)
            ):
                yield file

    def _would_part(self, columns: Step) -> bool:
        """Return whether columns change in different ways, and the user has not said that they may."""
        first, *others = [one for one in columns if not self._is_column_by_name(one)] or columns[:1]
        changes = first.changes(self.curator)
        return any(other.changes(self.curator) != changes for other in others)

    def _is_column_by_name(self, column: Column) -> bool:
        return self.is_by_name(column.name) or all(map(self.is_by_name, column.sorted_paths or [column.name]))
