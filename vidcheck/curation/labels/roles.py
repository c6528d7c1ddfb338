"""The role of each file in reach of a corpus, which says what becomes of it when the videos change."""

import contextlib
import functools
import itertools
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from vidcheck.curation.curator import Curator
from vidcheck.curation.labels import kinds
from vidcheck.curation.labels.entries import entries_of
from vidcheck.curation.labels.names import Names, holder_of, plain_path, splits_in
from vidcheck.curation.labels.reach import Extent, Folder, checked_folders, other_folders
from vidcheck.curation.labels.tables import Table, table_in
from vidcheck.errors import BadFileError, OverLimitError, UsageError
from vidcheck.results.decisions import CHANGED, Drop, Reason
from vidcheck.sources.addresses import TAR_ENDINGS, Address, name_under
from vidcheck.sources.archives.formats import is_parquet
from vidcheck.sources.archives.indexes import ShardDescription, ShardDescriptions
from vidcheck.sources.archives.parquet import holds_videos
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.detection import LIST_ENDINGS
from vidcheck.sources.storage.scratch import local_copy
from vidcheck.sources.storage.urls import is_url, name_of
from vidcheck.system.index import Index

_UNCHECKED_VIDEO = Drop(Reason.UNCHECKED, "it holds video, despite its name; give it to `check` as a source")
_INDEX_ENDINGS = (".idx", ".index", "/sizes.json")
_MAX_LIST_OF_NAMES_BYTES = 64 << 20


class Role(Enum):
    PLAIN = auto()  # it is known not to depend on which videos there are
    CARD = auto()  # Hugging Face's, which may count rows
    SIDECAR = auto()
    TABLE = auto()
    TOOLS = auto()  # a tool's own, which stays behind
    LEFT_OUT = auto()
    UNKNOWN = auto()  # unless it describes a shard, or the user says


class Found(NamedTuple):
    """A file that is neither a checked video nor a given list."""

    role: Role
    extent: Extent
    owners: tuple[Address, ...] = ()  # of a sidecar, which stays if any of them does
    why_left_out: Drop | None = None


class Roles:
    """Searches the folders in reach, and gives each file its role."""

    def __init__(self, curator: Curator, videos: Callable[[], Iterable[Address]]) -> None:
        self._curator, self._corpus, self._videos = curator, curator.corpus, videos
        self._copies = contextlib.ExitStack()  # of remote files, which last as long as this does
        self.folders: list[str] = []  # those that were checked
        self.files: Index[str, Found] = Index()
        self.tables: dict[str, Table] = {}
        self._lists = {one.original for one in self._corpus.lists}
        self._datasets = tuple({f"{camera.dataset}/" for camera in self._corpus.cameras.values()})
        self._hidden_videos: list[Address] = []
        self._names = Names(self._items())
        unsettled: Index[str, Folder] = Index()
        for folder in self._folders_in_reach():
            if files := [file for file in folder.files if not self._settle_by_itself(file, folder)]:
                unsettled.add(folder.address, folder._replace(files=files))
        self._names.add(self._hidden_videos)  # whose labels go with them
        for _, folders in unsettled.as_added():
            for folder in folders:
                self._settle_by_videos(folder)

    def description_of(self, file: str) -> ShardDescription | None:
        """Return what a file says of the corpus's shards, if it is an index or a count to rebuild."""
        return self._descriptions.of(self._corpus.storage.file_at(file))

    def local_path(self, file: str) -> str:
        """Return a path at which a file can be read. Raises OSError or OverLimitError."""
        if not is_url(file):
            return file
        stored = self._corpus.storage.file_at(file)
        copy = local_copy(stored.open(), "", stored.stamp().bytes, tempfile.gettempdir(), lambda: None)
        path = self._copies.enter_context(copy)
        if file.lower().endswith(LIST_ENDINGS):
            stored.confirm_end_of_list(path)
        return path

    @functools.cached_property
    def _descriptions(self) -> ShardDescriptions:
        shards = {base for base in self._corpus.archives if name_of(base).lower().endswith(TAR_ENDINGS)}
        return ShardDescriptions(shards, self._corpus.storage.file_at)

    def _items(self) -> Iterator[Address]:
        """Yield the videos, and each archive that holds some or has a verdict of its own."""
        for base, addresses in itertools.groupby(self._videos(), key=lambda address: address.base):
            yield Address(base)
            yield from (address for address in addresses if address.member is not None)

    def _folders_in_reach(self) -> Iterator[Folder]:
        for folder in checked_folders(self._corpus, lists_remote=not self._curator.checked.is_brief):
            if not kinds.is_tools_own(name_under(folder.top, f"{folder.address}/")):
                self.folders.append(folder.address)
            yield folder
        of_videos = [one for one in self._names.videos_in if not Address(one).is_archive]
        yield from other_folders(self._corpus, of_videos)

    def _settle_by_itself(self, file: str, folder: Folder) -> bool:
        """Give a file the role that its own name or bytes show, and return whether they show one."""
        name = name_of(file)
        if self._names.has(Address(file)) or file in self._lists:
            return True
        is_linked_to_one = not is_url(file) and kinds.leads_to_a_tools_own(file, folder.top)
        if is_linked_to_one or kinds.is_tools_own(name_under(folder.top, name)):
            if folder.extent != Extent.SIDECARS:
                self.files.add(file, Found(Role.TOOLS, folder.extent))
            return True
        if is_video_name(file) or (folder.extent != Extent.ALL and name.lower().endswith(TAR_ENDINGS)):
            return file not in self._corpus.archives  # it is no part of the corpus
        if file.startswith(self._datasets) and name.endswith((".parquet", ".json", ".jsonl")):
            self.files.add(file, Found(Role.PLAIN, folder.extent))  # episodes keep their rows
            return True
        if folder.extent == Extent.SIDECARS and not self._owners_beside(file, folder.address):
            return False
        drop = self._refusal_by_content(file)
        if drop is _UNCHECKED_VIDEO and folder.extent != Extent.ALL:
            return True
        if drop is _UNCHECKED_VIDEO:
            self._hidden_videos.append(Address(file))
        if drop:
            self.files.add(file, Found(Role.LEFT_OUT, folder.extent, why_left_out=drop))
        return drop is not None

    def _refusal_by_content(self, file: str) -> Drop | None:
        stored = self._corpus.storage.file_at(file)
        if file in self._corpus.archives:
            return None  # the check has looked into it
        try:
            if is_parquet(file):
                return _UNCHECKED_VIDEO if holds_videos(stored) else None
            with stored.open() as content:
                start = content.read(kinds.START_BYTES)
        except BadFileError:
            return None
        except (OSError, OverLimitError) as error:
            return _drop_for(error)
        return _UNCHECKED_VIDEO if kinds.starts_like_a_video(name_of(file), start) else None

    def _settle_by_videos(self, folder: Folder) -> None:
        """Give the files of a folder the roles that they have by the videos which they name."""
        owners = {file: self._owners_beside(file, folder.address) for file in folder.files}
        if folder.extent != Extent.SIDECARS:
            owners |= self._owners_elsewhere(folder, [file for file in folder.files if not owners[file]])
        owners |= {file: [] for file in self._namesakes_by_chance(folder, owners)}
        unnamed_stems = _stems_of_videos_in(folder)
        for file in folder.files:
            if owners[file]:
                self.files.add(file, Found(Role.SIDECAR, folder.extent, tuple(owners[file])))
            elif folder.extent == Extent.SIDECARS:
                self._add_if_it_is_of_a_shard(file)
            elif unnamed_stems.isdisjoint(stems_of(file)):
                self.files.add(file, self._by_content(file, folder.extent))

    def _namesakes_by_chance(self, folder: Folder, owners: dict[str, list[Address]]) -> Iterator[str]:
        """Yield the files that have a video's stem, and are about more than that video."""
        if folder.extent == Extent.SIDECARS:
            return
        kinds_of_file = defaultdict(list)
        for file in filter(owners.__getitem__, folder.files):
            stem = os.path.splitext(os.path.basename(plain_path(owners[file][0])))[0]
            kinds_of_file[os.path.basename(file).removeprefix(stem)].append(file)
        for tail, (first, *others) in kinds_of_file.items():
            # `train.csv` beside `train.mp4` may be a table of all the videos, or go with those in `train/`.
            if self._is_table_of_others(first, owners[first]):
                yield first
                yield from (file for file in others if self._is_table_of_others(file, owners[file]))
            elif not others and self._names.videos_in[os.path.splitext(first)[0]]:
                yield first
            elif not others and tail[:1] in ("_", "-") and self._names.videos_in[folder.address] > 2:
                yield first  # as `clip_config.yaml`, which no other video has

    def _owners_beside(self, file: str, folder: str) -> list[Address]:
        found = (self._names.with_stem(folder, stem) for stem in stems_of(file))
        return next(filter(None, found), [])

    def _owners_elsewhere(self, folder: Folder, files: list[str]) -> dict[str, list[Address]]:
        """Return the videos of the files that are named after one in another folder, or whose folder is."""
        if not files or self._names.videos_in[folder.address]:
            return {}
        hints, own_name = (
            set(folder.address.split("/")),
            os.path.basename(plain_path(Address(folder.address))),
        )
        if folder.address != folder.top and (of_all := self._loose_named(own_name, hints)):
            return dict.fromkeys(files, of_all)
        owners = {}
        for file in files:
            found = (self._loose_named(stem, hints) for stem in stems_of(file))
            owners[file] = next(filter(None, found), [])
        # Anything may be numbered. These are sidecars only if all have a video, and most videos have one.
        numbered = [file for file in files if stems_of(file)[-1].isdecimal()]
        holders = {holder_of(owner) for file in numbered for owner in owners[file][:1]}
        videos = sum(self._names.videos_in[holder] for holder in holders)
        if not all(owners[file] for file in numbered) or 2 * len(numbered) <= videos:
            owners |= {file: [] for file in numbered}
        return owners

    def _loose_named(self, stem: str, hints: set[str]) -> list[Address]:
        return [one for one in self._names.named_by(stem, hints) if one.member is None and not one.is_archive]

    def _is_table_of_others(self, file: str, owners: list[Address]) -> bool:
        with contextlib.suppress(OSError, OverLimitError):
            table = table_in(file, self.local_path(file), self._corpus.root, self._names)
            named = (address for unit in table.units() for address, _ in unit.videos) if table else ()
            return any(address not in owners for address in named)
        return False

    def _add_if_it_is_of_a_shard(self, file: str) -> None:
        if file.endswith(_INDEX_ENDINGS) and self.description_of(file):
            self.files.add(file, Found(Role.UNKNOWN, Extent.SIDECARS))

    def _by_content(self, file: str, extent: Extent) -> Found:
        name = name_of(file)
        if os.path.basename(name) in kinds.CARD_NAMES:
            return Found(Role.CARD, extent)
        if file.startswith(self._datasets) or (kinds.is_prose(name) and not self._has_a_line_for_each(file)):
            return Found(Role.PLAIN, extent)
        if name.endswith(_INDEX_ENDINGS):  # which names videos, and is no table
            return Found(Role.UNKNOWN, extent)
        if is_url(file) and os.path.splitext(name)[1].lower() not in ("", *LIST_ENDINGS):
            return Found(Role.UNKNOWN, extent)
        try:
            path = self.local_path(file)
            if table := table_in(file, path, self._corpus.root, self._names):
                return self._as_table(file, table, extent)
            is_plain = not os.path.getsize(path) or self._lists_other_things(file, path)
        except (OSError, OverLimitError) as error:
            return Found(Role.LEFT_OUT, extent, why_left_out=_drop_for(error))
        return Found(Role.PLAIN if is_plain else Role.UNKNOWN, extent)

    def _has_a_line_for_each(self, file: str) -> bool:
        """Return whether what looks like prose has as many lines as a list or a folder has videos."""
        if is_url(file) or not kinds.may_be_labels_after_all(file):
            return False
        with contextlib.suppress(UsageError, OSError):
            entries = entries_of(file, file)
            lines = sum(1 for _ in entries.cells()) if entries else 0
            counts = {*self._names.videos_in.values(), self._names.videos_in.total()}
            return lines > 2 and lines in counts.union(
                sum(1 for _ in one.units()) for one in self._corpus.lists
            )
        return False

    def _as_table(self, file: str, table: Table, extent: Extent) -> Found:
        """Return the role of a file that names videos. A numbered one with one row is a sidecar."""
        rows = list(itertools.islice(table.units(), 2))
        if len(rows) == 1 and rows[0].videos and re.search(r"\d", os.path.basename(file)):
            return Found(Role.SIDECAR, extent, tuple(address for address, _ in rows[0].videos))
        self.tables[file] = table
        return Found(Role.TABLE, extent)

    def _lists_other_things(self, file: str, path: str) -> bool:
        """Return whether a file has one entry for each class folder, or names the videos of another split."""
        with contextlib.suppress(UsageError):
            entries = entries_of(path, file) if os.path.getsize(path) < _MAX_LIST_OF_NAMES_BYTES else None
            rows = [set(cells.values()) for cells in entries.cells() if cells] if entries else []
            classes = {os.path.basename(holder) for holder in self._names.videos_in}
            named = [text for row in rows for text in row & classes]
            if len(set(named)) == len(rows) == len(classes) < self._names.videos_in.total():
                return True
            own_splits = {splits_in(os.path.basename(one)) for one in self._lists}
            splits = splits_in(os.path.basename(file))
            is_other_split = bool(splits) and splits not in own_splits
            return is_other_split and 2 * sum(any(map(is_video_name, row)) for row in rows) >= len(rows) > 0
        return False


def stems_of(file: str) -> list[str]:
    """Return what may be its video's stem in a sidecar's name, the longest first.

    For `a_pose.en.txt` those are `a_pose.en`, `a_pose` and `a`.
    """
    name = os.path.basename(plain_path(Address(file)))
    cuts = [found.start() for found in re.finditer(r"\.|[_-](?=[^\W\d_]+\.)", name)]
    return [name[:cut] for cut in reversed(cuts) if cut] or [name]


def _stems_of_videos_in(folder: Folder) -> set[str]:
    """Return the stems and the names of the videos in a folder that was not checked whole."""
    if folder.extent == Extent.ALL:
        return set()
    videos = list(filter(is_video_name, os.listdir(folder.address)))
    return {*videos, *(os.path.splitext(name)[0] for name in videos)}


def _drop_for(error: Exception) -> Drop:
    return CHANGED if isinstance(error, FileNotFoundError) else Drop(Reason.NOT_FETCHED, str(error))
