"""`check` against what it replaces."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import vidcheck
from benchmarks.corpora import corpus
from benchmarks.measuring import VIDCHECK, Cost, measure, median, show

SMALL, LARGE = (340, 256, 300), (1920, 1080, 150)

_BARE_DEMUX = """
import av, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    with av.open(str(path)) as container:
        for packet in container.demux():
            pass
"""


def check(folder: Path, *flags: object, cores: int = 2) -> Cost:
    with tempfile.TemporaryDirectory() as run:
        return measure([VIDCHECK, "check", folder, "--out", run, "--device", "cpu", *flags], cores=cores)


def script() -> None:
    folder = corpus(10, *SMALL, "real")
    ours = median(lambda: check(folder, "--loader", "dali").wall_seconds)
    usual = median(lambda: measure([sys.executable, "-m", "benchmarks.usual_script", folder]).wall_seconds)
    show("DALI on the CPU, 10 real clips at 340x256, against the usual script", ours, usual, "s", faster=True)


def encode() -> None:
    folder = corpus(8, 1280, 720, 150, "real")
    scaling = "fps=25,scale=-2:256:out_color_matrix=bt601:flags=bicubic+accurate_rnd,format=yuv420p"
    settings = f"-vf {scaling} -c:v libx264 -preset fast -bf 0 -crf 18 -g 50 -c:a copy"
    each_file = f'ls "$0" | xargs -P2 -I@ ffmpeg -nostdin -v error -i "$0/@" {settings} "$1/@"'
    with tempfile.TemporaryDirectory() as scratch:
        bare = measure(["sh", "-c", each_file, folder, scratch]).cpu_seconds
        command = ["env", f"XDG_STATE_HOME={scratch}", VIDCHECK, "encode", folder, "--dest", f"{scratch}/out"]
        ours = measure([*command, "--fps", 25, "--short-side", 256, "--loader", "pyav"]).cpu_seconds
    show(
        "`encode`, 8 real clips from 720p to 256 rows, CPU time against a bare ffmpeg loop",
        ours,
        bare,
        "s",
    )


def quick() -> None:
    folder = corpus(500, *SMALL, "real")
    bare = median(lambda: measure([sys.executable, "-c", _BARE_DEMUX, folder]).wall_seconds)
    ours = median(lambda: check(folder, "--quick", "--jobs", 1).wall_seconds)
    show("`--quick` on one job, 500 real clips with sound, against a bare PyAV demux", ours, bare, "s")


def checker() -> None:
    """Start-up is left out by timing only the clips after the first."""
    folder = corpus(41, 64, 48, 16)
    first, *others = [path.read_bytes() for path in folder.iterdir()]
    with vidcheck.Checker("pyav") as warm:
        warm.check(first, "clip.mp4")
        started = time.perf_counter()
        for clip in others:
            warm.check(clip, "clip.mp4")
        ours = time.perf_counter() - started
    times = [time.perf_counter() for _ in vidcheck.check(folder, loaders="pyav", jobs=1)]
    show(
        "40 further tiny clips through `Checker`, against those in a folder", ours, times[-1] - times[0], "s"
    )


def start() -> None:
    pairs = [(measure([VIDCHECK, "--help"]), measure([sys.executable, "-c", ""])) for _ in range(30)]
    ours, bare = (
        statistics.median(1000 * cost.wall_seconds for cost in costs) for costs in zip(*pairs, strict=True)
    )
    show("`vidcheck --help`, against bare Python", ours, bare, "ms")


def memory() -> None:
    long, short = (check(corpus(1, 340, 256, frames), "--loader", "pyav").peak_mb for frames in (3000, 300))
    show("Peak memory, 3,000 frames against 300", long, short, "MB")
