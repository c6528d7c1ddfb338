"""The parts of two pipelines' samples, and which is to be compared with which."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vidcheck.datasets.recording import Field, Recording

_MAX_ALIGNED_SAMPLES = 5000


class Column(NamedTuple):
    """One array of every sample."""

    side: Recording
    fields: list[Field]

    @property
    def size(self) -> int:
        return math.prod(self.fields[0].shape)

    @property
    def is_whole(self) -> bool:
        return np.dtype(self.fields[0].dtype).kind in "biu"

    @property
    def value_range(self) -> tuple[float, float]:
        return min(field.low for field in self.fields), max(field.high for field in self.fields)

    @property
    def alike(self) -> int:
        """How many of the first samples were kept whole, and share one shape."""
        fields = self.fields[:_MAX_ALIGNED_SAMPLES]
        unlike = (
            i for i, field in enumerate(fields) if field.offset is None or field.shape != fields[0].shape
        )
        return next(unlike, len(fields))

    def read(self, index: int) -> np.ndarray:
        return self.side.array(self.fields[index])


def paired(first: Sequence[Column], second: Sequence[Column]) -> list[tuple[Column, Column]]:
    """The largest first. By name or, as a tuple and a dict share none, by size and range of values."""
    free = {column.fields[0].path: column for column in second}
    pairs = [(own, free.pop(own.fields[0].path)) for own in first if own.fields[0].path in free]
    named = {own.fields[0].path for own, _ in pairs}
    for own in sorted(first, key=lambda column: -column.size):
        if free and own.fields[0].path not in named:
            distances = {path: _distance(own, other) for path, other in free.items()}
            pairs.append((own, free.pop(min(distances, key=distances.__getitem__))))
    return sorted(pairs, key=lambda pair: -pair[0].size)


def _distance(own: Column, other: Column) -> tuple[float, float]:
    return abs(math.log((own.size + 1) / (other.size + 1))), math.dist(own.value_range, other.value_range)
