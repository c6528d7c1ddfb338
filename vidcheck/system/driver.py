"""The facts of the NVIDIA driver, and of the settings that decide whether a process finds it."""

import functools
import os
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vidcheck.system.encoding import from_json
from vidcheck.system.process import output_of

_PROBE = Path(__file__).parent.parent / "child" / "driver_probe.py"
_TIMEOUT_SECONDS = 120
_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NVIDIA_VISIBLE_DEVICES",
)
# Where containers, WSL and distributions keep the driver's libraries.
_USUAL_FOLDERS = (
    *("/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/usr/lib/wsl/lib", "/run/opengl-driver/lib"),
    *("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/.singularity.d/libs"),
)


class Gpu(msgspec.Struct, frozen=True):
    name: str
    capability: tuple[int, int]
    free_bytes: int = 0
    is_exclusive: bool = False  # to one process at a time
    nvdec: dict[str, str] | None = None  # formats and their sizes, if NVDEC was asked


class Driver(msgspec.Struct, frozen=True, kw_only=True):
    load_error: str | None = None
    library: str | None = None  # the libcuda that was loaded
    cuda_version: int = 0  # 12040 for 12.4
    init_code: int | None = None
    nvcuvid_error: str | None = None
    gpus: tuple[Gpu, ...] = ()
    probe_failure: str | None = None  # it hung or crashed
    variables: dict[str, str] = {}
    has_kernel_module: bool = False
    in_container: bool = False
    stub_folders: tuple[str, ...] = ()  # on LD_LIBRARY_PATH, before any real libcuda
    folders_with_libcuda: tuple[str, ...] = ()  # of the usual ones


@functools.cache
def find_driver(asks_nvdec: bool = False) -> Driver:
    """Return the facts of the NVIDIA driver. A child asks for them, so CUDA never starts in this process."""
    command = [sys.executable, "-I", "-S", str(_PROBE)]
    if asks_nvdec:
        command.append("nvdec")
    printed, failure = output_of(*command, timeout_seconds=_TIMEOUT_SECONDS)
    answers = ["{}", *(line for line in printed.splitlines() if line.startswith("{"))]
    return replace(
        from_json(answers[-1].encode(), Driver),
        probe_failure=failure,
        variables={name: os.environ[name] for name in _VARIABLES if name in os.environ},
        has_kernel_module=any(map(os.path.exists, ("/proc/driver/nvidia/version", "/dev/dxg"))),
        in_container=any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv", "/.singularity.d")))
        or "KUBERNETES_SERVICE_HOST" in os.environ,
        stub_folders=_find_leading_stub_folders(os.environ.get("LD_LIBRARY_PATH", "")),
        folders_with_libcuda=tuple(
            folder for folder in _USUAL_FOLDERS if Path(folder, "libcuda.so.1").exists()
        ),
    )


def _find_leading_stub_folders(search_path: str) -> tuple[str, ...]:
    stubs = []
    for folder in filter(None, search_path.split(":")):
        if Path(folder).name == "stubs" and any(Path(folder).glob("libcuda.so*")):
            stubs.append(folder)
        elif os.path.exists(f"{folder}/libcuda.so.1"):
            break
    return tuple(stubs)
