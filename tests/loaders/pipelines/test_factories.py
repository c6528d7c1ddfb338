"""Real DALI pipelines, from the factory to the verdict."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from support import (
    DALI_RELEASE,
    ROOT,
    SAMPLES,
    check,
    codes,
    finding,
    needs,
    result,
    started,
    vidcheck,
    wait_until,
)

import vidcheck as api
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.environments import interpreter_with, requirements_of
from vidcheck.loaders.pipelines.graph import find_factory, graph_of
from vidcheck.loaders.registry import DALI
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


def follow(printed):
    """Runs the command that comes last."""
    return vidcheck(*shlex.split(printed.splitlines()[-1].removeprefix("Next: vidcheck ")))


def bare_dali_reads(root):
    return (
        subprocess.run([sys.executable, "train.py", root], capture_output=True, timeout=120).returncode == 0
    )


@pytest.mark.slow
@pytest.mark.ffmpeg
def test_a_temporary_list_is_read_while_it_exists_and_is_delivered():
    rows = "rows=a.mp4 0\ngone.mp4 1\n"
    first = vidcheck(
        "check", "--pipeline", "train.py:with_temporary_list", "--pipeline-arg", rows, "--out", "../run"
    )
    assert "Ready to train on: 1 of 2 videos" in first.out
    assert vidcheck("report", "../run", "--format", "good").out == "a.mp4 0\n"
    vidcheck("fix", "../run", "--dest", "../ready", "--whole")
    assert [path.read_text() for path in Path("../ready").glob("*.txt")] == ["../ready/a.mp4 0\n"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("factory", "arguments", "loader"),
    [
        ("decoder", {}, "dali-decoder"),
        *(("streaming", {"policy": one}, "dali-input") for one in ("pad", "partial")),
    ],
)
def test_a_decoder_is_checked_on_the_given_sources_and_no_reader_is_forecast(factory, arguments, loader):
    options = {"pipeline": f"train.py:{factory}", "pipeline_args": arguments, "jobs": 1}
    # The streaming operator of 2.0 itself fails at the end of the second, on the CPU.
    for record in api.check(["a.mp4", "vfr.mp4"][: 1 if arguments else 2], **options):
        assert (record.status, record.loaders[0].id, record.loaders[0].frames_decoded) == (
            "ok",
            loader,
            record.frames,
        )
    with pytest.raises(UsageError, match="give the videos as sources"):
        api.check(**options)


@pytest.mark.versions
def test_uniform_sample_takes_a_short_video():
    shutil.copy(SAMPLES / "vp9_clean.mp4", "short.mp4")
    python = interpreter_with(tuple(requirements_of(DALI, "2.4.0", None)), print)
    for is_uniform, status in ((True, "ok"), (False, "warning")):
        (record,) = api.check(
            pipeline=f"train.py:spread@{python}", pipeline_args={"uniform_sample": is_uniform}
        )
        bare = subprocess.run(
            [python, "-c", f"import train; train.spread({is_uniform}).run()"], capture_output=True
        )
        assert (record.status, bare.returncode == 0) == (status, is_uniform)


@pytest.mark.slow
def test_a_dynamic_reader_and_a_missing_argument_are_told_the_way():
    with pytest.raises(UsageError, match=r"--loader dali-experimental$"):
        graph("dynamic")
    with pytest.raises(UsageError, match=r"'policy'.*--pipeline-arg"):
        graph("streaming")


@pytest.mark.slow
def test_dataset_takes_one_epoch_of_a_bare_pipeline():
    done = vidcheck("dataset", "train.py:on_cpu", "--format", "jsonl")
    assert (done.code, len(done.lines)) == (0, 2)  # three clips, in batches of two


@pytest.mark.slow
@pytest.mark.ffmpeg
def test_without_a_gpu_the_printed_commands_lead_to_a_corpus():
    if find_driver().gpus:
        pytest.skip("a GPU is visible")
    Path("list.txt").write_text("a.mp4 0\nvfr.mp4 1\n")
    first = vidcheck("check", "--pipeline", "train.py:on_gpu", "--out", "../run")
    refused = vidcheck("fix", "../run", "--dest", "../ready", "--whole")
    assert (refused.code, Path("../ready").exists(), "--device cpu" in refused.err) == (3, False, True)
    assert "Ready to train on: 1 of 2 videos; fix can probably mend 1." in follow(first.out).out


@pytest.mark.simulated
def test_a_thumbnail_and_another_codec_leave_a_file_root_that_dali_reads(corpus):
    corpus(
        dict.fromkeys(["a/1.mp4", "b/2.mp4"], "h264_clean.mp4") | {"b/3.mp4": "vp9_clean.mp4"}, folder="root"
    )
    Image.new("RGB", (64, 64)).save("../root/b/2.jpg")
    Path("../root/b/2.txt").write_text("a caption")
    assert not bare_dali_reads("../root")
    first = vidcheck(
        "check", "--pipeline", "train.py:from_roots", "--pipeline-arg", "roots=../root", "--out", "../run"
    )
    assert (
        "still-picture" in first.out
        and "Ready to train on: 2 of 4 videos; fix can probably mend 1" in first.out
    )
    assert "Passed over 1 file without a video's ending (.txt)" in first.out
    follow(first.out)
    assert sorted(path.name for path in Path("ready").glob("*/*")) == ["1.mp4", "2.mp4", "2.txt", "3.mp4"]
    assert bare_dali_reads("ready")


@pytest.mark.simulated
def test_stuck_names_the_picture_on_which_a_file_root_hangs(corpus):
    corpus({"a/clip.mp4": "h264_clean.mp4"}, folder="root")
    Image.new("RGB", (256, 144)).save("../root/a/clip.jpg")
    with started([sys.executable, "train.py", "../root"]) as job:
        wait_until(
            lambda: any(one.resolve().suffix == ".jpg" for one in Path(f"/proc/{job.pid}/fd").iterdir())
        )
        done = vidcheck("stuck", job.pid, "--interval", 0.5)
        job.kill()
    assert ("clip.jpg" in done.out, "still-picture" in done.out) == (True, True), done.out
    assert done.code in (1, 3)  # `found` if this user may read the job's stack, and else `possible`
    rest = next(line for line in done.out.splitlines() if "vidcheck check" in line)
    assert "error  a/clip.jpg" in vidcheck(*shlex.split(rest)[1:]).out


@pytest.mark.simulated
def test_formats_are_mixed_only_within_one_reader(corpus):
    corpus({"a/1.mp4": "h264_clean.mp4"}, folder="low")
    corpus({"a/1.mp4": "vp9_clean.mp4"}, folder="high")
    done = vidcheck("check", "--pipeline", "train.py:from_roots", "--pipeline-arg", "roots=../low ../high")
    assert "mixed" not in done.out and "Ready to train on: 2 of 2 videos." in done.out


@pytest.mark.slow
def test_a_list_that_is_rewritten_between_builds_counts_twice():
    assert {record.path for record in api.check(pipeline="train.py:rewrites", quick=True)} == {
        "a.mp4",
        "vfr.mp4",
    }


@pytest.mark.slow
@pytest.mark.ffmpeg
def test_each_reader_gets_its_own_commonest_codec(corpus):
    corpus(
        dict.fromkeys(["a/1.mp4", "a/2.mp4"], "h264_clean.mp4") | {"a/3.mp4": "vp9_clean.mp4"}, folder="train"
    )
    corpus(dict.fromkeys(["a/4.mp4", "a/5.mp4"], "vp9_clean.mp4"), folder="val")
    arguments = [
        "--pipeline",
        "train.py:from_roots",
        "--pipeline-arg",
        "roots=../train ../val",
        "--device",
        "cpu",
    ]
    assert "Ready to train on: 4 of 5" in vidcheck("check", *arguments, "--out", "../run").out
    assert len(vidcheck("report", "../run", "--format", "good").out.splitlines()) == 4
    repairs = vidcheck("fix", "../run", "--dest", "../new", "--uniform", "--format", "jsonl").records
    assert [path for path, repair in repairs.items() if repair["fixed"]] == ["train/a/3.mp4"]
    assert vidcheck("check", *arguments[:3], "roots=../train", "--quick").code == 1
