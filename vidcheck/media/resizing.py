"""Resize an RGB picture as OpenCV, Pillow and torch do. Each way is a weight for each pair of pixels."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]
Weights = Callable[[int, int], Values]  # given the old and the new length: a row for each new pixel


def _triangle(distance: Values) -> Values:
    return np.maximum(0, 1 - abs(distance))


def _cubic(sharpness: float, distance: Values) -> Values:
    x = abs(distance)
    near, far = ((sharpness + 2) * x - sharpness - 3) * x * x + 1, sharpness * (((x - 5) * x + 8) * x - 4)
    return np.where(x < 1, near, far * (x < 2))


def _lanczos(lobes: int, distance: Values) -> Values:
    return np.where(abs(distance) < lobes, np.sinc(distance) * np.sinc(distance / lobes), 0)


def _centres(old: int, new: int) -> Values:
    return (np.arange(new, dtype=np.float64)[:, None] + 0.5) * old / new - 0.5


def _sampled(kernel: Callable[[Values], Values], centres: Callable[[int, int], Values] = _centres) -> Weights:
    """Return the weights of a kernel without antialiasing. Past an edge, its last pixel is repeated."""

    def weights(old: int, new: int) -> Values:
        taps = np.floor(centres(old, new)) + np.arange(-3, 5)
        rows = np.zeros((new, old))
        np.add.at(
            rows,
            (np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)),
            kernel(taps - centres(old, new)),
        )
        return rows

    return weights


def _antialiased(kernel: Callable[[Values], Values]) -> Weights:
    return lambda old, new: kernel((np.arange(old) - _centres(old, new)) / max(1, old / new))


def _picked(position: Callable[[Values, int, int], Values]) -> Weights:
    return lambda old, new: (
        1.0 * (np.arange(old) == position(np.arange(new) * 1.0, old, new).astype(int)[:, None])
    )


def _area(old: int, new: int) -> Values:
    return np.clip((old / new + 1) / 2 - abs(np.arange(old) - _centres(old, new)), 0, min(1, old / new))


# The names are stored in records. The nearest ones differ only where a pixel falls exactly between two.
RESIZERS: dict[str, Weights] = {
    "bilinear": _sampled(_triangle),
    "antialiased bilinear": _antialiased(_triangle),
    "bicubic": _sampled(functools.partial(_cubic, -0.75)),
    "antialiased bicubic": _antialiased(functools.partial(_cubic, -0.5)),
    "8-bit bicubic": _sampled(functools.partial(_cubic, -0.75)),
    "unrounded antialiased bicubic": _antialiased(functools.partial(_cubic, -0.5)),
    "Lanczos": _sampled(functools.partial(_lanczos, 4)),
    "antialiased Lanczos": _antialiased(functools.partial(_lanczos, 3)),
    "corner-aligned bilinear": _sampled(_triangle, lambda old, new: np.linspace(0, old - 1, new)[:, None]),
    "area": _area,
    "adaptive area": lambda old, new: 1.0 * (_area(old, new) > 1e-9),
    "nearest": _picked(lambda i, old, new: i * old // new),
    "OpenCV's nearest": _picked(lambda i, old, new: i * (1 / (new / old))),
    "torch's nearest": _picked(lambda i, old, new: np.multiply(i, old / new, dtype=np.float32)),
    "centred nearest": _picked(lambda i, old, new: (i + 0.5) * old // new),
    "Pillow's nearest": _picked(lambda i, old, new: np.where(i, old / new, old / new / 2).cumsum()),
    "corner-aligned nearest": _picked(lambda i, old, new: np.linspace(0, old - 1, new)),
}
# Pillow, and torch on bytes, go back to 8 bits between the two passes, which clips what a sharpening filter
# overshoots. torchvision's first interface resizes in floats, and does not.
_ROUNDED_BETWEEN_PASSES = (
    "antialiased bilinear",
    "antialiased bicubic",
    "antialiased Lanczos",
    "8-bit bicubic",
)


_PIXELS_PER_BLOCK = 32


class _Block(NamedTuple):
    """The weights of some neighbouring new pixels, for the few old ones that they draw on."""

    old_pixels: slice
    weights: NDArray[np.float32]


def resize(picture: NDArray[np.uint8], name: str, shape: tuple[int, int]) -> NDArray[np.uint8]:
    across = _resize_first_axis(picture.swapaxes(0, 1), name, shape[1])
    if name in _ROUNDED_BETWEEN_PASSES:
        across = np.rint(across).clip(0, 255)
    resized = _resize_first_axis(across.swapaxes(0, 1), name, shape[0])
    return np.rint(resized).clip(0, 255).astype(np.uint8)


def _resize_first_axis(values: NDArray[Any], name: str, new: int) -> NDArray[np.float32]:
    lines = np.ascontiguousarray(values).reshape(len(values), -1)
    blocks = [block.weights @ lines[block.old_pixels] for block in _blocks(name, len(values), new)]
    return np.concatenate(blocks).reshape(new, *values.shape[1:])


@functools.lru_cache(maxsize=8)
def _blocks(name: str, old: int, new: int) -> list[_Block]:
    """Return the weights without most of their zeros, which would be nearly all of the work."""
    weights = RESIZERS[name](old, new)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    blocks = []
    for rows in np.split(weights, range(_PIXELS_PER_BLOCK, new, _PIXELS_PER_BLOCK)):
        used = np.flatnonzero(rows.any(axis=0))
        old_pixels = slice(used[0], used[-1] + 1)
        blocks.append(_Block(old_pixels, rows[:, old_pixels].copy()))
    return blocks
