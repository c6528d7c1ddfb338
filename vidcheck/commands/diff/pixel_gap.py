"""How far apart two runs' right frames are. Runs keep no pixels, so a few videos are decoded again."""

import contextlib
import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from vidcheck.checks.compare import pixels
from vidcheck.checks.compare.calibration import calibrate
from vidcheck.commands.diff.changes import Change
from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, UsageError
from vidcheck.loaders.failures import LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import Picture
from vidcheck.media.opening import regular_file
from vidcheck.results.manifests import manifest_of
from vidcheck.results.records import Record
from vidcheck.results.run_folder import Run
from vidcheck.run.plan import Say, plan_of
from vidcheck.sources.addresses import Address
from vidcheck.sources.items import video_at
from vidcheck.system.scratch_folders import ScratchFolder
from vidcheck.system.wording import count_of

_VIDEOS_MEASURED = 3
_VIDEOS_TRIED = 8
_CANDIDATES = 200


class _NotMeasuredError(Exception):
    pass


class _Replay:
    """A replay is one run's loader, started again as that run had it."""

    def __init__(
        self, stack: contextlib.ExitStack, run: Run, path: str, loader_id: str | None, say: Say
    ) -> None:
        self._run, self._loader_id = run, loader_id
        record = run.get(path)
        assert record is not None
        recorded = next(result for result in record.loaders if result.id == loader_id)
        plan = plan_of(manifest_of(run.path, record.fingerprint), say)
        spec = next((spec for spec in plan.specs if spec.id == loader_id), None)
        if spec is None or spec.device != recorded.device:
            raise _NotMeasuredError(f"{loader_id} cannot run on the {recorded.device} here")
        scratch = stack.enter_context(contextlib.closing(ScratchFolder())).path
        self._supervisor = stack.enter_context(
            contextlib.closing(LoaderSupervisor(spec, plan.settings, scratch, calibrate))
        )
        self._allowance = lambda: 10 * plan.settings.timeout_seconds
        self._supervisor.prepare()
        if not self._supervisor.facts.features.reads_by_index:
            raise _NotMeasuredError(f"{loader_id} only samples")
        if self._supervisor.facts.info.version != recorded.version:
            raise _NotMeasuredError(
                f"{loader_id} was {recorded.version} and is now {self._supervisor.facts.info.version}"
            )

    def read_pictures(self, path: str) -> Iterator[Picture]:
        """Yield a video's pictures, decoded again.

        Raises _NotMeasuredError at the end, unless they were the very pictures of the run.
        """
        record = self._run.get(path)
        assert record is not None
        client, checksums = self._supervisor.new_client(), []
        try:
            with video_at(Address.of_key(self._run.root, path), path).made_local() as local:
                regular_file(local)
                self._supervisor.prepare()
                client.open(local, self._allowance)
                for picture in client.read_in_order(record.frames or 0, self._allowance):
                    checksums.append(pixels.checksum(picture))
                    yield picture
                client.close_video(self._allowance)
        except (BadFileError, OverLimitError, OSError):
            raise _NotMeasuredError(f"{path} is no longer in {self._run.root}") from None
        if pixels.digest_of(checksums) != next(
            r.pixels_digest for r in record.loaders if r.id == self._loader_id
        ):
            raise _NotMeasuredError(f"{self._loader_id} no longer gives the pixels that the run recorded")

    def end_process(self) -> None:
        self._supervisor.close()


def with_pixel_gap(change: Change, run_a: Run, run_b: Run, say: Say) -> Change:
    records = filter(None, map(run_a.get, (change.paths or ())[:_CANDIDATES]))
    paths = [record.path for record in sorted(records, key=_rank_video)][:_VIDEOS_TRIED]
    if manifest_of(run_a.path).settings.kind != "video":
        return replace(change, message="how far apart is not measured for folders of frames")
    try:
        with contextlib.ExitStack() as stack:
            first = _Replay(stack, run_a, paths[0], change.loader_a, say)
            scores = _measure_psnrs_db(first, _Replay(stack, run_b, paths[0], change.loader_b, say), paths)
    except (_NotMeasuredError, LoaderUnavailableError, UsageError, CannotCheckError) as error:
        return replace(change, message=f"{change.message}; how far apart was not measured: {error}")
    low, high = f"{min(scores):.1f}", f"{max(scores):.1f}"
    gap = (
        f"{low if low == high else f'{low} to {high}'} dB apart, measured on {count_of(len(scores), 'video')}"
    )
    return replace(change, psnr_db=round(min(scores), 2), message=f"{change.message}; {gap}")


def _rank_video(record: Record) -> tuple[bool, int]:
    """Return a sort key that puts first the videos without findings, and then the small ones.

    Plain videos say most about the loader, and small ones are quick.
    """
    size = (record.frames or 0) * record.video.width * record.video.height if record.video else 0
    return bool(record.findings), size


def _measure_psnrs_db(first: _Replay, second: _Replay, paths: list[str]) -> list[float]:
    scores: list[float] = []
    reason = ""
    for path in paths:
        try:
            errors = []
            for one, other in itertools.zip_longest(first.read_pictures(path), second.read_pictures(path)):
                if one is None or other is None or one.shape != other.shape:
                    raise _NotMeasuredError("the two give pictures of different sizes")
                errors.append(pixels.errors(one, other)[0])
            scores.append(pixels.psnr_db(sum(errors) / len(errors)))
        except (_NotMeasuredError, LoaderFailedError) as error:
            reason = error.text if isinstance(error, LoaderFailedError) else str(error)
            first.end_process()
            second.end_process()
        if len(scores) == _VIDEOS_MEASURED:
            break
    if not scores:
        raise _NotMeasuredError(reason)
    return scores
