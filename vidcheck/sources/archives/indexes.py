"""The files that describe tar shards: which shards each speaks of, and how it is made again."""

import itertools
import json
import posixpath
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import yaml
from braceexpand import braceexpand

from vidcheck.sources.archives import energon_database
from vidcheck.sources.archives.index_formats import (
    ShardLayout,
    energon_samples,
    index_like,
    is_index_of,
    layout_of,
    sample_offsets,
)
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.sources.storage.urls import name_of, split_query, with_query

# From a shard's address to the local path of its delivered form, or to None if nothing of it is kept.
NewShardAt = Callable[[str], str | None]

_ENERGON_FOLDER = ".nv-meta"
_ENERGON_COUNTS = (".info.json", ".info.yaml")  # in the order in which Energon looks for them
_MAX_FILE_BYTES = 256 << 20


class ShardDescription(NamedTuple):
    shards: tuple[str, ...]  # their addresses; none if the file cannot go stale
    rebuild: Callable[[NewShardAt, BinaryIO], None]  # raises OSError


class _NotRebuildableError(Exception):
    """The file is not what its name suggests, or does not agree with its shards."""


class ShardDescriptions:
    """Recognises the files that describe the tar shards of one corpus.

    An index or a count is held to the headers of its shard first. One that differs may be stale or a choice
    of samples, and to rebuild it would change what is trained on.
    """

    def __init__(self, shards: Collection[str], file_at: Callable[[str], StoredFile]) -> None:
        self._file_at = file_at
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._old_counts: dict[str, tuple[int, bool]] = {}
        for shard in shards:
            path = name_of(shard)
            self._by_path[path].append(shard)
            if path.endswith(".tar"):  # no reader seeks in a compressed shard
                name = posixpath.basename(path)
                # `wds2idx` names an index after what precedes the first dot.
                for stem in {name, name.removesuffix(".tar"), name.partition(".")[0]}:
                    self._by_stem[stem].append(shard)

    def of(self, file: StoredFile) -> ShardDescription | None:
        """Return what a file describes, or None if it cannot be rebuilt with certainty."""
        if not self._by_path:
            return None
        folder, name = posixpath.split(name_of(file.address))
        stem, ending = posixpath.splitext(name)
        try:
            if posixpath.basename(folder) == _ENERGON_FOLDER:
                return self._energon_file(file, name, root=posixpath.dirname(folder))
            if name == "sizes.json":
                return self._counts(file, folder, field=None)
            if ending in (".idx", ".index") and stem in self._by_stem:
                return self._index(file, folder, self._by_stem[stem])
        except (_NotRebuildableError, OSError):
            pass
        return None

    def _index(self, file: StoredFile, folder: str, namesakes: list[str]) -> ShardDescription:
        index = _content(file)
        beside = [shard for shard in namesakes if posixpath.dirname(name_of(shard)) == folder]
        fitting = (shard for shard in beside or namesakes if is_index_of(index, self._old_layout(shard)))
        shards = tuple(itertools.islice(fitting, 2))
        _require(len(shards) == 1)
        format_mark = index[:4]

        def rebuild(new_shard_at: NewShardAt, output: BinaryIO) -> None:
            for layout in _new_layouts(shards, new_shard_at):
                output.write(index_like(format_mark, layout))

        return ShardDescription(shards, rebuild)

    def _energon_file(self, file: StoredFile, name: str, root: str) -> ShardDescription | None:
        if name in _ENERGON_COUNTS:
            return self._counts(file, root, field="shard_counts")
        if name in ("split.yaml", "split.json"):
            return self._splits(file, root)
        if name == "dataset.yaml":
            return ShardDescription((), lambda _, output: _copy(file, output))
        if name == "index.sqlite":
            return self._database(file, root)
        if name == "index.uuid":
            return self._database_id(file, root)
        return None

    def _counts(self, file: StoredFile, root: str, field: str | None) -> ShardDescription:
        """Describe a mapping from shards to numbers of samples, which is the file or one field of it."""
        document = _document(file)
        shards = self._counted_shards(document.get(field) if field else document, root)

        def rebuild(new_shard_at: NewShardAt, output: BinaryIO) -> None:
            counts = {
                name: len(energon_samples(layout))
                for name, shard in shards.items()
                for layout in _new_layouts([shard], new_shard_at)
            }
            _write_like(file, document | {field: counts} if field else counts, output)

        return ShardDescription(tuple(shards.values()), rebuild)

    def _splits(self, file: StoredFile, root: str) -> ShardDescription:
        document = _document(file)
        patterns: Any = document.get("split_parts")
        _require(isinstance(patterns, dict) and document.keys() <= {"split_parts", "exclude"})
        splits = {split: self._named_shards(names, root) for split, names in patterns.items()}
        # An entry such as `s.tar/7` excludes a sample by its position. It names no shard, and so is refused.
        excluded = self._named_shards(document.get("exclude", []), root)

        def rebuild(new_shard_at: NewShardAt, output: BinaryIO) -> None:
            def staying(named: list[tuple[str, str]]) -> list[str]:
                return [name for name, shard in named if new_shard_at(shard) is not None]

            rebuilt = document | {"split_parts": {split: staying(named) for split, named in splits.items()}}
            if excluded:
                rebuilt["exclude"] = staying(excluded)
            _write_like(file, rebuilt, output)

        shards = dict.fromkeys(shard for _, shard in itertools.chain(*splits.values(), excluded))
        return ShardDescription(tuple(shards), rebuild)

    def _database(self, file: StoredFile, root: str) -> ShardDescription:
        counts = self._energon_counts_beside(file)
        shards = tuple(self._counted_shards(counts, root).values())
        _require(energon_database.sample_counts(file) == list(counts.values()))

        def rebuild(new_shard_at: NewShardAt, output: BinaryIO) -> None:
            energon_database.rebuild(file, _new_layouts(shards, new_shard_at), output)

        return ShardDescription(shards, rebuild)

    def _database_id(self, file: StoredFile, root: str) -> ShardDescription:
        """Energon keeps joins of datasets under this ID, so it must change when a sample moves."""
        shards = tuple(self._counted_shards(self._energon_counts_beside(file), root).values())
        old_id = uuid.uuid5(uuid.NAMESPACE_OID, _content(file).hex())

        def rebuild(new_shard_at: NewShardAt, output: BinaryIO) -> None:
            new_id = old_id
            for layout in _new_layouts(shards, new_shard_at):
                keys = [sample.key for sample in energon_samples(layout)]
                new_id = uuid.uuid5(new_id, json.dumps([keys, sample_offsets(layout)]))
            output.write(str(new_id).encode())

        return ShardDescription(shards, rebuild)

    def _energon_counts_beside(self, file: StoredFile) -> Any:
        path, query, _ = split_query(file.address)
        for name in _ENERGON_COUNTS:
            address = with_query(posixpath.join(posixpath.dirname(path), name), query)
            try:
                return _document(self._file_at(address)).get("shard_counts")
            except FileNotFoundError:
                continue
        raise _NotRebuildableError

    def _counted_shards(self, counts: Any, root: str) -> dict[str, str]:
        """Return the address for each name, if each number is that shard's count of samples."""
        _require(isinstance(counts, dict) and all(type(count) is int for count in counts.values()))
        shards = {name: self._shard_named(name, root) for name in counts}
        for name, shard in shards.items():
            if shard not in self._old_counts:
                self._old_layout(shard)
            count, is_whole = self._old_counts[shard]
            _require(counts[name] == count if is_whole else counts[name] >= count)
        return shards

    def _named_shards(self, patterns: Any, root: str) -> list[tuple[str, str]]:
        """Return the name and the address of each shard that patterns such as `s{0..9}.tar` name."""
        _require(isinstance(patterns, list) and all(isinstance(pattern, str) for pattern in patterns))
        try:
            names = itertools.chain.from_iterable(map(braceexpand, patterns))
            return [(name, self._shard_named(name, root)) for name in names]
        except (ValueError, RecursionError):
            raise _NotRebuildableError from None

    def _shard_named(self, name: Any, root: str) -> str:
        _require(isinstance(name, str))
        shards = self._by_path.get(posixpath.join(root, name.removeprefix("./")), [])
        _require(len(shards) == 1 and not name.startswith("/"))  # a full path would lead to the original
        return shards[0]

    def _old_layout(self, shard: str) -> ShardLayout:
        layout = layout_of(self._file_at(shard))
        self._old_counts[shard] = len(energon_samples(layout)), layout.is_whole
        return layout


def _require(condition: bool) -> None:
    if not condition:
        raise _NotRebuildableError


def _new_layouts(shards: Iterable[str], new_shard_at: NewShardAt) -> Iterator[ShardLayout]:
    for shard in shards:
        if (path := new_shard_at(shard)) is not None:
            yield layout_of(StoredFile(path))


def _content(file: StoredFile) -> bytes:
    with file.open() as stream:
        content = stream.read(_MAX_FILE_BYTES + 1)
    _require(len(content) <= _MAX_FILE_BYTES)
    return content


def _copy(file: StoredFile, output: BinaryIO) -> None:
    with file.open() as stream:
        output.writelines(stream)


def _is_json(file: StoredFile) -> bool:
    return name_of(file.address).endswith(".json")


def _document(file: StoredFile) -> dict[Any, Any]:
    content = _content(file)
    try:
        document = json.loads(content) if _is_json(file) else yaml.safe_load(content)
    except (ValueError, RecursionError, yaml.YAMLError):
        raise _NotRebuildableError from None
    if not isinstance(document, dict):
        raise _NotRebuildableError
    return document


def _write_like(file: StoredFile, document: dict[Any, Any], output: BinaryIO) -> None:
    text = json.dumps(document, indent=2) if _is_json(file) else yaml.safe_dump(document, sort_keys=False)
    output.write(text.encode())
