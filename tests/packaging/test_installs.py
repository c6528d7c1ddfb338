"""An installed vidcheck does the main job away from the checkout."""

import json
import shutil
import subprocess
import sys

import pytest
from support import ROOT, SAMPLES

pytestmark = pytest.mark.packaging


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def built_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [built_wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_the_main_job_runs(source, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env", check=True)
    run(tmp_path / "env/bin/pip", "install", source(tmp_path), check=True)
    shutil.copy(SAMPLES / "h264_edit_list.mp4", tmp_path / "a.mp4")
    program = tmp_path / "env/bin/vidcheck"
    alone = run(program, "check", "a.mp4", cwd=tmp_path)
    assert (alone.returncode, "DALI is not installed" in alone.stdout) == (0, True)
    flags = ["--loader", f"dali@{sys.executable}", "--format", "jsonl", "--out", "run"]
    with_dali = run(program, "check", "a.mp4", *flags, cwd=tmp_path)
    assert json.loads(with_dali.stdout)["findings"][0]["code"] == "wrong-frame"
    assert "a.mp4" in run(program, "report", "run", "--format", "html", cwd=tmp_path).stdout
