"""What is known to go in step: readers in lockstep, and shards of one name and the same keys."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from vidcheck.curation.curator import Curator
from vidcheck.curation.labels.columns import Column, chained, column_of_files
from vidcheck.curation.labels.names import splits_in
from vidcheck.results.decisions import Drop, Reason
from vidcheck.sources.addresses import TAR_ENDINGS
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.storage.urls import name_of
from vidcheck.sources.units import Unit, UnitKind

Step = Sequence[Column]  # of one length, and paired by position

_BEHIND_DAMAGE = Drop(Reason.CUT_SAMPLE)


def lockstep_readers(curator: Curator) -> Iterator[Step]:
    """Yield the readers of each pipeline that has several of one length."""
    for readers in dict.fromkeys(one for manifest in curator.checked.manifests for one in manifest.lockstep):
        by_length = defaultdict(list)
        for sources in readers:
            column = chained(sources[0], [column_of_source(source, curator) for source in sources])
            by_length[len(column)].append(column)
        yield from (columns for columns in by_length.values() if len(columns) > 1)


def column_of_source(source: str, curator: Curator) -> Column:
    """Return the units of one source of a reader: a list, a folder or a file."""
    corpus = curator.corpus
    for video_list in corpus.lists:
        if video_list.original == source:
            return Column(source, video_list.units)
    paths = loose_videos_below(source, corpus) if source in corpus.folders else [source]
    return column_of_files(source, paths, curator, lambda _: True)


def loose_videos_below(folder: str, corpus: Corpus) -> list[str]:
    """Return the videos that stand alone below a folder, sorted by their paths."""
    found = corpus.loose.by_key(os.path.join(folder, ""))
    return [address.base for address, _ in found if address.member is None]


def parallel_shards(curator: Curator) -> Iterator[Step]:
    """Yield each two shards in sibling folders that have one name and the same keys."""
    namesakes = defaultdict(list)
    for shard in curator.corpus.archives:
        folder, name = os.path.split(name_of(shard))
        if name.lower().endswith(TAR_ENDINGS):
            namesakes[os.path.dirname(folder), name, splits_in(os.path.basename(folder))].append(shard)
    keyless, folders_in_step = [], set()
    for pair, first, second in _pairs_with_keys(namesakes.values(), curator):
        if not _can_be_parallel(pair, first, second, curator):
            continue
        lacks_videos = not any(curator.archive(shard).videos for shard in pair)
        if (first and second) or (lacks_videos and (first or second)):
            folders_in_step.add(tuple(map(os.path.dirname, pair)))
            yield _paired_by_key(pair, list(first | second), curator)
        else:
            keyless.append((pair, list(first | second)))
    # Nothing can be read of one of these, so only its neighbours tell that the two belong together.
    for pair, keys in keyless:
        if tuple(map(os.path.dirname, pair)) in folders_in_step:
            yield _paired_by_key(pair, keys, curator)


def _pairs_with_keys(
    groups: Iterable[list[str]], curator: Curator
) -> Iterator[tuple[tuple[str, str], dict[str, Unit], dict[str, Unit]]]:
    for shards in groups:
        keys = {shard: _keys_of(shard, curator) for shard in shards} if len(shards) > 1 else {}
        yield from ((pair, keys[pair[0]], keys[pair[1]]) for pair in itertools.combinations(keys, 2))


def _keys_of(shard: str, curator: Curator) -> dict[str, Unit]:
    """Return a shard's samples by their keys, without their folders if that leaves them distinct."""
    units = [unit for unit, _ in curator.archive(shard).samples]
    by_name = {os.path.basename(str(unit.key)): unit for unit in units}
    return by_name if len(by_name) == len(units) else {str(unit.key): unit for unit in units}


def _can_be_parallel(
    pair: tuple[str, str], first: dict[str, Unit], second: dict[str, Unit], curator: Curator
) -> bool:
    """Return whether two shards have the same keys, as far as damage lets them be read."""
    first_is_cut, second_is_cut = (curator.archive(shard).unlisted_rest is not None for shard in pair)
    return (second_is_cut or first.keys() <= second.keys()) and (
        first_is_cut or second.keys() <= first.keys()
    )


def _paired_by_key(pair: tuple[str, str], keys: list[str], curator: Curator) -> Step:
    def column_of(shard: str) -> Column:
        def units() -> Iterator[Unit]:
            own = _keys_of(shard, curator)
            return (own.get(key) or Unit(UnitKind.SAMPLE, (), shard, key, (_BEHIND_DAMAGE,)) for key in keys)

        return Column(shard, units)

    return list(map(column_of, pair))
