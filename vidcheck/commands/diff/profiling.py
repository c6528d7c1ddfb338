"""Read a video again through a loader, for the figures on its pixels that a record does not have."""

import math
from collections.abc import Generator

import numpy as np

from vidcheck.checks.compare import pixels
from vidcheck.checks.compare.fitting import reference_frames
from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.failures import LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import DALI_UPSAMPLING, Conversion, Picture
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.results.baseline import PixelProfile
from vidcheck.results.records import LoaderResult
from vidcheck.sources.items import Item

# It rounds, and follows the tags. PyAV's own default is about a level too dark to judge others by.
_ACCURATE = Conversion(DALI_UPSAMPLING)
_TIMEOUTS = 10  # for a call that is known to return


class NotMeasuredError(Exception):
    """The pictures of a record cannot be had again."""


class Profiler:
    """Reads a local video's first frames again as one loader did, and sums up the pictures on the way."""

    def __init__(
        self,
        supervisor: LoaderSupervisor,
        result: LoaderResult,
        path: str,
        frames: int,
        timeout_seconds: float,
    ) -> None:
        self._supervisor, self._result, self._path = supervisor, result, path
        self._frames, self._is_whole = frames, frames == result.frames_decoded
        self._allowance = lambda: _TIMEOUTS * timeout_seconds
        self._means: list[Picture] = []
        self._errors: list[float] = []  # mean squared, of the pictures that have the reference's shape

    def pictures(self) -> Generator[Picture, None, None]:
        """Yield the pictures. Raises NotMeasuredError, also at the end if they were not the record's."""
        supervisor, checksums = self._supervisor, []
        if not supervisor.facts.features.reads_by_index:
            raise NotMeasuredError(f"{self._result.name} only samples")
        beat, client = supervisor.process.beat, supervisor.new_client()
        try:
            frames = reference_frames(Video(self._path, scan_video(self._path, beat), beat))
            supervisor.prepare()
            client.open(self._path, self._allowance)
            for picture in client.read_in_order(self._frames, self._allowance):
                checksums.append(pixels.checksum(picture))
                self._means.append(picture.sum(axis=0, dtype=np.uint32).sum(axis=0) * 3 / picture.size)
                frame = next(frames, None)
                if frame and (expected := frame.convert(_ACCURATE)).shape == picture.shape:
                    self._errors.append(pixels.errors(picture, expected)[0])
                yield picture
            client.close_video(self._allowance)
        except (LoaderFailedError, LoaderUnavailableError, BadFileError, OverLimitError) as error:
            raise NotMeasuredError(
                error.text if isinstance(error, LoaderFailedError) else str(error)
            ) from None
        finally:
            supervisor.process.abandon_request()
        if len(checksums) < self._frames or (
            self._is_whole and pixels.digest_of(checksums) != self._result.pixels_digest
        ):
            raise NotMeasuredError(f"{self._result.name} no longer gives the pixels that were recorded")

    def profile(self) -> PixelProfile:
        """Return the figures, once `pictures` has ended."""
        red, green, blue = (round(float(mean), 3) for mean in np.mean(self._means, axis=0))
        is_comparable = len(self._errors) == len(self._means)
        worst_db = self._result.min_psnr_db or math.inf
        return PixelProfile(
            frames=self._frames,
            mean_rgb=(red, green, blue),
            from_reference=_rounded_up(math.sqrt(np.mean(self._errors))) if is_comparable else None,
            from_own_conversion=_rounded_up(255 / 10 ** (worst_db / 20)) if self._is_whole else None,
        )


def _rounded_up(levels: float) -> float:
    return math.ceil(levels * 1e4) / 1e4


def profile_in_worker(
    context: CheckContext, item: Item, result: LoaderResult, frames: int
) -> PixelProfile | None:
    """Return the profile of a loader's first pictures, or None if they cannot be had again."""
    supervisor = next(one for one in context.supervisors if one.spec.id == result.id)
    try:
        with context.made_local(item) as path:
            profiler = Profiler(supervisor, result, path, frames, context.settings.timeout_seconds)
            for _ in profiler.pictures():
                pass
    except (NotMeasuredError, BadFileError, OverLimitError):
        return None
    return profiler.profile()
