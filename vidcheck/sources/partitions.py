"""Partitions and samples. Both go by a digest of the name, so every machine chooses alike, in any order."""

import heapq
import os
import re
from collections.abc import Collection, Iterable

import xxhash

from vidcheck.errors import UsageError
from vidcheck.sources.addresses import Address

_PARTITION_SEED, _SAMPLE_SEED = 1, 2
_ARCHIVES_PER_PARTITION = 4


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if match is None or int(match[1]) >= int(match[2]):
        raise UsageError(f"a shard is I/N, with I from 0 to N-1, not {text!r}")
    return int(match[1]), int(match[2])


class PartitionSelector:
    """The part of a corpus that one `--shard` takes."""

    def __init__(self, partition: tuple[int, int] | None, root: str, archives: Collection[str]) -> None:
        self._index, self._count = partition or (0, 1)
        self._root = root
        # With enough of them to go round, each archive is read by one process only.
        self._whole_archives = archives if len(archives) >= _ARCHIVES_PER_PARTITION * self._count else ()

    def has(self, address: Address) -> bool:
        if self._count == 1:
            return True
        if address.base in self._whole_archives:
            address = Address(address.base)
        name = os.fsencode(address.key_under(self._root))
        return xxhash.xxh3_64_intdigest(name, _PARTITION_SEED) % self._count == self._index

    def reaches_into(self, archive: Address) -> bool:
        return archive.base not in self._whole_archives or self.has(archive)


def sample_cutoff(names: Iterable[str], size: int) -> int:
    """Return the highest rank in a sample of this size. A larger sample holds every smaller one."""
    return max(heapq.nsmallest(size, map(_sample_rank, names)), default=0)


def is_in_sample(name: str, cutoff: int | None) -> bool:
    return cutoff is None or _sample_rank(name) <= cutoff


def _sample_rank(name: str) -> int:
    return xxhash.xxh3_64_intdigest(os.fsencode(name), _SAMPLE_SEED) >> 11  # exact in any reader of JSON
