"""Environments are built by the real pip, from a folder of wheels that the test makes."""

import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, SAMPLES, check, finding, result, started, wait_until

from vidcheck.loaders.environments import InstallError, interpreter_with, requirements_of
from vidcheck.loaders.registry import library_of


@pytest.fixture
def cache(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('tiny')")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr(
            "tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("VIDCHECK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "environments"


def folders(cache):
    return [path for path in cache.iterdir() if path.is_dir()]


def test_concurrent_users_get_one_whole_environment(cache):
    said = []
    with ThreadPoolExecutor() as threads:
        (python,) = set(threads.map(lambda _: interpreter_with(["tiny==1.0"], said.append), range(3)))
    assert subprocess.check_output([python, "-c", "import tiny"], text=True) == "tiny\n"
    assert sum("happens once" in line for line in said) == len(folders(cache)) == 1


def test_a_killed_install_is_cleared_and_done_again(cache):
    script = "from vidcheck.loaders.environments import *; interpreter_with(['tiny==1.0'], print)"
    with started([sys.executable, "-c", script], stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: list(cache.glob(".*partial*/environment/bin/python")))
        process.kill()
    python = interpreter_with(["tiny==1.0"], print)
    assert subprocess.check_output([python, "-c", "import tiny"], text=True) == "tiny\n"
    assert len(folders(cache)) == 1


def test_a_version_that_cannot_be_installed_gives_the_installers_reason(cache):
    with pytest.raises(InstallError, match=r"No matching distribution found for tiny==2\.0"):
        interpreter_with(["tiny==2.0"], print)
    assert folders(cache) == []
    outcome = check(SAMPLES / "h264_clean.mp4", loaders=["decord@9.9"])
    assert (outcome.code, "decord==9.9" in finding(outcome.record, "not-checked")["message"]) == (3, True)


@pytest.mark.parametrize(
    ("name", "version", "driver", "wanted"),
    [
        ("dali-reader", "1.35.0", None, ["nvidia-dali-cuda120==1.35.0", "numpy<2", "setuptools"]),
        ("dali-reader", "1.35.0", 11, ["nvidia-dali-cuda110==1.35.0", "numpy<2", "setuptools"]),
        ("dali-reader", "2.4.0", 13, ["nvidia-dali-cuda120==2.4.0", "numpy", "setuptools"]),
        ("opencv", "4.9.0", None, ["opencv-python-headless==4.9.0.*", "numpy<2"]),
        ("torchcodec", "0.7.0", None, ["torchcodec==0.7.0", "numpy", "torch==2.8.*"]),
    ],
)
def test_each_release_gets_its_build_and_pins(name, version, driver, wanted):
    assert requirements_of(library_of(name), version, driver) == wanted


def test_an_interpreter_that_does_not_exist_is_unavailable():
    outcome = check(SAMPLES / "h264_clean.mp4", loaders=["dali@/no/such/python"])
    assert (outcome.code, "cannot be run" in finding(outcome.record, "not-checked")["message"]) == (3, True)


@pytest.mark.versions
def test_dali_runs_in_python_3_8_without_vidcheck_or_pyav():
    python = ROOT / ".tools/python-3.8/bin/python"
    assert subprocess.run([python, "-c", "import av"], capture_output=True).returncode
    record = check(SAMPLES / "h264_clean.mp4", "--device", "cpu", loaders=[f"dali@{python}"]).record
    entry = result(record, f"dali-experimental@{os.fspath(python)}")
    assert (entry["version"], entry["outcome"], entry["frames_identical"]) == ("1.35.0", "agrees", 72)


@pytest.mark.versions
def test_other_loaders_install_by_version_too():
    record = check(SAMPLES / "h264_clean.mp4", loaders=["opencv@4.9.0", "pyav@12.3.0"]).record
    seen = [(entry["version"], entry["outcome"]) for entry in record["loaders"]]
    assert seen == [("4.9.0", "agrees"), ("12.3.0", "agrees")]
