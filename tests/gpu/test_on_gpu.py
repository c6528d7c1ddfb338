"""DALI's GPU operators, on hardware or on the simulated GPU."""

import os

import pytest
from make_samples import encode, nearly_still, numbered
from support import DALI_RELEASE, SAMPLES, barcodes, check, codes, finding, findings, vidcheck

pytestmark = pytest.mark.gpu

READER, EXPERIMENTAL = f"dali-reader{DALI_RELEASE}", f"dali-experimental{DALI_RELEASE}"
IS_OLD = DALI_RELEASE == "@1.35.0"  # its new engine has no VP9, and its decoder's kernel is not simulated
# Its experimental reader has a bug that loses the last frame after B-frames.
X264 = "bframes=0" * IS_OLD


def on_gpu(*arguments, loaders=(READER,), **options):
    return check(*arguments, "--device", "gpu", loaders=loaders, **options)


def test_every_gpu_path_agrees_on_healthy_videos(corpus):
    root = corpus(*["vp9_clean.mp4"] * (not IS_OLD))
    encode(root / "clean.mp4", numbered(), x264=X264)
    encode(root / "nearly_still.mp4", nearly_still(), x264=X264)
    loaders = [READER, EXPERIMENTAL, *[f"dali-decoder{DALI_RELEASE}"] * (not IS_OLD)]
    for record in on_gpu(root, "--jobs", 1, loaders=loaders).lines:
        seen = [(entry["device"], entry["outcome"], entry["frames_decoded"]) for entry in record["loaders"]]
        assert (seen, record["status"]) == ([("gpu", "agrees", 72)] * len(loaders), "ok"), record["findings"]


def test_rounded_timestamps_are_refused_with_the_reason_and_the_way_out(tmp_path):
    video = encode(tmp_path / "a.mkv", numbered())
    found = finding(on_gpu(video).record, "loader-error")
    assert (found["cause"], found["message"].split("; ")[-1]) == (
        "rounded-timestamps",
        "skip_vfr_check=True is enough for this file",
    )
    assert on_gpu(video, "--loader-option", "skip_vfr_check=True").record["status"] == "ok"


def test_a_bug_of_the_release_is_not_blamed_on_the_video(tmp_path):
    record = on_gpu(encode(tmp_path / "a.mp4", numbered(24)), loaders=[EXPERIMENTAL]).record
    faults = {(found["index"], found["cause"]) for found in findings(record, loader=EXPERIMENTAL)}
    assert (faults, record["fix"]) == ({(23, "loader-release")} if IS_OLD else set(), None)


def test_the_clip_that_spoils_the_reader_is_reported_and_no_other(tmp_path):
    video = encode(tmp_path / "a.mp4", numbered(42), stamps=[*range(41), 42], x264="bframes=1")
    record = on_gpu(video, "--loader-option", "skip_vfr_check=True", "--timeout", 3).record
    wrong = [*findings(record, "wrong-frame"), *findings(record, "pixels-diverge")]
    assert [(found["cause"], "spoils the reader" in found["message"]) for found in wrong] == [
        ("variable-rate", True)
    ]


def test_the_probes_go_on_after_a_hang():
    record = on_gpu(SAMPLES / "vp9_truncated.mp4", "--timeout", 3).record
    (hang,) = findings(record, "hang")
    assert (hang["cause"], hang["repeats"], hang["severity"]) == ("truncated", True, "error")
    assert "0:16" in record["loaders"][0]["probes"]


def test_videos_of_one_coded_size_pass_alone_and_fail_together(tmp_path):
    encode(tmp_path / "a.mp4", numbered(24, 320, 192), x264=X264)
    encode(tmp_path / "b.mp4", numbered(24, 320, 180), x264=X264)
    outcome = on_gpu(tmp_path, "--jobs", 1, "--together", loaders=[EXPERIMENTAL])
    records = outcome.records
    assert (records["a.mp4"]["status"], records["b.mp4"]["status"]) == ("ok", "ok")
    if not IS_OLD:  # which has no cache of decoders
        assert (outcome.code, codes(records["b.mp4"])) == (1, {"after-others"})
        assert finding(records["a.mp4 + b.mp4"], "fails-together")["details"]["videos"] == ["a.mp4", "b.mp4"]


def test_the_known_clip_spoils_no_video(tmp_path):
    video = encode(tmp_path / "a.mp4", numbered(24, 320, 228), x264=X264)
    assert on_gpu(video, loaders=[EXPERIMENTAL]).record["findings"] == []


def test_one_reader_refuses_two_codecs(corpus):
    outcome = on_gpu(corpus("h264_clean.mp4", "vp9_clean.mp4"), "--jobs", 1, "--together")
    (mix,) = (record for record in outcome.lines if record["kind"] == "mix")
    assert (outcome.code, "not the same codec" in finding(mix, "fails-together")["message"]) == (1, True)


@pytest.mark.ffmpeg
def test_fix_proves_its_cures_against_the_real_reader(corpus, tmp_path):
    root = corpus("h264_transport_stream.ts", "h264_variable_rate.mp4")
    encode(root / "rounded.mkv", numbered())
    run, fixed = tmp_path / "run", tmp_path / "fixed"
    records = on_gpu(root, "--out", run, "--timeout", 3).records
    failed = {path for path, record in records.items() if record["status"] == "error"}
    assert failed == {"h264_transport_stream.ts", "h264_variable_rate.mp4", "rounded.mkv"}
    assert vidcheck("fix", run, "--dest", fixed).code == 0
    after = on_gpu(fixed).records
    assert [record["status"] for record in after.values()] == ["ok"] * len(failed)
    assert all(barcodes(os.path.join(fixed, path)) == list(range(72)) for path in after)
