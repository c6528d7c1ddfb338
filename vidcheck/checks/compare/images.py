"""Is a decoded PNG or JPEG the reference's picture?"""

import numpy as np

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.media.conversion import Conversion, Picture

CONVERSION = Conversion("accurate-bilinear")  # the nearest to libjpeg's


def is_same_image(reference: ReferenceFrame, decoded: Picture, max_error: int) -> bool:
    if max_error <= tolerances.ONE_LEVEL.reach:
        return True
    expected = reference.render(CONVERSION)[0]
    gaps = pixels.block_errors(reference.render(Conversion("nearest"))[0], expected)
    # An edge's chroma reaches into the blocks beside it.
    gaps = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 1, mode="edge"), (3, 3)).max(axis=(2, 3))
    excess = pixels.block_errors(expected, decoded) - tolerances.IMAGE_UPSAMPLING_GAPS * gaps
    return bool(excess.max() <= tolerances.IMAGE_BLOCK_LEVELS)
