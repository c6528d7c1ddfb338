"""Call pictures.c. Each function gives None for what C cannot take, and its caller then goes the slow way."""

import functools
from array import array
from typing import NamedTuple

import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from vidcheck.media import native

FORMATS = ("yuv420p", "yuvj420p")
MIN_SIDE_PIXELS = 16  # swscale has other filters for a picture that is hardly larger than they are
# The shares of red and of blue in luma, by swscale's names.
LUMA_SHARES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


class Distances(NamedTuple):
    sum_of_squares: int
    below: list[int]  # the furthest in each channel
    above: list[int]


def convert_yuv420(frame: VideoFrame, matrix: str, full_range: bool) -> NDArray[np.uint8] | None:
    """Return a frame in RGB, with its chroma upsampled as DALI does it."""
    library, width, height = native.library(), frame.width, frame.height
    has_fit_size = min(width, height) >= MIN_SIDE_PIXELS and width % 2 == height % 2 == 0
    if library is None or not has_fit_size or frame.format.name not in FORMATS or matrix not in LUMA_SHARES:
        return None
    picture = np.empty((height, width, 3), np.uint8)
    planes = [number for plane in frame.planes for number in (plane.buffer_ptr, plane.line_size)]
    factors = _factors(matrix, full_range).buffer_info()[0]
    library.convert_yuv420(*planes, width, height, factors, picture.ctypes.data)
    return picture


def measure_gap(picture: NDArray[np.uint8], expected: NDArray[np.uint8]) -> Distances | None:
    """Return how far a picture lies from the expected one."""
    library = native.library()
    if (
        library is None
        or picture.shape != expected.shape
        or not (_is_packed(picture) and _is_packed(expected))
    ):
        return None
    height, row_bytes = len(picture), 3 * picture.shape[1]
    if picture.strides[0] == expected.strides[0] == row_bytes:
        height, row_bytes = 1, height * row_bytes  # one long row has only one ragged end
    furthest = array("B", bytes(6))
    rows = (picture.ctypes.data, picture.strides[0], expected.ctypes.data, expected.strides[0])
    sum_of_squares = library.measure_gap(*rows, row_bytes, height, furthest.buffer_info()[0])
    return Distances(sum_of_squares, furthest[:3].tolist(), furthest[3:].tolist())


def _is_packed(picture: NDArray[np.uint8]) -> bool:
    """Return whether each row is RGB bytes without gaps."""
    return picture.dtype == np.uint8 and picture.shape[2:] == (3,) and picture.strides[1:] == (3, 1)


@functools.cache
def _factors(matrix: str, full_range: bool) -> "array[int]":
    """Return the `Matrix` of pictures.c. The cache also keeps its memory alive."""
    red, blue = LUMA_SHARES[matrix]
    green = 1 - red - blue
    v_to_red, u_to_blue = 2 * (1 - red), 2 * (1 - blue)
    # swscale holds them in 1/65536 for the limited range, and works out the full range's from those.
    shares = (v_to_red, -v_to_red * red / green, -u_to_blue * blue / green, u_to_blue)
    of_chroma = [round(65536 * share * 255 / 224) for share in shares]
    luma, black = 65536 * 255 // 219, 16
    if full_range:
        of_chroma, luma, black = [int(factor * 224 / 255) for factor in of_chroma], 65536, 0
    return array("h", [(luma + 4) // 8, black, *((factor + 4) // 8 for factor in of_chroma)])
