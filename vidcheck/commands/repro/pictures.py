"""The numbered test pictures of a twin."""

import functools

import numpy as np

from vidcheck.media.conversion import Picture

# Each digit's 5 rows of 3 dots, one octal digit for a row.
_GLYPHS = (0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71111, 0o75757, 0o75717)
_DIGITS = 5
_ROWS, _COLUMNS = 15, 1 + 4 * _DIGITS
# Strong colours show a wrong matrix or range.
_BARS = ((200, 30, 30), (30, 200, 30), (30, 30, 200), (200, 200, 30), (30, 200, 200), (200, 30, 200))


def numbered_picture(number: int, width: int, height: int) -> Picture:
    """Return colour bars, the number in digits, and a block that moves on with each number."""
    cells = np.full((_ROWS, _COLUMNS, 3), 60, np.uint8)
    cells[:5] = [_BARS[column * len(_BARS) // _COLUMNS] for column in range(_COLUMNS)]
    for place, digit in enumerate(f"{number:0{_DIGITS}}"[-_DIGITS:]):
        dots = np.array([dot == "1" for dot in f"{_GLYPHS[int(digit)]:015b}"]).reshape(5, 3)
        cells[6:11, 1 + 4 * place : 4 + 4 * place][dots] = 230
    cells[12:, number % _COLUMNS] = (240, 140, 20)
    return cells.take(_cell_of_each(height, _ROWS), 0).take(_cell_of_each(width, _COLUMNS), 1)


@functools.cache
def _cell_of_each(pixels: int, cells: int) -> list[int]:
    return [pixel * cells // pixels for pixel in range(pixels)]
