"""Does the output show, at each index, the original's frame that belongs there?"""

import contextlib
import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from av.video.frame import VideoFrame

from vidcheck.checks.compare import pixels
from vidcheck.checks.traits.encoding import exact_format, fed_format, shown_size
from vidcheck.media.conversion import Conversion, Picture, convert, planes_of
from vidcheck.media.reference import Video
from vidcheck.media.stock import Stock
from vidcheck.media.tags import AS_STORED, PictureTags, read_tags
from vidcheck.media.values import frames_with_alpha, planar_format, stored_values

_Frame = TypeVar("_Frame")

# Two originals are told apart where a cell differs by this, which is above the encoder's noise.
_ENCODED_CELL_LEVELS = 6.0
# An encode may shift the typical cell's colour this far. A wrong matrix or range shifts it further.
_ENCODED_COLOUR_LEVELS = 3.0
_ENCODED_LUMA_DB = 30.0


class UnlikeError(Exception):
    """The output is not like the original. The message says where they part."""


def shown_pictures(video: Video) -> Generator[Picture, None, None]:
    """Yield a video's pictures as a player shows them, all at the first one's size."""
    scan = video.scan
    width, height = shown_size(scan)
    conversion = Conversion("accurate-bilinear", orientation=scan.tags.orientation, size=(height, width))
    with contextlib.closing(video.decode().frames) as frames:
        for frame in frames:
            yield convert(frame, read_tags(frame, scan.tags.orientation), conversion)


def raw_frames(
    video: Video,
    counts: Sequence[int] | None,
    frames: Generator[VideoFrame, None, None] | None = None,
    *,
    is_tone_mapped: bool = False,
) -> Generator[bytes, None, None]:
    """Yield a video's frames for ffmpeg to be fed: as they are stored, but all at the first one's size.

    Each comes as often as `counts` says, or else once. `frames` may stand for the decoded ones.
    """
    (width, height), pixel_format = video.scan.sizes[0], fed_format(video.scan, is_tone_mapped=is_tone_mapped)
    with contextlib.closing(frames or video.decode().frames) as source:
        for frame, count in zip(source, counts or itertools.repeat(1), strict=False):
            if pixel_format == "rgb24":
                to_rgb = Conversion("accurate-bilinear", size=(height, width))
                raw = convert(frame, read_tags(frame, AS_STORED), to_rgb).tobytes()
            else:
                same = frame.reformat(width, height, pixel_format)
                kind = np.uint16 if pixel_format.endswith("le") else np.uint8
                raw = b"".join(plane.tobytes() for plane in planes_of(same, kind))
            yield from itertools.repeat(raw, count)


def _frames_at(
    frames: Iterator[_Frame], indices: Iterable[int]
) -> Iterator[tuple[_Frame, dict[int, _Frame]]]:
    """Yield the frame at each of these rising indices, with its neighbours by their indices."""
    numbered = enumerate(frames)
    window = dict(itertools.islice(numbered, 1))
    for wanted in indices:
        for index, frame in itertools.islice(numbered, max(0, wanted + 1 - max(window))):
            window[index] = frame
            window.pop(index - 3, None)
        yield window[wanted], {index: window[index] for index in (wanted - 1, wanted + 1) if index in window}


def require_same_values(original: Video, stock: Stock, output: Video, old_indices: Sequence[int]) -> None:
    """Raise UnlikeError unless each frame has every value of its original, alpha too, and no other layout."""
    planar, orientation = exact_format(stock), original.scan.tags.orientation
    with (
        contextlib.closing(frames_with_alpha(original, stock.alpha_decoder)) as wanted,
        contextlib.closing(output.decode().frames) as got,
    ):
        for index, ((own, _), written) in enumerate(zip(_frames_at(wanted, old_indices), got, strict=False)):
            if planar_format(written.format.name, stock.has_alpha) != planar:
                raise UnlikeError(f"it is {written.format.name}, and the original {own.format.name}")
            pairs = zip(
                stored_values(own, planar, orientation),
                stored_values(written, planar, output.scan.tags.orientation),
                strict=True,
            )
            if not all(np.array_equal(*pair) for pair in pairs):
                raise UnlikeError(f"index {index} has other values than the original")


def worst_psnr_db(
    originals: Generator[Picture, None, None],
    outputs: Generator[Picture, None, None],
    old_indices: Sequence[int],
    lossless: bool,
    loses_chroma: bool,
) -> float | None:
    """Return the PSNR of the output's worst frame, or None if all are identical. Raises UnlikeError.

    `old_indices` has the original's index for each frame of the output.
    """
    worst_error = 0.0
    with contextlib.closing(originals), contextlib.closing(outputs):
        pairs = zip(_frames_at(originals, old_indices), outputs, strict=False)
        for index, ((own, neighbours), output) in enumerate(pairs):
            if max(abs(np.subtract(own.shape, output.shape))) > 1:
                raise UnlikeError("it is {1}x{0}, and the original {4}x{3}".format(*output.shape, *own.shape))
            # An odd edge is cut off.
            common = slice(min(len(own), len(output))), slice(min(own.shape[1], output.shape[1]))
            error = pixels.errors(own[common], output[common])[0]
            if error and lossless:
                raise UnlikeError(f"index {index} is not the original's picture")
            others = {other: picture[common] for other, picture in neighbours.items()}
            fault = _encoding_fault(output[common], own[common], others) if error else None
            if fault and loses_chroma:
                others = {other: _subsample_chroma(picture) for other, picture in others.items()}
                fault = _encoding_fault(output[common], _subsample_chroma(own[common]), others)
            if fault:
                raise UnlikeError(f"index {index} {fault}")
            worst_error = max(worst_error, error)
    return pixels.recorded_psnr_db(worst_error)


def _subsample_chroma(picture: Picture) -> Picture:
    """Return the best that 4:2:0 can hold of a picture.

    Dithered colours, as in a GIF, change even on average.
    """
    frame = VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
    subsampled = frame.reformat(format="yuv420p", interpolation="BICUBIC")
    return convert(subsampled, PictureTags(), Conversion("accurate-bilinear"))


def _encoding_fault(encoded: Picture, own: Picture, neighbours: Mapping[int, Picture]) -> str | None:
    """Return why a re-encoded picture is not its original, or None if it is.

    `neighbours` are the originals around it, by index.
    """
    encoded_cells, own_cells = pixels.colour_cells(encoded), pixels.colour_cells(own)
    own_error = np.square(encoded_cells - own_cells).mean(axis=2)
    for index, neighbour in neighbours.items():
        other_cells = pixels.colour_cells(neighbour)
        distinct = np.square(other_cells - own_cells).mean(axis=2) > _ENCODED_CELL_LEVELS**2
        if (
            distinct.any()
            and np.square(encoded_cells - other_cells).mean(axis=2)[distinct].sum()
            < own_error[distinct].sum()
        ):
            return f"is closer to the original's frame {index} than to its own"
    off_levels = np.abs(encoded_cells - own_cells)
    if np.median(off_levels, axis=(0, 1)).max() > _ENCODED_COLOUR_LEVELS:
        return "has other colours than the original"
    luma_db = pixels.psnr_db(pixels.luma_error(encoded, own))
    return f"is only {luma_db:.1f} dB from the original in brightness" if luma_db < _ENCODED_LUMA_DB else None
