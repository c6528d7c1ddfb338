"""Gather what is true of this machine. Nothing is judged here."""

import contextlib
import mmap
import os
import re
import shutil
import sys
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from vidcheck.commands.doctor.cuda_binaries import Capability, Code, compiled_units
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.registry import DALI, LOADERS
from vidcheck.loaders.releases import installed_dali_builds
from vidcheck.media import native
from vidcheck.results.settings import Device, LoaderInfo, Settings
from vidcheck.run.plan import make_plan
from vidcheck.run.worker import CheckWorker
from vidcheck.system.driver import Driver, find_driver
from vidcheck.system.encoding import from_json
from vidcheck.system.interpreters import active_python, modules_in, python_for
from vidcheck.system.process import output_of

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
    needs_gpu: bool = True
    has_fast_path: bool = True


def gather(extensions: Sequence[str], architectures: Sequence[str], device: Device) -> Machine:
    """Return the facts of this machine. Raises UsageError for a bad extension or architecture."""
    shm = shutil.disk_usage("/dev/shm") if os.path.isdir("/dev/shm") else None
    pythons = {module: python_for([module], active_python()) for module in ("torch", DALI.module)}
    return Machine(
        needs_gpu=device != "cpu",
        has_fast_path=native.library() is not None,
        torch_python=pythons["torch"] or sys.executable,
        dali_python=pythons[DALI.module] or sys.executable,
        named_architectures=_parse_architectures(architectures),
        extensions={path: _read_extension(path) for path in extensions},
        driver=Driver() if device == "cpu" else find_driver(asks_nvdec=True),
        torch=_ask_torch(pythons["torch"]),
        nvcc=_ask_nvcc(),
        dali_builds=installed_dali_builds(pythons[DALI.module]),
        shm_total_bytes=shm.total if shm else None,
        shm_free_bytes=shm.free if shm else None,
        loaders=_try_installed_loaders("cpu" if device == "cpu" else "auto"),
    )


def _parse_architectures(texts: Sequence[str]) -> tuple[Capability, ...]:
    return tuple(_parse_capability(word) for text in texts for word in re.split("[;, ]+", text.strip()))


def _parse_capability(text: str) -> Capability:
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


def _ask_torch(python: str | None) -> Torch | None:
    if not modules_in(python, ["torch"]):
        return None
    printed, failure = output_of(python or sys.executable, "-c", _ASK_TORCH, timeout_seconds=_CHILD_SECONDS)
    torch = Torch(import_error=failure) if failure else from_json(printed.splitlines()[-1].encode(), Torch)
    return replace(torch, active_python=python)


def _ask_nvcc() -> Nvcc | None:
    def ask(flag: str) -> str:
        return output_of("nvcc", flag, timeout_seconds=_CHILD_SECONDS)[0]

    path, release = shutil.which("nvcc"), re.search(r"release (\d+\.\d+)", ask("--version"))
    return Nvcc(path, release[1], ask("--list-gpu-arch")) if path and release else None


def _try_installed_loaders(device: Device) -> tuple[LoaderInfo, ...]:
    tried: list[LoaderInfo] = []
    for name, loader in LOADERS["video"].items():
        if loader.library is None or loader.is_niche:
            continue
        modules = [loader.library.module]
        if modules_in(python_for(modules, active_python()), modules):
            tried += _try_loader(name, device)
    return tuple(tried)


def _try_loader(name: str, device: Device) -> list[LoaderInfo]:
    """Start a loader as `check` does, in a child and on a known-good clip, and return how it went.

    The list is empty if the loader needs a GPU and there is none.
    """
    try:
        plan = make_plan(Settings(loaders=(name,), device=device))
        if plan.specs[0].unavailable:
            return []
        with contextlib.closing(CheckWorker(plan)) as worker:
            return list(worker.environment().loaders)
    except CannotCheckError as error:
        return [LoaderInfo(id=name, name=name, unavailable=str(error))]
