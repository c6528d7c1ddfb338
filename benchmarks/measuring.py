"""Time commands, with every process that they start."""

import contextlib
import ctypes
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

VIDCHECK = str(Path(sys.executable).with_name("vidcheck"))

_PR_SET_CHILD_SUBREAPER = 36
_ROUNDS = 3

Command = Sequence[object]


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest process


def measure(*commands: Command, cores: int = 2, exit_codes: Sequence[int] = (0,)) -> Cost:
    """The commands run at once, pinned to this many cores."""
    # From a small process of its own: a child's peak memory starts at its parent's.
    request = json.dumps([[list(map(str, words)) for words in commands], cores, exit_codes])
    return Cost(*json.loads(subprocess.check_output([sys.executable, "-S", __file__, request])))


def _run(commands: Sequence[Command], cores: int, exit_codes: Sequence[int]) -> Cost:
    # Workers that outlive their parent by a moment would otherwise go uncounted.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    pinned = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    own = [subprocess.Popen([*pinned, *map(str, words)], stdout=quiet, stderr=quiet) for words in commands]
    cpu_seconds = peak_kb = 0.0
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, status, usage = os.wait4(-1, 0)
            for process in (process for process in own if process.pid == pid):
                process.returncode = os.waitstatus_to_exitcode(status)
                if process.returncode not in exit_codes:
                    raise SystemExit(f"{process.args!r} exited with {process.returncode}")
            cpu_seconds, peak_kb = (
                cpu_seconds + usage.ru_utime + usage.ru_stime,
                max(peak_kb, usage.ru_maxrss),
            )
    return Cost(time.perf_counter() - started, cpu_seconds, peak_kb / 1024)


def median(seconds: Callable[[], float]) -> float:
    return statistics.median(seconds() for _ in range(_ROUNDS))


def show(what: str, ours: float, theirs: float, unit: str, *, faster: bool = False) -> None:
    ratio = f"{theirs / ours:.2f} times as fast" if faster else f"{ours / theirs:.2f} times"
    print(f"| {what} | {ours:.3g} {unit} | {theirs:.3g} {unit} | {ratio} |", flush=True)


if __name__ == "__main__":
    print(json.dumps(_run(*json.loads(sys.argv[1]))))
