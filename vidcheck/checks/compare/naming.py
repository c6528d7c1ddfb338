"""A picture is not its frame. What is it, then: another frame, a mix with one, black, or nothing known?"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vidcheck.checks.compare import tolerances
from vidcheck.checks.compare.pixels import Grid

# A long video with many faults is searched only this far from each, but for the first few.
_NEARBY_FRAMES, _WHOLE_SEARCHES = 256, 64


@dataclass(frozen=True, slots=True)
class WrongPicture:
    """A picture that is not the frame asked for."""

    returned_index: int | None = None  # None: it is no frame of the reference
    is_black: bool = False
    mixed_with_index: int | None = None
    repeats_previous: bool = False
    below_floor: bool = False  # right by every other measure
    differs_from_own: bool = False  # from what the same loader gave in order
    psnr_db: float | None = None


class FramesByChecksum:
    def __init__(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Take pairs of an index and a checksum."""
        self._indices: dict[int, list[int]] = defaultdict(list)
        for index, checksum in sorted(pairs):
            self._indices[checksum].append(index)

    def nearest(self, checksum: int, index: int) -> int | None:
        indices: Sequence[int] = self._indices.get(checksum, ())
        place = bisect.bisect_left(indices, index)
        return min(indices[max(0, place - 1) : place + 1], key=lambda other: abs(other - index), default=None)


class FramesBySignature:
    """The frames' coarse signatures, which name a wrong picture. Only its pixels show that it is wrong."""

    def __init__(self, signatures: Iterable[Grid], levels: int) -> None:
        self._table, self._levels, self._searches = np.array(list(signatures)), levels, 0

    def differs_in_brightness_alone(self, index: int, signature: Grid) -> bool:
        """Return whether some curve of brightness turns a frame into the picture with this signature."""
        own = self._table[index]
        rising = signature[np.argsort(own)]
        keeps_order = (np.maximum.accumulate(rising) - rising).max() <= 2 * self._levels
        keeps_contrast = np.ptp(signature) >= np.ptp(own) * tolerances.CLEARLY_BETTER - self._levels
        return bool(keeps_order and keeps_contrast)

    def name(self, index: int, signature: Grid) -> WrongPicture:
        self._searches += 1
        reach = len(self._table) if self._searches <= _WHOLE_SEARCHES else _NEARBY_FRAMES
        first, own = max(0, index - reach), self._table[index]
        residuals = self._table[first : index + reach] - signature
        distances = np.einsum("ij,ij->i", residuals, residuals)
        best = min(
            np.flatnonzero(distances == distances.min()).tolist(), key=lambda row: abs(first + row - index)
        )
        best_peak, own_peak = abs(residuals[best]).max(), abs(own - signature).max()
        if best_peak <= self._levels and best_peak < own_peak * tolerances.CLEARLY_BETTER:
            return WrongPicture(first + best)
        if signature.max() <= tolerances.BLACK_LEVELS < own.max():
            return WrongPicture(is_black=True)
        for other in (index - 1, index + 1):
            if 0 <= other < len(self._table) and own_peak > 2 * self._levels:
                low, high = np.sort([own, self._table[other]], axis=0)
                if ((low - self._levels <= signature) & (signature <= high + self._levels)).all():
                    return WrongPicture(mixed_with_index=other)
        return WrongPicture()
