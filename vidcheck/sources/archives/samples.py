"""Which members of an archive make one training sample, and so stay or leave together."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence


def parquet_samples(videos: Sequence[str], _others: Sequence[str]) -> dict[str, str]:
    """Return the row of each cell, whose name is `ROW:COLUMN`."""
    return {name: name.partition(":")[0] for name in videos}


def webdataset_key(name: str) -> str:
    """Return a member's name up to the first dot of its last part, by which webdataset groups members."""
    folder, slash, file = name.rpartition("/")
    return folder + slash + file.partition(".")[0]


def tar_samples(videos: Sequence[str], sidecars: Sequence[str]) -> dict[str, str]:
    """Return the sample of each member of a shard, wherever in the shard it lies.

    That is its WebDataset key, unless the dots are only part of the names, as in `cam.2024.02.mp4`.
    Videos of one key are taken for one sample if they share a sidecar, or another key has the same fields.
    """
    videos_by_key: dict[str, list[str]] = defaultdict(list)
    for name in videos:
        videos_by_key[webdataset_key(name)].append(name)
    fields = {key: frozenset(name[len(key) :] for name in names) for key, names in videos_by_key.items()}
    keys_with_fields = Counter(fields.values())
    stems = set(map(_stem, videos))
    # Such as `0001` of `0001.left.mp4` and `0001.right.mp4`.
    shared_stems = {prefix for stem in stems for prefix in _prefixes(stem)} - stems
    share_a_sidecar = {
        webdataset_key(name)
        for name in sidecars
        if stems.isdisjoint(_prefixes(name)) and not shared_stems.isdisjoint(_prefixes(name))
    }
    plain_keys = {
        key
        for key, names in videos_by_key.items()
        if len(names) > 1 and keys_with_fields[fields[key]] == 1 and key not in share_a_sidecar
    }

    def sample_of(name: str) -> str:
        key = webdataset_key(name)
        if key not in plain_keys:
            return key
        return next((prefix for prefix in _prefixes(name) if prefix in stems), name)

    return {name: sample_of(name) for name in (*videos, *sidecars)}


def _stem(name: str) -> str:
    """Return the name without its last ending."""
    return next(_prefixes(name), name)


def _prefixes(name: str) -> Iterator[str]:
    """Yield the name up to each dot of its last part, the longest first."""
    start = name.rfind("/") + 1
    end = len(name)
    while (end := name.rfind(".", start, end)) >= 0:
        yield name[:end]
