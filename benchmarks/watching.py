"""What `watch` adds to a loop that does nothing but decode."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.corpora import corpus
from benchmarks.measuring import VIDCHECK, show
from benchmarks.speed import SMALL

_LOOPS = {
    "decord, 16 frames at stride 4": "decord.VideoReader(path, num_threads=1).get_batch(range(99, 163, 4))",
    "OpenCV, every frame": "capture = cv2.VideoCapture(path); all(capture.read()[0] for _ in range(300))",
    "PyAV, every frame": "all(av.open(path).decode(video=0))",
}
_JOB = """
import av, cv2, decord, os, pathlib, sys, time
started = time.perf_counter()
for path in map(str, pathlib.Path(sys.argv[1]).iterdir()):
    {loop}
pathlib.Path(sys.argv[2]).write_text(str(time.perf_counter() - started))
"""


def _loop_seconds(loop: str, is_watched: bool) -> float:
    with tempfile.TemporaryDirectory() as home:
        job = [sys.executable, "-c", _JOB.format(loop=loop), corpus(10, *SMALL, "real"), f"{home}/seconds"]
        watcher = [VIDCHECK, "watch", "--out", f"{home}/run", "--exclude", "*", "--"]  # so nothing is judged
        subprocess.run([*(watcher if is_watched else []), *job], capture_output=True)
        return float(Path(home, "seconds").read_text())


def watch() -> None:
    for what, loop in _LOOPS.items():
        pairs = [(_loop_seconds(loop, True), _loop_seconds(loop, False)) for _ in range(5)]
        show(
            f"A loop under `watch`, against alone: {what}",
            *map(statistics.median, zip(*pairs, strict=True)),
            "s",
        )
