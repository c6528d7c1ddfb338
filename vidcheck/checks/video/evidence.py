"""Choose what to keep of a failure for the report."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from vidcheck.checks.compare import pixels
from vidcheck.checks.compare.comparison import InOrderVerdict
from vidcheck.checks.compare.fitting import reference_frames
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.loaders.context import CheckContext
from vidcheck.media.conversion import Picture
from vidcheck.media.images import encode_image
from vidcheck.media.reference import Video
from vidcheck.results.evidence import Evidence, write_evidence
from vidcheck.results.records import Finding, LoaderResult

_MAX_POINTS = 500
_PICTURE_SIDE_PIXELS = 400
_DIFFERENCE_GAIN = 4
_PICTURE_FAULTS = ("dropped-keyframe", "wrong-frame", "pixels-diverge")

_Point = TypeVar("_Point")


def difference_picture(expected: Picture, returned: Picture) -> Picture:
    """Return the difference of two pictures, brightened so that a small one shows."""
    brightened: Picture = np.minimum(pixels.absolute_difference(expected, returned), 255 // _DIFFERENCE_GAIN)
    brightened *= _DIFFERENCE_GAIN
    return brightened


def with_evidence(
    result: LoaderResult, run: LoaderRun, findings: Sequence[Finding], context: CheckContext, key: str
) -> LoaderResult:
    """Return the result with evidence saved in the run folder, if the loader does not agree."""
    read, keyframes, run_dir = run.in_order, run.reference.keyframe_indices, context.run_dir
    if not (run_dir and result.outcome != "agrees" and (read.delivered or run.after_seeks.faults)):
        return result
    video = Video(run.path, run.scan, context.beat)
    shown = (
        (finding, _pictures_of(finding, run, video))
        for finding in findings
        if finding.code in _PICTURE_FAULTS
    )
    named, pictures = next(((finding, pictures) for finding, pictures in shown if pictures), (None, []))
    wrong_probes = {found.frame_index: found.fault.returned_index for found in run.after_seeks.faults}
    evidence = Evidence(
        frames=len(read.expected),
        in_order=_psnr_points(read),
        keyframes=_thinned(keyframes),
        probes=sorted({probe.indices[0] for probe in run.probes}),
        wrong_probes=_thinned(sorted(wrong_probes.items())),
        pictured=(named.stage or "", named.index or 0) if named else None,
        returned_index=named.returned_index if named else None,
        failures=_failed_calls(run),
        wrong_as_in_order=_thinned(_seeks_wrong_as_in_order(run)),
    )
    jpegs = [encode_image(picture, "jpeg", _PICTURE_SIDE_PIXELS) for picture in pictures]
    try:
        return replace(result, evidence=write_evidence(run_dir, key, result.id, evidence, jpegs))
    except OSError:
        return result  # the record matters more, and its writer reports a full disk


def _thinned(points: Sequence[_Point]) -> list[_Point]:
    """Return few enough points for a plot, from the whole length, so that its end does not look clean."""
    return list(points[:: len(points) // _MAX_POINTS + 1])


def _seeks_wrong_as_in_order(run: LoaderRun) -> list[int]:
    """Return the indices at which a seek gave the same wrong picture as the read in order.

    They are not among the faults of the seeks, since the read in order has reported them.
    """
    as_in_order = run.after_seeks.as_in_order
    return sorted(index for index in run.in_order.faults if as_in_order.get(index))


def _failed_calls(run: LoaderRun) -> list[tuple[int, str, str]]:
    """Return the index, the kind and the stage of each call that failed at a known frame."""
    failed = (one for one in run.failures if one.how in ("hang", "crash", "error"))
    return sorted({(one.index, one.how, one.stage) for one in failed if one.index is not None})


def _kept_picture(finding: Finding, run: LoaderRun) -> Picture | None:
    """Return the picture that came at the finding's index, if it was kept."""
    kept = None
    if finding.stage == run.options.stage:
        kept = run.in_order.first_wrong
    elif finding.stage == "probe" and finding.returned_index is None:
        kept = run.after_seeks.first_unknown
    return kept[1] if kept and kept[0] == (finding.index or 0) else None


def _pictures_of(finding: Finding, run: LoaderRun, video: Video) -> list[Picture]:
    """Return the expected and the returned picture at the finding's index, and their difference."""
    assert run.in_order.explanation is not None
    conversion = run.in_order.explanation.conversion
    index, other = finding.index or 0, finding.returned_index
    returned = _kept_picture(finding, run)
    if returned is None and other is None:
        return []
    wanted = {index} if returned is not None else {index, other or 0}
    numbered = zip(range(max(wanted) + 1), reference_frames(video), strict=False)
    frames = {number: frame for number, frame in numbered if number in wanted}
    if frames.keys() != wanted:
        return []
    if returned is None:
        returned = frames[other or 0].convert(conversion)
    expected = frames[index].rendered_like(returned, conversion)
    return [expected, returned, difference_picture(expected, returned)]


def _psnr_points(read: InOrderVerdict) -> list[tuple[int, float | None]]:
    compared = read.compared
    stretch = math.ceil(len(compared) / _MAX_POINTS) or 1
    stretches = (compared[start : start + stretch] for start in range(0, len(compared), stretch))
    worst = (max(indices, key=lambda index: read.errors.get(index, 0)) for indices in stretches)
    return [(i, round(pixels.psnr_db(read.errors[i]), 1) if read.errors.get(i) else None) for i in worst]
