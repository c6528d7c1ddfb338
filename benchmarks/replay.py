"""Loaders that cost next to nothing, as one on a GPU does: they replay pictures that were made beforehand."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]

_HOME = Path(__file__).parent.parent / ".tools" / "bench" / "pictures"


class Exact:
    """The first opening of a video makes its pictures, so a benchmark runs once before it measures."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as video:
            name = hashlib.sha1(video.read(1 << 14)).hexdigest()
        stored = _HOME / f"{type(self).__name__}-{name}-{Path(path).stat().st_size}.npy"
        if not stored.exists():
            _HOME.mkdir(parents=True, exist_ok=True)
            with av.open(path) as container:
                np.save(stored, np.stack([self.convert(frame) for frame in container.decode(video=0)]))
        self._pictures = np.asarray(np.load(stored, mmap_mode="r"))

    def convert(self, frame: av.VideoFrame) -> Picture:
        return frame.to_ndarray(format="rgb24")

    def __len__(self) -> int:
        return len(self._pictures)

    def __iter__(self) -> Iterator[Picture]:
        return iter(self._pictures)

    def read(self, indices: list[int]) -> Iterator[Picture]:
        return (self._pictures[index] for index in indices)


class Noisy(Exact):
    def convert(self, frame: av.VideoFrame) -> Picture:
        picture = super().convert(frame)
        noise = np.random.default_rng(frame.pts).integers(-2, 3, picture.shape)
        return (picture + noise).clip(0, 255).astype(np.uint8)


class GpuKernel(Exact):
    """The arithmetic of DALI's kernel since 1.53, for limited range."""

    def convert(self, frame: av.VideoFrame) -> Picture:
        import cv2

        planes = frame.to_ndarray()
        luma = (planes[: frame.height] - 15.9375) * 255 / 219
        chroma = planes[frame.height :].reshape(2, frame.height // 2, frame.width // 2)
        u, v = (cv2.resize(plane.astype(np.float32), None, fx=2, fy=2) - 127.5 for plane in chroma)
        rgb = np.stack([luma + 1.596027 * v, luma - 0.391762 * u - 0.812968 * v, luma + 2.017232 * u], -1)
        return np.rint(rgb).clip(0, 255).astype(np.uint8)
