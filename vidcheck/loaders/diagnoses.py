"""Why no GPU is visible. `doctor` and `check` both ask here."""

import re
import shlex
from collections.abc import Iterator

from vidcheck.results.records import Finding, Severity
from vidcheck.system.driver import Driver

DOCKER_WITH_VIDEO = "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility,video ..."
_BEFORE_COMMAND = "; to mend it: "

_STUB_CODE, _NO_DEVICE_CODE, _MISMATCH_CODES = 34, 100, (803, 804)


def diagnosis(code: str, message: str, command: str | None = None, severity: Severity = "error") -> Finding:
    """Return a finding about the machine, with the command that mends it if there is one."""
    return Finding(
        code=code, severity=severity, message=message, details={"command": command} if command else None
    )


def in_one_line(finding: Finding) -> str:
    """Return a diagnosis as one line of text that ends in its command."""
    if finding.details:
        return join_command(finding.message, finding.details["command"])
    return finding.message


def join_command(reason: str, command: str) -> str:
    """Return a reason and the command that mends it as one text, the form in which a run stores them."""
    return reason + _BEFORE_COMMAND + command


def split_command(text: str) -> tuple[str, str]:
    """Return the reason and the command that `join_command` joined. The command may be empty."""
    reason, _, command = text.partition(_BEFORE_COMMAND)
    return reason, command


def reasons_for_no_gpu(driver: Driver) -> Iterator[Finding]:
    """Yield every reason why no GPU is visible, since mending the first often only uncovers the next."""
    if driver.gpus:
        return
    found = (_diagnose_stubs(driver), _diagnose_hidden_gpu(driver), _diagnose_driver(driver))
    if any(found):
        yield from filter(None, found)
    else:
        message = f"the driver loads and finds no GPU (CUDA error {driver.init_code})"
        yield diagnosis("no-driver", message, "nvidia-smi")


def _diagnose_stubs(driver: Driver) -> Finding | None:
    if driver.stub_folders:
        stubs = driver.stub_folders
    elif driver.init_code == _STUB_CODE and driver.library:
        stubs = (driver.library.rpartition("/")[0],)
    else:
        return None
    folders = driver.variables.get("LD_LIBRARY_PATH", "").split(":")
    rest = ":".join(folder for folder in folders if folder and folder not in stubs)
    message = f"LD_LIBRARY_PATH puts CUDA's stubs first ({stubs[0]}), and a stub libcuda has no GPU behind it"
    return diagnosis("cuda-stubs", message, f"export LD_LIBRARY_PATH={shlex.quote(rest)}")


def _diagnose_hidden_gpu(driver: Driver) -> Finding | None:
    chosen = driver.variables.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return None
    if driver.init_code != _NO_DEVICE_CODE and re.match(r"\d|GPU-|MIG-", chosen):
        return None
    message = f"CUDA_VISIBLE_DEVICES is {chosen!r}, which names no GPU"
    return diagnosis("gpu-hidden", message, "unset CUDA_VISIBLE_DEVICES")


def _diagnose_driver(driver: Driver) -> Finding | None:
    if driver.probe_failure:
        message = f"asked for its GPUs, the NVIDIA driver {driver.probe_failure}"
        return diagnosis("no-driver", message, "nvidia-smi")
    if driver.load_error:
        return _diagnose_load_error(driver)
    if driver.init_code in _MISMATCH_CODES:
        message = (
            f"{driver.library} does not match the driver's kernel module (CUDA error {driver.init_code}), "
            "as after an upgrade or with a compat folder on LD_LIBRARY_PATH"
        )
        return diagnosis("no-driver", message, "sudo reboot")
    return None


def _diagnose_load_error(driver: Driver) -> Finding:
    if driver.folders_with_libcuda:
        folder = driver.folders_with_libcuda[0]
        search_path = driver.variables.get("LD_LIBRARY_PATH") or "not set"
        message = f"libcuda.so.1 is in {folder}, which LD_LIBRARY_PATH ({search_path}) lacks"
        return diagnosis("library-path", message, f'export LD_LIBRARY_PATH={folder}:"$LD_LIBRARY_PATH"')
    if driver.in_container:
        message = f"this container was given no NVIDIA driver ({driver.load_error})"
        return diagnosis("no-driver", message, DOCKER_WITH_VIDEO)
    if driver.has_kernel_module:
        state = "its kernel module is loaded, but its libraries are not found"
    else:
        state = "none is installed"
    message = f"there is no NVIDIA driver: {state} ({driver.load_error})"
    return diagnosis("no-driver", message, "sudo ubuntu-drivers install")
