"""Holds a build of the C routines to their slow twins. As a script, it takes the library's path."""

import itertools
import sys
from types import SimpleNamespace
from unittest import mock

import av
import numpy as np

from vidcheck.checks.compare import pixels
from vidcheck.media import conversion, native
from vidcheck.media.native import pictures
from vidcheck.media.tags import PictureTags

# Each width up to several vectors, and those around the ends of the first two blocks.
WIDTHS = [*range(16, 200, 2), *range(506, 520, 2), *range(1020, 1030, 2)]
COLOURS = list(itertools.product(pictures.LUMA_SHARES, (False, True)))


def laid_out(values, generator):
    """A copy with any alignment and stride, which ends where its memory does, so a read past it shows."""
    rows, row_bytes = len(values), values[0].size
    offset, stride = (
        int(generator.integers(64)),
        row_bytes + int(generator.integers(2) * generator.integers(70)),
    )
    memory = generator.integers(0, 256, offset + (rows - 1) * stride + row_bytes, np.uint8)
    copy = np.lib.stride_tricks.as_strided(memory[offset:], values.shape, (stride, *values.strides[1:]))
    copy[...] = values
    return copy


def noise(generator, shape):
    """Half of the time only black and white, which reach the clipping and swscale's overflow."""
    values = generator.integers(0, 256, shape, np.uint8)
    return values if generator.integers(2) else np.where(values < 128, 0, 255).astype(np.uint8)


def hold_conversion(width, generator):
    height, (matrix, full_range) = (
        2 * int(generator.integers(8, 12)),
        COLOURS[generator.integers(len(COLOURS))],
    )
    frame = av.VideoFrame.from_ndarray(noise(generator, (height * 3 // 2, width)), format="yuv420p")
    planes = [laid_out(plane.copy(), generator) for plane in conversion.planes_of(frame, np.uint8)]
    moved = SimpleNamespace(
        width=width,
        height=height,
        format=frame.format,
        planes=[
            SimpleNamespace(buffer_ptr=plane.ctypes.data, line_size=plane.strides[0]) for plane in planes
        ],
    )
    way = conversion.Conversion(conversion.DALI_UPSAMPLING, matrix, full_range)
    expected = conversion._run_swscale(frame, PictureTags(), way)
    assert np.array_equal(pictures.convert_yuv420(moved, matrix, full_range), expected), (width, height, way)
    assert np.array_equal(conversion._convert_in_c(frame, PictureTags(), way), expected)


def hold_gap(width, generator):
    expected = noise(generator, (int(generator.integers(1, 6)), width, 3))
    # One value that strays has to show in its own channel, wherever it lies.
    picture = expected.copy() if generator.integers(3) else noise(generator, expected.shape)
    picture.flat[generator.choice([0, -1, generator.integers(picture.size)])] ^= generator.integers(
        1, 256, None, np.uint8
    )
    squares, below, above = pictures.measure_gap(laid_out(picture, generator), laid_out(expected, generator))
    assert (squares / picture.size, below, above) == pixels._gap_in_numpy(picture, expected), width


def hold_both(library):
    generator = np.random.default_rng(0)
    with mock.patch.object(native, "library", lambda: library):
        for width in WIDTHS:
            hold_conversion(width, generator)
        for width in [*range(1, 400), *range(1020, 1030)]:
            hold_gap(width, generator)
        black = np.zeros((1200, 2000, 3), np.uint8)  # whose sum needs more than 32 bits
        assert pictures.measure_gap(black, black + 255) == (255**2 * black.size, [255] * 3, [0] * 3)


if __name__ == "__main__":
    hold_both(native.load(sys.argv[1]))
