"""Real DALI pipelines, from the factory to the verdict."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import DALI_RELEASE, ROOT, check, codes, finding, needs, result, vidcheck

import vidcheck as api
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.pipelines.graph import find_factory, graph_of
from vidcheck.system.driver import find_driver


@pytest.fixture(autouse=True)
def project(corpus, monkeypatch):
    needs("dali")
    folder = corpus({"a.mp4": "h264_clean.mp4", "vfr.mp4": "h264_variable_rate.mp4"})
    shutil.copy(Path(__file__).with_name("factories.py"), folder / "train.py")
    (folder / "list.txt").write_text("a.mp4 0 0 48\n")
    monkeypatch.chdir(folder)
    return folder


def graph(factory, timeout_seconds=30):
    return graph_of(find_factory(f"train.py:{factory}", str(Path.cwd())), timeout_seconds)


@pytest.mark.parametrize(
    "factory",
    [
        "gpu_iterator",
        pytest.param("torch_iterator", marks=pytest.mark.torch),
        pytest.param(f"gpu_iterator@{ROOT}/.tools/python-3.8", marks=pytest.mark.versions, id="1.35"),
    ],
)
def test_a_gpu_iterator_is_read_without_being_built(factory):
    Path("list.txt").unlink()  # a build would fail
    reader = graph(factory).readers[-1]
    assert (reader.operator, reader.device, reader.name) == ("fn.readers.video_resize", "gpu", "Reader")
    assert (reader.arguments["dtype"], reader.fed_arguments) == ("FLOAT", ("resize_shorter",))


def test_a_factory_is_stopped_where_it_runs_its_pipeline():
    found = graph("warms_up")
    assert found.was_stopped
    assert found.readers[0].arguments == {"filenames": ["a.mp4"], "sequence_length": 3, "stride": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("factory", "timeout_seconds", "error", "reason"),
    [
        ("raises", 30, CannotCheckError, r"KeyError: 'DATA' \(.*train.py:\d+\)"),
        ("crashes", 30, CannotCheckError, r"SIGABRT \(.*train.py:\d+\)"),
        ("hangs", 0.2, CannotCheckError, "no answer in 2 s"),
        ("returns_nothing", 30, UsageError, "gives NoneType"),
    ],
)
def test_a_factory_that_fails_says_how(factory, timeout_seconds, error, reason):
    with pytest.raises(error, match=reason):
        graph(factory, timeout_seconds)


@pytest.mark.slow
def test_a_run_follows_the_settings_files_pipeline_as_it_changes(project, tmp_path):
    (project / "vidcheck.toml").write_text('pipeline = "train.py:on_cpu"')
    (project / "below").mkdir()
    (project / "list.txt").write_text("a.mp4 0 0 48\ngone.mp4 1 0 48\n")
    run = tmp_path / "run"
    first = check("--out", run, "--jobs", 1, cwd=project / "below")
    assert (first.code, first.records["a.mp4"]["status"]) == (1, "ok")
    assert "did not run here" not in first.err  # fn.readers.video is not this pipeline's reader

    code = (project / "train.py").read_text()
    named = code.replace('file_list="list.txt", file_list_format="frames"', 'filenames=["a.mp4"], labels=[0]')
    (project / "train.py").write_text(named)
    again = check("--out", run, "--jobs", 1)
    assert (again.code, "Forgotten: 1" in again.err) == (0, True)

    (project / "train.py").unlink()
    assert "on the CPU, with sequence_length=8, stride=2" in vidcheck("report", run).out


@pytest.mark.slow
def test_without_a_gpu_the_reader_is_forecast_and_nothing_is_ok():
    if find_driver().gpus:
        pytest.skip("a GPU is visible")
    records = {one.path: one for one in api.check(["a.mp4", "vfr.mp4"], pipeline="train.py:on_gpu", jobs=1)}
    assert {record.status for record in records.values()} == {"unchecked"}
    is_forecast = {path: any(f.basis == "predicted" for f in one.findings) for path, one in records.items()}
    assert is_forecast == {"a.mp4": False, "vfr.mp4": True}


@pytest.mark.slow
def test_the_plugin_tests_the_pipelines_videos():
    command = [sys.executable, "-m", "pytest", "-v", "--vidcheck-pipeline=train.py:on_cpu"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert "vidcheck::a.mp4[dali-experimental] PASSED" in printed
    assert "vidcheck: From train.py:on_cpu" in printed


@pytest.mark.gpu
def test_a_gpu_pipeline_runs_on_the_gpu():
    Path("list.txt").write_text("a.mp4 0 0 48\nvfr.mp4 0\n")
    records = check(
        "--pipeline", "train.py:gpu_iterator", "--jobs", 1, loaders=[f"dali{DALI_RELEASE}"]
    ).records
    assert codes(records["a.mp4"], "error") == set()
    assert result(records["a.mp4"], f"dali-reader{DALI_RELEASE}")["outcome"] == "agrees"
    assert finding(records["vfr.mp4"], "loader-error")["basis"] == "observed"
