"""An original's pictures as `encode` is to make them, worked out apart from its ffmpeg command."""

import contextlib
from collections.abc import Generator

import numpy as np
from av.video.frame import VideoFrame

from vidcheck.checks.traits.conforming import Geometry, is_deinterlaced, margin_of
from vidcheck.checks.traits.encoding import shown_pixel_aspect, shown_size
from vidcheck.checks.traits.timing import Timeline
from vidcheck.commands.fix.likeness import UnlikeError, raw_frames
from vidcheck.media.conversion import Conversion, Picture, convert
from vidcheck.media.deinterlacing import deinterlaced
from vidcheck.media.reference import Video
from vidcheck.media.scan import Scan
from vidcheck.media.tags import AS_STORED, read_tags

_SHAPE_SLACK_PIXELS = 2  # which rounding to an even size can take from a side
_SQUARE_SLACK = 0.01


def conformed_pictures(video: Video, geometry: Geometry) -> Generator[Picture, None, None]:
    """Yield a video's pictures upright, progressive, tone-mapped, scaled, and cut or padded."""
    tags, (scaled_width, scaled_height), (width, height) = video.scan.tags, geometry.scaled, geometry.size
    scaling = Conversion("accurate-bicubic", orientation=tags.orientation, size=(scaled_height, scaled_width))
    rows, new_rows = _overlap(scaled_height, height)
    columns, new_columns = _overlap(scaled_width, width)
    with contextlib.closing(_plain_frames(video)) as frames:
        for frame in frames:
            scaled = convert(frame, read_tags(frame, tags.orientation), scaling)
            picture = np.zeros((height, width, 3), np.uint8)
            picture[new_rows, new_columns] = scaled[rows, columns]
            yield picture


def conformed_feed(video: Video, counts: tuple[int, ...] | None) -> Generator[bytes, None, None]:
    """Yield the frames for ffmpeg to be fed: progressive and tone-mapped, not yet turned or scaled."""
    return raw_frames(
        video, counts, _plain_frames(video), is_tone_mapped=video.scan.tags.is_hdr_or_wide_gamut
    )


def require_plain_form(original: Scan, geometry: Geometry, output: Scan) -> None:
    """Raise UnlikeError unless a copy has the form that `encode` promises, and the original's shape."""
    (width, height), (scaled_width, scaled_height) = shown_size(original), geometry.scaled
    shape = width * float(shown_pixel_aspect(original)) / height
    off_pixels = min(abs(scaled_height * shape - scaled_width), abs(scaled_width / shape - scaled_height))
    tags = output.tags
    for is_wrong, fault in (
        (off_pixels > _SHAPE_SLACK_PIXELS + _SQUARE_SLACK * max(geometry.scaled), "is squeezed"),
        (output.sizes != (geometry.size,), "is not {}x{}".format(*geometry.size)),
        (output.pixel_aspect != 1, "has pixels that are not square"),
        (tags.orientation != AS_STORED, "has a rotation tag"),
        (tags.interlaced, "is interlaced"),
        (output.pixel_format != "yuv420p", f"is {output.pixel_format}"),
        (
            tags.matrix != "bt601" or tags.full_range or tags.is_hdr_or_wide_gamut,
            "is not in BT.601's colours",
        ),
        (any(packet.is_non_idr_keyframe for packet in output.packets), "has an open GOP"),
        (Timeline(output).start_seconds != 0, "does not start at 0"),
    ):
        if is_wrong:
            raise UnlikeError(f"it {fault}")


def _plain_frames(video: Video) -> Generator[VideoFrame, None, None]:
    """Yield a video's frames progressive, and as tone-mapped RGB if they are HDR or of a wide gamut."""
    decoded, tags = video.decode().frames, video.scan.tags
    with contextlib.closing(deinterlaced(decoded) if is_deinterlaced(video.scan) else decoded) as frames:
        for frame in frames:
            if tags.is_hdr_or_wide_gamut:
                mapped = convert(frame, tags, Conversion("accurate-bilinear", tone_mapped=True))
                yield VideoFrame.from_ndarray(mapped, format="rgb24")
            else:
                yield frame


def _overlap(scaled: int, side: int) -> tuple[slice, slice]:
    """Return the part of a scaled picture's side that is kept, and where it lies in the copy's."""
    kept = min(scaled, side)
    start, new_start = margin_of(scaled, kept), margin_of(side, kept)
    return slice(start, start + kept), slice(new_start, new_start + kept)
