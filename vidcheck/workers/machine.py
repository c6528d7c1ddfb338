"""What this process may use: CPUs, memory and GPUs."""

import functools
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vidcheck.errors import CannotCheckError, UsageError

MEMORY_VARIABLE = "VIDCHECK_WORKER_MEMORY_MB"

_DEFAULT_WORKER_MEMORY_MB = 16 << 10
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_DRIVER_TIMEOUT_SECONDS = 120

# In a child, so that a broken driver cannot take vidcheck down, and CUDA never starts in the user's process.
_ASK_DRIVER = """
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p
try:
    cuda = CDLL("libcuda.so.1")
except OSError:
    raise SystemExit
count, version = c_int(), c_int()
cuda.cuDriverGetVersion(byref(version))
print(version.value)
if cuda.cuInit(0) == 0 and cuda.cuDeviceGetCount(byref(count)) == 0:
    for ordinal in range(count.value):
        device, context, free, total = c_int(), c_void_p(), c_size_t(), c_size_t()
        cuda.cuDeviceGet(byref(device), ordinal)
        if cuda.cuDevicePrimaryCtxRetain(byref(context), device) == 0:
            cuda.cuCtxSetCurrent(context)
            cuda.cuMemGetInfo_v2(byref(free), byref(total))
            cuda.cuDevicePrimaryCtxRelease(device)
        print(free.value)
"""


@dataclass(frozen=True)
class Gpus:
    """The GPUs that CUDA shows to this process."""

    driver_cuda_major: int | None = None
    free_bytes: tuple[int, ...] = ()


@functools.cache
def visible_gpus() -> Gpus:
    command = [sys.executable, "-I", "-S", "-c", _ASK_DRIVER]
    try:
        answer = subprocess.run(command, capture_output=True, timeout=_DRIVER_TIMEOUT_SECONDS, check=True)
    except subprocess.SubprocessError:
        raise CannotCheckError(
            "the NVIDIA driver hung or crashed when asked for its GPUs; --device cpu checks without it"
        ) from None
    numbers = [int(word) for word in answer.stdout.split()]
    return Gpus(numbers[0] // 1000 or None, tuple(numbers[1:])) if numbers else Gpus()


def usable_cpus(cgroup_root: Path = _CGROUP_ROOT, membership: Path = Path("/proc/self/cgroup")) -> int:
    """The CPUs that we may run on, less what a cgroup's quota withholds."""
    limits = [len(os.sched_getaffinity(0))]
    for folder in _cgroup_folders(cgroup_root, membership, "cpu"):
        words = _words(folder / "cpu.max") or [
            *_words(folder / "cpu.cfs_quota_us"),
            *_words(folder / "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and words[0].isdigit():
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return max(1, min(limits))


def worker_memory_limit_bytes() -> int:
    text = os.environ.get(MEMORY_VARIABLE) or str(_DEFAULT_WORKER_MEMORY_MB)
    if not text.isdecimal() or not int(text):
        raise UsageError(f"{MEMORY_VARIABLE} must be a whole number of megabytes, not {text!r}")
    return int(text) << 20


def resident_bytes(pid: int) -> int:
    """Address space cannot be limited instead: CUDA reserves far more of it than it uses."""
    pages = _words(Path(f"/proc/{pid}/statm"))
    return int(pages[1]) * os.sysconf("SC_PAGE_SIZE") if pages else 0


def _cgroup_folders(root: Path, membership: Path, controller: str) -> Iterator[Path]:
    """Our cgroup and those above it, in version 2 or version 1."""
    for line in _words(membership):
        if line.count(":") < 2:
            continue
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(path.lstrip("/"))
            yield from (root / controllers / folder for folder in (relative, *relative.parents))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
