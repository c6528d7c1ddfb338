"""A size that NVDEC refuses gets a cure that works, or none and the reason."""

import re

import numpy as np
import pytest
from make_samples import encode
from support import check, vidcheck

from vidcheck.checks.traits.encoding_choice import FfmpegBuild, FixOptions, Readers
from vidcheck.checks.traits.fix_plans import plan_fixes
from vidcheck.checks.traits.predictions.nvdec import nvdec_takes_size, resizing_for_nvdec
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.media.stock import take_stock


def flat(path, width, height, **options):
    return encode(path, [np.full((height, width, 3), 90, np.uint8)] * 2, x264="bframes=0", **options)


@pytest.mark.parametrize(
    ("size", "rotation", "has_nvdec", "codecs"),
    [
        ((32, 360), 0, True, set()),
        ((32, 360), 0, False, {"h264"}),
        ((32, 360), 90, True, {"h264"}),
        ((4480, 64), 0, True, set()),
        ((4480, 128), 0, True, {"vp9"}),
        ((4480, 144), 0, True, {"hevc"}),
    ],
)
def test_only_a_codec_that_admits_the_size_is_planned(size, rotation, has_nvdec, codecs, tmp_path):
    path = str(flat(tmp_path / "a.mp4", *size, rotation=rotation))
    video = Video(path, scan_video(path, lambda *_: None), lambda *_: None)
    build = FfmpegBuild(True, ["h264", "hevc", "vp9"])
    plans = plan_fixes(
        Timeline(video.scan), take_stock(video), [], Readers(has_nvdec, False), FixOptions(), build
    )
    assert {plan.codec for plan in plans} == codecs


@pytest.mark.parametrize("size", [(32, 360), (2, 2), (4480, 64), (9000, 20), (20, 5000), (16000, 9000)])
def test_the_advised_filter_gives_a_size_that_is_taken(size):
    advised = re.findall(r"=(\d+):(\d+)", resizing_for_nvdec(*size))[-1]
    assert nvdec_takes_size("h264", *map(int, advised))


@pytest.mark.ffmpeg
def test_fix_says_why_it_keeps_the_size(tmp_path):
    (tmp_path / "in").mkdir()
    flat(tmp_path / "in" / "narrow.mp4", 32, 360)
    record = check(tmp_path / "in", "--quick", "--out", tmp_path / "run").record
    outcome = vidcheck("fix", tmp_path / "run", "--dest", tmp_path / "out")
    assert (record["fix"], outcome.code, "pad=48:360" in outcome.out) == (None, 1, True)
