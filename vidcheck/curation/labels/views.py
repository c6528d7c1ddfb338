"""Sets of videos that look like views of the same scenes, which a reader may pair by position."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from vidcheck.curation.curator import Curator
from vidcheck.curation.labels.columns import Column, column_of_files
from vidcheck.curation.labels.names import splits_in, words_in
from vidcheck.curation.labels.steps import Step

_Views = dict[str, list[str]]  # the paths of the videos, by their folder or their pattern

# Where the videos' names differ, only such a word in a folder's name tells views from classes.
_VIEW_WORDS = """
    lr hr lq hq gt low high lowres highres blur sharp noisy clean input output source src target tgt ref
    reference control cond edited left right front side cam camera view rgb depth mask flow pose
""".split()  # noqa: SIM905
_TAGGED_NAME = (
    re.compile(r"(?P<scene>.+)[._-](?P<tag>[^\W\d_]+|(?:cam|view|x)\d+)"),
    re.compile(r"(?P<tag>[^\W\d_]+|(?:cam|view|x)\d+)[._-](?P<scene>.+)"),
)


class _Contents(NamedTuple):
    """What two folders must share to be views. It stands for their paths, which may not fit in memory."""

    length: int = 0  # in units
    files: int = 0
    stems_hash: int = 0
    has_archives: bool = False


def possible_views(changed_folders: Iterable[str], curator: Curator) -> Iterator[Step]:
    """Yield the sets of columns that could be views, in and around the folders of the videos that change."""
    above = {parent for folder in changed_folders for parent in _from_root_to(folder, curator.corpus.root)}
    for parent in sorted(above):
        prefix, own_files = os.path.join(parent, ""), []
        children: dict[str, _Contents] = defaultdict(_Contents)
        for path in _paths_below(parent, curator):
            child, is_below, _ = path.removeprefix(prefix).partition("/")
            if not is_below:
                own_files.append(path)
                continue
            known, is_archive = children[prefix + child], path in curator.corpus.archives
            children[prefix + child] = _Contents(
                known.length + (len(curator.archive(path).samples) if is_archive else 1),
                known.files + 1,
                hash((known.stems_hash, _stem_of(path))),
                known.has_archives if known.files else is_archive,
            )
        for group in itertools.chain(_tagged_names(own_files), _sibling_folders(children, curator)):
            yield [column_of_files(name, paths, curator, lambda _: True) for name, paths in group.items()]


def _paths_below(folder: str, curator: Curator) -> Iterator[str]:
    """Yield the loose videos below a folder, and then the shards that hold videos."""
    corpus, prefix = curator.corpus, os.path.join(folder, "")
    for address, _ in corpus.loose.by_key(prefix):
        if address.member is None and address not in corpus.cameras:
            yield address.base
    shards = (base for base in corpus.archives if base.startswith(prefix))
    yield from sorted(base for base in shards if curator.archive(base).videos)


def _from_root_to(folder: str, root: str) -> Iterator[str]:
    while f"{folder}/".startswith(os.path.join(root, "")):
        yield folder
        if folder == root:
            return
        folder = os.path.dirname(folder)


def _sibling_folders(children: Mapping[str, _Contents], curator: Curator) -> Iterator[_Views]:
    """Yield the folders that have the same file names, or as many videos and names such as `lr` and `hr`."""

    def with_paths(folders: list[str]) -> _Views:
        return {folder: list(_paths_below(folder, curator)) for folder in folders}

    by_stems: dict[tuple[object, int], list[str]] = defaultdict(list)
    by_length: dict[tuple[object, int], list[str]] = defaultdict(list)
    for folder, contents in children.items():
        splits = splits_in(os.path.basename(folder))
        if not contents.has_archives and contents.files > 1:
            by_stems[splits, contents.stems_hash].append(folder)
        by_length[splits, contents.length].append(folder)
    groups = [group for group in by_stems.values() if len(group) > 1]
    for group in groups:
        yield _across(with_paths(group)) if len(group) > children[group[0]].files else with_paths(group)
    for (_, length), group in by_length.items():
        words = {word.removesuffix("s") for folder in group for word in words_in(os.path.basename(folder))}
        has_view_word = any(word.removesuffix("s") in words for word in _VIEW_WORDS)
        if length > 1 and len(group) > 1 and group not in groups and has_view_word:
            yield with_paths(group)


def _across(folders: _Views) -> _Views:
    """Return the views where each folder is one sample, as with `0001/left.mp4` and `0001/right.mp4`."""
    first, paths = next(iter(folders.items()))
    names = (f"{os.path.dirname(first)}/*{path.removeprefix(first)}" for path in paths)
    return dict(zip(names, map(list, zip(*folders.values(), strict=True)), strict=True))


def _tagged_names(paths: list[str]) -> Iterator[_Views]:
    """Yield the videos of one folder whose names differ only by a tag, as `1_lr.mp4` and `1_hr.mp4` do."""
    stems = {_stem_of(path): path for path in paths}
    for is_suffix, pattern in zip((True, False), _TAGGED_NAME, strict=True):
        families: dict[str, dict[str, str]] = defaultdict(dict)
        for stem, path in stems.items():
            if found := pattern.fullmatch(stem):
                scene, folder, ending = found["scene"], os.path.dirname(path), os.path.splitext(path)[1]
                starred = f"*{stem.removeprefix(scene)}" if is_suffix else f"{stem.removesuffix(scene)}*"
                families[f"{folder}/{starred}{ending}"][scene] = path
        by_scenes: dict[tuple[object, frozenset[str]], _Views] = defaultdict(dict)
        for name, family in families.items():
            by_scenes[splits_in(os.path.basename(name)), frozenset(family)][name] = list(family.values())
        for (_, scenes), group in by_scenes.items():
            if scenes <= stems.keys():  # as `1.mp4` goes with `1_mask.mp4`
                group[os.path.dirname(paths[0])] = [stems[scene] for scene in sorted(scenes)]
            if len(scenes) > 1 and len(group) > 1:
                yield group


def _stem_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def tables_alike(tables: Sequence[Column]) -> Iterator[Step]:
    """Yield the lists of one split that have as many rows, and do not all name the same videos."""
    by_length = defaultdict(list)
    for table in tables if len(tables) > 1 else ():
        if any(address.member for unit in table.units() for address, _ in unit.videos):
            continue  # it goes with its shard, and shards are compared themselves
        by_length[splits_in(os.path.basename(table.name)), len(table)].append(table)
    for (_, length), group in by_length.items():
        if length > 1 and len(group) > 1 and len({_digest_of(table) for table in group}) > 1:
            yield group


def _digest_of(table: Column) -> int:
    """Return a number that is the same for tables of the same videos, in whichever order."""
    return sum(hash(address) for unit in table.units() for address, _ in unit.videos)
