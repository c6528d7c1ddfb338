"""The one way to the fix plans of a video: for the suggested command, `--dry-run`, `fix` and `encode`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vidcheck.checks.traits.encode_plans import plan_encodes
from vidcheck.checks.traits.encoding_choice import FixOptions, Readers, installed_ffmpeg
from vidcheck.checks.traits.fix_plans import plan_fixes
from vidcheck.checks.traits.planner import FixPlan
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.times import assumed_frame_seconds, frame_seconds
from vidcheck.loaders.needs import needs_of
from vidcheck.loaders.registry import LOADERS
from vidcheck.media.reference import ReferenceFacts
from vidcheck.media.stock import Stock
from vidcheck.results.records import Finding
from vidcheck.results.repairs import Kept
from vidcheck.results.settings import Device, Forecast, LoaderInfo


class FixTarget(NamedTuple):
    """What a mended file must be: readable by a run's loaders, and made as the user asks."""

    loaders: Sequence[LoaderInfo]
    forecasts: Sequence[Forecast]
    device: Device  # the one that the run asked for
    options: FixOptions
    keep: Kept


def default_keep(loaders: Iterable[LoaderInfo], is_timed: bool) -> Kept:
    """Return what a fix keeps unless the user says: times where a loader refers to time.

    `is_timed` says that labels, sound or subtitles do.
    """
    if is_timed or any(info.tells_times for info in loaders):
        return "times"
    return "indices"


def plans_for(
    target: FixTarget,
    timeline: Timeline,
    stock: Stock,
    findings: Sequence[Finding],
    reference: ReferenceFacts | None,
) -> list[FixPlan]:
    """Return the ways to mend a video, in the order in which to try them.

    Without `reference`, the frames' times are taken from the packets. Raises NoPlanError.
    """
    # Where the CPU only stands in, the GPU will take H.264, but a VP9 video is better kept provable.
    lack_h264 = any(
        info.lacks_h264 and (timeline.scan.codec == "vp9" or not _stands_in_for_gpu(info, target.device))
        for info in target.loaders
    )
    readers = Readers(needs_of(target.loaders, target.forecasts).uses_nvdec, lack_h264)
    if target.options.recipe:
        seconds = assumed_frame_seconds(timeline, reference)
        return plan_encodes(timeline, stock, findings, readers, target.options, installed_ffmpeg(), seconds)
    seconds = frame_seconds(timeline, reference)
    return plan_fixes(
        timeline, stock, findings, readers, target.options, installed_ffmpeg(), target.keep, seconds
    )


def _stands_in_for_gpu(info: LoaderInfo, asked: Device) -> bool:
    """Return whether a loader ran on the CPU only because the machine has no GPU."""
    entry = LOADERS["video"].get(info.name)
    return entry is not None and asked == "auto" and info.device != entry.devices[0]
