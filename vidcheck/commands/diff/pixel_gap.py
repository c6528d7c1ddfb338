"""How far apart two loaders' right frames are. Runs keep no pixels, so a few videos are decoded again."""

import contextlib
import itertools
import math
from collections.abc import Sequence

from msgspec.structs import replace

from vidcheck.checks.compare import pixels
from vidcheck.checks.compare.calibration import calibrate
from vidcheck.commands.diff.behaviour import behaviour_of, leading_right_frames
from vidcheck.commands.diff.changes import Change
from vidcheck.commands.diff.pixel_change import PixelChange
from vidcheck.commands.diff.profiling import NotMeasuredError, Profiler
from vidcheck.commands.diff.upgrade import Upgrade, Upgrades
from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, UsageError
from vidcheck.loaders.failures import LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.opening import regular_file
from vidcheck.results.manifests import manifest_of
from vidcheck.results.records import LoaderResult, Record
from vidcheck.results.run_folder import Run
from vidcheck.run.plan import Say, plan_of
from vidcheck.sources.addresses import Address
from vidcheck.sources.items import video_at
from vidcheck.system.files import file_digest
from vidcheck.system.scratch_folders import ScratchFolder

_VIDEOS_MEASURED = 8
_VIDEOS_TRIED = 12
_ENOUGH_PIXELS = 10**9  # after which no further video is begun


class _Replay:
    """One run's loader, started again as that run had it."""

    def __init__(self, stack: contextlib.ExitStack, run: Run, path: str, loader_id: str, say: Say) -> None:
        self._run, self._loader_id = run, loader_id
        record, recorded = self._recorded(path)
        plan = plan_of(manifest_of(run.path, record.fingerprint), say)
        spec = next((spec for spec in plan.specs if spec.id == loader_id), None)
        if plan.settings.kind != "video":
            raise NotMeasuredError("these are folders of frames")
        if spec is None or spec.device != recorded.device:
            raise NotMeasuredError(f"{recorded.name} cannot run on the {recorded.device} here")
        scratch = stack.enter_context(contextlib.closing(ScratchFolder())).path
        self._supervisor = stack.enter_context(
            contextlib.closing(LoaderSupervisor(spec, plan.settings, scratch, calibrate))
        )
        self._timeout_seconds = plan.settings.timeout_seconds
        self._supervisor.prepare()
        if (version := self._supervisor.facts.info.version) != recorded.version:
            raise NotMeasuredError(f"{recorded.name} was {recorded.version} and is now {version}")

    def right_frames(self, path: str) -> int:
        return leading_right_frames(behaviour_of(self._recorded(path)[0], self._loader_id))

    def profiler(self, stack: contextlib.ExitStack, path: str, frames: int) -> Profiler:
        record, result = self._recorded(path)
        try:
            local = stack.enter_context(video_at(Address.of_key(self._run.root, path), path).made_local())
            regular_file(local)
            if file_digest(local) != record.file.digest:
                raise NotMeasuredError(f"{path} has changed since the check")
        except (BadFileError, OverLimitError, OSError):
            raise NotMeasuredError(f"{path} is no longer in {self._run.root}") from None
        return Profiler(self._supervisor, result, local, frames, self._timeout_seconds)

    def _recorded(self, path: str) -> tuple[Record, LoaderResult]:
        record = self._run.get(path)
        assert record is not None
        return record, next(result for result in record.loaders if result.id == self._loader_id)


def measure_pixels(upgrade: Upgrade, run_a: Run, run_b: Run, say: Say) -> None:
    """Give an upgrade the change in some of its videos with other pixels, or the reason why there is none."""
    records = sorted(filter(None, map(run_a.get, upgrade.with_other_pixels.first)), key=_rank_video)
    if not records or upgrade.pixel_changes or upgrade.why_unmeasured:
        return
    path, (old_id, new_id) = records[0].path, upgrade.loader_ids
    try:
        with contextlib.ExitStack() as stack:
            replays = _Replay(stack, run_a, path, old_id, say), _Replay(stack, run_b, path, new_id, say)
            _measure_some(upgrade, replays, records[:_VIDEOS_TRIED])
    except (NotMeasuredError, LoaderUnavailableError, UsageError, CannotCheckError) as error:
        upgrade.why_unmeasured = str(error)


def with_distance(change: Change, upgrades: Upgrades, run_a: Run, run_b: Run, say: Say) -> Change:
    """Return a change of pixels with the PSNR of the furthest of its videos that were measured."""
    assert change.loader_a and change.loader_b
    upgrade = upgrades.between(change.loader_a, change.loader_b)
    measure_pixels(upgrade, run_a, run_b, say)
    measured = (one for path, one in upgrade.pixel_changes.items() if path in (change.paths or ()))
    scores = [one.psnr_db for one in measured if one.psnr_db is not None]
    return replace(change, psnr_db=round(min(scores), 2)) if scores else change


def _rank_video(record: Record) -> tuple[bool, int]:
    """Return a sort key that puts first the videos without findings, and then the small ones.

    Plain videos say most about the loader, and small ones are quick.
    """
    return bool(record.findings), _count_pixels(record)


def _count_pixels(record: Record) -> int:
    return (record.frames or 0) * record.video.width * record.video.height if record.video else 0


def _measure_some(upgrade: Upgrade, replays: Sequence[_Replay], records: Sequence[Record]) -> None:
    pixels_read = 0
    for record in records:
        if len(upgrade.pixel_changes) == _VIDEOS_MEASURED or pixels_read > _ENOUGH_PIXELS:
            return
        try:
            upgrade.pixel_changes[record.path] = _measure_video(replays, record.path)
            pixels_read += _count_pixels(record)
        except NotMeasuredError as error:
            upgrade.why_unmeasured = str(error)


def _measure_video(replays: Sequence[_Replay], path: str) -> PixelChange:
    with contextlib.ExitStack() as stack:
        frames = min(replay.right_frames(path) for replay in replays)
        old, new = (replay.profiler(stack, path, frames) for replay in replays)
        reads = [stack.enter_context(contextlib.closing(side.pictures())) for side in (old, new)]
        errors = [
            pixels.errors(one, other)[0]
            if one is not None and other is not None and one.shape == other.shape
            else math.nan
            for one, other in itertools.zip_longest(*reads)
        ]
    distance = math.sqrt(sum(errors) / len(errors))
    return PixelChange(old.profile(), new.profile(), None if math.isnan(distance) else distance)
