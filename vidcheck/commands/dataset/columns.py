"""The parts of two pipelines' samples, and which is to be compared with which."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vidcheck.commands.dataset.recording import Field, Recording

_MAX_ALIGNED_SAMPLES = 5000


class Column(NamedTuple):
    """A column holds the same array of every sample."""

    side: Recording
    fields: list[Field]

    @property
    def size(self) -> int:
        return math.prod(self.fields[0].shape)

    @property
    def is_picture(self) -> bool:
        return len(self.fields[0].shape) >= 2

    @property
    def is_whole(self) -> bool:
        return np.dtype(self.fields[0].dtype).kind in "biu"

    @property
    def value_range(self) -> tuple[float, float]:
        return min(field.low for field in self.fields), max(field.high for field in self.fields)

    @property
    def alignable_count(self) -> int:
        """Return how many of the first samples were kept whole and share one shape."""
        fields = self.fields[:_MAX_ALIGNED_SAMPLES]
        unlike = (
            i for i, field in enumerate(fields) if field.offset is None or field.shape != fields[0].shape
        )
        return next(unlike, len(fields))

    def read(self, index: int) -> np.ndarray:
        return self.side.read_array(self.fields[index])


def pair_columns(first: Sequence[Column], second: Sequence[Column]) -> list[tuple[Column, Column]]:
    """Pair the columns of two pipelines, the largest first.

    They are paired by name or, since a tuple and a dict share no names, by size and range of values.
    """
    free = {column.fields[0].path: column for column in second}
    pairs = [(own, free.pop(own.fields[0].path)) for own in first if own.fields[0].path in free]
    named = {own.fields[0].path for own, _ in pairs}
    for own in sorted(first, key=lambda column: -column.size):
        if free and own.fields[0].path not in named:
            distances = {path: _measure_distance(own, other) for path, other in free.items()}
            pairs.append((own, free.pop(min(distances, key=distances.__getitem__))))
    return sorted(pairs, key=lambda pair: -pair[0].size)


def _measure_distance(own: Column, other: Column) -> tuple[float, float]:
    return abs(math.log((own.size + 1) / (other.size + 1))), math.dist(own.value_range, other.value_range)


def pair_samples(
    likely: list[int | None], first: Sequence[Field], second: Sequence[Field]
) -> list[int | None]:
    """Return, for each sample of the first pipeline, the index of its partner in the second.

    `likely` holds the partners that the values suggest. No sample is a partner twice, or a repeated sample
    would hide those whose place it took.
    """
    partners: list[int | None] = [None] * len(first)
    free = dict.fromkeys(range(len(second)))
    by_checksum: dict[str, deque[int]] = defaultdict(deque)
    for index, field in enumerate(second):
        by_checksum[field.checksum].append(index)

    def find_free_copy(index: int) -> int | None:
        copies = by_checksum[first[index].checksum]
        while copies and copies[0] not in free:
            copies.popleft()
        return copies[0] if copies else None

    surest_first: list[Callable[[int], int | None]] = [
        lambda i: i if i in free and second[i].checksum == first[i].checksum else None,  # equal, in place
        find_free_copy,  # equal, elsewhere
        lambda i: i if likely[i : i + 1] == [i] else None,  # similar, in place
        lambda i: likely[i] if i < len(likely) else None,  # similar, elsewhere
        lambda i: i,  # merely in place
        lambda i: next(iter(free), None),  # whichever is left
    ]
    for choose, index in itertools.product(surest_first, range(len(first))):
        if partners[index] is not None:
            continue
        partner = choose(index)
        if partner is not None and partner in free:
            partners[index] = partner
            del free[partner]
    return partners
