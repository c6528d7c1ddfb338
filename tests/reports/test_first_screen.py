"""The end of the screen says how much is ready, as `fix --whole` would decide, and what to run next."""

import re
import shlex
import shutil

import pytest
from support import SAMPLES, stand_in, vidcheck

from vidcheck.reports.text import TextReport
from vidcheck.results.records import Finding, Record, with_findings

PYAV = ("--loader", "pyav")


def last_lines(outcome):
    readiness, command = outcome.out.splitlines()[-2:]
    assert command.startswith("Next: vidcheck ")
    return readiness, shlex.split(command)[2:]


@pytest.mark.ffmpeg
def test_the_counts_are_those_of_the_corpus_that_the_next_command_makes(corpus, tmp_path):
    root = corpus("h264_clean.mp4", "h264_bt709.mp4", "h264_open_gop.mp4", "h264_truncated.mp4")
    shutil.copy(SAMPLES / "h264_clean.mp4", root / "skipped.mp4")
    flags = ("--loader", "decord", "--exclude", "skipped.mp4", "--out", tmp_path / "my run")
    readiness, command = last_lines(vidcheck("check", ".", *flags, cwd=root))
    assert readiness == (
        "Ready to train on: 2 of 5 videos; fix can probably mend 1; 1 needs a fresh copy; 1 was not checked."
    )
    vidcheck(*command, cwd=root)
    delivered = {path.name: path.is_symlink() for path in (tmp_path / "ready").glob("*.mp4")}
    assert delivered == {"h264_clean.mp4": True, "h264_bt709.mp4": True, "h264_open_gop.mp4": False}
    assert last_lines(vidcheck("report", tmp_path / "my run", cwd=root))[1] == command  # the same destination


def test_a_wrong_range_and_a_changed_file_are_not_ready(corpus, tmp_path):
    root = corpus(dict.fromkeys(["a.mp4", "b.mp4", "c.mp4"], "h264_clean.mp4"))
    (root / "list.csv").write_text(
        "path,start_time,end_time\na.mp4,0,1\nb.mp4,0,1\nc.mp4,500,600\na.mp4,7,9\n"
    )
    run = tmp_path / "run"
    readiness, command = last_lines(vidcheck("check", root / "list.csv", *PYAV, "--out", run))
    assert readiness.startswith(
        "Ready to train on: 2 of 3 videos; 1 is unfit in another way; 1 row of usable"
    )
    assert vidcheck(*command).out.splitlines()[1:] == ["a.mp4,0,1", "b.mp4,0,1"]
    shutil.copy(SAMPLES / "h264_truncated.mp4", root / "b.mp4")
    (root / "list.csv").write_text("path\na.mp4\n")
    readiness, step = vidcheck("report", run).out.splitlines()[-2:]
    assert readiness.startswith(
        "Ready to train on: 1 of 3 videos; 1 is unfit in another way; 1 was not checked"
    )
    assert readiness.endswith("list.csv has changed.") and step.startswith(
        f"Next: vidcheck check --out {run} "
    )
    root.rename(tmp_path / "moved")
    assert "is not on this machine" in vidcheck("report", run).out.splitlines()[-2]


def test_after_a_scan_the_next_command_is_the_full_check(corpus, tmp_path):
    root = corpus("h264_clean.mp4")
    readiness, command = last_lines(vidcheck("check", root, "--quick", *PYAV))
    assert "not known" in readiness
    assert last_lines(vidcheck(*command))[0] == "Ready to train on: 1 of 1 video."


@pytest.mark.ffmpeg
def test_a_clip_that_is_too_short_is_not_said_to_need_nothing(corpus, tmp_path):
    root, run = corpus("h264_clean.mp4"), tmp_path / "run"
    checked = vidcheck("check", root, "--loader", stand_in("Faithful"), "--sequence-length", 99, "--out", run)
    assert last_lines(checked)[0] == "Ready to train on: 0 of 1 video; 1 is unfit in another way."
    assert vidcheck("fix", run, "--dest", tmp_path / "ready", "--whole").out.splitlines()[-1] == "1 too short"


def test_a_command_has_only_the_flags_that_its_video_needs():
    command = vidcheck(
        "check", SAMPLES / "h264_open_gop.mp4", "--loader", "decord", "--format", "jsonl"
    ).record
    assert not {"-map", "-map_chapters", "-write_tmcd", "-video_track_timescale", "-vf"} & {
        *command["fix"]["command"]
    }


def screen_of(findings_by_path):
    report = TextReport()
    for path, found in findings_by_path.items():
        report.add(with_findings(Record(path=path, status="ok"), [found]))
    return [re.sub(r"\x1b\[\d+m", "", line) for line in report.lines()]


def test_a_colour_matrix_is_said_once_of_its_loader():
    matrix = Finding(code="wrong-matrix", severity="warning", loader="dali", message="it converts with bt601")
    screen = screen_of({f"{number}.mp4": matrix for number in range(13)})
    (line,) = [line for line in screen if "wrong-matrix" in line]
    assert "[dali], 13 videos" in line and "You can train" in line


def test_a_long_message_is_cut_to_the_screen_and_has_no_errno():
    failure = Finding(
        code="loader-error", severity="error", loader="dali", message="[Errno 5] " + "word " * 60
    )
    risk = Finding(code="unpredictable", severity="warning", basis="predicted", cause="header-count")
    screen = screen_of({"risky.mp4": risk} | {f"{number}.mp4": failure for number in range(4)})
    assert max(map(len, screen)) <= 120
    assert "Errno" not in "".join(screen) and "risky.mp4: may hang" in "".join(screen)
