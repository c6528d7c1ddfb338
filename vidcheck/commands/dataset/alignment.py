"""How the second pipeline's arrays map onto the first's: axes, channels, scale and the order of samples."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Reader = Callable[[int], Array]

_PROBED_VALUES = 512
_SAMPLES_FITTED = 4
_MAX_AXES = 5
# Another sample, or another layout, must explain the values this many times better to be believed.
_CLEARLY_BETTER = 4


class Layout(NamedTuple):
    axes: tuple[int, ...]
    reversed_axis: int | None = None  # of length 3, after the axes are in order

    def apply(self, array: Array) -> Array:
        turned = array.squeeze().transpose(self.axes)
        return turned if self.reversed_axis is None else np.flip(turned, self.reversed_axis)


def layouts(first: tuple[int, ...], second: tuple[int, ...]) -> Iterator[Layout]:
    """Yield each layout that turns the second shape into the first, the plainest first.

    Axes of length 1 do not count.
    """
    wanted, given = ([side for side in shape if side != 1] for shape in (first, second))
    every = (
        itertools.permutations(range(len(given))) if len(given) <= _MAX_AXES else [tuple(range(len(given)))]
    )
    fitting = [axes for axes in every if [given[axis] for axis in axes] == wanted]
    for reversed_axis in (None, *(axis for axis, side in enumerate(wanted) if side == 3)):
        yield from (Layout(axes, reversed_axis) for axes in fitting)


class Aligner:
    """An aligner fits two sides to each other by the same few values of every sample.

    All of a side's samples must have one shape.
    """

    def __init__(
        self, first: Reader, first_count: int, second: Reader, second_count: int, scale: float
    ) -> None:
        shapes = first(0).shape, second(0).shape
        size = int(np.prod(shapes[0]))
        places = np.random.default_rng(0).choice(size, min(size, _PROBED_VALUES), replace=False)
        self._layouts = list(layouts(*shapes))
        sources = np.array(
            [way.apply(np.arange(size).reshape(shapes[1])).reshape(-1)[places] for way in self._layouts]
        )
        self._first = np.nan_to_num(
            np.array([first(i).reshape(-1)[places] for i in range(first_count)], np.float32)
        )
        self._second = (
            np.nan_to_num(np.array([second(i).reshape(-1)[sources] for i in range(second_count)], np.float32))
            * scale
        )

    def fit(self) -> tuple[Layout, list[int | None]]:
        """Return the best layout and, for each sample of the first side, the second's that matches it."""
        fitted = self._first[:: max(1, len(self._first) // _SAMPLES_FITTED)]
        errors = [
            np.median([np.square(self._second[:, way] - values).mean(axis=1).min() for values in fitted])
            for way in range(len(self._layouts))
        ]
        best = int(np.argmin(errors))
        is_clearly_better = errors[best] * _CLEARLY_BETTER < errors[0]
        if not is_clearly_better:
            best = 0
        return self._layouts[best], [
            self._find_partner(index, self._second[:, best]) for index in range(len(self._first))
        ]

    def _find_partner(self, index: int, second: Array) -> int | None:
        if index < len(second) and np.allclose(second[index], self._first[index], rtol=1e-4):
            return index
        errors = np.square(second - self._first[index]).mean(axis=1)
        nearest = int(errors.argmin())
        own = errors[index] if index < len(second) else np.median(errors)
        if errors[nearest] * _CLEARLY_BETTER < own:
            return nearest
        return index if index < len(second) else None


def scale_between(first_range: Sequence[float], second_range: Sequence[float]) -> float:
    """Return the factor that brings the second range to the first.

    It is 1 unless one runs from 0 to 1 and the other from 0 to 255.
    """
    for scale, (small, large) in (
        (255.0, (second_range, first_range)),
        (1 / 255, (first_range, second_range)),
    ):
        if min(small[0], large[0]) >= 0 and 0 < small[1] <= 1.001 and 1.001 < large[1] <= 255.001:
            return scale if 0.5 < large[1] / small[1] / 255 < 2 else 1.0
    return 1.0
