"""Does the output show, at each index, the frame that the original showed there?"""

import contextlib
import itertools
from collections.abc import Generator

import numpy as np

from vidcheck.compare import pixels
from vidcheck.compare.encodes import encoding_fault
from vidcheck.media.conversion import Conversion, Picture, convert
from vidcheck.media.reference import Video
from vidcheck.media.tags import read_tags
from vidcheck.traits.fix_plans import shown_size


class UnlikeError(Exception):
    """Says where the two part."""


def shown_pictures(video: Video) -> Generator[Picture, None, None]:
    """As a player shows them, all at the first one's size."""
    scan = video.scan
    width, height = shown_size(scan)
    conversion = Conversion("accurate-bilinear", orientation=scan.tags.orientation, size=(height, width))
    with contextlib.closing(video.decode().frames) as frames:
        for frame in frames:
            yield convert(frame, read_tags(frame, scan.tags.orientation), conversion)


def worst_psnr_db(
    originals: Generator[Picture, None, None], outputs: Generator[Picture, None, None], lossless: bool
) -> float | None:
    """None if every frame is identical. Raises UnlikeError."""
    worst_error = 0.0
    with contextlib.closing(originals), contextlib.closing(outputs):
        before, own = None, next(originals, None)
        for index, (after, output) in enumerate(
            zip(itertools.chain(originals, [None]), outputs, strict=False)
        ):
            assert own is not None
            if max(abs(np.subtract(own.shape, output.shape))) > 1:
                raise UnlikeError("it is {1}x{0}, and the original {4}x{3}".format(*output.shape, *own.shape))
            # An odd edge is cut off.
            common = slice(min(len(own), len(output))), slice(min(own.shape[1], output.shape[1]))
            neighbours = {-1: before, 1: after}
            error = pixels.errors(own[common], output[common])[0]
            if error and lossless:
                raise UnlikeError(f"index {index} is not the original's picture")
            others = {index + step: other[common] for step, other in neighbours.items() if other is not None}
            if error and (fault := encoding_fault(output[common], own[common], others)):
                raise UnlikeError(f"index {index} {fault}")
            worst_error = max(worst_error, error)
            before, own = own, after
    return pixels.recorded_psnr_db(worst_error)
