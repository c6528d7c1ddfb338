"""`diff`, with one adapter file whose behaviour changes between the runs."""

import shutil

import pytest
from support import SAMPLES, SHARED, STAND_INS, check, vidcheck

from vidcheck.commands.diff.behaviour import behaviour_of
from vidcheck.results.records import Finding, Record, with_findings


@pytest.fixture
def run_as(tmp_path):
    def run(name, root, *flags, out):
        adapter = tmp_path / out / "adapter.py"
        adapter.parent.mkdir()
        adapter.write_text(f"{STAND_INS.read_text()}\nLoader = {name}\n")
        check(
            root, "--out", tmp_path / out / "run", *flags, loaders=["adapter.py:Loader"], cwd=adapter.parent
        )
        return tmp_path / out / "run"

    return run


def diff(first, second):
    outcome = vidcheck("diff", first, second, "--format", "jsonl")
    return outcome.code, {
        (line["change"], line["path"] or tuple(line["paths"])): line for line in outcome.lines
    }


def test_a_new_failure_is_a_regression_and_its_end_is_none(corpus, run_as):
    root = corpus({"a.mp4": "h264_clean.mp4"}, "error_page.mp4")
    good, bad = run_as("Faithful", root, out="good"), run_as("OverstatesLength", root, out="bad")
    code, changes = diff(good, bad)
    assert (code, set(changes)) == (1, {("newly-failing", "a.mp4"), ("frame-count", "a.mp4")})
    code, changes = diff(bad, good)
    assert (code, ("fixed", "a.mp4") in changes) == (0, True)
    assert (diff(bad, bad), vidcheck("diff", bad, bad).out) == ((0, {}), "Nothing changed.\n")


def test_files_that_came_went_or_changed(corpus, run_as):
    root = corpus(dict.fromkeys(["gone.mp4", "changed.mp4"], "h264_clean.mp4"))
    first = run_as("Faithful", root, out="first")
    (root / "gone.mp4").rename(root / "new.mp4")
    shutil.copy(SAMPLES / "h264_edit_list.mp4", root / "changed.mp4")
    code, changes = diff(first, run_as("Faithful", root, out="second"))
    expected = {("removed", "gone.mp4"), ("added", "new.mp4")}
    assert (code, set(changes)) == (
        0,
        {*expected, ("bytes-changed", "changed.mp4"), ("frame-count", "changed.mp4")},
    )


@pytest.mark.slow
def test_different_pixels_are_measured_while_that_is_possible(corpus, run_as):
    root = corpus({"a.mp4": "h264_clean.mp4"})
    first, second = run_as("Faithful", root, out="first"), run_as("Rounds", root, out="second")
    code, changes = diff(first, second)
    assert code == 0
    assert 49 < changes["different-pixels", ("a.mp4",)]["psnr_db"] < 51
    shutil.copy(SAMPLES / "vp9_clean.mp4", root / "a.mp4")
    (unmeasured,) = diff(first, second)[1].values()
    assert (unmeasured["change"], unmeasured["psnr_db"]) == ("different-pixels", None)


@pytest.mark.parametrize(("name", "flags"), [("BrokenMachine", []), ("Faithful", ["--quick"])])
def test_what_is_no_longer_checked_is_a_regression(corpus, run_as, name, flags):
    root = corpus({"a.mp4": "h264_clean.mp4"})
    code, changes = diff(run_as("Faithful", root, out="first"), run_as(name, root, *flags, out="second"))
    assert (code, set(changes)) == (1, {("no-longer-checked", ("a.mp4",))})


def test_runs_of_different_corpora_do_not_pass(corpus, run_as):
    first = run_as("Faithful", corpus({"a.mp4": "h264_clean.mp4"}, folder="a"), "--quick", out="first")
    second = run_as("Faithful", corpus({"b.mp4": "h264_clean.mp4"}, folder="b"), "--quick", out="second")
    assert diff(first, second)[0] == 3


@pytest.mark.shared
def test_dali_releases_on_the_shared_videos(tmp_path):
    names = ["h264_clean.mp4", "h264_open_gop.mp4", "h264_still.mp4", "vp9_clean.mp4"]
    for version in ("1.35.0", "2.0.0", "2.4.0"):
        check(
            *(SHARED / "fault-videos" / name for name in names),
            "--out",
            tmp_path / version,
            loaders=[f"dali@{version}"],
        )
    code, changes = diff(tmp_path / "2.0.0", tmp_path / "1.35.0")
    assert (code, ("newly-failing", "h264_open_gop.mp4") in changes) == (1, True)
    pixels = changes["different-pixels", ("h264_clean.mp4", "h264_open_gop.mp4", "h264_still.mp4")]
    assert "chroma upsampling" in pixels["message"]
    assert 25 < pixels["psnr_db"] < 35
    upgrade = vidcheck("diff", tmp_path / "2.0.0", tmp_path / "2.4.0")
    assert (upgrade.code, upgrade.out.count("H.264 is no longer decoded on the CPU")) == (1, 1)


@pytest.mark.slow
def test_a_bad_video_that_was_added_is_named_and_can_fail_the_diff(corpus, run_as):
    root = corpus("h264_clean.mp4")
    first = run_as("Faithful", root, out="first")
    corpus({"healthy.mp4": "h264_clean.mp4"})
    healthy = run_as("Faithful", root, out="healthy")
    assert vidcheck("diff", first, healthy, "--fail-on", "added").code == 0
    corpus("error_page.mp4")
    broken = run_as("Faithful", root, out="broken")
    lenient, strict = vidcheck("diff", first, broken), vidcheck("diff", first, broken, "--fail-on", "added")
    assert (lenient.code, "1 added video is bad" in lenient.out) == (0, True)
    assert (strict.code, "1 regression." in strict.out) == (1, True)
    (root / "error_page.mp4").unlink()
    scanned = run_as("Faithful", root, "--quick", out="scanned")
    assert vidcheck("diff", scanned, scanned, "--fail-on", "added").code == 0
    corpus({"late.mp4": "h264_clean.mp4"})
    unchecked = vidcheck(
        "diff", scanned, run_as("Faithful", root, "--quick", out="late"), "--fail-on", "added"
    )
    assert (unchecked.code, "1 added video was not checked" in unchecked.err) == (3, True)


def test_a_warning_on_the_headers_rate_is_no_new_fault_of_a_loader():
    warning = Finding(code="wrong-time", severity="warning", stage="scan")
    before = Record(path="a.mp4", status="ok")
    assert behaviour_of(with_findings(before, [warning]), None) == behaviour_of(before, None)
