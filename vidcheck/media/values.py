"""A picture's stored values, alpha included, in a form that any lossless copy of it shares."""

import re
from collections.abc import Generator
from typing import Any

import av
import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from vidcheck.media.conversion import planes_of
from vidcheck.media.opening import ffmpeg_errors, open_video
from vidcheck.media.reference import Video
from vidcheck.media.scan import packets_of
from vidcheck.media.tags import Orientation

_PLANAR_EQUALS = {
    **dict.fromkeys(("nv12", "nv21"), "yuv420p"),
    **dict.fromkeys(("yuyv422", "uyvy422", "yvyu422", "nv16"), "yuv422p"),
    **dict.fromkeys(("monob", "monow"), "gray"),
    "p010le": "yuv420p10le",
}


def planar_format(pixel_format: str, has_alpha: bool) -> str:
    """Return the planar pixel format that holds every value of this one."""
    name = re.sub("be$", "le", _PLANAR_EQUALS.get(pixel_format, pixel_format))
    if planar := re.fullmatch(r"(yuv|gbr)[aj]?(\d*p(\d+le)?)", name):
        return planar[1] + ("a" if has_alpha else "") + planar[2]
    if name.startswith("gray"):
        return name
    is_deep = max(part.bits for part in av.VideoFormat(name).components) > 8
    return ("gbrap" if has_alpha else "gbrp") + ("16le" if is_deep else "")


def frames_with_alpha(video: Video, alpha_decoder: str | None) -> Generator[VideoFrame, None, None]:
    """Yield a video's frames. WebM keeps alpha beside the pictures, where only `alpha_decoder` looks."""
    if alpha_decoder is None:
        yield from video.decode().frames
        return
    context: Any = av.CodecContext.create(alpha_decoder, "r")
    with ffmpeg_errors(), open_video(video.path, video.scan.stream_index) as (container, stream):
        for packet in packets_of(container, stream):
            video.beat("reference", None)
            yield from context.decode(packet)


def is_translucent(frame: VideoFrame) -> bool:
    """Return whether any pixel of a frame is less than opaque."""
    return bool(frame.reformat(format="rgba").to_ndarray()[..., 3].min() < 255)


def stored_values(frame: VideoFrame, planar: str, orientation: Orientation) -> list[NDArray[Any]]:
    """Return a frame's planes in the format `planar`, turned as a player turns them."""
    kind = np.uint16 if planar.endswith("le") else np.uint8
    if planar in ("gbrp", "gbrap"):  # swscale takes a palette to planar RGB by way of YUV
        planes = list(np.moveaxis(frame.reformat(format="rgba").to_ndarray(), 2, 0))
    elif frame.format.name.replace("yuvj", "yuv") == planar:
        planes = planes_of(frame, kind)
    else:
        planes = planes_of(frame.reformat(format=planar), kind)
    if orientation.mirrored:
        planes = [plane[:, ::-1] for plane in planes]
    return [np.rot90(plane, orientation.quarter_turns) for plane in planes]
