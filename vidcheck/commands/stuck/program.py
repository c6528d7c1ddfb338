"""The loaders and the interpreter of a running process. Its arguments and variables are never shown."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vidcheck.commands.stuck.proc import Process
from vidcheck.loaders.registry import DALI, FORECAST_LOADER, LOADERS

# The kernel cuts a thread's name at 15 bytes. Only `fn.readers.video` has a thread that reads its files.
DALI_THREADS = ("[DALI]", "PrefetchWorker")
_DALI_READER_THREAD = "[DALI][WT]Video"
# `fn.decoders.video` is given bytes, so it is never the one that holds a video open.
_OTHER_DALI_READER = "dali-experimental"


@dataclass(frozen=True)
class Program:
    loaders: tuple[str, ...] = ()
    python: str | None = None  # None for vidcheck's own
    why_not_its_python: str | None = None
    uses_nvdec: bool = False


def program_of(process: Process) -> Program:
    """Work out what a process decodes with. Raises OSError, and may wait for as long as its memory does."""
    folder = f"/proc/{process.pid}"
    lines = os.fsdecode(Path(folder, "maps").read_bytes()).split("\n")
    mapped = sorted({line[line.index("/") :] for line in lines if "/" in line and ".so" in line})
    libraries = loaders_among(mapped, [thread.name for thread in process.threads.values()])
    uses_nvdec = any("/libnvcuvid." in path for path in mapped)
    python, why_not = None, None
    if os.stat(folder).st_uid != os.geteuid():
        why_not = "it is another user's, whose programs are not run unasked"
    elif (python := _python_of(process.pid, list(libraries.values()))) is None:
        why_not = "its Python environment was not found from here"
    elif os.path.realpath(Path(python).parent.parent) == os.path.realpath(sys.prefix):
        python = None
    return Program(tuple(libraries), python, why_not, uses_nvdec)


def loaders_among(mapped: Sequence[str], thread_names: Sequence[str]) -> dict[str, str]:
    """Return the loaders whose compiled code is among these mapped files, each with one such file."""
    found = {}
    for name, loader in LOADERS["video"].items():
        if loader.library is None or loader.is_niche:
            continue
        if loader.library == DALI and name != _dali_reader_in(thread_names):
            continue
        module = re.escape(loader.library.module.replace(".", "/"))
        pattern = re.compile(rf"/{module}/(python-[\d.]+/)?[^/]+\.so|-packages/{module}\.[^/]*so")
        if path := next(filter(pattern.search, mapped), None):
            found[name] = path
    return found


def _dali_reader_in(thread_names: Sequence[str]) -> str | None:
    if _DALI_READER_THREAD in thread_names:
        return FORECAST_LOADER
    has_pipeline = any(name.startswith(DALI_THREADS) for name in thread_names)
    return _OTHER_DALI_READER if has_pipeline else None


def arguments_of(pid: int) -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")


def _python_of(pid: int, libraries: Sequence[str]) -> str | None:
    """Return the path by which the process's interpreter finds its packages, if that works from here."""
    with contextlib.suppress(OSError):
        # In a container, the same path may be another file.
        if not all(os.path.samefile(path, f"/proc/{pid}/root{path}") for path in libraries):
            return None
        for python in _possible_pythons(pid, libraries):
            if os.path.exists(python) and os.path.samefile(python, f"/proc/{pid}/exe"):
                return python if os.path.basename(os.path.realpath(python)).startswith("python") else None
    return None


def _possible_pythons(pid: int, libraries: Sequence[str]) -> Iterator[str]:
    """Yield paths, the surest first. `exe` comes last, since it has lost a virtual environment's link."""
    command = arguments_of(pid)[0]
    if "/" in command:
        yield os.path.normpath(os.path.join(os.readlink(f"/proc/{pid}/cwd"), command))
    entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    variables = {key: value for key, _, value in (entry.partition("=") for entry in entries)}
    if command and "/" not in command:
        yield from (f"{folder}/{command}" for folder in variables.get("PATH", "").split(":") if "/" in folder)
    # A job may have given itself another title, which overwrites both of the above.
    for path in libraries:
        if match := re.match(r"(.*)/lib(?:64)?/python[^/]+/site-packages/", path):
            yield f"{match[1]}/bin/python"
    if home := variables.get("VIRTUAL_ENV"):
        yield f"{home}/bin/python"
    yield os.readlink(f"/proc/{pid}/exe")
