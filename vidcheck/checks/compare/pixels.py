"""Arithmetic on pictures. Errors are in 8-bit levels."""

import math
import operator
from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from vidcheck.media.conversion import Picture
from vidcheck.media.native.pictures import measure_gap

Grid = NDArray[np.float32]

BLOCK_PIXELS = 16
SIGNATURE_CELLS = 24
_COLOUR_CELL_PIXELS = 4

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_COUNTED_LEVELS = 4
_STRIP_BYTES = 1 << 18  # temporaries of this size stay in the processor's cache


def checksum(picture: Picture) -> int:
    return xxhash.xxh3_64_intdigest(picture.data)


def digest_of(checksums: Iterable[int]) -> str | None:
    packed = array("Q", checksums).tobytes()
    return xxhash.xxh3_64_hexdigest(packed) if packed else None


def psnr_db(mean_squared_error: float) -> float:
    return 10 * math.log10(255**2 / mean_squared_error) if mean_squared_error else math.inf


def recorded_psnr_db(mean_squared_error: float) -> float | None:
    """Return the PSNR as records hold it: rounded, and None for identical pictures."""
    return round(psnr_db(mean_squared_error), 2) if mean_squared_error else None


def absolute_difference(first: Picture, second: Picture) -> Picture:
    difference: Picture = np.maximum(first, second)
    difference -= np.minimum(first, second)
    return difference


class Gap(NamedTuple):
    """The difference between a picture and the one that was expected."""

    mean_squared_error: float
    below: list[int]  # the furthest that it lies below, in each channel
    above: list[int]

    def is_within(self, below: Sequence[int], above: Sequence[int]) -> bool:
        return all(map(operator.le, (*self.below, *self.above), (*below, *above)))


def gap(picture: Picture, expected: Picture) -> Gap:
    """Measure the difference exactly."""
    if distances := measure_gap(picture, expected):
        return Gap(distances.sum_of_squares / picture.size, distances.below, distances.above)
    return _gap_in_numpy(picture, expected)


def _gap_in_numpy(picture: Picture, expected: Picture) -> Gap:
    """Measure the difference in one pass over memory, by NumPy's SIMD routines for bytes."""
    height, channels = len(picture), picture.shape[2]
    rows, expected_rows = picture.reshape(height, -1), expected.reshape(height, -1)
    step, squares = max(1, _STRIP_BYTES // rows.shape[1]), 0
    furthest = np.zeros((2, rows.shape[1]), np.uint8)
    for top in range(0, height, step):
        own, other = rows[top : top + step], expected_rows[top : top + step]
        larger = np.maximum(own, other)
        below, above = larger - own, np.subtract(larger, other, out=larger)
        # The maximum down the rows is taken first, since NumPy does that with SIMD.
        peaks = np.array([np.maximum.reduce(below), np.maximum.reduce(above)])
        np.maximum(furthest, peaks, out=furthest)
        squares += _sum_of_squares(np.add(below, above, out=below), int(peaks.max()))
    by_channel = np.ascontiguousarray(furthest.reshape(2, -1, channels).swapaxes(1, 2))
    return Gap(squares / rows.size, *by_channel.max(axis=2).tolist())


def _sum_of_squares(levels: NDArray[np.uint8], peak: int) -> int:
    if peak > _COUNTED_LEVELS:
        return int(np.square(levels, dtype=np.uint16).sum(dtype=np.uint64))
    # Counting is far quicker than multiplying, and n squared is the sum of the first n odd numbers.
    return sum((2 * n + 1) * int(np.count_nonzero(levels > n if n else levels)) for n in range(peak))


def errors(first: Picture, second: Picture) -> tuple[float, int]:
    """Return the mean squared error and the largest error."""
    found = gap(first, second)
    return found.mean_squared_error, max(*found.below, *found.above)


def is_between(
    picture: Picture, lowest: Picture, highest: Picture, below: Sequence[int], above: Sequence[int]
) -> bool:
    """Return whether a picture lies between two others, give or take so many levels in each channel."""
    if not picture.size:
        return True
    from_lowest = gap(picture, lowest)
    from_highest = from_lowest if highest is lowest else gap(picture, highest)
    return Gap(0, from_lowest.below, from_highest.above).is_within(below, above)


def count_colours(values: Picture) -> int:
    """Return how many different colours there are in a picture, or in a selection of its pixels."""
    return len(np.unique(values.reshape(-1, 3) @ np.array([1 << 16, 1 << 8, 1], np.uint32)))


def block_errors(first: Picture, second: Picture) -> Grid:
    """Return the root mean squared error of each block."""
    squares = np.square(absolute_difference(first, second), dtype=np.uint16)
    height, width = first.shape[:2]
    cells = max(1, height // BLOCK_PIXELS), max(1, width // BLOCK_PIXELS)
    roots: Grid = np.sqrt(_cell_means(squares, *cells).mean(axis=2))
    return roots


def signature(picture: Picture) -> Grid:
    """Return mean luma on a coarse grid, where noise and chroma upsampling average out, but not motion."""
    height, width = picture.shape[:2]
    rows, columns = min(height, SIGNATURE_CELLS), min(width, SIGNATURE_CELLS)
    luma: Grid = (_cell_means(picture, rows, columns) @ _LUMA_WEIGHTS).reshape(-1)
    return luma if luma.size == SIGNATURE_CELLS**2 else np.resize(luma, SIGNATURE_CELLS**2)


def _cell_means(values: NDArray[np.uint8] | NDArray[np.uint16], rows: int, columns: int) -> Grid:
    height, width = values.shape[:2]
    row_edges = np.arange(rows + 1) * height // rows
    column_edges = np.arange(columns + 1) * width // columns
    # The narrowest sum that cannot overflow is the quickest.
    wide_enough = np.uint16 if values.dtype == np.uint8 and height // rows < 256 else np.uint32
    bands = np.stack(
        [values[top:bottom].sum(axis=0, dtype=wide_enough) for top, bottom in pairwise(row_edges)]
    )
    sums = np.add.reduceat(bands, column_edges[:-1], axis=1, dtype=np.uint32)
    areas = np.outer(np.diff(row_edges), np.diff(column_edges))
    means: Grid = (sums / areas[..., None]).astype(np.float32)
    return means


def colour_cells(picture: Picture) -> Grid:
    """Return mean colours of cells small enough to show motion and large enough to average out noise."""
    height, width = picture.shape[:2]
    return _cell_means(picture, max(1, height // _COLOUR_CELL_PIXELS), max(1, width // _COLOUR_CELL_PIXELS))


def luma_error(first: Picture, second: Picture) -> float:
    """Return the mean squared error of luma. Unlike that of RGB, it does not grow with subsampled chroma."""
    return float(np.square(np.subtract(first, second, dtype=np.float32) @ _LUMA_WEIGHTS).mean())
