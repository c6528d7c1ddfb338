"""Judge a described machine: a record for each topic."""

import shlex
from collections.abc import Iterable, Iterator

from vidcheck.commands.doctor.cuda_binaries import Capability, Code, parse_codes
from vidcheck.commands.doctor.facts import Machine
from vidcheck.loaders.diagnoses import DOCKER_WITH_VIDEO, diagnosis, reasons_for_no_gpu, split_command
from vidcheck.media.native import SLOW_PATH
from vidcheck.results.records import Finding, Record, not_checked, with_findings
from vidcheck.results.settings import LoaderInfo
from vidcheck.system.wording import ran_elsewhere

# For each build, the CUDA that its driver must have, that driver's name, and the oldest GPU.
_DALI_NEEDS = {
    "cuda110": (11, "450", (3, 5)),
    "cuda120": (12, "525.60", (5, 0)),
    "cuda130": (13, "580", (7, 5)),
}
# Eight workers each hold two batches, and a batch of video is hundreds of megabytes.
_MIN_SHM_BYTES = 2 << 30
_NO_BATCH = (
    'Training code that multiplies by the number of GPUs then says "Batch size must be greater than zero"'
)
_NO_KERNEL = 'which gives "no kernel image is available" or "invalid device function"'


def judge(machine: Machine) -> Iterator[Record]:
    topics: dict[str, Iterable[Finding]] = {
        "gpu": _judge_gpu(machine) if machine.needs_gpu else (),
        "torch": _judge_torch(machine),
        "nvcc": _judge_nvcc(machine) if machine.needs_gpu else (),
        **{f"extension {path}": _judge_extension(machine, path) for path in machine.extensions},
        "dali": _judge_dali(machine),
        "nvdec": _judge_nvdec(machine) if machine.needs_gpu else (),
        "/dev/shm": _judge_shared_memory(machine),
        "vidcheck": () if machine.has_fast_path else [_state_fact(SLOW_PATH)],
        **{f"loader {info.id}": _judge_loader(info) for info in machine.loaders},
    }
    for topic, findings in topics.items():
        if found := list(findings):
            yield with_findings(Record(kind="machine", path=topic, status="ok"), found)


def _state_fact(message: str) -> Finding:
    return diagnosis("fact", message, severity="note")


def _format_capability(capability: Capability) -> str:
    return "{}.{}".format(*capability)


def _format_capabilities(capabilities: Iterable[Capability]) -> str:
    return ", ".join(map(_format_capability, capabilities))


def _list_target_gpus(machine: Machine) -> list[Capability]:
    return sorted({*machine.named_architectures, *(gpu.capability for gpu in machine.driver.gpus)})


def _pip_command(python: str) -> str:
    return f"{shlex.quote(python)} -m pip"


def _judge_gpu(machine: Machine) -> Iterator[Finding]:
    driver = machine.driver
    yield from reasons_for_no_gpu(driver)
    if not driver.gpus:
        yield _state_fact(f"No GPU is visible. {_NO_BATCH}")
    for gpu in driver.gpus:
        cuda = f"{driver.cuda_version // 1000}.{driver.cuda_version % 1000 // 10}"
        architecture = _format_capability(gpu.capability)
        yield _state_fact(f"{gpu.name}, architecture {architecture}, on a driver for CUDA {cuda}")


def _judge_torch(machine: Machine) -> Iterator[Finding]:
    torch, driver_major = machine.torch, machine.driver.cuda_version // 1000
    reinstall = f"{_pip_command(machine.torch_python)} install --force-reinstall torch"
    if torch is None:
        return
    if torch.active_python:
        yield _state_fact(ran_elsewhere(["torch"], torch.active_python))
    if torch.import_error:
        yield diagnosis("loader-broken", f"torch does not import: {torch.import_error}", reinstall)
    elif not machine.needs_gpu:
        yield _state_fact(f"torch {torch.version}")
    elif torch.cuda is None:
        yield diagnosis(
            "cpu-torch", f"torch {torch.version} is a CPU-only build, so it sees no GPU", reinstall
        )
    else:
        codes = parse_codes(torch.architectures)
        yield _state_fact(f"torch {torch.version} for CUDA {torch.cuda}, with {_format_codes(codes)}")
        if machine.driver.gpus and int(torch.cuda.partition(".")[0]) > driver_major:
            message = f"torch is built for CUDA {torch.cuda}, and the driver runs only CUDA {driver_major}"
            yield diagnosis("driver-too-old", message, "sudo ubuntu-drivers install")
        if codes and (uncovered := _find_uncovered([codes], _list_target_gpus(machine))):
            is_old_gpu = uncovered[0] < min(code.capability for code in codes)
            advice = (
                f"take a torch built for an {'older' if is_old_gpu else 'equal or newer'} CUDA, or build it"
            )
            yield _diagnose_architecture(
                machine, f"torch has code for {_format_codes(codes)}", uncovered, advice
            )


def _judge_nvcc(machine: Machine) -> Iterator[Finding]:
    nvcc = machine.nvcc
    torch_cuda = machine.torch.cuda if machine.torch else None
    if nvcc is None:
        return
    yield _state_fact(f"{nvcc.path} is CUDA {nvcc.cuda}")
    if torch_cuda and torch_cuda != nvcc.cuda:
        is_minor = torch_cuda.partition(".")[0] == nvcc.cuda.partition(".")[0]
        home = f"/usr/local/cuda-{torch_cuda}"
        message = (
            f"the nvcc on PATH is CUDA {nvcc.cuda} and torch's is {torch_cuda}, "
            "so extensions may not build or load"
        )
        yield diagnosis(
            "nvcc-mismatch",
            message,
            f'export CUDA_HOME={home} PATH={home}/bin:"$PATH"',
            "warning" if is_minor else "error",
        )
    known = {code.capability for code in parse_codes(nvcc.architectures)}
    if known and (unknown := [gpu for gpu in _list_target_gpus(machine) if gpu not in known]):
        message = (
            f"this nvcc cannot build for {_format_capabilities(unknown)}; that takes another CUDA toolkit"
        )
        yield diagnosis("nvcc-mismatch", message, severity="warning")


def _judge_extension(machine: Machine, path: str) -> Iterator[Finding]:
    units, targets = machine.extensions[path], _list_target_gpus(machine)
    if not units:
        yield not_checked("no CUDA kernels were found in it")
        return
    holds = f"it has code for {'; in other parts '.join(sorted(map(_format_codes, units)))}"
    if not targets:
        yield not_checked(f"{holds}, but no GPU is visible: name one with --arch")
    elif uncovered := _find_uncovered(units, targets):
        yield _diagnose_architecture(
            machine, holds, uncovered, "rebuild it in its source folder, without its old build files"
        )
    else:
        yield _state_fact(f"{holds}, which covers {_format_capabilities(targets)}")


def _format_codes(codes: Iterable[Code]) -> str:
    return " ".join(map(str, sorted(codes))) or "no list of architectures"


def _find_uncovered(units: Iterable[frozenset[Code]], targets: list[Capability]) -> list[Capability]:
    return [gpu for gpu in targets if not all(any(code.runs_on(gpu) for code in unit) for unit in units)]


def _diagnose_architecture(machine: Machine, holds: str, uncovered: list[Capability], advice: str) -> Finding:
    wanted = ";".join(map(_format_capability, _list_target_gpus(machine))) + "+PTX"
    build = "install --no-build-isolation --no-cache-dir --no-deps --force-reinstall ."
    message = f"{holds}, and none for {_format_capabilities(uncovered)}, {_NO_KERNEL}; {advice}"
    return diagnosis(
        "no-kernel-image",
        message,
        f'TORCH_CUDA_ARCH_LIST="{wanted}" {_pip_command(machine.torch_python)} {build}',
    )


def _find_unmet_need(build: str, driver_major: int | None, targets: list[Capability]) -> str | None:
    """Return what a build of DALI needs and the driver or the oldest GPU lacks, if anything."""
    cuda_major, driver_name, oldest = _DALI_NEEDS[build]
    if driver_major is not None and driver_major < cuda_major:
        return f"needs driver {driver_name} (CUDA {cuda_major}), and this one runs CUDA {driver_major}"
    if targets and targets[0] < oldest:
        needed, present = _format_capability(oldest), _format_capability(targets[0])
        return f"needs architecture {needed}, and the GPU is {present}"
    return None


def _judge_dali(machine: Machine) -> Iterator[Finding]:
    driver_major = machine.driver.cuda_version // 1000 if machine.driver.gpus else None
    unmet_needs = {
        build: _find_unmet_need(build, driver_major, _list_target_gpus(machine)) for build in _DALI_NEEDS
    }
    suitable = next((build for build in ("cuda120", "cuda110") if not unmet_needs[build]), "cuda110")
    installed = " ".join(f"nvidia-dali-{build}" for build in machine.dali_builds)
    pip = _pip_command(machine.dali_python)
    swap = f"{pip} uninstall -y {installed} && {pip} install nvidia-dali-{suitable}"
    if len(machine.dali_builds) > 1:
        yield diagnosis(
            "dali-build", f"{installed} are all installed, and overwrite each other's files", swap
        )
    for build, version in machine.dali_builds.items():
        if reason := unmet_needs.get(build):
            yield diagnosis("dali-build", f"nvidia-dali-{build} {version} {reason}", swap)
        elif not machine.needs_gpu:
            yield _state_fact(f"nvidia-dali-{build} {version} is installed")
        elif driver_major is None:
            yield not_checked(f"there is no driver here to compare nvidia-dali-{build} {version} with")
        else:
            yield _state_fact(f"nvidia-dali-{build} {version} suits the driver")


def _judge_nvdec(machine: Machine) -> Iterator[Finding]:
    driver = machine.driver
    if driver.gpus and driver.nvcuvid_error:
        capabilities = driver.variables.get("NVIDIA_DRIVER_CAPABILITIES")
        if driver.in_container or capabilities is not None:
            message = (
                "libnvcuvid is missing, as the container was started with "
                f"NVIDIA_DRIVER_CAPABILITIES={capabilities or ''}"
            )
            yield diagnosis("no-nvcuvid", message, DOCKER_WITH_VIDEO)
        else:
            message = f"the driver's video library is missing ({driver.nvcuvid_error})"
            yield diagnosis(
                "no-nvcuvid",
                message,
                "sudo apt install libnvidia-decode-$(modinfo -F version nvidia | cut -d. -f1)",
            )
        return
    for name, formats in {gpu.name: gpu.nvdec for gpu in driver.gpus}.items():
        if formats is None:
            yield not_checked(f"{name} could not be asked what it decodes; is it full, or in exclusive use?")
        elif not formats:
            yield diagnosis(
                "no-nvcuvid",
                f"{name} decodes no video format, as on a MIG slice without a decoder",
                "nvidia-smi",
            )
        else:
            yield _state_fact(
                f"{name} decodes " + ", ".join(f"{form} ({sizes})" for form, sizes in formats.items())
            )


def _judge_shared_memory(machine: Machine) -> Iterator[Finding]:
    total, free = machine.shm_total_bytes or 0, machine.shm_free_bytes or 0
    state = f"/dev/shm has {free >> 20:,} MB free of {total >> 20:,} MB"
    if free >= _MIN_SHM_BYTES:
        yield _state_fact(state)
        return
    command = (
        "docker run --shm-size=16g ..."
        if machine.driver.in_container
        else "sudo mount -o remount,size=16G /dev/shm"
    )
    message = f"{state}. DataLoader workers pass batches through it, and die of a bus error when it is full"
    yield diagnosis("small-shm", message, command, "warning")


def _judge_loader(info: LoaderInfo) -> Iterator[Finding]:
    if info.unavailable:
        message, command = split_command(info.unavailable)
        yield diagnosis("loader-broken", message, command)
    else:
        device = (info.device or "").upper()
        lacks = ", but not H.264" if info.lacks_h264 else ""
        yield _state_fact(f"{info.version} imports, and decodes a known-good clip on the {device}{lacks}")
    if info.python:
        yield _state_fact(ran_elsewhere([info.id], info.python))
