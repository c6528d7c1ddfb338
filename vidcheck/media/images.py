"""Encode pictures for people to look at."""

from fractions import Fraction
from typing import Literal

import av
from av.video.frame import VideoFrame

from vidcheck.media.conversion import Picture


def encode_image(picture: Picture, kind: Literal["png", "jpeg"], max_side_pixels: int | None = None) -> bytes:
    height, width = picture.shape[:2]
    scale = min(1.0, (max_side_pixels or max(height, width)) / max(height, width))
    encoder = av.CodecContext.create("png" if kind == "png" else "mjpeg", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height = max(1, round(width * scale)), max(1, round(height * scale))
    encoder.pix_fmt = "rgb24" if kind == "png" else "yuvj420p"
    encoder.time_base = Fraction(1)
    encoder.thread_count = 1
    encoder.options = {"compression_level": "3"} if kind == "png" else {"qmin": "4", "qmax": "4"}
    frame = VideoFrame.from_ndarray(picture, format="rgb24")
    frame = frame.reformat(encoder.width, encoder.height, encoder.pix_fmt, interpolation="AREA")
    return b"".join(bytes(packet) for packet in [*encoder.encode(frame), *encoder.encode(None)])
