"""Colour faults get their right names, and formats that loaders convert in their own ways are still held."""

import av
import numpy as np
import pytest
from in_process import check_in_process
from make_samples import encode, numbered
from stand_ins import Faithful
from support import check, codes, findings, stand_in

FORMATS = ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le", "yuv444p10le"]


class TakesAllForLimited601(Faithful):
    """In floats, from the planes, whatever the tags say."""

    def __init__(self, path):
        with av.open(path) as container:
            self.frames = list(map(self.convert, container.decode(video=0)))

    @staticmethod
    def convert(frame):
        kind, scale = (np.uint16, 4) if "10" in frame.format.name else (np.uint8, 1)
        y, u, v = (
            np.frombuffer(p, kind)
            .reshape(p.height, -1)[:, : p.width]
            .repeat(frame.height // p.height, 0)
            .repeat(frame.width // p.width, 1)
            / scale
            for p in frame.planes
        )
        y, u, v = (y - 16) * 255 / 219, u - 128, v - 128
        rgb = np.stack([y + 1.596027 * v, y - 0.391762 * u - 0.812968 * v, y + 2.017232 * u], -1)
        return np.rint(rgb).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("codec", "pixel_format"),
    [*(("h264", name) for name in FORMATS), *(("vp9", name) for name in FORMATS[:3])],
)
def test_full_709_read_as_limited_601_gets_both_names(codec, pixel_format, tmp_path):
    video = encode(
        tmp_path / "a.mkv", numbered(16), codec, pixel_format=pixel_format, bt709=True, full_range=True
    )
    record, _ = check_in_process(video, TakesAllForLimited601)
    found = {finding.code for finding in record.findings if finding.loader}
    assert (record.loaders[0].outcome, found) == ("agrees", {"wrong-matrix", "wrong-range"})


def test_an_exact_loader_gets_no_more_room_in_an_unusual_format(tmp_path):
    class OffByTwo(Faithful):
        def frame(self, index):
            return self.frames[index] ^ (2 * (index == spoiled and not self.is_known_clip))

    video = encode(tmp_path / "a.webm", numbered(16, 161, 121), "vp9")
    for spoiled in (0, 9):
        assert list(check_in_process(video, OffByTwo)[1].in_order.faults) == [spoiled]


@pytest.mark.slow
def test_an_unknown_tone_curve_is_unchecked_on_hdr_and_an_error_elsewhere(tmp_path):
    encode(
        tmp_path / "hdr.mp4",
        numbered(16),
        pixel_format="yuv420p10le",
        x264="colorprim=bt2020:transfer=smpte2084:colormatrix=bt2020nc",
    )
    encode(tmp_path / "plain.mp4", numbered(16))
    records = check(tmp_path, loaders=[stand_in("Brightens"), "opencv"]).records
    assert (records["hdr.mp4"]["status"], codes(records["plain.mp4"], "error")) == (
        "unchecked",
        {"pixels-diverge"},
    )
    assert [found["code"] for found in findings(records["hdr.mp4"], loader="opencv")] == ["tone-mapped"]


def test_a_resize_that_was_asked_for_raises_nothing(tmp_path):
    video = encode(tmp_path / "a.mp4", numbered(24))
    record = check(
        video, "--loader-option", "width=112", "--loader-option", "height=112", loaders=["decord"]
    ).record
    assert (record["status"], record["loaders"][0]["frames_identical"]) == ("ok", 24)
    assert codes(check(video, loaders=[stand_in("Halves")]).record) == {"resized"}


@pytest.mark.parametrize(
    ("codec", "pixel_format", "size"),
    [("h264", "yuv420p10le", (160, 120)), ("vp9", "yuv440p", (160, 120)), ("vp9", "yuv420p", (161, 121))],
)
def test_decords_older_swscale_is_a_known_conversion(codec, pixel_format, size, tmp_path):
    colours = np.random.default_rng(0).integers(0, 256, (12, 31, 41, 3), np.uint8)
    pictures = colours.repeat(4, 1).repeat(4, 2)[:, 2 : size[1] + 2, : size[0]].copy()
    pictures[:6, -8:] = 0  # so that the first frames match to the bit
    video = encode(tmp_path / "a.mkv", list(pictures), codec, pixel_format=pixel_format)
    assert check(video, loaders=["decord"]).record["loaders"][0]["outcome"] == "agrees"
