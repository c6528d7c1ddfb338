"""`check` against what it replaces."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.corpora import corpus
from benchmarks.measuring import VIDCHECK, Cost, measure, median, show

SMALL, LARGE = (340, 256, 300), (1920, 1080, 150)


def check(folder: Path, *flags: object, cores: int = 2) -> Cost:
    with tempfile.TemporaryDirectory() as run:
        return measure([VIDCHECK, "check", folder, "--out", run, "--device", "cpu", *flags], cores=cores)


def script() -> None:
    folder = corpus(30, *SMALL, "real")
    ours = median(lambda: check(folder, "--loader", "dali").wall_seconds)
    usual = median(lambda: measure([sys.executable, "-m", "benchmarks.usual_script", folder]).wall_seconds)
    show("DALI on the CPU, 30 real clips at 340x256, against the usual script", ours, usual, "s", faster=True)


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


def loaders() -> None:
    flags = [f"--loader={name}" for name in ("dali", "decord", "opencv", "torchcodec")]
    together = check(corpus(20, *SMALL), *flags).cpu_seconds
    apart = sum(check(corpus(20, *SMALL), flag).cpu_seconds for flag in flags)
    show("Four loaders in one run, CPU time, against four runs", together, apart, "s")


def quick() -> None:
    folder = corpus(500, *SMALL, "real")
    each_file = 'find "$0" -type f -print0 | xargs -0 -n1 -P2 ffprobe -v error -show_packets'
    ffprobe = median(lambda: measure(["sh", "-c", each_file, folder]).wall_seconds)
    ours = median(lambda: check(folder, "--quick").wall_seconds)
    show("`--quick`, 500 real clips with sound, against ffprobe", ours, ffprobe, "s", faster=True)


def jobs() -> None:
    two, one = (
        check(corpus(40, *SMALL), "--loader", "dali", "--jobs", n, cores=n).wall_seconds for n in (2, 1)
    )
    show("2 jobs on 2 cores, against 1 on 1", two, one, "s", faster=True)


def memory() -> None:
    long, short = (check(corpus(1, 340, 256, frames), "--loader", "dali").peak_mb for frames in (3000, 300))
    show("Peak memory, 3,000 frames against 300", long, short, "MB")


def start() -> None:
    pairs = [(measure([VIDCHECK, "--help"]), measure([sys.executable, "-c", ""])) for _ in range(30)]
    ours, bare = (
        statistics.median(1000 * cost.wall_seconds for cost in costs) for costs in zip(*pairs, strict=True)
    )
    show("`vidcheck --help`, against bare Python", ours, bare, "ms")
