"""A loader is checked as training would open it, and only what the loader did decides the verdict."""

import subprocess

import av
import pytest
from make_samples import encode, numbered
from support import SAMPLES, check, codes, finding, findings, stand_in, vidcheck

from vidcheck.results.settings import parse_loader_options, settings_of

pytestmark = pytest.mark.slow

ADAPTER = """
from stand_ins import Faithful

class Mine(Faithful):
    def after_seek(self, index):
        import helper
        return self.frames[index - helper.SHIFT]
"""


def two_pass(path, encoder):
    """libvpx adds invisible frames only in a second pass."""
    source = [
        "-f",
        "lavfi",
        "-i",
        "testsrc2=s=160x120:r=12:d=5",
        "-c:v",
        encoder,
        "-auto-alt-ref",
        "1",
        "-lag-in-frames",
        "16",
    ]
    for number, output in (("1", ["-f", "null", "-"]), ("2", [path])):
        subprocess.run(
            ["ffmpeg", "-v", "error", *source, "-pass", number, *output], cwd=path.parent, check=True
        )
    return path


@pytest.mark.ffmpeg
def test_decord_runs_with_its_own_threads(tmp_path):
    video = two_pass(tmp_path / "a.webm", "libvpx-vp9")
    assert finding(check(video, loaders=["decord"]).record, "loader-error")["cause"] == "invisible-frames"
    assert check(video, "--loader-option", "num_threads=1", loaders=["decord"]).record["status"] == "ok"


@pytest.mark.ffmpeg
def test_invisible_vp8_frames_are_not_taken_for_repeated_timestamps(tmp_path):
    record = check(two_pass(tmp_path / "a.webm", "libvpx"), loaders=["decord"]).record
    assert (finding(record, "frame-count")["cause"], "repeated-timestamps" in codes(record)) == (
        "invisible-frames",
        False,
    )
    assert record["video"]["frames_from_packets"] == 60


@pytest.mark.ffmpeg
def test_a_reason_that_the_loader_printed_is_quoted(tmp_path):
    # 5,000 packets of sound lie between two frames, however ffmpeg interleaves. OpenCV gives up after 4,096.
    picture = ["-f", "lavfi", "-i", "testsrc2=s=96x64:r=1/5:d=30"]
    sound = ["-f", "lavfi", "-i", "sine=r=8000:d=30:samples_per_frame=8", "-c:a", "pcm_u8"]
    subprocess.run(["ffmpeg", "-v", "error", *picture, *sound, tmp_path / "a.mkv"], check=True)
    found = findings(check(tmp_path / "a.mkv", loaders=["opencv"]).record, loader="opencv")
    assert {entry["cause"] for entry in found} == {"sparse-video"}
    assert "OPENCV_FFMPEG_READ_ATTEMPTS" in found[0]["message"]


def test_pyav_meets_a_tag_that_is_not_utf_8_as_it_would_in_training(tmp_path):
    video = encode(tmp_path / "a.mp4", numbered(24), tags={"title": "cafX"})
    video.write_bytes(video.read_bytes().replace(b"cafX", b"caf\xe9"))
    record = check(video, loaders=["pyav"]).record
    raises = int(av.__version__.split(".")[0]) < 19
    assert [(found["code"], found["cause"]) for found in findings(record)] == [
        ("loader-error", "non-utf8-tag")
    ] * raises


def test_the_decoder_operator_fails_where_the_frames_end_and_not_where_a_part_starts():
    record = check(SAMPLES / "h264_truncated.mp4", "--device", "cpu", loaders=["dali-decoder"]).record
    assert record["frames"] - 4 <= finding(record, "loader-error")["index"] <= record["frames"] + 1


def test_a_loader_without_a_gpu_path_is_named():
    printed = vidcheck("check", SAMPLES / "h264_clean.mp4", "--loader", "pyav", "--device", "gpu").out
    assert "ran on the CPU in spite of --device gpu: pyav." in printed


def test_a_video_shorter_than_the_users_clip_is_not_good(tmp_path):
    (tmp_path / "videos").mkdir()
    for frames in (7, 8):
        encode(tmp_path / "videos" / f"{frames}.mp4", numbered(frames))
    assert {record["status"] for record in check(tmp_path / "videos", loaders=["pyav"]).lines} == {"ok"}
    records = check(
        tmp_path / "videos", "--sequence-length", 8, "--out", tmp_path / "run", loaders=["pyav"]
    ).records
    assert (codes(records["7.mp4"], "warning"), records["8.mp4"]["status"]) == ({"too-short"}, "ok")
    assert vidcheck("report", tmp_path / "run", "--format", "good").out == f"{tmp_path}/videos/8.mp4\n"


def test_a_files_name_does_not_change_its_verdict(corpus):
    names = [
        "plain.mp4",
        "out_of_memory_talk.mp4",
        "GPU is lost/a.mp4",
        "of.mp4",
        "it's a bad_alloc \xe9.mp4",
    ]
    records = check(
        corpus(dict.fromkeys(names, "h264_clean.mp4")), loaders=[stand_in("RaisesWithTheName")]
    ).lines
    assert [record["status"] for record in records] == ["error"] * len(names)


def test_resuming_notices_a_change_in_a_module_that_the_adapter_imports(corpus, tmp_path):
    (tmp_path / "mine.py").write_text(ADAPTER)
    root, statuses = corpus("h264_clean.mp4"), []
    for shift in (0, 1):
        (tmp_path / "helper.py").write_text(f"SHIFT = {shift}")
        outcome = check(
            root,
            "--out",
            tmp_path / "run",
            loaders=[f"{tmp_path}/mine.py:Mine"],
            env={"PYTHONPATH": str(SAMPLES.parent / "tests")},
        )
        statuses.append(outcome.record["status"])
    assert statuses == ["ok", "error"]


def test_a_longer_timeout_checks_again_only_what_hung(corpus, tmp_path):
    root = corpus("h264_clean.mp4", {"hang.mp4": "h264_clean.mp4"})
    flags, loaders = ["--out", tmp_path / "run", "--timeout"], [stand_in("HangsOnNamed")]
    first = check(root, *flags, 1.5, loaders=loaders, env={"HANG_MARKER": str(tmp_path / "hung")}).records
    second = check(root, *flags, 30, loaders=loaders).records
    assert (codes(first["hang.mp4"]), second["hang.mp4"]["status"]) == ({"hang"}, "ok")
    assert second["h264_clean.mp4"] == first["h264_clean.mp4"]


def test_without_seeks_only_the_read_in_order_counts(corpus, tmp_path):
    arguments = [corpus("h264_open_gop.mp4"), "--out", tmp_path / "run"]
    in_order = check(*arguments, "--no-seeks", loaders=["pyav"])
    assert (in_order.code, in_order.record["loaders"][0]["probes"]) == (0, [])
    assert "1 of 1 video, for reading in order" in in_order.err
    assert check(*arguments, loaders=["pyav"]).code == 1  # and so it was not resumed


def test_a_pasted_device_is_taken():
    settings = settings_of(
        loader_options=parse_loader_options(["ctx=cpu(0), num_threads=1", 'device="cuda:0"'])
    )
    assert (settings.loader_options, settings.device) == ({"num_threads": 1}, "gpu")
