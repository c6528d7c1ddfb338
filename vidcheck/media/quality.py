"""How well a video was encoded: without loss, or about as well as some rate factor of x264's."""

import contextlib
import math
import os
import re
from typing import Any

import av

from vidcheck.media.opening import ffmpeg_errors, open_video
from vidcheck.media.reference import Video
from vidcheck.media.scan import packets_of

_ENCODER_SETTINGS = re.compile(rb"x26[45] [ -~]{0,300}options:([ -~]+)")
_SETTINGS_BYTES = 1 << 14  # at the start of the first packet
_MOSTLY_LOSSLESS = ("jpegls", "jpeg2000")  # of which a file does not say
_USUAL_CRF, _USUAL_BITS_PER_PIXEL = 23, 0.1  # of x264, on camera footage
_CRF_PER_DOUBLING = 6  # of the bit rate
# How many times H.264's bits a codec needs for one quality. Older codecs need about twice as many.
_RELATIVE_BITS = {"h264": 1.0, "vp8": 1.2, "hevc": 0.7, "vp9": 0.7, "av1": 0.6}
_OLDER_CODEC_BITS, _INTRA_ONLY_BITS = 2.0, 8.0


def rate_factor(video: Video) -> float | None:
    """Return about the CRF at which x264 would reach a video's quality, or None if it is lossless."""
    scan = video.scan
    with ffmpeg_errors(), open_video(video.path, scan.stream_index) as (container, stream):
        codec, profile = stream.codec_context.codec, stream.codec_context.profile
        first = next((bytes(packet)[:_SETTINGS_BYTES] for packet in packets_of(container, stream)), b"")
        header = stream.codec_context.extradata or b""
        found = _ENCODER_SETTINGS.search(header + b"\0" + first)
        # x265 gives lossless video the level 8.5, which sets no limit.
        has_no_level = scan.codec == "hevc" and header[:1] + header[12:13] == b"\x01\xff"
        is_intra_only = codec.intra_only
        if (codec.lossless and not codec.lossy) or scan.codec in _MOSTLY_LOSSLESS or profile == "Lossless":
            return None
    settings = found[1].decode().split() if found else []
    # Only lossless coding takes H.264's highest profile for less than 4:4:4.
    bypasses_transform = (
        profile == "High 4:4:4 Predictive" and scan.chroma != "4:4:4" and scan.bit_depth <= 10
    )
    if bypasses_transform or "lossless" in settings or (scan.codec == "h264" and "qp=0" in settings):
        return None
    if has_no_level and not settings:
        return None
    if scan.codec == "vp9" and _has_no_quantiser(video):
        return None
    for name, _, value in (setting.partition("=") for setting in settings):
        if name in ("crf", "qp") and re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value)
    width, height = scan.sizes[0]
    bits_per_pixel = 8 * os.path.getsize(video.path) / max(1, width * height * len(scan.packets))
    relative_bits = _INTRA_ONLY_BITS if is_intra_only else _RELATIVE_BITS.get(scan.codec, _OLDER_CODEC_BITS)
    return _USUAL_CRF - _CRF_PER_DOUBLING * math.log2(bits_per_pixel / relative_bits / _USUAL_BITS_PER_PIXEL)


def _has_no_quantiser(video: Video) -> bool:
    """Return whether every frame of a VP9 video has the quantiser 0, which makes it lossless."""
    has_frames = False
    with ffmpeg_errors(), open_video(video.path, video.scan.stream_index) as (container, stream):
        stream.codec_context.options = {**stream.codec_context.options, "export_side_data": "venc_params"}
        for packet in packets_of(container, stream):
            video.beat("reference", None)
            with contextlib.suppress(av.FFmpegError):
                for frame in packet.decode():
                    parameters: Any = frame.side_data.get("VIDEO_ENC_PARAMS")
                    if parameters is not None and parameters.qp:
                        return False
                    has_frames |= parameters is not None
    return has_frames
