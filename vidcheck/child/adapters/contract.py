"""What a built-in adapter provides: it reads frames by index, or samples them itself, or does both."""

from __future__ import annotations

import contextlib
import importlib
import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Callable, ClassVar, Iterable, Iterator, Sequence

Picture = Any  # anything that NumPy can view as RGB uint8 in height, width, channel order


@dataclass(frozen=True)
class Clip:
    """A run of pictures that are all in memory, which is quicker to pass on than each by itself."""

    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Sample:
    """The pictures that a loader chose itself, with the index and the time that it tells of each."""

    pictures: Sequence[Picture]
    indices: Sequence[int]
    seconds: Sequence[float]
    frames_declared: int | None = None


class NotInstalledError(Exception):
    """The library, or this part of it, is not in the environment."""


class BadOptionError(Exception):
    """A loader option cannot be honoured."""


@dataclass(frozen=True)
class Setup:
    """How the user has configured the loader."""

    device: str
    gpu_index: int
    sequence_length: int
    options: dict[str, Any]
    scratch_dir: str
    seeks: bool = True


class Adapter(ABC):
    """One video, opened through one loader."""

    # What the loader can do. vidcheck calls only the methods of the abilities that are set.
    reads_by_index: ClassVar[bool] = True  # `frames_declared`, `read_in_order` and `read`
    reads_by_time: ClassVar[bool] = False  # `read_played_at`
    samples: ClassVar[bool] = False  # `sample`
    always_resizes: ClassVar[bool] = False  # whatever its options
    sampling_keys: ClassVar[tuple[str, ...]] = ("fps", "nframes")  # what `sample` takes of a row
    times_by_rate: ClassVar[bool] = False  # it tells `index / fps` as a frame's time

    @classmethod
    @abstractmethod
    def version(cls) -> str | None:
        """Import the library and say which release it is."""

    @classmethod
    def accepts(cls, option: str) -> bool:
        """Return whether this `--loader-option` is meant for this loader."""
        return False

    @classmethod
    def option_names(cls) -> Iterable[str]:
        """Return the names from which to suggest one for a mistyped option."""
        return ()

    @classmethod
    def backend(cls, setup: Setup) -> str | None:
        """Return the library through which this one decodes, with its release, if it wraps another."""
        return None

    @classmethod
    def padding_setting(cls, setup: Setup) -> str | None:
        """Return the setting that reading the tail needs, if the user did not give it."""
        return None

    def __init__(self, path: str, setup: Setup) -> None:
        self.path = path
        self.setup = setup

    @abstractmethod
    def frames_declared(self) -> int | None:
        """Return the length that training code would see, or None if the loader states none."""

    @abstractmethod
    def read_in_order(self) -> Iterable[Picture]:
        """Return every frame from the first."""

    def read_without_padding(self) -> Iterable[Picture]:
        """Return the frames in order without `padding_setting`, so the tail may be missing."""
        return self.read_in_order()

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        """Return the frames at these indices."""

    def read_probes(self, probes: Sequence[Sequence[int]]) -> Iterator[Iterable[Picture]]:
        """Return the frames of each probe in turn, from one reader."""
        return (self.read(indices) for indices in probes)

    @classmethod
    def read_together(
        cls, paths: Sequence[str], setup: Setup, length: int, step: int
    ) -> Iterator[Iterable[Picture]]:
        """Yield each video's clips that start at a multiple of `step`, from one reader if possible."""
        for path in paths:
            with contextlib.closing(cls(path, setup)) as video:
                starts = range(0, (video.frames_declared() or length) - length + 1, step)
                yield (picture for start in starts for picture in video.read(range(start, start + length)))

    def read_at(self, seconds: Sequence[float], by_rate: bool) -> Iterable[Picture]:
        """Return the frames for these times, in the way that was asked for."""
        return self.read_at_mean_rate(seconds) if by_rate else self.read_played_at(seconds)

    def read_played_at(self, seconds: Sequence[float]) -> Iterable[Picture]:
        """Return the frames on screen at these times. Only a library that takes times has this."""
        raise NotImplementedError

    def read_at_mean_rate(self, seconds: Sequence[float]) -> Iterable[Picture]:
        """Return the frames that lerobot would take for these times through this library."""
        return self.read_played_at(seconds)

    def sample(self, sampling: dict[str, float]) -> Sample:
        """Return the frames that the loader picks. `sampling` has those `sampling_keys` that a row gives."""
        raise NotImplementedError

    def repeat(self, method: str, arguments: Sequence[Any]) -> Iterable[Picture]:
        """Make a call that was recorded in a job, and return any pictures. Only some libraries have this."""
        raise NotImplementedError

    def cpu_fallback(self) -> str | None:
        """Return why the frames so far were decoded on the CPU, though a GPU was asked for."""
        return None

    def close(self) -> None:  # noqa: B027 (most libraries have nothing to close)
        """Release the video."""


def describe_backend(name: str) -> str:
    """Return a back end's name with the release of its library, which this imports."""
    try:
        library = importlib.import_module({"pyav": "av", "opencv": "cv2"}.get(name, name))
    except ImportError as error:
        raise NotInstalledError(f"its back end {name} cannot be imported: {error}") from None
    return f"{name} {library.__version__}"


def keywords_of(function: Callable[..., Any]) -> list[str]:
    """Return the names of a function's parameters after the first, which is the path."""
    return list(inspect.signature(function).parameters)[1:]


class Sampler(Adapter):
    """A loader that only samples. It opens the video anew for each sample."""

    reads_by_index, samples = False, True

    def frames_declared(self) -> None:
        return None

    def read_in_order(self) -> Iterable[Picture]:
        raise NotImplementedError

    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        raise NotImplementedError


def takes_keyword(function: Callable[..., Any], name: str) -> bool:
    """Return whether `function(path, name=...)` is a valid call."""
    try:
        inspect.signature(function).bind_partial("path", **{name: None})
    except TypeError:
        return False
    return True
