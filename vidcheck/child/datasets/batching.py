"""What a user's DataLoader would put into one batch."""

from __future__ import annotations

import itertools
from typing import Any, Iterator, NamedTuple, Sequence

from .samples import seed_everything


class Batch(NamedTuple):
    indices: list[int]
    is_collated: bool  # only a batch that training could meet is


class Batching:
    def __init__(self, loader: Any, length: int) -> None:
        """Learn how `loader` batches its samples. It is None for a bare dataset, which has no batches."""
        self._loader = loader
        self._drawn: list[list[Any]] | None = None  # by a sampler of the user's own
        self.keys: Sequence[Any] = range(length)  # what the dataset is asked for, by index
        if loader is None or all(map(_is_torchs_own, (loader.sampler, loader.batch_sampler))):
            return
        seed_everything(0)
        singles = ([key] for key in loader.sampler) if loader.batch_sampler is None else None
        self._drawn = list(_draw_one_epoch(singles or loader.batch_sampler, length))
        if not all(hasattr(key, "__index__") for batch in self._drawn for key in batch):
            self.keys, places = [key for batch in self._drawn for key in batch], itertools.count()
            self._drawn = [[next(places) for _ in batch] for batch in self._drawn]

    @property
    def pairs_any_samples(self) -> bool:
        """Say whether any two samples may meet in a batch. A user's sampler may keep some apart."""
        return self._loader is None or (self._drawn is None and (self._batch_size or 1) > 1)

    def batches(self, indices: Sequence[int]) -> Iterator[Batch]:
        """Yield batches that between them hold all of these indices, and no other."""
        if self._drawn is None and (size := self._batch_size):
            for start in range(0, len(indices), size):
                batch = list(indices[start : start + size])
                yield Batch(batch, len(batch) == size or not self._loader.batch_sampler.drop_last)
            return
        wanted, left = set(indices), dict.fromkeys(indices)
        for drawn in self._drawn or ():
            batch = list(map(int, drawn))
            if wanted.issuperset(batch):
                yield Batch(batch, self._loader.batch_sampler is not None)
                for index in batch:
                    left.pop(index, None)
        yield from (Batch([index], False) for index in left)

    @property
    def _batch_size(self) -> int | None:
        return getattr(getattr(self._loader, "batch_sampler", None), "batch_size", None)


def _is_torchs_own(sampler: Any) -> bool:
    if sampler is None:
        return True
    return type(sampler).__module__.startswith("torch.") and _is_torchs_own(getattr(sampler, "sampler", None))


def _draw_one_epoch(batches: Any, length: int) -> Iterator[list[Any]]:
    """Yield batches until they hold `length` samples, since some samplers never end."""
    for batch in batches:
        keys = list(batch)
        yield keys
        length -= max(1, len(keys))
        if length <= 0:
            return
