"""One look at a job's processes. It reads only /proc, and nothing there that waits for their storage."""

import contextlib
import os
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from vidcheck.errors import CannotCheckError, UsageError

_GONE = (FileNotFoundError, ProcessLookupError)
_DELETED = " (deleted)"


@dataclass(frozen=True)
class Thread:
    name: str
    state: str  # the kernel's letter: R runs, S sleeps, D waits for a device, T and t are stopped
    running_seconds: float = 0  # on a core, or waiting for one
    read_bytes: int = 0
    sleeps: int = 0  # how often it has given up its core to wait
    waits_in: str = ""  # the kernel's function, if it sleeps and the kernel tells
    written_bytes: int = 0


@dataclass(frozen=True)
class OpenFile:
    link: str  # /proc/PID/fd/N, which reaches it even if it is deleted or in another mount namespace
    path: str  # as the job sees it
    offset: int
    inode: str = ""
    mount: str = ""
    is_deleted: bool = False
    is_read_only: bool = True

    def is_still_open(self) -> bool:
        try:
            return os.readlink(self.link).removesuffix(_DELETED) == self.path
        except OSError:
            return False


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    start_ticks: int = 0  # tells it from a later process with the same number
    seen_at_seconds: float = 0
    read_bytes: int = 0  # with those of the threads that have ended
    threads: dict[int, Thread] = field(default_factory=dict)
    files: tuple[OpenFile, ...] = ()  # that it can read, by descriptor

    @property
    def started_at_seconds(self) -> float:
        """When it began, by the clock of files' times."""
        booted_at_seconds = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return booted_at_seconds + self.start_ticks / os.sysconf("SC_CLK_TCK")


@dataclass
class Look:
    processes: dict[int, Process] = field(default_factory=dict)
    forbidden: list[int] = field(default_factory=list)


def process_of(pid: int) -> int:
    """Return the process that has this number, or whose thread has it. Raises UsageError."""
    try:
        return int(_fields(f"/proc/{pid}/status")["Tgid"])
    except _GONE:
        raise UsageError(f"there is no process {pid}, or /proc hides it from this user") from None
    except PermissionError:
        raise no_permission(pid) from None


def no_permission(pid: int) -> CannotCheckError:
    return CannotCheckError(f"no permission to look at process {pid}; run this as the job's user")


def descendants_of(root_pid: int) -> list[int]:
    """Return the processes below one, the nearest first, with no branch through this command itself."""
    children = defaultdict(list)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(*_GONE, PermissionError):
            if pid != os.getpid():
                children[int(_stat(f"/proc/{pid}")[1][1])].append(pid)
    found = children.pop(root_pid, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def look_at(root_pid: int) -> Look:
    """Return the process and all its descendants, less those that have ended and this command itself."""
    look = Look()
    for pid in [] if root_pid == os.getpid() else [root_pid, *descendants_of(root_pid)]:
        try:
            if process := _read_process(pid):
                look.processes[pid] = process
        except PermissionError:
            look.forbidden.append(pid)
        except _GONE:
            continue
    return look


def _read_process(pid: int) -> Process | None:
    folder = f"/proc/{pid}"
    name, stat = _stat(folder)
    threads, files = {}, []
    for tid in os.listdir(f"{folder}/task"):
        with contextlib.suppress(*_GONE):
            if thread := _read_thread(f"{folder}/task/{tid}"):
                threads[int(tid)] = thread
    if not threads:
        return None
    for descriptor in sorted(os.listdir(f"{folder}/fd"), key=int):
        with contextlib.suppress(*_GONE):
            if file := _read_descriptor(folder, descriptor):
                files.append(file)
    return Process(pid, name, int(stat[19]), time.monotonic(), _moved_bytes(folder), threads, tuple(files))


def _read_thread(folder: str) -> Thread | None:
    name, stat = _stat(folder)
    if stat[0] in "ZX":
        return None
    running_seconds = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
    if schedule := _optional_text(f"{folder}/schedstat").split():
        running_seconds += int(schedule[1]) / 1e9
    sleeps = int(_fields(f"{folder}/status").get("voluntary_ctxt_switches", 0))
    waits_in = _optional_text(f"{folder}/wchan").removeprefix("0")
    return Thread(
        name, stat[0], running_seconds, _moved_bytes(folder), sleeps, waits_in, _moved_bytes(folder, "wchar")
    )


def _optional_text(path: str) -> str:
    """Return the text of a file that not every kernel has or shows, or else no text."""
    try:
        return Path(path).read_text()
    except (FileNotFoundError, PermissionError):
        return ""


def _read_descriptor(folder: str, descriptor: str) -> OpenFile | None:
    link = f"{folder}/fd/{descriptor}"
    path = os.readlink(link)
    if not path.startswith("/") or path.startswith(("/proc/", "/sys/")):
        return None
    info = _fields(f"{folder}/fdinfo/{descriptor}")
    access = int(info.get("flags", "0"), 8) & os.O_ACCMODE
    if access == os.O_WRONLY:
        return None
    return OpenFile(
        link,
        path.removesuffix(_DELETED),
        int(info.get("pos", 0)),  # a sandbox's /proc may lack it
        inode=info.get("ino", ""),
        mount=info.get("mnt_id", ""),
        is_deleted=path.endswith(_DELETED),
        is_read_only=access == os.O_RDONLY,
    )


def _moved_bytes(folder: str, counter: str = "rchar") -> int:
    try:
        return int(_fields(f"{folder}/io")[counter])
    except (FileNotFoundError, PermissionError):  # a kernel may not count them, and a task may be ending
        return 0


def _stat(folder: str) -> tuple[str, list[str]]:
    """Return a task's name, which may hold anything, and the fields of `stat` that follow it."""
    start, _, rest = os.fsdecode(Path(folder, "stat").read_bytes()).rpartition(")")
    if not rest:
        raise ProcessLookupError
    return start.partition("(")[2], rest.split()


def _fields(path: str) -> dict[str, str]:
    lines = os.fsdecode(Path(path).read_bytes()).split("\n")
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
