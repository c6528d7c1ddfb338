"""A healthy video past a limit is not blamed for it."""

import av
import numpy as np
import pytest

from vidcheck.errors import OverLimitError
from vidcheck.media import opening
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video


@pytest.mark.parametrize(
    ("codec", "pixel_format", "name"),
    [
        ("mjpeg", "yuvj420p", "a.avi"),
        ("libx264", "yuv420p", "a.mp4"),
        ("libx264", "yuv420p", "a.ts"),
        ("libvpx-vp9", "yuv420p", "a.webm"),
        ("mpeg4", "yuv420p", "a.avi"),
        ("png", "rgb24", "a.mov"),
        ("ffv1", "yuv420p", "a.mkv"),
    ],
)
def test_a_frame_past_the_pixel_limit_is_over_the_limit_in_every_codec(
    codec, pixel_format, name, tmp_path, monkeypatch
):
    with av.open(str(tmp_path / name), "w") as output:
        stream = output.add_stream(codec, rate=24, width=256, height=144, pix_fmt=pixel_format)
        for _ in range(24):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((144, 256, 3), np.uint8))))
        output.mux(stream.encode())
    monkeypatch.setattr(opening, "MAX_FRAME_PIXELS", 10_000)
    path, beat = str(tmp_path / name), lambda *_: None
    with pytest.raises(OverLimitError, match="256x144"):
        Video(path, scan_video(path, beat), beat).decode().to_the_end()
