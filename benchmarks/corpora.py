"""The benchmarks' videos: H.264 with x264's defaults, of a textured scene that pans under sensor noise."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

HOME = Path(__file__).parent.parent / ".tools" / "bench"

_DISTINCT_CLIPS = 10  # the others are copies, which cost a decoder the same


def _texture(generator: np.random.Generator, width: int, height: int) -> NDArray[np.float32]:
    """Detail at every scale, with less of it in colour, as in a photograph."""
    total = np.zeros((height, width, 3), np.float32)
    for cell in (128, 48, 16, 6, 2):
        shape = (height // cell + 2, width // cell + 2)
        grid = generator.normal(size=(*shape, 1)) + 0.3 * generator.normal(size=(*shape, 3))
        total += (
            4
            * cell**0.4
            * cv2.resize(grid.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
        )
    return total + 120


def _pictures(seed: int, width: int, height: int, frames: int) -> Iterator[NDArray[np.uint8]]:
    generator = np.random.default_rng(seed)
    scene = _texture(generator, width + 256, height + 256)
    grain = 4 * generator.standard_normal((height + 64, width + 64, 1), np.float32)
    for index in range(frames):
        left, top = 128 + 100 * np.sin(index / 47 + seed), 128 + 100 * np.cos(index / 71)
        camera = cv2.getRotationMatrix2D((width / 2, height / 2), 2 * np.sin(index / 33), 1) - [
            [0, 0, left],
            [0, 0, top],
        ]
        x, y = generator.integers(64, size=2)
        view = cv2.warpAffine(scene, camera, (width, height), borderMode=cv2.BORDER_REFLECT)
        yield (view + grain[y : y + height, x : x + width]).clip(0, 255).astype(np.uint8)


def corpus(clips: int, width: int, height: int, frames: int) -> Path:
    folder = HOME / f"{clips}-at-{width}x{height}x{frames}"
    if not folder.exists():
        shutil.rmtree(partial := HOME / "partial", ignore_errors=True)
        partial.mkdir(parents=True)
        for number in range(clips):
            os.link(_clip(number % _DISTINCT_CLIPS, width, height, frames), partial / f"{number:04}.mp4")
        partial.rename(folder)
    return folder


def _clip(seed: int, width: int, height: int, frames: int) -> Path:
    path = HOME / f"clip-{seed}-{width}x{height}x{frames}.mp4"
    if not path.exists():
        with av.open(str(HOME / "partial.mp4"), "w") as output:
            stream = output.add_stream("libx264", rate=30, width=width, height=height, pix_fmt="yuv420p")
            stream.thread_type = "FRAME"  # PyAV's default would cut each picture into slices
            for picture in _pictures(seed, width, height, frames):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            output.mux(stream.encode())
        (HOME / "partial.mp4").rename(path)
    return path
