"""Lists, samples, resuming and shards, through the command line."""

import os
import resource
import shutil
import signal
import subprocess

import pytest
from support import (
    SAMPLES,
    STAND_INS,
    VIDCHECK,
    check,
    codes,
    finding,
    stand_in,
    started,
    vidcheck,
    wait_until,
)

from vidcheck import check as check_in_python
from vidcheck import open_run
from vidcheck.reports.remarks import wilson_interval

pytestmark = pytest.mark.slow

CLEAN, CUT, VARIABLE = "h264_clean.mp4", "h264_edit_list.mp4", "h264_variable_rate.mp4"


def stamps(outcome):
    return {path: record["checked_at_ns"] for path, record in outcome.records.items()}


def stored_lines(run):
    return sum(len(path.read_bytes().splitlines()) for path in (run / "records").glob("*"))


def test_a_list_gives_findings_and_comes_back_clean(corpus, tmp_path):
    root = corpus(CLEAN, CUT, VARIABLE)
    good = ["\ufeffclips\r\n", f"{CLEAN} 3 0.0 3.0\r\n", f"./{CLEAN} 4 -1.5 -0.5\r\n"]
    bad = [f"{CLEAN} 5 2.0 3.5\r\n", f"{CUT} 6\r\n", "gone.mp4 7\r\n", f"{VARIABLE} 8\r\n"]
    (tmp_path / "train.txt").write_text("".join(good + bad), newline="")
    run = tmp_path / "run"
    records = check(tmp_path / "train.txt", "--root", root, "--out", run, loaders=["dali", "pyav"]).records
    assert len(records) == stored_lines(run) == 4
    assert "line 4 of the list reaches 3.5 s" in finding(records[CLEAN], "clip-range")["message"]
    assert codes(records["gone.mp4"]) == {"missing"}
    assert vidcheck("report", run, "--format", "good", "--output", tmp_path / "train.txt").code == 2
    (tmp_path / "train.txt").unlink()
    assert vidcheck("report", run, "--format", "good").out == "".join(good)
    assert vidcheck("report", run, "--format", "bad").out == "".join(good[:1] + bad)
    assert vidcheck("report", run, "--format", "good", "--keep", "predicted").out == "".join(good + bad[3:])
    assert vidcheck("report", run, "--format", "good", "--loader", "pyav").out == "".join(good + bad[1::2])
    assert vidcheck("report", run, "--loader", "decord").code == 2


def test_ranges_that_could_be_frames_are_a_warning_until_the_user_says(corpus):
    root = corpus(CLEAN)

    def severities(*flags):
        record = check("-", "--quick", *flags, input=f"{CLEAN} 0 10 72\n".encode(), cwd=root).record
        return [found["severity"] for found in record["findings"] if found["code"] == "clip-range"]

    assert severities() == ["warning"]
    assert severities("--list-format", "dali") == ["error"]
    assert (
        severities("--loader-option", "file_list_frame_num=True")
        == severities("--list-format", "labels")
        == []
    )


def test_good_leaves_out_what_was_not_checked(corpus, tmp_path):
    root = corpus(CLEAN, "error_page.mp4")
    check(root, "--quick", "--out", tmp_path / "run")
    assert vidcheck("report", tmp_path / "run", "--format", "good").out == ""
    assert (
        vidcheck("report", tmp_path / "run", "--format", "good", "--keep", "unchecked").out
        == f"{root / CLEAN}\n"
    )


@pytest.mark.ffmpeg
def test_fixed_files_are_swapped_in_unless_a_range_would_shift(corpus, tmp_path):
    root = corpus(CLEAN, CUT, VARIABLE)
    (root / "list.txt").write_text(f"{CLEAN} 0\n{CUT} 1 0.5 1.5\n{VARIABLE} 2\n{VARIABLE} 3 0.5 1.5\n")
    check(root / "list.txt", "--out", tmp_path / "run")
    vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "fixed", "--keep", "indices")
    swapped = vidcheck("report", tmp_path / "run", "--format", "good", "--fixed", tmp_path / "fixed")
    assert swapped.out == f"{CLEAN} 0\n../fixed/{CUT} 1 0.5 1.5\n../fixed/{VARIABLE} 2\n"
    assert "1 fixed, but retimed" in swapped.err


def test_suspects_decodes_only_risky_videos_and_a_full_run_does_the_rest(corpus, tmp_path):
    root = corpus(CLEAN, CUT, "vp9_clean.mp4")
    first = check(root, "--suspects", "--out", tmp_path / "run")
    assert [first.records[name]["status"] for name in (CLEAN, CUT)] == ["unchecked", "error"]
    assert "mixed codecs (2 H.264, 1 VP9)" in first.err
    second = check(root, "--out", tmp_path / "run")
    assert (second.records[CLEAN]["status"], stamps(second)[CUT]) == ("ok", stamps(first)[CUT])


def test_a_sample_is_seeded_grows_and_gives_an_estimate(corpus, tmp_path):
    root = corpus({f"{n}.mp4": CLEAN if n % 2 else "error_page.mp4" for n in range(20)})

    def sampled(*flags):
        outcome = check(root, *flags, loaders=["pyav"])
        assert len(outcome.records) == 20
        return outcome, {path for path, record in outcome.records.items() if record["status"] != "unchecked"}

    (_, small), (outcome, large) = sampled("--sample", 3), sampled("--sample", 8, "--out", tmp_path / "run")
    assert (len(small), len(large), small < large) == (3, 8, True)
    faulty = sum(int(name[:-4]) % 2 == 0 for name in large)
    for printed in (outcome.err, vidcheck("report", tmp_path / "run").out):
        assert f"{faulty} of 8 have errors. The estimated fault rate is {faulty / 8:.1%}" in printed
    assert wilson_interval(0, 100) == pytest.approx((0, 0.0370), abs=1e-4)
    assert wilson_interval(10, 100) == pytest.approx((0.0552, 0.1744), abs=1e-4)


def test_resume_redoes_only_what_changed(corpus, tmp_path):
    root = corpus(dict.fromkeys(["a.mp4", "b.mp4"], CLEAN))
    adapter = shutil.copy(STAND_INS, tmp_path / "adapter.py")
    seen = {}

    def redone(*flags):
        now = stamps(check(root, "--out", tmp_path / "run", *flags, loaders=[f"{adapter}:Faithful"]))
        changed = {path for path in now if now[path] != seen.get(path)}
        seen.update(now)
        return changed

    assert redone() == {"a.mp4", "b.mp4"}
    (root / "a.mp4").chmod(0o600)
    assert redone("--jobs", 1) == set()
    before = (root / "b.mp4").stat()
    shutil.copy(SAMPLES / "h264_corrupt.mp4", root / "b.mp4")
    os.utime(root / "b.mp4", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ((root / "b.mp4").stat().st_size, redone()) == (before.st_size, {"b.mp4"})
    adapter.write_text(adapter.read_text() + "\n")
    assert redone() == redone("--stride", 2) == {"a.mp4", "b.mp4"}
    assert [record.status for record in open_run(tmp_path / "run")] == ["ok", "error"]


def test_an_unchecked_video_is_tried_again(corpus, tmp_path):
    arguments = corpus(CLEAN), "--out", tmp_path / "run", "--loader", stand_in("RunsOutOfMemory")
    assert stamps(check(*arguments)) != stamps(check(*arguments))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_keeps_what_was_finished(corpus, tmp_path, how):
    root = corpus(dict.fromkeys(["a.mp4", "b.mp4", "hang.mp4", "z.mp4"], CLEAN))
    run, hanging = tmp_path / "run", tmp_path / "hanging"
    arguments = [root, "--out", run, "--jobs", "1", "--loader", stand_in("HangsOnNamed")]
    env = {**os.environ, "HANG_MARKER": str(hanging)}
    with started([*VIDCHECK, "check", *arguments], env=env, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: hanging.exists() and stored_lines(run) == 2)
        process.send_signal(how)
        assert ("2 videos: 2 ok" in process.stdout.read()) == (how == signal.SIGINT)
    with open(next((run / "records").iterdir()), "ab") as file:
        file.write(b'{"schema":1,"path":"z.mp4","status":"o')
    unfinished = vidcheck("report", run)
    assert (unfinished.code, "has not finished" in unfinished.out) == (3, True)
    resumed = check(*arguments)
    assert (len(resumed.records), "Resumed: 2 unchanged" in resumed.err) == (4, True)
    assert (vidcheck("report", run).code, len(open_run(run))) == (0, 4)


def test_a_full_disk_stops_the_run_and_loses_nothing(corpus, tmp_path):
    root = corpus({f"{n}.mp4": CLEAN for n in range(12)})
    full = check(
        root,
        "--quick",
        "--out",
        tmp_path / "run",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert (full.code, "cannot be written to" in full.err, 0 < len(full.records) < 12) == (3, True, True)
    resumed = stamps(check(root, "--quick", "--out", tmp_path / "run"))
    assert (len(resumed), stamps(full).items() <= resumed.items()) == (12, True)


def test_shards_share_a_folder_and_a_missing_one_is_named(corpus, tmp_path):
    root = corpus({f"{n}.mp4": CLEAN for n in range(12)})
    command = [*VIDCHECK, "check", root, "--quick", "--out", tmp_path / "run", "--shard"]
    shards = [subprocess.Popen([*command, f"{n}/3"], stdout=subprocess.DEVNULL) for n in (0, 2)]
    assert [shard.wait() for shard in shards] == [0, 0]
    partial = vidcheck("report", tmp_path / "run")
    assert (partial.code, "shard 1/3 is missing" in partial.out) == (3, True)
    check(root, "--quick", "--out", tmp_path / "other", "--shard", "1/3")
    whole = vidcheck("report", tmp_path / "run", tmp_path / "other", "--format", "jsonl")
    assert (
        whole.code,
        len(whole.records),
        stored_lines(tmp_path / "run") + stored_lines(tmp_path / "other"),
    ) == (0, 12, 12)
    check(root, "--quick", "--stride", 2, "--out", tmp_path / "run", "--shard", "1/3")
    mixed = vidcheck("report", tmp_path / "run")
    assert (mixed.code, "different settings" in mixed.out) == (3, True)
    again = check(root, "--quick", "--stride", 2, "--out", tmp_path / "run", "--shard", "0/3")
    assert "other settings" in again.err
    assert check(root, "--shard", "3/3").code == 2
    assert check(root, "--quick", "--shard", "0/1000").code == 0


def test_a_rerun_forgets_what_has_left_and_a_good_list_has_nothing_stale(corpus, tmp_path):
    root, run = corpus({f"{name}.mp4": "h264_clean.mp4" for name in "abcd"}), tmp_path / "run"
    check(root, "--out", run, loaders=["pyav"])
    (root / "a.mp4").rename(tmp_path / "a.mp4")
    (root / "b.mp4").write_bytes(b"other")
    os.utime(root / "c.mp4")
    good = vidcheck("report", run, "--format", "good", "--fixed", tmp_path)
    assert good.out.split() == [str(root / "c.mp4"), str(root / "d.mp4")]
    assert "2 gone or changed" in good.err and "none is used" in good.err
    check(root, "--out", run, loaders=["pyav"])
    assert [record.path for record in open_run(run)] == ["b.mp4", "c.mp4", "d.mp4"]
    (tmp_path / "a.mp4").rename(root / "a.mp4")
    check(root / "a.mp4", "--out", run, loaders=["pyav"])
    assert len(open_run(run)) == 4


def test_the_api_warns_of_a_source_without_videos(tmp_path):
    with pytest.warns(UserWarning, match="no video was found"):
        assert list(check_in_python(tmp_path)) == []
