"""An installed vidcheck does the main job away from the checkout, with the loaders of another environment."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, Outcome, finding, result

pytestmark = [pytest.mark.packaging, pytest.mark.xdist_group("packaging")]

ADAPTER = """
import helper

class Loader:
    def __init__(self, path): self.reader = helper.reader(path)
    def __len__(self): return len(self.reader)
    def __iter__(self): return (self.reader.next().asnumpy() for _ in range(len(self)))
    def read(self, indices): return self.reader.get_batch(indices).asnumpy()

class Clips:
    def __len__(self): return 2
    def __getitem__(self, index): return helper.reader("videos/clean.mp4")[index].asnumpy()
"""
HELPER = "def reader(path):\n    import decord\n    return decord.VideoReader(path)\n"


def run(*command, **variables):
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables})
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """From a git URL, into an environment without loaders, and without a C compiler."""
    home = tmp_path_factory.mktemp("own")
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    subprocess.run(
        [home / "bin/pip", "install", f"git+{ROOT.as_uri()}"],
        env={**os.environ, "CC": "no-such-cc"},
        check=True,
    )
    return home / "bin/vidcheck"


@pytest.fixture(autouse=True)
def workplace(corpus, tmp_path, monkeypatch):
    corpus({"clean.mp4": "h264_clean.mp4", "cut.mp4": "h264_edit_list.mp4"}, folder="videos")
    (tmp_path / "mine.py").write_text(ADAPTER)
    (tmp_path / "helper.py").write_text(HELPER)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def activated(program):
    return functools.partial(run, program, VIRTUAL_ENV=sys.prefix)


def test_alone_it_says_that_only_pyav_was_checked(program):
    alone = run(program, "check", "videos")
    assert (alone.code, "DALI is not installed" in alone.out) == (0, True)


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_default_loader_is_the_active_environments_dali(program, variable):
    outcome = run(program, "check", "videos", "--format", "jsonl", "--verbose", **{variable: sys.prefix})
    assert outcome.records["clean.mp4"]["status"] == "ok"
    assert finding(outcome.records["cut.mp4"], "wrong-frame")["loader"] == "dali-experimental"
    assert f"dali-experimental ran in the active environment ({sys.prefix}/bin/python)" in outcome.err
    assert "dali-reader (fn.readers.video of DALI 2.0.0) did not run here" in outcome.err


def test_all_means_the_loaders_of_both_environments(activated):
    outcome = activated("check", "videos/clean.mp4", "--loader", "all", "--format", "jsonl", "--verbose")
    assert {result(outcome.record, name)["outcome"] for name in ("decord", "opencv", "pyav")} == {"agrees"}
    borrowed = re.search(r"(.*) ran in the active", outcome.err)[1].split(", ")
    assert ("decord" in borrowed, "pyav" in borrowed) == (True, False)


@pytest.mark.parametrize("target", ["mine.py", "mine"])
def test_a_users_code_runs_where_its_imports_are(activated, target):
    for command in (
        ["check", "videos/clean.mp4", "--loader", f"{target}:Loader", "--verbose"],
        ["dataset", f"{target}:Clips"],
    ):
        outcome = activated(*command)
        assert (outcome.code, "ran in the active environment" in outcome.out) == (0, True), outcome


def test_doctor_tries_the_active_environments_loaders(activated):
    records = activated("doctor", "--format", "jsonl").records
    assert "without its C routines" in records["vidcheck"]["findings"][0]["message"]
    decodes, where = records["loader decord"]["findings"]
    assert ("decodes a known-good clip" in decodes["message"], sys.prefix in where["message"]) == (True, True)


@pytest.mark.ffmpeg
def test_fix_proves_with_the_runs_loaders_after_the_environment_is_deactivated(program, activated):
    activated("check", "videos/cut.mp4", "--out", "run")
    writer = next(Path("run/writers").iterdir())
    assert run(program, "fix", "run", "--dest", "fixed").code == 0
    writer.write_text(writer.read_text().replace(json.dumps(sys.prefix)[1:-1], "/removed"))
    refused = run(program, "fix", "run", "--dest", "again")
    assert (refused.code, "/removed/bin/python, which is gone" in refused.err) == (3, True)


def test_the_readmes_commands_run(tmp_path):
    text = (ROOT / "README.md").read_text()
    install, use, develop = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    places = {name: str(tmp_path / name) for name in ("UV_TOOL_DIR", "UV_TOOL_BIN_DIR")}
    path = f"{places['UV_TOOL_BIN_DIR']}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = {**os.environ, **places, "PATH": path, "UV_PYTHON": sys.executable}
    subprocess.run(["bash", "-ec", "\n".join(install)], cwd=ROOT, env=variables, check=True)
    assert shutil.which("vidcheck", path=path).startswith(str(tmp_path))
    assert (
        len(list(tmp_path.glob("UV_TOOL_DIR/vidcheck/lib/*/site-packages/vidcheck/media/native/*.so"))) == 1
    )
    exit_codes = [run("bash", "-c", line, PATH=path, VIRTUAL_ENV=sys.prefix).code for line in use]
    assert exit_codes == [1, 0, 0]
    assert sorted(path.name for path in Path("ready").glob("*.mp4")) == ["clean.mp4", "cut.mp4"]
    assert "cut.mp4" in Path("report.html").read_text()
    # These run the tests themselves, so it is CI that calls them.
    called = (ROOT / ".ci/run").read_text().splitlines()
    assert {line.partition("#")[0].strip() for line in develop} <= set(called)
