"""Choose what to keep of a failure for the report."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from vidcheck.compare import pixels
from vidcheck.compare.comparison import InOrderVerdict
from vidcheck.media.conversion import Picture
from vidcheck.media.images import encode_image
from vidcheck.results.evidence import Evidence, write_evidence
from vidcheck.results.records import LoaderResult
from vidcheck.video.loader_run import LoaderRun

_MAX_POINTS = 500
_PICTURE_SIDE_PIXELS = 400
_DIFFERENCE_GAIN = 4


class _Pair(NamedTuple):
    stage: str
    frame_index: int
    expected: Picture
    returned: Picture


class FirstWrongPicture:
    def __init__(self) -> None:
        self.pair: _Pair | None = None

    def __call__(self, stage: str, index: int, expected: Picture, returned: Picture, is_right: bool) -> None:
        if self.pair is None and not is_right:
            self.pair = _Pair(stage, index, expected.copy(), returned.copy())


def difference_picture(expected: Picture, returned: Picture) -> Picture:
    """Brightened, so that small differences show."""
    brightened: Picture = np.minimum(pixels.absolute_difference(expected, returned), 255 // _DIFFERENCE_GAIN)
    brightened *= _DIFFERENCE_GAIN
    return brightened


def with_evidence(result: LoaderResult, run: LoaderRun, run_dir: str | None, key: str) -> LoaderResult:
    """Saves it into the run folder, if the loader does not agree."""
    read, keyframes = run.in_order, run.reference.keyframe_indices
    sink = run.comparison and run.comparison.sink
    has_pictures = read.delivered or run.after_seeks.faults
    if not (run_dir and result.outcome != "agrees" and has_pictures and isinstance(sink, FirstWrongPicture)):
        return result
    pair = sink.pair
    pictures = (
        [pair.expected, pair.returned, difference_picture(pair.expected, pair.returned)] if pair else []
    )
    wrong_probes = {found.frame_index: found.fault.returned_index for found in run.after_seeks.faults}
    evidence = Evidence(
        frames=len(read.expected),
        in_order=_psnr_points(read),
        keyframes=keyframes[:: len(keyframes) // _MAX_POINTS + 1],
        probes=sorted({probe.indices[0] for probe in run.probes}),
        wrong_probes=sorted(wrong_probes.items())[:_MAX_POINTS],
        pictured=(pair.stage, pair.frame_index) if pair else None,
    )
    jpegs = [encode_image(picture, "jpeg", _PICTURE_SIDE_PIXELS) for picture in pictures]
    try:
        return replace(result, evidence=write_evidence(run_dir, key, result.id, evidence, jpegs))
    except OSError:
        return result  # the record matters more, and its writer reports a full disk


def _psnr_points(read: InOrderVerdict) -> list[tuple[int, float | None]]:
    compared = min(len(read.expected), len(read.delivered))
    stretch = math.ceil(compared / _MAX_POINTS) or 1
    stretches = (range(start, min(start + stretch, compared)) for start in range(0, compared, stretch))
    worst = (max(indices, key=lambda index: read.errors.get(index, 0)) for indices in stretches)
    return [(i, round(pixels.psnr_db(read.errors[i]), 1) if read.errors.get(i) else None) for i in worst]
