"""Choose what to keep of a failure for the report."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vidcheck.judging import pixels
from vidcheck.judging.observation import Observation
from vidcheck.judging.verdicts import ROUNDING_LEVELS, Difference
from vidcheck.media.conversion import Picture
from vidcheck.media.images import encode_image
from vidcheck.results.evidence import Evidence, write_evidence

_MAX_POINTS = 500
_PICTURE_SIDE_PIXELS = 400
_DIFFERENCE_GAIN = 4


class _Pair(NamedTuple):
    stage: str
    frame_index: int
    expected: Picture
    returned: Picture


class FirstWrongPicture:
    """Verdicts come only once the video is read, so the first picture of each degree of doubt is kept."""

    def __init__(self) -> None:
        self._pairs: dict[tuple[str, int], _Pair] = {}

    def __call__(
        self, stage: str, index: int, expected: Picture, returned: Picture, difference: Difference | None
    ) -> None:
        if difference is not None:
            degree = (difference.max_error > ROUNDING_LEVELS) + (not difference.is_small)
            if (stage, degree) not in self._pairs:
                self._pairs[stage, degree] = _Pair(stage, index, expected, returned.copy())

    def wrong_pair(self, seen: Observation) -> _Pair | None:
        wrong = (
            pair for pair in self._pairs.values() if pair.stage == "probe" or pair.frame_index in seen.faults
        )
        return next(wrong, None)


def difference_picture(expected: Picture, returned: Picture) -> Picture:
    """Brightened, so that small differences show."""
    brightened: Picture = np.minimum(pixels.absolute_difference(expected, returned), 255 // _DIFFERENCE_GAIN)
    brightened *= _DIFFERENCE_GAIN
    return brightened


def save_evidence(
    run_dir: str,
    name: str,
    loader_id: str,
    seen: Observation,
    keyframes: Sequence[int],
    sink: FirstWrongPicture,
) -> str | None:
    if not seen.read.delivered and not seen.probe_faults:
        return None
    pair = sink.wrong_pair(seen)
    pictures = (
        [pair.expected, pair.returned, difference_picture(pair.expected, pair.returned)] if pair else []
    )
    wrong_probes = {found.index: found.fault.returned_index for found in seen.probe_faults}
    evidence = Evidence(
        frames=len(seen.read.expected),
        in_order=_psnr_points(seen),
        keyframes=list(keyframes[:: len(keyframes) // _MAX_POINTS + 1]),
        probes=sorted({probe.indices[0] for probe in seen.probes}),
        wrong_probes=sorted(wrong_probes.items())[:_MAX_POINTS],
        pictured=(pair.stage, pair.frame_index) if pair else None,
    )
    jpegs = [encode_image(picture, "jpeg", _PICTURE_SIDE_PIXELS) for picture in pictures]
    try:
        return write_evidence(run_dir, name, loader_id, evidence, jpegs)
    except OSError:
        return None  # the record matters more, and its writer reports a full disk


def _psnr_points(seen: Observation) -> list[tuple[int, float | None]]:
    compared = min(len(seen.read.expected), len(seen.read.delivered))
    stretch = math.ceil(compared / _MAX_POINTS) or 1

    def error(index: int) -> float:
        return seen.read.differences[index].mean_squared_error if index in seen.read.differences else 0

    worst = (
        max(range(start, min(start + stretch, compared)), key=error) for start in range(0, compared, stretch)
    )
    return [(index, round(pixels.psnr_db(error(index)), 1) if error(index) else None) for index in worst]
