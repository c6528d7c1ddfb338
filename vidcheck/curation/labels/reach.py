"""The files in reach of a corpus: those in its folders, those beside its lists, and its videos' sidecars."""

import itertools
import os
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from vidcheck.sources.corpus import Corpus
from vidcheck.sources.folders import walk
from vidcheck.sources.storage import remote
from vidcheck.sources.storage.urls import is_url, name_of


class Extent(Enum):
    """Which of a folder's files belong to the corpus."""

    ALL = auto()  # it was checked
    BESIDE_LIST = auto()  # all but the videos that no row names, and their sidecars
    SIDECARS = auto()  # only those of the videos and shards that were named


class Folder(NamedTuple):
    address: str
    files: list[str]  # their addresses
    extent: Extent
    top: str  # the source in which it lies, or itself


def checked_folders(corpus: Corpus, *, lists_remote: bool = True) -> Iterator[Folder]:
    """Yield each folder in the sources once, empty ones too. Raises OSError if a remote one is not listed."""
    for top in corpus.folders:
        if any(top.startswith(f"{other}/") for other in corpus.folders):
            continue
        if not is_url(top):
            for folder, names in walk(top):
                yield Folder(folder, [os.path.join(folder, name) for name in names or ()], Extent.ALL, top)
        elif lists_remote:
            subfolders, stored_files = remote.tree_under(corpus.storage.file_at(top))
            files: dict[str, list[str]] = {folder: [] for folder in subfolders}
            for stored in stored_files:
                address = corpus.storage.note(stored.location, stored.known_stamp)
                files.setdefault(os.path.dirname(name_of(address)), []).append(address)
            yield from (Folder(folder, some, Extent.ALL, top) for folder, some in files.items())


def other_folders(corpus: Corpus, of_videos: list[str]) -> Iterator[Folder]:
    """Yield the local folders that were not checked, and hold a given list or one of the videos."""
    lists = (one for one in corpus.lists if not one.stored.is_piped)
    extents = dict.fromkeys(
        itertools.chain(of_videos, map(os.path.dirname, corpus.archives)), Extent.SIDECARS
    )
    extents |= {os.path.dirname(one.original): Extent.BESIDE_LIST for one in lists}
    checked = tuple(f"{top}/" for top in corpus.folders)
    for folder, extent in extents.items():
        if not is_url(folder) and not f"{folder}/".startswith(checked):
            _, names = next(walk(folder))
            yield Folder(folder, [os.path.join(folder, name) for name in names or ()], extent, folder)
