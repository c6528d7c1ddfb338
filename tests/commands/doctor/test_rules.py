"""The rules, on described machines."""

import pytest

from vidcheck.commands.doctor.cuda_binaries import parse_codes
from vidcheck.commands.doctor.facts import Machine, Nvcc, Torch
from vidcheck.commands.doctor.rules import judge
from vidcheck.system.driver import Driver, Gpu

A100 = Gpu("A100", (8, 0), nvdec={"H.264": "48x16 to 4096x4096"})
V100 = Gpu("V100", (7, 0), nvdec={"H.264": "48x16 to 4096x4096"})
NOT_FOUND = "libcuda.so.1: cannot open shared object file"
HEALTHY = {
    "driver": Driver(cuda_version=12040, init_code=0, gpus=(A100,)),
    "torch": Torch("2.6.0", "12.4", "sm_70 sm_80 sm_86 sm_90"),
    "nvcc": Nvcc("/usr/bin/nvcc", "12.4", "compute_70 compute_80 compute_86 compute_120"),
    "dali_builds": {"cuda120": "2.0.0"},
    "shm_total_bytes": 64 << 30,
    "shm_free_bytes": 64 << 30,
}


def faults(**changes):
    records = judge(Machine(**{**HEALTHY, **changes}))
    return {found.code: found for record in records for found in record.findings if found.severity != "note"}


def test_a_healthy_machine_has_no_fault():
    assert {record.status for record in judge(Machine(**HEALTHY))} == {"ok"}


@pytest.mark.parametrize(
    ("changes", "code", "command"),
    [
        ({"driver": Driver(load_error=NOT_FOUND)}, "no-driver", "drivers install"),
        ({"driver": Driver(load_error=NOT_FOUND, in_container=True)}, "no-driver", "--gpus all"),
        ({"driver": Driver(init_code=803, library="/compat/libcuda.so.1")}, "no-driver", "reboot"),
        ({"driver": Driver(init_code=100, variables={"CUDA_VISIBLE_DEVICES": "3"})}, "gpu-hidden", "unset"),
        (
            {"driver": Driver(load_error=NOT_FOUND, folders_with_libcuda=("/nv",))},
            "library-path",
            "PATH=/nv:",
        ),
        (
            {
                "driver": Driver(
                    init_code=34, stub_folders=("/stubs",), variables={"LD_LIBRARY_PATH": "/stubs:/lib"}
                )
            },
            "cuda-stubs",
            "export LD_LIBRARY_PATH=/lib",
        ),
        ({"torch": Torch("2.6.0+cpu")}, "cpu-torch", "install --force-reinstall torch"),
        ({"torch": Torch("2.9.0", "13.0", "sm_80"), "nvcc": None}, "driver-too-old", "drivers install"),
        ({"named_architectures": ((12, 0),)}, "no-kernel-image", 'TORCH_CUDA_ARCH_LIST="8.0;12.0+PTX"'),
        ({"nvcc": Nvcc("/usr/bin/nvcc", "11.8")}, "nvcc-mismatch", "CUDA_HOME=/usr/local/cuda-12.4"),
        ({"dali_builds": {"cuda130": "2.4.0"}}, "dali-build", "install nvidia-dali-cuda120"),
        (
            {"dali_builds": {"cuda130": "2.4.0"}, "driver": Driver(cuda_version=13000, gpus=(V100,))},
            "dali-build",
            "cuda120",
        ),
        (
            {
                "driver": Driver(
                    cuda_version=12040, gpus=(A100,), nvcuvid_error="not found", in_container=True
                )
            },
            "no-nvcuvid",
            "compute,utility,video",
        ),
        ({"shm_total_bytes": 64 << 20, "shm_free_bytes": 64 << 20}, "small-shm", "size=16G"),
        (
            {"extensions": {"a.so": {parse_codes("sm_80"), parse_codes("sm_75")}}},
            "no-kernel-image",
            "8.0+PTX",
        ),
    ],
)
def test_each_fault_is_named_alone_with_its_command(changes, code, command):
    found = faults(**changes)
    assert list(found) == [code]
    assert command in found[code].details["command"]


def test_on_the_cpu_the_lack_of_a_gpu_is_no_fault():
    records = judge(Machine(**{**HEALTHY, "driver": Driver(), "needs_gpu": False}))
    assert {record.status for record in records} == {"ok"}
