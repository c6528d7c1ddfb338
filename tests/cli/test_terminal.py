"""What a reader at a terminal is told."""

import os
import resource

import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner
from support import SAMPLES, stand_in, vidcheck, wait_until

from vidcheck.cli import main, progress
from vidcheck.results.settings import Settings
from vidcheck.run.job import Job
from vidcheck.run.request import Scope


def test_videos_with_one_cause_share_a_command(corpus):
    root = corpus(dict.fromkeys(["a.mp4", "b.mp4"], "h264_open_gop.mp4"))
    printed = vidcheck("check", root, "--loader", "decord").out
    assert "non-idr-keyframe, 2 videos" in printed
    assert (printed.count("ffmpeg -"), printed.count(" reads)"), "DALI" in printed) == (1, 2, False)


def test_the_summary_warns_of_old_releases(corpus):
    printed = vidcheck("check", corpus("h264_open_gop.mp4", "h264_clean.mp4"), "--quick").out
    assert "would hang on 1 video before 1.14; --forecast-dali" in printed


@pytest.mark.slow
def test_a_log_shows_how_far_the_video_in_hand_is(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0.001)
    monkeypatch.setattr(progress, "_LONGEST_LOG_SECONDS", 0.001)
    job = Job(Scope(sources=[str(SAMPLES / "h264_clean.mp4")]), Settings(loaders=(stand_in("Plods"),)))
    with progress.progress("checking", 1, activity=job.activity):
        wait_until(lambda: capsys.readouterr().err)
        list(job.records())
    assert "checking 0/1, h264_clean.mp4: reading in order, " in capsys.readouterr().err


def test_inspect_gives_the_verdict_and_then_the_faulty_rows():
    lines = vidcheck("inspect", SAMPLES / "h264_open_gop.mp4", "--loader", "decord").out.splitlines()
    rows = {
        line.split()[0]: line.split() for line in lines if line.startswith("  ") and line.split()[0].isdigit()
    }
    assert lines[0].startswith("error  ")
    assert (rows["48"][2], {row[-1] for row in rows.values()}) == ("k", {"<<"})


@pytest.mark.parametrize("text", ["non-idr-keyframe", "cause: non-idr-keyframe: 2 of 3", "Non IDR keyframe"])
def test_explain_takes_a_code_as_it_is_printed(text):
    printed = CliRunner().invoke(main, ["explain", *text.split()]).output
    assert "open-gop=0" in printed and "IDR: A keyframe of" in printed


@pytest.mark.parametrize(
    ("words", "start", "offered"),
    [
        (["check", "--loader"], "dec", ("decord", "plain")),
        (["check", "--ignore"], "wrong-m", ("wrong-matrix", "plain")),
        (["explain"], "edit", ("edit-list", "plain")),
        (["check"], "vid", ("vid", "file")),
    ],
)
def test_completion(words, start, offered):
    (item,) = ShellComplete(main, {}, "vidcheck", "").get_completions(words, start)
    assert (item.value, item.type) == offered


def test_a_closed_stdout_and_too_few_descriptors_are_no_bug():
    arguments = "check", SAMPLES / "h264_clean.mp4", "--loader", "pyav"
    assert vidcheck(*arguments, preexec_fn=lambda: os.close(1)).code == 0
    starved = vidcheck(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (30, 30)))
    assert (starved.code, "ulimit -n" in starved.out + starved.err) == (3, True)
