"""`doctor` on real compiled objects, a real broken torchcodec and a pretend driver."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLES, check, codes, finding, vidcheck

from vidcheck.commands.doctor.cuda_binaries import compiled_units

KERNEL = "__global__ void fill(float *x) { x[0] = 1; }\nvoid run(float *x) { fill<<<1, 1>>>(x); }\n"


def doctor(*flags, **options):
    return vidcheck("doctor", "--format", "jsonl", *flags, **options)


def build(folder, name, *flags):
    """Linked in a second step, as torch does it, which adds an empty image of the default architecture."""
    (folder / "kernel.cu").write_text(KERNEL)
    subprocess.run(["nvcc", "-Xcompiler", "-fPIC", "-c", "kernel.cu", *flags], cwd=folder, check=True)
    subprocess.run(["nvcc", "-shared", "kernel.o", "-o", name], cwd=folder, check=True)
    return folder / name


def test_it_names_why_no_gpu_is_visible_and_tries_each_loader(tmp_path):
    (tmp_path / "stubs").mkdir()
    (tmp_path / "stubs/libcuda.so").touch()
    outcome = doctor(env={"CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": str(tmp_path / "stubs")})
    assert (outcome.code, {"gpu-hidden", "cuda-stubs"} <= codes(outcome.records["gpu"])) == (1, True)
    assert "Batch size must be greater than zero" in finding(outcome.records["gpu"], "fact")["message"]
    assert outcome.records["loader decord"]["findings"][0]["message"].startswith("0.6.0 imports, and decodes")


def test_check_gives_the_same_reason():
    record = check(
        SAMPLES / "h264_clean.mp4", loaders=["dali-reader"], env={"CUDA_VISIBLE_DEVICES": "-1"}
    ).record
    assert "CUDA_VISIBLE_DEVICES is '-1'" in finding(record, "not-checked")["message"]


@pytest.mark.parametrize("flags", [["--arch", "ampere"], ["--extension", "absent.so"]])
def test_bad_usage(flags):
    assert doctor(*flags).code == 2


@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("flags", "runs_on"),
    [
        ("-gencode arch=compute_80,code=sm_80", "8.0 8.6"),
        ("-gencode arch=compute_86,code=sm_86 -gencode arch=compute_75,code=sm_75", "7.5 8.6"),
        ("-gencode arch=compute_86,code=[sm_86,compute_86] -Xfatbin -compress-all", "8.6 9.0 10.0 10.3 12.0"),
        ("-gencode arch=compute_90,code=compute_90", "9.0 10.0 10.3 12.0"),
        ("-gencode arch=compute_90a,code=[sm_90a,compute_90a]", "9.0"),
        ("-gencode arch=compute_100f,code=sm_100f", "10.0 10.3"),
    ],
)
def test_real_objects_cover_the_right_gpus(tmp_path, flags, runs_on):
    (unit,) = compiled_units(build(tmp_path, "ops.so", *flags.split()).read_bytes())
    gpus = [(7, 5), (8, 0), (8, 6), (9, 0), (10, 0), (10, 3), (12, 0)]
    assert (
        " ".join("{}.{}".format(*gpu) for gpu in gpus if any(code.runs_on(gpu) for code in unit)) == runs_on
    )


@pytest.mark.nvcc
def test_with_a_pretend_driver(tmp_path):
    source = Path(__file__).with_name("fake_driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", tmp_path / "libcuda.so.1"], check=True)
    env = {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0"}
    old = build(tmp_path, "old.so", "-gencode", "arch=compute_75,code=sm_75")
    records = doctor("--extension", old, "--extension", source, "--arch", "9.0", env=env).records
    assert "Pretend GPU, architecture 8.6" in records["gpu"]["findings"][0]["message"]
    assert '"8.6;9.0+PTX"' in finding(records[f"extension {old}"], "no-kernel-image")["details"]["command"]
    assert (records[f"extension {source}"]["status"], codes(records["nvdec"])) == (
        "unchecked",
        {"no-nvcuvid"},
    )
    shutil.copy(tmp_path / "libcuda.so.1", tmp_path / "libnvcuvid.so.1")
    assert (
        doctor(env=env).records["nvdec"]["findings"][0]["message"]
        == "Pretend GPU decodes H.264 (48x16 to 4096x2304)"
    )
    # A GPU that is visible and cannot decode stops the run.
    stopped = check(SAMPLES / "h264_clean.mp4", loaders=["dali"], env=env)
    assert (stopped.code, stopped.out, "a GPU is visible, but" in stopped.err) == (3, "", True)


@pytest.mark.torch
@pytest.mark.parametrize("version", ["0.14.0", "1.0.0"])
def test_a_cuda_torchcodec_beside_a_cpu_torch_is_explained(version, tmp_path):
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path,
        f"torchcodec=={version}",
    ]
    subprocess.run(install, check=True, capture_output=True)
    env = {"PYTHONPATH": str(tmp_path)}
    records = doctor(env=env).records
    found = finding(records["loader torchcodec"], "loader-broken")
    assert ("libnvrtc.so.13" in found["message"], "torchcodec<0.14" in found["details"]["command"]) == (
        True,
        True,
    )
    assert codes(records["torch"]) == {"cpu-torch"}
    record = check(SAMPLES / "h264_clean.mp4", loaders=["torchcodec"], env=env).record
    assert found["message"] in finding(record, "not-checked")["message"]
