"""The benchmarks' videos: H.264 with x264's defaults, of camera footage or of a made scene that pans."""

import itertools
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import av
import cv2
import numpy as np
from numpy.typing import NDArray

HOME = Path(__file__).parent.parent / ".tools" / "bench"

_FOOTAGE = Path(__file__).parents[2] / "shared/real-videos/nasa_13013.mp4"
_FOOTAGE_WITH_SOUND = _FOOTAGE.with_name("no-initial-keyframe.ts")
_DISTINCT_CLIPS = 10  # the others are copies, which cost a decoder the same


Footage = Literal["real", "textured", "smooth"]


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


def _camera_pictures(seed: int, width: int, height: int, frames: int) -> Iterator[NDArray[np.uint8]]:
    with av.open(str(_FOOTAGE)) as container:
        footage = [
            frame.to_ndarray(format="rgb24") for frame in container.decode(container.streams.best("video"))
        ]
    for picture in itertools.islice(itertools.cycle(footage), 30 * seed, 30 * seed + frames):
        yield cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC)


def corpus(clips: int, width: int, height: int, frames: int, footage: Footage = "textured") -> Path:
    folder = HOME / f"{clips}-at-{width}x{height}x{frames}-{footage}"
    if not folder.exists():
        shutil.rmtree(partial := HOME / "partial", ignore_errors=True)
        partial.mkdir(parents=True)
        for number in range(clips):
            os.link(
                _clip(number % _DISTINCT_CLIPS, width, height, frames, footage),
                partial / f"{number:04}.mp4",
            )
        partial.rename(folder)
    return folder


def _cut_real_clip(seed: int, width: int, height: int, frames: int, output: Path) -> None:
    """Footage with its sound, looped and rescaled. No frame is repeated, which would be cheap to decode."""
    command = [
        *("ffmpeg", "-v", "fatal", "-y", "-stream_loop", "-1", "-i", _FOOTAGE_WITH_SOUND, "-ss", seed / 4),
        *(
            "-t",
            frames / 30,
            "-r",
            30,
            "-vf",
            f"setpts=N/30/TB,scale={width}:{height},setsar=1",
            "-crf",
            18,
            output,
        ),
    ]
    subprocess.run(list(map(str, command)), check=True)


def _clip(seed: int, width: int, height: int, frames: int, footage: Footage) -> Path:
    path = HOME / f"clip-{seed}-{width}x{height}x{frames}-{footage}.mp4"
    if footage == "real" and not path.exists():
        _cut_real_clip(seed, width, height, frames, HOME / "partial.mp4")
        (HOME / "partial.mp4").rename(path)
    if not path.exists():
        with av.open(str(HOME / "partial.mp4"), "w") as output:
            stream = output.add_stream("libx264", rate=30, width=width, height=height, pix_fmt="yuv420p")
            stream.thread_type = "FRAME"  # PyAV's default would cut each picture into slices
            for picture in (_camera_pictures if footage == "smooth" else _pictures)(
                seed, width, height, frames
            ):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
            output.mux(stream.encode())
        (HOME / "partial.mp4").rename(path)
    return path
