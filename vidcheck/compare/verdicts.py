"""Is this picture frame i? If not, what is it? The tolerances for a loader's picture are in this file."""

import bisect
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vidcheck.compare import pixels
from vidcheck.compare.pixels import Grid, psnr_db
from vidcheck.media.conversion import Picture

# Two correct conversions can round a value differently.
ROUNDING_LEVELS = 1
# What a block may be off by, as root mean square, beyond what chroma upsampling explains.
BLOCK_LEVELS = 3.0
# How many times the gap between two upsamplings a third one may be off by.
UPSAMPLING_MARGIN = 2.5
# Where a loader changes all of every picture, how far above its usual a block may be.
_USUAL_MARGIN = 2.5
# Below this, two signatures do not show the same scene.
_SAME_SCENE_CORRELATION = 0.75
# Signatures closer than this in every cell can differ through rounding alone.
_DISTINCT_CELL_LEVELS = 0.4
# Frames whose signatures are this far apart in a cell do not give one picture, however it is altered.
_MOVED_CELL_LEVELS = 3.0
_BLACK_LEVELS = 17
_NEARBY_FRAMES = 256
_MAX_WHOLE_SEARCHES = 64


@dataclass(frozen=True, slots=True)
class Difference:
    """How a delivered picture differs from the reference frame at its index."""

    mean_squared_error: float
    max_error: int
    # The rest is measured only where the difference is more than rounding.
    worst_block: float = 0.0
    common_block: float = 0.0  # exceeded by a quarter of the blocks
    conversion_is_proven: bool = False  # so nothing was allowed for upsampling
    signature: Grid | None = None

    @property
    def is_small(self) -> bool:
        return self.worst_block <= BLOCK_LEVELS


@dataclass(frozen=True, slots=True)
class Fault:
    """A picture that is not the frame asked for."""

    returned_index: int | None = None  # None: it is no frame of the reference
    is_black: bool = False
    mixed_with_index: int | None = None
    repeats_previous: bool = False
    below_floor: bool = False  # right by every other measure
    psnr_db: float | None = None


@dataclass
class InOrder:
    """The in-order read of one loader beside the reference, converted as that loader converts."""

    expected: Sequence[int]  # checksums
    delivered: Sequence[int]
    differences: Mapping[int, Difference]  # where the two differ
    signatures: Mapping[int, Grid]  # of those reference frames; the rest can be found by checksum


@dataclass(frozen=True, slots=True)
class _Case:
    index: int
    difference: Difference
    own_signature: Grid


@dataclass
class Judge:
    """Judges pictures by what is usual for one loader on one video."""

    read: InOrder
    exact_on_known_clip: bool
    is_plain_format: bool  # 8-bit 4:2:0 in whole blocks, which every swscale converts alike
    codec_is_exact: bool  # its standard leaves a decoder no freedom
    min_psnr_db: float | None = None
    _whole_searches: int = 0

    def in_order_fault(self, index: int) -> Fault | None:
        """For an index at which the two checksums differ."""
        delivered = self.read.delivered
        repeats = index > 0 and delivered[index] == delivered[index - 1]
        fault = self._fault(self._in_order_case(index), delivered[index], self.codec_is_exact)
        if fault is None and repeats:
            fault = self._frozen_fault(index)
        return fault and replace(fault, repeats_previous=repeats)

    def probe_fault(self, index: int, checksum: int, difference: Difference, signature: Grid) -> Fault | None:
        """For a probed picture that the in-order read does not explain. The signature is the reference's."""
        return self._fault(_Case(index, difference, signature), checksum, strict=True)

    def index_of(self, checksum: int, near: int) -> int | None:
        """The reference frame with this checksum that lies closest."""
        return closest(self._indices_by_checksum.get(checksum, ()), near)

    @cached_property
    def usual_block_levels(self) -> float | None:
        """Set if the loader alters all of nearly every picture, as tone mapping does, but keeps the scene."""
        differences = self.read.differences
        compared = min(len(self.read.expected), len(self.read.delivered))
        if not differences or len(differences) < 0.8 * compared:
            return None
        usual_worst = statistics.median(entry.worst_block for entry in differences.values())
        usual_common = statistics.median(entry.common_block for entry in differences.values())
        if usual_worst <= BLOCK_LEVELS / 2 or usual_common < usual_worst / 8:
            return None
        sample = [
            self._in_order_case(index) for index in list(differences)[:: max(1, len(differences) // 32)]
        ]
        unlike = sum(
            not _shows_same_scene(case) or self._nearest(case, near_only=True, surely=True) is not None
            for case in sample
        )
        return usual_worst if unlike <= len(sample) // 5 else None

    def _in_order_case(self, index: int) -> _Case:
        return _Case(index, self.read.differences[index], self.read.signatures[index])

    def _frozen_fault(self, index: int) -> Fault | None:
        """For a picture that repeats the one before."""
        read, difference = self.read, self.read.differences[index]
        first = self._first_delivered_at[read.delivered[index]]
        # A tone curve may well turn several frames into one flat picture.
        if difference.signature is None or difference.signature.std() < 1 or first not in read.signatures:
            return None
        has_moved = np.abs(read.signatures[index] - read.signatures[first]).max() > _MOVED_CELL_LEVELS
        return Fault(first, psnr_db=psnr_db(difference.mean_squared_error)) if has_moved else None

    @cached_property
    def _first_delivered_at(self) -> dict[int, int]:
        return {checksum: index for index, checksum in reversed(list(enumerate(self.read.delivered)))}

    def _fault(self, case: _Case, checksum: int, strict: bool) -> Fault | None:
        tolerated = self._is_tolerated(case, strict)
        returned = self.index_of(checksum, case.index) if self._is_exact or not tolerated else None
        if returned is None:
            self._whole_searches += not tolerated
            near_only = tolerated or self._whole_searches > _MAX_WHOLE_SEARCHES
            returned = self._nearest(case, near_only=near_only, surely=tolerated)
        psnr = psnr_db(case.difference.mean_squared_error)
        if returned is None and tolerated:
            is_below = self.min_psnr_db is not None and psnr < self.min_psnr_db
            return Fault(below_floor=True, psnr_db=psnr) if is_below else None
        signature = case.difference.signature
        is_black = signature is not None and signature.max() < _BLACK_LEVELS <= case.own_signature.max()
        return Fault(returned, bool(is_black) and returned is None, psnr_db=psnr)

    def _is_tolerated(self, case: _Case, strict: bool) -> bool:
        difference = case.difference
        if difference.max_error <= ROUNDING_LEVELS:
            return True
        if strict and self._is_exact and difference.conversion_is_proven:
            return False
        if difference.is_small:
            return True
        usual = self.usual_block_levels
        is_usual = usual is not None and difference.worst_block <= _USUAL_MARGIN * usual + BLOCK_LEVELS
        return is_usual and _shows_same_scene(case)

    @cached_property
    def _is_exact(self) -> bool:
        """Whether the loader's pictures are, as a rule, reference frames bit for bit."""
        pairs = list(zip(self.read.expected, self.read.delivered, strict=False))
        if self.is_plain_format:
            matches = sum(delivered in self._indices_by_checksum for _, delivered in pairs)
        else:  # here rounding can turn one flat frame into its neighbour, which is no evidence
            matches = sum(expected == delivered for expected, delivered in pairs)
        return self.exact_on_known_clip and 2 * matches >= len(pairs)

    @cached_property
    def _indices_by_checksum(self) -> dict[int, list[int]]:
        indices = defaultdict(list)
        for index, checksum in enumerate(self.read.expected):
            indices[checksum].append(index)
        return dict(indices)

    @cached_property
    def _signature_table(self) -> tuple[list[int], Grid]:
        indices = sorted(self.read.signatures)
        return indices, np.array([self.read.signatures[index] for index in indices], np.float32)

    def _nearest(self, case: _Case, *, near_only: bool, surely: bool) -> int | None:
        """Another frame that explains the picture far better than its own does."""
        delivered = case.difference.signature
        if delivered is None or not self.read.signatures:
            return None
        indices, table = self._signature_table
        if near_only:
            first = bisect.bisect_left(indices, case.index - _NEARBY_FRAMES)
            last = bisect.bisect_right(indices, case.index + _NEARBY_FRAMES)
            indices, table = indices[first:last], table[first:last]
        # First as it is, then with whatever a tone curve could have done to it undone.
        for residuals_of in (np.subtract, _residuals_past_tone_curve):
            residuals = residuals_of(np.vstack([table, case.own_signature]), delivered)
            if surely:  # a rounding bias must not pass for a step of a fade
                residuals -= residuals.mean(axis=1, keepdims=True)
            distances = np.einsum("ij,ij->i", residuals, residuals)
            if distances[-1] <= distances.min():
                continue
            ties: list[int] = np.flatnonzero(distances == distances.min()).tolist()
            best = min(ties, key=lambda row: abs(indices[row] - case.index))
            best_peak, own_peak = np.abs(residuals[[best, -1]]).max(axis=1)
            explains = best_peak < own_peak / 2 and (not surely or distances[best] < distances[-1] / 4)
            if explains and own_peak > _DISTINCT_CELL_LEVELS and _is_close(residuals[best], table[best]):
                return int(indices[best])
        return None


def _shows_same_scene(case: _Case) -> bool:
    own, delivered = case.own_signature, case.difference.signature
    if delivered is None:
        return True
    if min(own.std(), delivered.std()) < 1:  # a flat picture has no scene to correlate
        return bool(max(own.std(), delivered.std()) < 3 and abs(own.mean() - delivered.mean()) < 64)
    return bool(np.corrcoef(own, delivered)[0, 1] >= _SAME_SCENE_CORRELATION)


def closest(indices: Sequence[int], near: int) -> int | None:
    """Of sorted indices, the one closest to `near`."""
    position = bisect.bisect_left(indices, near)
    return min(
        indices[max(0, position - 1) : position + 1], key=lambda index: abs(index - near), default=None
    )


def _is_close(residual: Grid, signature: Grid) -> bool:
    """Being the nearest frame is not enough to be called that frame."""
    return bool(np.sqrt(np.square(residual).mean()) <= max(1.0, 0.1 * signature.std()))


def _residuals_past_tone_curve(references: Grid, delivered: Grid) -> Grid:
    """What is left of each reference once the best cubic of the delivered values is taken away."""
    powers = np.vander((delivered - delivered.mean()) / 128, 4)
    residuals = references - references @ np.linalg.pinv(powers).T @ powers.T
    # Any curve explains a flat frame, so each is scaled to the contrast of the frame asked for.
    contrasts = references.std(axis=1, keepdims=True)
    is_flat = contrasts < 1
    scaled: Grid = np.where(is_flat, references - delivered, residuals * contrasts[-1] / contrasts.clip(1))
    return scaled


def is_same_image(
    expected: Picture, decoded: Picture, max_error: int, upsampling_gap: Callable[[], Grid]
) -> bool:
    """Two right decodings of a JPEG differ by their transforms' rounding, and by chroma upsampling."""
    if max_error <= ROUNDING_LEVELS:
        return True
    excess = pixels.block_errors(expected, decoded) - UPSAMPLING_MARGIN * upsampling_gap()
    return bool(excess.max() <= BLOCK_LEVELS)
