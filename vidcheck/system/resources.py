"""What this process may use: CPUs and memory."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from vidcheck.errors import UsageError

MEMORY_VARIABLE = "VIDCHECK_WORKER_MEMORY_MB"

_DEFAULT_WORKER_MEMORY_MB = 16 << 10
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def usable_cpus(cgroup_root: Path = _CGROUP_ROOT, membership: Path = Path("/proc/self/cgroup")) -> int:
    """Return the number of CPUs that we may run on, less what a cgroup's quota withholds."""
    limits = [len(os.sched_getaffinity(0))]
    for folder in _list_cgroup_folders(cgroup_root, membership, "cpu"):
        words = _read_words(folder / "cpu.max") or [
            *_read_words(folder / "cpu.cfs_quota_us"),
            *_read_words(folder / "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and words[0].isdigit():
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return max(1, min(limits))


def usable_memory_bytes(
    cgroup_root: Path = _CGROUP_ROOT,
    membership: Path = Path("/proc/self/cgroup"),
    memory_info: Path = Path("/proc/meminfo"),
) -> float:
    """Return the memory that is available now, or a cgroup's limit if that is less."""
    limits, words = [math.inf], _read_words(memory_info)
    if "MemAvailable:" in words:
        limits.append(int(words[words.index("MemAvailable:") + 1]) << 10)
    for folder in _list_cgroup_folders(cgroup_root, membership, "memory"):
        words = _read_words(folder / "memory.max") or _read_words(folder / "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdigit()]
    return min(limits)


def worker_memory_limit_bytes() -> int:
    text = os.environ.get(MEMORY_VARIABLE) or str(_DEFAULT_WORKER_MEMORY_MB)
    if not text.isdecimal() or not int(text):
        raise UsageError(f"{MEMORY_VARIABLE} must be a whole number of megabytes, not {text!r}")
    return int(text) << 20


def resident_bytes(pid: int) -> int:
    """Return a process's resident memory, or 0 if it has ended.

    This is limited and not address space, since CUDA reserves far more of that than it uses.
    """
    pages = _read_words(Path(f"/proc/{pid}/statm"))
    return int(pages[1]) * os.sysconf("SC_PAGE_SIZE") if pages else 0


def _list_cgroup_folders(root: Path, membership: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of our cgroup and of those above it, in version 2 or version 1."""
    for line in _read_words(membership):
        if line.count(":") < 2:
            continue
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(path.lstrip("/"))
            yield from (root / controllers / folder for folder in (relative, *relative.parents))


def _read_words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
