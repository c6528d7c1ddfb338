"""Read several videos in one fresh process of a loader, and hold each to what it gave alone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.together.examples import Example
from vidcheck.loaders.failures import LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import Picture
from vidcheck.results.settings import Settings
from vidcheck.system.process import try_twice

_THUMBNAIL_PIXELS = 96  # along the shorter side, at least
_SLOWEST_PIXELS_PER_SECOND = 5_000_000  # a twentieth of what one core decodes


class _Digest(NamedTuple):
    """What is kept of a picture, since whole ones would take gigabytes."""

    checksum: int
    thumbnail: Picture


class _Read(NamedTuple):
    pictures: list[list[_Digest]]  # of each video, as far as it got
    failure: str | None = None
    is_lost: bool = False  # the failure was a stall, a crash or the machine's
    is_the_machine: bool = False


class MixReader:
    """A reader of examples through one loader, first alone and then together.

    Raises LoaderUnavailableError where the machine fails, or a video no longer passes alone.
    """

    def __init__(
        self,
        supervisor: LoaderSupervisor,
        settings: Settings,
        examples: Sequence[Example],
        paths: Mapping[str, str],
    ) -> None:
        self._supervisor, self._paths = supervisor, paths
        self._length = min(settings.sequence_length, *(example.frames for example in examples))
        # The longest gives a clip from its middle as well, which takes a seek.
        self._step = max(self._length, (max(example.frames for example in examples) + 1) // 2)
        most_pixels = max(one.frames * one.format.size[0] * one.format.size[1] for one in examples)
        self._seconds = settings.timeout_seconds + most_pixels / _SLOWEST_PIXELS_PER_SECOND
        self._alone: dict[str, list[_Digest]] = {}
        for example in examples:
            read = self._read([example])
            if read.failure or not read.pictures[0]:
                raise LoaderUnavailableError(
                    f"{example.key} now fails alone: {read.failure or 'no clip came'}"
                )
            self._alone[example.key] = read.pictures[0]

    def fault_in(self, order: Sequence[Example]) -> str | None:
        """Return what goes wrong when the videos are read in this order, or None."""
        read = self._read(order)
        for example, together in zip(order, read.pictures, strict=False):
            alone = self._alone[example.key]
            if len(together) != len(alone):
                return f"{example.key} gives {len(together)} frames, and alone {len(alone)}"
            if wrong := sum(not self._is_same(*pair) for pair in zip(alone, together, strict=True)):
                return f"{wrong} of {len(alone)} frames of {example.key} are not those that it gives alone"
        return read.failure

    def _is_same(self, alone: _Digest, together: _Digest) -> bool:
        band = tolerances.band_named(self._supervisor.facts.calibration.band) or tolerances.TWO_LEVELS
        if alone.checksum == together.checksum or band.repeats_exactly:
            return alone.checksum == together.checksum
        has_same_size = alone.thumbnail.shape == together.thumbnail.shape
        return has_same_size and pixels.errors(alone.thumbnail, together.thumbnail)[1] <= band.between_reads

    def _read(self, order: Sequence[Example]) -> _Read:
        read = try_twice(lambda factor: self._try(order, factor), lambda read: read.is_lost).last
        if read.is_the_machine:
            raise LoaderUnavailableError(read.failure or "")
        return read

    def _try(self, order: Sequence[Example], timeout_factor: int) -> _Read:
        client, paths = self._supervisor.new_client(), [self._paths[example.key] for example in order]
        self._supervisor.prepare(fresh=True, counts=False)
        pictures: list[list[_Digest]] = []
        try:
            for video in client.read_together(
                paths, self._length, self._step, lambda: timeout_factor * self._seconds
            ):
                pictures.append(list(_digests(video)))
        except LoaderFailedError as error:
            failure = client.classify(error, "order")
            if failure.is_shortage:
                self._supervisor.wait_out_shortage()
            text = f"it hangs ({failure.text})" if failure.how == "hang" else failure.text
            return _Read(
                pictures, text, failure.how in ("hang", "crash", "machine"), failure.how == "machine"
            )
        return _Read(pictures)


def _digests(pictures: Iterator[Picture]) -> Iterator[_Digest]:
    for picture in pictures:
        spacing = max(1, min(picture.shape[:2]) // _THUMBNAIL_PIXELS)
        yield _Digest(pixels.checksum(picture), picture[::spacing, ::spacing].copy())
