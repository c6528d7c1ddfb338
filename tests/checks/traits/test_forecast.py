"""The rules of fn.readers.video, on real files."""

import pytest
from make_samples import encode, numbered
from support import SAMPLES

from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.predictions.legacy_reader import outlook_for
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.scan import scan_video
from vidcheck.results.settings import Forecast, Settings


def predict(path, version="2.0.0", **settings):
    timeline = Timeline(scan_video(str(path), lambda *_: None))
    traits = {trait.code for trait in find_traits(timeline, None, Settings(**settings))}
    return outlook_for(timeline, traits, Forecast("dali-reader", version), Settings(**settings)).findings


def predicted(*arguments, **settings):
    return [finding.code for finding in predict(*arguments, **settings)]


@pytest.mark.parametrize("version", ["0.10", "1.13", "1.35.0", "2.4.0"])
def test_a_clean_video_has_no_forecast(version):
    assert predict(SAMPLES / "h264_clean.mp4", version) == []


def test_a_non_idr_keyframe_hangs_only_before_1_14():
    assert predicted(SAMPLES / "h264_open_gop.mp4", "1.13.0") == ["hang"]
    assert predicted(SAMPLES / "h264_open_gop.mp4", "1.14.0") == []


def test_a_gap_hangs_before_1_16_and_is_refused_after(tmp_path):
    video = encode(
        tmp_path / "gap.mkv", numbered(), stamps=[i + (i > 10) for i in range(72)], x264="bframes=0"
    )
    options = {"loader_options": {"skip_vfr_check": True}}
    assert predicted(video, "1.15", **options) == ["frame-count", "hang", "wrong-frame"]
    assert predicted(video, "1.16", **options) == ["frame-count", "refused", "wrong-frame"]


def test_an_overstated_count_hangs_with_the_numbers_given():
    hang = next(finding for finding in predict(SAMPLES / "vp9_truncated.mp4") if finding.code == "hang")
    assert (hang.severity, hang.basis, hang.cause) == ("warning", "predicted", "truncated")
    assert "DALI will expect 72 frames and the file has 28" in hang.message


def test_rounded_timestamps_are_refused_unless_the_test_is_turned_off(tmp_path):
    video = encode(tmp_path / "rounded.mkv", numbered())
    assert predicted(video) == ["refused"]
    assert predicted(video, loader_options={"skip_vfr_check": True}) == []


def test_formats_and_missing_timestamps(tmp_path):
    assert predicted(encode(tmp_path / "a.mp4", numbered(24), pixel_format="yuv444p")) == ["unsupported"]
    assert predicted(encode(tmp_path / "b.mp4", numbered(24), x264="interlaced=1")) == ["refused"]
    assert predicted(SAMPLES / "h264_b_frames.avi") == ["hang", "wrong-frame"]
    assert predicted(encode(tmp_path / "one_gop.avi", numbered(24))) == ["unpredictable"]


def test_the_clip_length_reaches_the_forecast():
    assert predicted(SAMPLES / "h264_clean.mp4", sequence_length=16, stride=5) == ["refused"]


def test_what_stops_a_clip_from_frame_0(tmp_path):
    assert predicted(SAMPLES / "h264_transport_stream.ts") == ["refused"]
    assert predicted(encode(tmp_path / "a.ts", numbered(24), x264="bframes=0")) == []
    assert {"refused", "hang"} <= set(predicted(SAMPLES / "h264_no_leading_keyframe.mp4"))


@pytest.mark.parametrize(
    ("codec", "x264", "references"), [("h264", "ref=7:bframes=0", 7), ("libx265", "", 4)]
)
def test_the_scan_gives_what_a_decoder_is_set_up_for(codec, x264, references, tmp_path):
    for name in ("a.mp4", "a.ts"):
        scan = scan_video(
            str(encode(tmp_path / name, numbered(12, 160, 116), codec, x264=x264)), lambda *_: None
        )
        assert (scan.coded_size, scan.reference_frames) == (
            (160, 128 if codec == "h264" else 120),
            references,
        )
