"""Check a new file with the run's loaders, and tell its faults from the loaders' own."""

import dataclasses
from collections.abc import Generator, Sequence

import numpy as np
from msgspec.structs import replace

from vidcheck.checks.traits.conforming import Recipe
from vidcheck.checks.traits.encoding import ENCODERS
from vidcheck.checks.traits.planner import FixPlan
from vidcheck.checks.traits.predictions.targets import default_version
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.check import check_video
from vidcheck.checks.video.sound import check_sound
from vidcheck.errors import NoPlanError
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.registry import FORECAST_LOADER
from vidcheck.media.reference import Video
from vidcheck.results.assessment import assess
from vidcheck.results.records import COULD_NOT_CHECK, Finding, Record, Sampling
from vidcheck.results.settings import Forecast
from vidcheck.sources.expectations import Samplings
from vidcheck.sources.items import VideoFile
from vidcheck.system.ffmpeg import run_ffmpeg
from vidcheck.system.interpreters import active_python


class UnprovableError(Exception):
    """The proof cannot be made on this machine, whatever the plan."""


def with_legacy_reader(context: CheckContext) -> CheckContext:
    """Return a context in which `fn.readers.video` is forecast, unless it runs or is forecast already."""
    if context.forecasts or context.needs.legacy_versions_run:
        return context
    return dataclasses.replace(
        context, forecasts=[Forecast(FORECAST_LOADER, default_version(active_python()))]
    )


def for_recipe(context: CheckContext, recipe: Recipe) -> CheckContext:
    """Return a context that requires of a copy what `encode` was asked for, and sound if the run did."""
    requirements = [
        *recipe.target.as_requirements(),
        *(["sound"] if context.settings.requires_sound and recipe.keeps_sound else []),
    ]
    return dataclasses.replace(context, settings=replace(context.settings, require=tuple(requirements)))


def require_whole_sound(video: Video) -> None:
    """Raise NoPlanError if a track of sound does not decode, since a new encode would hide the damage."""
    for finding in check_sound(video.path, Timeline(video.scan), video.beat):
        if finding.code == "sound-damaged":
            raise NoPlanError(f"{finding.message}. Get a fresh copy, or give --no-sound")


def check_output(context: CheckContext, path: str, samplings: tuple[Sampling, ...]) -> Record:
    """Check a new file with the run's loaders, sampled as its original was.

    Raises UnprovableError if a loader cannot run.
    """
    prover = dataclasses.replace(context, run_dir=None)
    item = VideoFile(key="output", location=path, expectations=(Samplings(samplings),) if samplings else ())
    record = replace(check_video(prover, item).record, samplings=samplings)
    for finding in record.findings:
        if finding.code == COULD_NOT_CHECK:
            raise UnprovableError(describe_failure(finding))
    return record


def select_failures(record: Record, *, is_strict: bool = False) -> list[Finding]:
    """Return the findings for which an output is rejected.

    Colour warnings are not among them, as the output is to look as the original did. Nor is a short video, as
    no fix makes one longer. With `is_strict` they are, and only a slow read is not.
    """
    if is_strict:
        return [
            finding for finding in record.findings if finding.severity != "note" and finding.code != "slow"
        ]
    return [finding for finding in record.findings if assess(finding).is_failure]


def describe_failure(finding: Finding) -> str:
    has_name = finding.loader and finding.basis == "observed"
    return f"{finding.loader}: {finding.message}" if has_name else finding.message


def find_loader_faults(
    context: CheckContext, failed: Record, plan: FixPlan, path: str, deadline_seconds: float
) -> list[Finding]:
    """Return the failures that a clean encode of the same size and length has too. It goes to `path`."""
    assert failed.video is not None
    width, height = failed.video.width, failed.video.height
    raw_input = ("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-framerate", "25")
    encoder = ENCODERS[plan.codec]
    command: Sequence[str] = (
        *("ffmpeg", "-v", "error", "-y", *raw_input, "-i", "pipe:0"),
        *(*encoder, "-pix_fmt", "yuv420p", "-g", "15", "-f", "mp4", path),
    )
    pictures = _make_test_pictures(width, height, failed.frames or 1)
    run_ffmpeg(command, deadline_seconds, lambda: context.beat("ffmpeg", None), pictures)
    clean = check_output(context, path, failed.samplings)
    also_clean = {(finding.loader, finding.code) for finding in select_failures(clean)}
    return [finding for finding in select_failures(failed) if (finding.loader, finding.code) in also_clean]


def _make_test_pictures(width: int, height: int, frames: int) -> Generator[bytes, None, None]:
    rows, columns = np.mgrid[:height, :width]
    pattern = np.stack([rows + columns, 2 * rows, 3 * columns], axis=-1).astype(np.uint8)
    return ((pattern + np.uint8(index * 5 % 256)).tobytes() for index in range(frames))
