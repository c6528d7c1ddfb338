"""`check` on the samples, through real loaders."""

import os
import shlex

import pytest
from make_samples import encode, numbered
from support import SAMPLES, check, codes, finding, findings, result, snapshot, stand_in, vidcheck

import vidcheck as package

pytestmark = pytest.mark.xdist_group("check")

DALI = "dali-experimental"


@pytest.fixture(scope="module")
def samples():
    return check(
        SAMPLES, "--timeout", 2, "--device", "cpu", loaders=["dali", "decord", "opencv", "pyav"]
    ).records


@pytest.mark.parametrize("name", ["h264_clean.mp4", "vp9_clean.mp4", "h264_nearly_still.mp4"])
def test_a_healthy_video_is_ok_with_every_checksum_equal(samples, name):
    record = samples[name]
    assert (record["status"], record["findings"], record["fix"]) == ("ok", [], None)
    assert [entry["frames_identical"] for entry in record["loaders"]] == [72] * 4
    for speed in (entry["speed"] for entry in record["loaders"]):
        assert (
            speed["frames"] == 72 and min(speed["frames_seconds"], speed["clips"], speed["clips_seconds"]) > 0
        )
    assert all(entry["probes"] for entry in record["loaders"])


@pytest.mark.parametrize(
    ("name", "loader", "code", "stage", "cause"),
    [
        ("h264_edit_list.mp4", DALI, "wrong-frame", "probe", "edit-list"),
        ("h264_edit_list.mp4", "opencv", "frame-count", "open", "edit-list"),
        ("h264_long_preroll.mp4", "decord", "hang", "probe", "edit-list"),
        ("h264_open_gop.mp4", "decord", "wrong-frame", "probe", "non-idr-keyframe"),
        ("h264_b_frames.avi", "decord", "wrong-frame", "probe", "missing-timestamps"),
        ("h264_no_leading_keyframe.mp4", DALI, "frame-count", "open", "no-leading-keyframe"),
        ("h264_transport_stream.ts", "decord", "dropped-keyframe", "order", "no-seek-index"),
    ],
)
def test_a_real_fault_has_a_cause_and_a_command(samples, name, loader, code, stage, cause):
    found = finding(samples[name], code, loader)
    assert (found["severity"], found["stage"], found["cause"]) == ("error", stage, cause)
    assert str(SAMPLES / name) in samples[name]["fix"]["command"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("h264_truncated.mp4", "truncated"),
        ("vp9_truncated.mp4", "truncated"),
        ("h264_corrupt.mp4", "corrupt-frames"),
        ("h264_lost_keyframe.mp4", "lost-keyframe"),
        ("vp9_lost_keyframe.mp4", "lost-keyframe"),
        ("error_page.mp4", "unreadable"),
    ],
)
def test_damage_is_named_and_gets_no_command(samples, name, code):
    assert code in codes(samples[name])
    assert samples[name]["fix"] is None


@pytest.mark.parametrize(
    ("name", "code"), [("h264_bt709.mp4", "wrong-matrix"), ("h264_rotated.mp4", "rotation-ignored")]
)
def test_right_frames_that_look_different_are_no_error(samples, name, code):
    assert samples[name]["status"] == "warning"
    assert [found["code"] for found in findings(samples[name], loader=DALI)] == [code]
    assert {entry["outcome"] for entry in samples[name]["loaders"]} == {"agrees"}


def test_unusual_formats_raise_no_false_alarm(tmp_path):
    encode(tmp_path / "ten_bits.mp4", numbered(24), pixel_format="yuv420p10le")
    encode(tmp_path / "odd.webm", numbered(24, 161, 121), "vp9")
    encode(tmp_path / "still.mp4", [next(numbered())] * 24)
    encode(tmp_path / "short.mp4", numbered(5))
    records = check(tmp_path, loaders=["dali", "dali-decoder", "decord", "opencv"]).records
    assert {entry["outcome"] for record in records.values() for entry in record["loaders"]} == {"agrees"}
    assert "high-bit-depth" in codes(records["ten_bits.mp4"], "note")
    assert "odd-size" in codes(records["odd.webm"], "note")
    assert "too-short" in codes(records["short.mp4"], "note")
    assert result(records["short.mp4"], DALI)["frames_decoded"] == 5


def test_a_codec_that_dali_lacks_is_an_error_unless_the_cpu_only_stands_in(tmp_path):
    video = encode(tmp_path / "old.mp4", numbered(24), "mpeg4")
    asked = check(video, "--device", "cpu", loaders=[DALI])
    assert (asked.code, finding(asked.record, "unsupported", DALI)["severity"]) == (1, "error")
    stood_in = check(video, loaders=[DALI], env={"CUDA_VISIBLE_DEVICES": ""})
    assert (stood_in.code, stood_in.record["status"]) == (3, "unchecked")


def test_a_gpu_that_was_asked_for_is_never_replaced_by_the_cpu():
    outcome = check(
        SAMPLES / "h264_clean.mp4", "--device", "gpu", loaders=["dali"], env={"CUDA_VISIBLE_DEVICES": ""}
    )
    assert (outcome.code, {entry["outcome"] for entry in outcome.record["loaders"]}) == (3, {"unavailable"})


def test_a_loader_that_cannot_be_imported_says_how_to_install_it(tmp_path):
    (tmp_path / "decord.py").write_text("raise ImportError('libfoo.so is missing')")
    outcome = check(SAMPLES / "h264_clean.mp4", loaders=["decord"], env={"PYTHONPATH": str(tmp_path)})
    message = finding(outcome.record, "not-checked")["message"]
    assert outcome.code == 3
    assert "libfoo.so is missing" in message
    assert "pip install decord" in message


def test_quick_counts_nothing_as_passed_and_keeps_its_warnings():
    videos = [SAMPLES / "h264_clean.mp4", SAMPLES / "h264_variable_rate.mp4"]
    outcome = check(*videos, "--quick")
    assert outcome.code == 0
    assert [(record["status"], record["frames"]) for record in outcome.lines] == [("unchecked", None)] * 2
    assert finding(outcome.records["h264_variable_rate.mp4"], "refused")["basis"] == "predicted"
    assert check(*videos, "--quick", "--fail-on", "warning").code == 1


def test_the_text_gives_cause_command_and_what_ran(corpus):
    root = corpus({"it's $(here).mp4": "h264_edit_list.mp4"})
    before = snapshot(root)
    outcome = vidcheck("check", root, "--device", "cpu")
    command = next(line for line in outcome.out.splitlines() if line.strip().startswith("ffmpeg"))
    assert str(root / "it's $(here).mp4") in shlex.split(command)
    for text in (
        "cause: edit-list",
        "not yet proved",
        "dali-experimental  2.0.0    cpu",
        "not run",
    ):
        assert text in outcome.out
    assert (outcome.code, snapshot(root)) == (1, before)


def test_the_cause_of_a_forecast_is_not_given_for_an_unexplained_error(tmp_path):
    encode(tmp_path / "a.mkv", numbered(24), codec="ffv1")
    text = vidcheck(
        "check", tmp_path, "--loader", stand_in("ShiftsAfterSeek"), "--forecast-dali", "2.0.0"
    ).out
    assert "wrong-frame" in text
    assert "cause of predicted unsupported: nvdec-format" in text
    assert "cause:" not in text


def test_the_text_stays_short_however_many_fail(tmp_path):
    for number in range(600):
        (tmp_path / f"{number}.mp4").touch()
    printed = vidcheck("check", tmp_path, "--quick").out
    assert "600 videos: 600 error" in printed
    assert len(printed.splitlines()) < 90


def test_the_python_api_yields_what_the_run_folder_holds(tmp_path):
    (record,) = package.check(SAMPLES / "h264_edit_list.mp4", loaders=["decord"], out=tmp_path / "run")
    assert isinstance(record, package.Record)
    assert isinstance(record.loaders[0], package.LoaderResult)
    assert isinstance(record.findings[0], package.Finding)
    assert list(package.open_run(tmp_path / "run")) == [record]
    with pytest.raises(ValueError, match="unknown loader"):
        package.check(SAMPLES, loaders=["nothing"])


def test_inspect_shows_each_index_and_dumps_the_pictures(tmp_path):
    outcome = vidcheck("inspect", SAMPLES / "h264_edit_list.mp4", "--loader", "decord", "--dump", tmp_path)
    rows = [line.split() for line in outcome.out.splitlines() if line.split()[:1] == ["38"]]
    assert outcome.code == 1
    assert rows[0][-6:] == ["equal", "frame", "38", "frame", "28", "<<"]
    assert {"000038-probe-returned.png", "000000-order-returned.png"} <= set(os.listdir(tmp_path / "decord"))


def test_explain_knows_every_code_that_the_samples_raise(samples):
    listed = {line.split()[0] for line in vidcheck("explain").out.splitlines() if line.startswith("  ")}
    assert {code for record in samples.values() for code in codes(record)} <= listed
    assert "What to do" in vidcheck("explain", "hang").out
    mistyped = vidcheck("explain", "wrongframe")
    assert (mistyped.code, "wrong-frame" in mistyped.err) == (2, True)


@pytest.mark.torch
def test_torchcodec_agrees_on_a_clean_video_and_fails_on_a_lost_keyframe():
    videos = [SAMPLES / name for name in ("h264_clean.mp4", "h264_rotated.mp4", "h264_lost_keyframe.mp4")]
    records = check(*videos, loaders=["torchcodec"]).records
    assert [records[video.name]["status"] for video in videos] == ["ok", "ok", "error"]
    assert finding(records["h264_lost_keyframe.mp4"], "frame-count", "torchcodec")["cause"] == "lost-keyframe"
