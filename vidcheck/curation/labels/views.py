"""Sets of videos that look like views of the same scenes, which a reader may pair by position."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from vidcheck.curation.curator import Curator
from vidcheck.curation.labels.columns import Column, column_of_files
from vidcheck.curation.labels.names import splits_in, words_in
from vidcheck.curation.labels.steps import Step
from vidcheck.sources.addresses import Address

_Views = dict[str, list[str]]  # the paths of the videos, by their folder or their pattern

# Where the videos' names differ, only such a word in a folder's name tells views from classes.
_VIEW_WORDS = frozenset(
    {
        *(
            "lr",
            "hr",
            "lq",
            "hq",
            "gt",
            "low",
            "high",
            "lowres",
            "highres",
            "blur",
            "sharp",
            "noisy",
            "clean",
        ),
        *(
            "input",
            "output",
            "source",
            "src",
            "target",
            "tgt",
            "ref",
            "reference",
            "control",
            "cond",
            "edited",
        ),
        *("left", "right", "front", "side", "cam", "camera", "view", "rgb", "depth", "mask", "flow", "pose"),
    }
)
_TAGGED_NAME = (
    re.compile(r"(?P<scene>.+)[._-](?P<tag>[^\W\d_]+|(?:cam|view|x)\d+)"),
    re.compile(r"(?P<tag>[^\W\d_]+|(?:cam|view|x)\d+)[._-](?P<scene>.+)"),
)


def possible_views(changed: Iterable[Address], curator: Curator) -> Iterator[Step]:
    """Yield the sets of columns that could be views, in and around the folders of the videos that change."""
    corpus = curator.corpus
    folders = {os.path.dirname(address.base) for address in changed}
    above = {parent for folder in folders for parent in _from_root_to(folder, corpus.root)}
    for parent in sorted(above):
        prefix = os.path.join(parent, "")
        loose = (
            one for one, _ in corpus.loose.by_key(prefix) if one.member is None and one not in corpus.cameras
        )
        shards = (
            base for base in corpus.archives if base.startswith(prefix) and curator.archive(base).videos
        )
        children = defaultdict(list)
        for path in itertools.chain((one.base for one in loose), sorted(shards)):
            child, is_below, _ = path.removeprefix(prefix).partition("/")
            children[prefix + child if is_below else ""].append(path)
        groups = itertools.chain(_tagged_names(children.pop("", [])), _sibling_folders(children, curator))
        for group in groups:
            yield [column_of_files(name, paths, curator, lambda _: True) for name, paths in group.items()]


def _from_root_to(folder: str, root: str) -> Iterator[str]:
    while f"{folder}/".startswith(os.path.join(root, "")):
        yield folder
        if folder == root:
            return
        folder = os.path.dirname(folder)


def _sibling_folders(videos: _Views, curator: Curator) -> Iterator[_Views]:
    """Yield the folders that have the same file names, or as many videos and names such as `lr` and `hr`."""
    by_stems: dict[tuple[object, ...], _Views] = defaultdict(dict)
    by_length: dict[tuple[object, int], _Views] = defaultdict(dict)
    for folder, paths in videos.items():
        name = os.path.basename(folder)
        if paths[0] not in curator.corpus.archives:
            by_stems[splits_in(name), *map(_stem_of, paths)][folder] = paths
        by_length[splits_in(name), len(column_of_files(folder, paths, curator, lambda _: True))][folder] = (
            paths
        )
    groups = [group for (_, *stems), group in by_stems.items() if len(group) > 1 and len(stems) > 1]
    for group in groups:
        yield _across(group) if len(group) > len(next(iter(group.values()))) else group
    for (_, length), group in by_length.items():
        words = {word.removesuffix("s") for folder in group for word in words_in(os.path.basename(folder))}
        has_view_word = any(word.removesuffix("s") in words for word in _VIEW_WORDS)
        is_new = all(group.keys() != known.keys() for known in groups)
        if length > 1 and len(group) > 1 and is_new and has_view_word:
            yield group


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
