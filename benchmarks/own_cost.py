"""What vidcheck itself costs, when the loader costs next to nothing."""

import sys
from pathlib import Path

from benchmarks import replay
from benchmarks.corpora import Footage, corpus
from benchmarks.measuring import Cost, measure, median, show
from benchmarks.speed import LARGE, SMALL, check

_BARE_DECODE = """
import av, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        for frame in container.decode(video=0):
            pass
"""


def _replayed(folder: Path, loader: str, jobs: int = 1) -> Cost:
    return check(folder, "--loader", f"{replay.__file__}:{loader}", "--jobs", jobs)


def _prepare(folder: Path, loader: str) -> None:
    for path in folder.iterdir():
        getattr(replay, loader)(str(path))


def _against_decode(what: str, clips: int, size: tuple[int, int, int], footage: Footage) -> None:
    """Start-up is left out by taking away what a single clip costs."""
    many, one = (corpus(count, *size, footage) for count in (clips + 1, 1))
    _prepare(many, "GpuKernel")

    def decoded(folder: Path) -> float:
        return measure([sys.executable, "-c", _BARE_DECODE, folder]).cpu_seconds

    ours = median(lambda: _replayed(many, "GpuKernel").cpu_seconds - _replayed(one, "GpuKernel").cpu_seconds)
    bare = median(lambda: decoded(many) - decoded(one))
    show(f"{what}, CPU time against a bare decode", ours, bare, "s")


def gpu() -> None:
    _against_decode("340x256, real footage", 9, SMALL, "real")
    _against_decode("1080p, real footage", 1, LARGE, "real")


def noise() -> None:
    def seconds(frames: int, loader: str) -> float:
        _prepare(folder := corpus(1, 64, 48, frames), loader)
        return median(lambda: _replayed(folder, loader).cpu_seconds)

    long = seconds(20_000, "Noisy")
    show("Noise of 2 levels, CPU time, 20,000 tiny frames against 2,000", long, seconds(2000, "Noisy"), "s")
    show("The same 20,000, against an exact loader", long, seconds(20_000, "Exact"), "s")


def long_video() -> None:
    _prepare(folder := corpus(1, 1280, 720, 900), "GpuKernel")
    two, one = (median(lambda n=n: _replayed(folder, "GpuKernel", n).wall_seconds) for n in (2, 1))
    show("One video of 900 frames at 720p, `--jobs 2` against `--jobs 1`", two, one, "s", faster=True)
