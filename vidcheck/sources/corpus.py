"""From the user's sources to the items of a run, each once."""

import glob
import itertools
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from vidcheck.errors import UsageError
from vidcheck.plumbing.wording import count_of
from vidcheck.results.settings import Kind
from vidcheck.sources import expectations
from vidcheck.sources.folders import is_frame_name, is_video_name, walk
from vidcheck.sources.items import FrameFolder, LocalItem, VideoFile
from vidcheck.sources.lists.detection import LIST_ENDINGS, is_list, likeliest_base, open_list
from vidcheck.sources.lists.rows import Resolver, Row
from vidcheck.sources.lists.text import ListText

STDIN = "-"

_ROWS_GUESSED_FROM = 10_000


class _KindOfItem(NamedTuple):
    item_type: type[LocalItem]
    file_noun: str
    is_wanted: Callable[[str], bool]  # by a file's name
    location_of: Callable[[str, str], str]  # the item that a file belongs to, by its folder and name
    guess_meaning: Callable[[Iterable[Row]], str]


_KINDS: dict[Kind, _KindOfItem] = {
    "video": _KindOfItem(VideoFile, "video", is_video_name, os.path.join, expectations.guess_meaning),
    "frame-folder": _KindOfItem(
        FrameFolder, "frame", is_frame_name, lambda folder, _: folder, expectations.guess_frame_meaning
    ),
}


class FoundList(NamedTuple):
    source: str
    path: str  # where it can be read again
    base_dir: str
    meaning: str  # of the numbers after a path


@dataclass
class Corpus:
    item_type: type[LocalItem]
    root: str = "/"
    # Absolute, in the order found, each with the furthest that a list expects of it.
    paths: dict[str, expectations.Expectation | None] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)  # absolute
    folders: list[str] = field(default_factory=list)  # those given as sources
    lists: list[FoundList] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    spools: list[IO[bytes]] = field(default_factory=list)  # lists from pipes last as long as these do

    def name_of(self, path: str) -> str:
        return name_under(self.root, path)

    def items(self) -> Iterator[LocalItem]:
        for path, expectation in self.paths.items():
            yield self.item_type(key=self.name_of(path), location=path, expectation=expectation)

    def close(self) -> None:
        for spool in self.spools:
            spool.close()


def name_under(root: str, path: str) -> str:
    prefix = root if root.endswith("/") else f"{root}/"
    return path[len(prefix) :] if path.startswith(prefix) else os.path.relpath(path, root)


def is_inside(path: str | os.PathLike[str], folder: str | os.PathLike[str]) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(folder), ""))


def find_corpus(
    sources: Sequence[str],
    root: str | None = None,
    *,
    list_format: str | None = None,
    kind: Kind = "video",
) -> Corpus:
    """Raises UsageError."""
    if root is not None and not os.path.isdir(root):
        raise UsageError(f"the root {root} is not a folder")
    finder = _Finder(root and os.path.abspath(root), list_format, _KINDS[kind])
    for source in sources:
        finder.add(source)
    return finder.finish()


class _Finder:
    def __init__(self, root: str | None, list_format: str | None, kind: _KindOfItem) -> None:
        self._corpus = Corpus(kind.item_type)
        self._root, self._list_format, self._kind = root, list_format, kind
        self._bases: set[str] = set()
        self._other_endings: Counter[str] = Counter()

    def add(self, source: str) -> None:
        path = os.path.abspath(source)
        self._corpus.sources.append(source if source == STDIN else path)
        if source == STDIN:
            self._add_list("standard input", self._spool(sys.stdin.buffer), [os.getcwd()])
        elif os.path.lexists(path):
            self._add_path(path, source)
        elif self._root and os.path.lexists(under_root := os.path.normpath(os.path.join(self._root, source))):
            self._add_path(under_root, source)
        elif glob.escape(source) != source:
            self._add_pattern(source)
        else:
            raise UsageError(f"{source} does not exist")

    def finish(self) -> Corpus:
        corpus = self._corpus
        corpus.root = self._root or os.path.commonpath(list(self._bases) or [os.getcwd()])
        if passed_over := self._other_endings:
            endings = ", ".join(ending or "no ending" for ending, _ in passed_over.most_common(4))
            files = count_of(passed_over.total(), "file")
            corpus.remarks.append(
                f"Passed over {files} without a {self._kind.file_noun}'s ending ({endings})."
            )
        return corpus

    def _add_path(self, path: str, source: str) -> None:
        if os.path.isdir(path):
            self._add_folder(path)
        elif not is_list(path):
            self._corpus.paths.setdefault(path)
            self._bases.add(os.path.dirname(path))
        elif os.path.isfile(path) or not os.path.exists(path):
            self._add_list(source, path, [os.path.dirname(path), os.getcwd()])
        else:
            with open(path, "rb") as pipe:
                self._add_list(source, self._spool(pipe), [os.getcwd()])

    def _add_pattern(self, pattern: str) -> None:
        fixed_parts = itertools.takewhile(lambda part: glob.escape(part) == part, Path(pattern).parts)
        self._bases.add(os.path.abspath(Path(*fixed_parts)))
        matches = sorted(map(os.path.abspath, glob.iglob(pattern, recursive=True)))
        if not matches:
            raise UsageError(f"nothing matches {pattern}")
        for path in matches:
            if is_video_name(path) or os.path.isdir(path) or pattern.lower().endswith(LIST_ENDINGS):
                self._add_path(path, path)
            else:
                self._other_endings[os.path.splitext(path)[1].lower()] += 1

    def _add_folder(self, top: str) -> None:
        paths = self._corpus.paths
        self._corpus.folders.append(top)
        self._bases.add(top)
        for folder, names in walk(top):
            if names is None:
                paths.setdefault(folder)  # its record will say why it cannot be read
            for name in names or ():
                if self._kind.is_wanted(name):
                    paths.setdefault(self._kind.location_of(folder, name))
                else:
                    self._other_endings[os.path.splitext(name)[1].lower()] += 1
        if top in paths and self._kind.item_type is FrameFolder:
            self._bases.add(os.path.dirname(top))  # so that the item has a name

    def _add_list(self, source: str, path: str, base_dirs: list[str]) -> None:
        text, paths = ListText(path, source), self._corpus.paths
        base_dir = self._root or likeliest_base(text, base_dirs)
        listed = open_list(text, Resolver(base_dir))
        meaning = self._list_format
        if meaning is None:
            meaning = self._kind.guess_meaning(itertools.islice(listed.rows(), _ROWS_GUESSED_FROM))
            if meaning in (expectations.SECONDS, expectations.SECONDS_OR_FRAMES):
                self._corpus.remarks.append(
                    f"{source} was read as a DALI list with ranges in seconds; see --list-format."
                )
        common_dir, with_images = None, 0
        for row in listed.rows():
            with_images += row.has_frame_images
            expectation = expectations.expectation_of(row, meaning)
            for item in row.paths:
                known = paths.get(item)
                paths[item] = (
                    expectation if expectation and (known is None or expectation[:2] > known[:2]) else known
                )
                if common_dir is None or not item.startswith(common_dir):
                    # Paths below the base keep the names that the list gives them.
                    folder = base_dir if item.startswith(f"{base_dir}/") else os.path.dirname(item)
                    common_dir = os.path.join(os.path.commonpath([folder, common_dir or folder]), "")
        if with_images:
            self._corpus.remarks.append(
                f"Not checked: {count_of(with_images, 'row')} of {source} with frame images for a video."
            )
        self._bases.add(os.path.normpath(common_dir or base_dir))
        self._corpus.lists.append(FoundList(source, path, base_dir, meaning))

    def _spool(self, pipe: IO[bytes]) -> str:
        spool = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, so no kill leaves it behind)
        self._corpus.spools.append(spool)
        shutil.copyfileobj(pipe, spool)
        spool.flush()
        return f"/proc/self/fd/{spool.fileno()}"
