"""Two loaders that do the same work, of which one gives pixels that are off by one, as a GPU does."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vidcheck.child.adapters.contract import Setup
from vidcheck.child.adapters.pyav import PyAV


class Exact:
    flipped_bits = 0

    def __init__(self, path: str) -> None:
        self._video = PyAV(path, Setup("cpu", 0, 16, {}, ""))

    def __len__(self) -> int:
        return self._video.frames_declared()

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return (frame ^ self.flipped_bits for frame in self._video.read_in_order())

    def read(self, indices: list[int]) -> Iterator[NDArray[np.uint8]]:
        return (frame ^ self.flipped_bits for frame in self._video.read(indices))


class OffByOne(Exact):
    flipped_bits = 1
