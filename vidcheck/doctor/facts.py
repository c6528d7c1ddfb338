"""Gather what is true of this machine. Nothing is judged here."""

import contextlib
import mmap
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence

import msgspec

from vidcheck.checking.lane import Lane
from vidcheck.checking.plan import make_plan
from vidcheck.doctor.cuda_binaries import Capability, Code, compiled_units
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.registry import BUILTINS
from vidcheck.results.encoding import from_json
from vidcheck.results.settings import LoaderInfo, Settings
from vidcheck.workers.driver import Driver, find_driver
from vidcheck.workers.interpreters import active_python, modules_in, python_for
from vidcheck.workers.specs import installed_dali_builds

_CHILD_SECONDS = 300
# `get_arch_list` is empty without a GPU, which is just when it is wanted.
_ASK_TORCH = """
import sys
sys.path[:] = filter(None, sys.path)
import json, torch
flags = getattr(torch._C, "_cuda_getArchFlags", lambda: None)() or ""
print(json.dumps({"version": str(torch.__version__), "cuda": torch.version.cuda, "architectures": flags}))
"""


class Torch(msgspec.Struct, frozen=True):
    version: str = ""
    cuda: str | None = None
    architectures: str = ""
    import_error: str | None = None
    active_python: str | None = None  # set if vidcheck's own environment lacks it


class Nvcc(msgspec.Struct, frozen=True):
    path: str
    cuda: str
    architectures: str = ""


class Machine(msgspec.Struct, frozen=True, kw_only=True):
    torch_python: str = "python"  # the interpreters that have them
    dali_python: str = "python"
    driver: Driver = Driver()
    named_architectures: tuple[Capability, ...] = ()
    torch: Torch | None = None
    nvcc: Nvcc | None = None
    extensions: dict[str, set[frozenset[Code]]] = {}
    dali_builds: dict[str, str] = {}  # such as "cuda120", with its version
    shm_total_bytes: int | None = None
    shm_free_bytes: int | None = None
    loaders: tuple[LoaderInfo, ...] = ()


def gather(extensions: Sequence[str], architectures: Sequence[str]) -> Machine:
    """Raises UsageError."""
    shm = shutil.disk_usage("/dev/shm") if os.path.isdir("/dev/shm") else None
    libraries = {"torch", *(builtin.library for builtin in BUILTINS.values())}
    pythons = {library: python_for([library], active_python()) for library in libraries}
    installed = {library for library, python in pythons.items() if modules_in(python, [library])}
    return Machine(
        torch_python=pythons["torch"] or sys.executable,
        dali_python=pythons["nvidia.dali"] or sys.executable,
        named_architectures=tuple(
            _capability(word) for text in architectures for word in re.split("[;, ]+", text.strip())
        ),
        extensions={path: _read_extension(path) for path in extensions},
        driver=find_driver(asks_nvdec=True),
        torch=_torch(pythons["torch"]) if "torch" in installed else None,
        nvcc=_nvcc(),
        dali_builds=installed_dali_builds(pythons["nvidia.dali"]),
        shm_total_bytes=shm and shm.total,
        shm_free_bytes=shm and shm.free,
        loaders=tuple(
            info
            for name, builtin in BUILTINS.items()
            if builtin.library in installed
            for info in _try_loader(name)
        ),
    )


def _capability(text: str) -> Capability:
    match = re.fullmatch(r"(?:sm_?)?(\d{1,2})\.?(\d)", text)
    if match is None:
        raise UsageError(f"an architecture is written like 8.6, not {text!r}")
    return int(match[1]), int(match[2])


def _read_extension(path: str) -> set[frozenset[Code]]:
    if not os.path.isfile(path):
        raise UsageError(f"the extension {path} is not a file")
    if not os.path.getsize(path):
        return set()
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return compiled_units(data)


def _output_of(*command: str) -> tuple[bool, str]:
    """Whether it succeeded, and its output or else its complaint."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_CHILD_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return (
        (False, done.stderr.strip() or f"status {done.returncode}")
        if done.returncode
        else (True, done.stdout.strip())
    )


def _torch(python: str | None) -> Torch:
    imports, text = _output_of(python or sys.executable, "-c", _ASK_TORCH)
    last_line = text.splitlines()[-1]
    torch = from_json(last_line.encode(), Torch) if imports else Torch(import_error=last_line)
    return msgspec.structs.replace(torch, active_python=python)


def _nvcc() -> Nvcc | None:
    path = shutil.which("nvcc")
    release = path and re.search(r"release (\d+\.\d+)", _output_of(path, "--version")[1])
    if not path or not release:
        return None
    lists, architectures = _output_of(path, "--list-gpu-arch")
    return Nvcc(path, release[1], architectures if lists else "")


def _try_loader(name: str) -> list[LoaderInfo]:
    """As `check` starts it: in a child, on a known-good clip. Nothing if it needs an absent GPU."""
    try:
        plan = make_plan(Settings(loaders=(name,)))
        if plan.specs[0].unavailable:
            return []
        with contextlib.closing(Lane(plan)) as lane:
            return list(lane.environment().loaders)
    except CannotCheckError as error:
        return [LoaderInfo(id=name, name=name, unavailable=str(error))]
