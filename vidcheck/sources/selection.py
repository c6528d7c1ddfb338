"""Shards and samples. Both go by a digest of the name, so every machine chooses alike, in any order."""

import heapq
import os
import re
from collections.abc import Iterable

import xxhash

from vidcheck.errors import UsageError

_SHARD_SEED, _SAMPLE_SEED = 1, 2


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if match is None or int(match[1]) >= int(match[2]):
        raise UsageError(f"a shard is I/N, with I from 0 to N-1, not {text!r}")
    return int(match[1]), int(match[2])


def is_in_shard(name: str, shard: tuple[int, int] | None) -> bool:
    return shard is None or xxhash.xxh3_64_intdigest(os.fsencode(name), _SHARD_SEED) % shard[1] == shard[0]


def sample_cutoff(names: Iterable[str], size: int) -> int:
    """A larger sample holds every smaller one."""
    return max(heapq.nsmallest(size, map(_sample_rank, names)), default=0)


def is_in_sample(name: str, cutoff: int | None) -> bool:
    return cutoff is None or _sample_rank(name) <= cutoff


def _sample_rank(name: str) -> int:
    return xxhash.xxh3_64_intdigest(os.fsencode(name), _SAMPLE_SEED) >> 11  # exact in any reader of JSON
