"""Why no GPU is visible. `doctor` and `check` both ask here."""

import re
import shlex
from collections.abc import Iterator

from vidcheck.machine.driver import Driver
from vidcheck.results.records import Finding, Severity

DOCKER_WITH_VIDEO = "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility,video ..."
BEFORE_COMMAND = "; to mend it: "

_STUB_CODE, _NO_DEVICE_CODE, _MISMATCH_CODES = 34, 100, (803, 804)


def diagnosis(code: str, message: str, command: str | None = None, severity: Severity = "error") -> Finding:
    """The message holds the evidence."""
    return Finding(
        code=code, severity=severity, message=message, details={"command": command} if command else None
    )


def in_one_line(finding: Finding) -> str:
    return finding.message + (BEFORE_COMMAND + finding.details["command"] if finding.details else "")


def reasons_for_no_gpu(driver: Driver) -> Iterator[Finding]:
    """Every one that applies: mending the first often only uncovers the next."""
    if driver.gpus:
        return
    search_path = driver.variables.get("LD_LIBRARY_PATH", "")
    loaded_stub = (
        [driver.library.rpartition("/")[0]] if driver.init_code == _STUB_CODE and driver.library else []
    )
    if stubs := list(driver.stub_folders) or loaded_stub:
        rest = ":".join(folder for folder in search_path.split(":") if folder and folder not in stubs)
        message = (
            f"LD_LIBRARY_PATH puts CUDA's stubs first ({stubs[0]}), and a stub libcuda has no GPU behind it"
        )
        yield diagnosis("cuda-stubs", message, f"export LD_LIBRARY_PATH={shlex.quote(rest)}")
    chosen = driver.variables.get("CUDA_VISIBLE_DEVICES")
    is_hidden = chosen is not None and (
        driver.init_code == _NO_DEVICE_CODE or not re.match(r"\d|GPU-|MIG-", chosen)
    )
    if is_hidden:
        yield diagnosis(
            "gpu-hidden",
            f"CUDA_VISIBLE_DEVICES is {chosen!r}, which names no GPU",
            "unset CUDA_VISIBLE_DEVICES",
        )
    if driver.probe_failure:
        yield diagnosis(
            "no-driver", f"asked for its GPUs, the NVIDIA driver {driver.probe_failure}", "nvidia-smi"
        )
    elif driver.load_error and driver.folders_with_libcuda:
        folder = driver.folders_with_libcuda[0]
        message = f"libcuda.so.1 is in {folder}, which LD_LIBRARY_PATH ({search_path or 'not set'}) lacks"
        yield diagnosis("library-path", message, f'export LD_LIBRARY_PATH={folder}:"$LD_LIBRARY_PATH"')
    elif driver.load_error and driver.in_container:
        message = f"this container was given no NVIDIA driver ({driver.load_error})"
        yield diagnosis("no-driver", message, DOCKER_WITH_VIDEO)
    elif driver.load_error:
        state = (
            "its kernel module is loaded, but its libraries are not found"
            if driver.has_kernel_module
            else "none is installed"
        )
        yield diagnosis(
            "no-driver",
            f"there is no NVIDIA driver: {state} ({driver.load_error})",
            "sudo ubuntu-drivers install",
        )
    elif driver.init_code in _MISMATCH_CODES:
        message = (
            f"{driver.library} does not match the driver's kernel module (CUDA error {driver.init_code})"
        )
        yield diagnosis(
            "no-driver",
            f"{message}, as after an upgrade or with a compat folder on LD_LIBRARY_PATH",
            "sudo reboot",
        )
    elif not stubs and not is_hidden:
        yield diagnosis(
            "no-driver", f"the driver loads and finds no GPU (CUDA error {driver.init_code})", "nvidia-smi"
        )
