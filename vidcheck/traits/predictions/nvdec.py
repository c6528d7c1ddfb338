"""The formats and sizes that NVDEC decodes on most GPUs, in the way that DALI asks for."""

from typing import NamedTuple

from vidcheck.media.scan import Scan

_BLOCK_PIXELS = 16


class _Limits(NamedTuple):
    """Limits on the coded size. The smallest for HEVC and VP9 are as commonly quoted, not from NVIDIA."""

    smallest: tuple[int, int] = (48, 16)
    longest_side: int = 4096
    most_blocks: int = 65536


_LIMITS = {
    **dict.fromkeys(("h264", "vp8", "mpeg1video", "mpeg2video", "vc1"), _Limits()),
    "hevc": _Limits((144, 144), 8192, 262144),
    "vp9": _Limits((128, 128), 8192, 262144),
    "mpeg4": _Limits((48, 16), 2032, 8192),
    "mjpeg": _Limits((64, 64), 16384, 1048576),
}


def why_nvdec_refuses(scan: Scan) -> str | None:
    """Return why most NVIDIA GPUs cannot decode the stream for DALI, or None if they can."""
    if scan.codec == "av1":
        return "NVDEC decodes AV1 on GA10x, Ada and later, but not on A100 or H100"
    if (limits := _LIMITS.get(scan.codec)) is None:
        return f"NVDEC has no {scan.codec} decoder"
    if scan.chroma != "4:2:0" and scan.codec != "mjpeg":
        return f"it is {scan.chroma} {scan.codec}, and DALI asks NVDEC for 4:2:0"
    if scan.codec == "h264" and scan.bit_depth > 8:
        return f"NVDEC decodes {scan.bit_depth}-bit H.264 only on Blackwell"
    for width, height in scan.sizes:
        across, down = -(-width // _BLOCK_PIXELS), -(-height // _BLOCK_PIXELS)
        sides = zip(limits.smallest, (across * _BLOCK_PIXELS, down * _BLOCK_PIXELS), strict=True)
        if across * down > limits.most_blocks or not all(
            low <= side <= limits.longest_side for low, side in sides
        ):
            return f"{width}x{height} is outside the sizes at which NVDEC decodes {scan.codec}"
    return None
