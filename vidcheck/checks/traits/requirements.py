"""Hold a video to a target, by its packets alone."""

import itertools
from collections.abc import Iterator

from vidcheck.checks.traits.encoding import display_size, shown_size
from vidcheck.checks.traits.rates import constant_rate, is_uneven
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.scan import Scan
from vidcheck.results.records import Finding
from vidcheck.results.target import Target
from vidcheck.system.wording import codec_name


def find_unmet_requirement(timeline: Timeline, target: Target) -> list[Finding]:
    """Return one error that tells all in which a video misses a target, or none."""
    misses = dict(_misses(timeline, target))
    if not misses:
        return []
    message, details = "; ".join(misses.values()), {"requirements": list(misses)}
    return [
        Finding(code="unmet-requirement", severity="error", stage="scan", message=message, details=details)
    ]


def longest_seek_frames(scan: Scan) -> int:
    """Return the most frames that must be decoded to reach one, hidden ones included."""
    pictures = [packet for packet in scan.decodable_packets if packet.has_picture]
    starts = [place for place, packet in enumerate(pictures) if packet.is_keyframe]
    return max(after - before for before, after in itertools.pairwise([0, *starts, len(pictures)]))


def _misses(timeline: Timeline, target: Target) -> Iterator[tuple[str, str]]:
    scan, size = timeline.scan, "{}x{}".format(*shown_size(timeline.scan))
    if target.fps:
        rate = constant_rate(timeline)
        if is_uneven(timeline, rate):
            yield "fps", f"its rate varies, and is not a constant {float(target.fps):.5g} fps"
        elif target.misses_rate(rate):
            yield "fps", f"it has {float(rate):.5g} fps, not {float(target.fps):.5g}"
    if target.short_side and (side := min(map(min, scan.sizes))) < target.short_side:
        yield "short-side", f"its short side is {side}, less than {target.short_side}"
    if target.size and (len(scan.sizes) > 1 or shown_size(scan) != target.size):
        found = "its size changes, and is" if len(scan.sizes) > 1 else f"it is {size},"
        yield "size", "{} not {}x{}".format(found, *target.size)
    if target.keyframe_interval and (frames := longest_seek_frames(scan)) > target.keyframe_interval:
        yield (
            "keyframe-interval",
            f"{frames:,} frames go by one keyframe, more than {target.keyframe_interval}",
        )
    if target.codec and scan.codec != target.codec:
        yield "codec", f"it is {codec_name(scan.codec)}, not {codec_name(target.codec)}"
    if target.sdr and scan.tags.is_hdr:
        yield "sdr", "it is HDR"
    if target.square_pixels and display_size(scan) != shown_size(scan):
        yield (
            "square-pixels",
            "its pixels are {}:{}, so it shows as {}x{}".format(
                *scan.pixel_aspect.as_integer_ratio(), *display_size(scan)
            ),
        )
