"""Failures whose cause lies in how a loader meets an ordinary file."""

import subprocess

import av
import numpy as np
import pytest
from make_samples import encode, numbered
from support import SHARED, check, codes, finding, findings, result, stand_in, vidcheck

from vidcheck.checks.compare.fitting import Explanation, ReferenceFrame
from vidcheck.checks.compare.tolerances import CROPPED_LATE
from vidcheck.commands.diff.behaviour import behaviour_of
from vidcheck.media.conversion import Conversion
from vidcheck.media.tags import AS_STORED
from vidcheck.results.records import Record
from vidcheck.system.encoding import from_builtins

CASES = SHARED / "cases" / "causes"
OLD_OPENCV = "opencv@4.6.0.66"
HLG = "colorprim=bt2020:transfer=arib-std-b67:colormatrix=bt2020nc"


def hlg(path, pictures):
    return encode(path, pictures, pixel_format="yuv420p10le", x264=HLG)


def test_frames_that_are_turned_the_wrong_way_are_an_error(tmp_path):
    videos = [encode(tmp_path / f"{degrees}.mp4", numbered(16), rotation=degrees) for degrees in (90, 270)]
    records = check(*videos, loaders=[stand_in("TurnsClockwise"), "pyav"]).records
    assert (codes(records["90.mp4"], "error"), codes(records["270.mp4"], "error")) == (
        {"wrong-rotation"},
        set(),
    )
    assert finding(records["90.mp4"], "wrong-rotation", "TurnsClockwise")["cause"] == "rotation"
    assert finding(records["90.mp4"], "rotation-ignored", "pyav")["severity"] == "warning"
    assert records["90.mp4"]["fix"]["lossless"] is False


def test_hdr_that_is_not_tone_mapped_is_a_warning_and_stays_out_of_baselines(tmp_path):
    video = hlg(tmp_path / "a.mp4", numbered(16))
    assert "washed-out [pyav], 1 video" in vidcheck("check", video, "--loader", "pyav").out
    record = check(video, loaders=["pyav"]).record
    assert (record["status"], codes(record, "warning")) == ("warning", {"washed-out"})
    assert behaviour_of(from_builtins(record, Record), "pyav").faults == ()


def test_black_frames_do_not_show_that_hdr_is_washed_out(tmp_path):
    video = hlg(tmp_path / "a.mp4", [np.zeros((96, 128, 3), np.uint8)] * 16)
    assert check(video, loaders=["pyav"]).record["status"] == "ok"


@pytest.mark.slow
def test_setting_up_for_hdr_is_no_hang(tmp_path):
    record = check(
        hlg(tmp_path / "a.mp4", numbered(16)), "--timeout", 0.5, loaders=[stand_in("SetsUp")]
    ).record
    assert result(record, "SetsUp")["outcome"] == "agrees"
    assert "slow" not in codes(record)


def test_a_stream_without_a_count_is_the_cause_only_for_a_loader_that_goes_by_it(tmp_path):
    video = encode(tmp_path / "a.mkv", numbered(16))
    healthy = check(video, loaders=["pyav"]).record
    assert (healthy["status"], finding(healthy, "no-frame-count")["severity"]) == ("ok", "note")
    record = check(video, loaders=[stand_in("ByStatedCount")]).record
    assert {found["cause"] for found in findings(record, loader="ByStatedCount")} == {"no-frame-count"}
    assert record["fix"]["lossless"] is True


@pytest.mark.parametrize(("row", "levels", "is_right"), [(-3, 13, True), (-4, 1, False), (-1, 100, False)])
def test_late_cropping_excuses_only_what_padding_can_do_to_the_last_rows(row, levels, is_right):
    grey = av.VideoFrame.from_ndarray(np.full((40, 64, 3), 100, np.uint8)).reformat(format="yuv420p10le")
    frame, conversion = ReferenceFrame(grey, AS_STORED), Conversion("centred-bicubic")
    picture = frame.convert(conversion).copy()
    picture[row] += levels
    assert frame.explains(picture, Explanation(conversion, CROPPED_LATE)) == is_right


@pytest.mark.shared
@pytest.mark.versions
class TestOldOpenCV:
    @pytest.mark.ffmpeg
    def test_other_packets_are_named_and_a_copy_of_the_stream_mends_them(self, tmp_path):
        record = check(CASES / "camera.mp4", loaders=[OLD_OPENCV]).record
        assert {found["cause"] for found in findings(record, loader=OLD_OPENCV)} == {"sparse-video"}
        assert record["fix"]["lossless"] is True
        subprocess.run(record["fix"]["command"], cwd=tmp_path, check=True)
        assert check(tmp_path / record["fix"]["command"][-1], loaders=[OLD_OPENCV]).record["status"] == "ok"

    def test_a_missing_decoder_is_unsupported_though_nothing_is_raised(self):
        record = check(CASES / "av1.mp4", loaders=[OLD_OPENCV]).record
        assert codes(record, "error") == {"unsupported"}

    def test_a_portrait_video_is_upside_down(self):
        assert codes(check(CASES / "portrait.mp4", loaders=[OLD_OPENCV]).record, "error") == {
            "wrong-rotation"
        }

    @pytest.mark.parametrize("name", ["cases/causes/hlg.mov", "real-videos/testsrc2_12bit_hdr.mp4"])
    def test_padding_in_the_last_rows_is_no_fault(self, name):
        record = check(SHARED / name, loaders=[OLD_OPENCV]).record
        assert result(record, OLD_OPENCV)["outcome"] == "agrees"
        assert codes(record, "warning") == {"washed-out", "wrong-matrix"}
