"""The formats and sizes that NVDEC decodes on most GPUs, in the way that DALI asks for."""

from collections.abc import Collection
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
        if not _is_within(limits, width, height):
            return f"{width}x{height} is outside the sizes at which NVDEC decodes {scan.codec}"
    return None


def nvdec_takes_size(codec: str, width: int, height: int) -> bool:
    """Return whether NVDEC takes a new encode of this size. Only H.264 is sure to code it in whole blocks."""
    limits = _LIMITS[codec]
    is_large_enough = codec == "h264" or (width >= limits.smallest[0] and height >= limits.smallest[1])
    return is_large_enough and _is_within(limits, width, height)


def resizing_for_nvdec(
    width: int, height: int, codecs: Collection[str] = ("h264", "hevc", "vp9")
) -> str | None:
    """Return how to bring a picture to a size that NVDEC takes, or None if one of the codecs takes it now."""
    if any(nvdec_takes_size(codec, width, height) for codec in codecs):
        return None
    limits = _LIMITS[next(iter(codecs))]
    filters, ways = [], []
    if max(width, height) > limits.longest_side:
        share = limits.longest_side / max(width, height)
        width, height = (max(2, round(side * share / 2) * 2) for side in (width, height))
        filters.append(f"scale={width}:{height}")
        ways.append("split or scaled")
    if width < limits.smallest[0] or height < limits.smallest[1]:
        width, height = (
            max(low, side + side % 2) for low, side in zip(limits.smallest, (width, height), strict=True)
        )
        filters.append(f"pad={width}:{height}")
        ways.append("padded")
    return f"it must be {' and '.join(ways)}, as by -vf {','.join(filters)}, or be decoded on the CPU"


def _is_within(limits: _Limits, width: int, height: int) -> bool:
    across, down = -(-width // _BLOCK_PIXELS), -(-height // _BLOCK_PIXELS)
    sides = zip(limits.smallest, (across * _BLOCK_PIXELS, down * _BLOCK_PIXELS), strict=True)
    return across * down <= limits.most_blocks and all(
        low <= side <= limits.longest_side for low, side in sides
    )
