"""Is a re-encoded picture still its original?"""

from collections.abc import Mapping

import numpy as np

from vidcheck.checks.compare import pixels
from vidcheck.checks.compare.pixels import psnr_db
from vidcheck.media.conversion import Picture

# Two originals are told apart where a cell differs by this, which is above the encoder's noise.
_ENCODED_CELL_LEVELS = 6.0
# An encode may shift the typical cell's colour this far. A wrong matrix or range shifts it further.
_ENCODED_COLOUR_LEVELS = 3.0
_ENCODED_LUMA_DB = 30.0


def encoding_fault(encoded: Picture, own: Picture, neighbours: Mapping[int, Picture]) -> str | None:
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
    luma_db = psnr_db(pixels.luma_error(encoded, own))
    return f"is only {luma_db:.1f} dB from the original in brightness" if luma_db < _ENCODED_LUMA_DB else None
