"""Name each way in which a conversion departs from what the file's tags ask for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.media.conversion import Conversion
from vidcheck.media.tags import AS_STORED
from vidcheck.results.records import Severity


class AppearanceWarning(NamedTuple):
    """A way in which right frames look different. It is an error only if no one could want that look."""

    code: str
    message: str
    cause: str | None = None
    severity: Severity = "warning"


def appearance_warnings(frame: ReferenceFrame, fitted: Conversion) -> Iterator[AppearanceWarning]:
    """Yield a warning for each departure from the tags. One of colour counts only if this frame shows it."""
    tags = frame.tags
    stated_range, taken_range = ("full", "limited") if tags.full_range else ("limited", "full")
    plain = fitted.as_tagged(tags)
    if tags.is_grey_tagged_limited:
        plain = plain._replace(full_range=None)  # either range is a fair reading
    departures = {
        "wrong-matrix": (
            plain._replace(matrix=None),
            f"it converts with {fitted.matrix} and the file is {tags.matrix}",
        ),
        "wrong-range": (plain._replace(full_range=None), f"it takes {stated_range} range for {taken_range}"),
        "tone-mapped": (plain._replace(tone_mapped=False), "it maps the colours to BT.709"),
        "channels-swapped": (plain._replace(red_blue_swapped=False), "it gives BGR, not RGB"),
    }
    for code, (faithful, text) in departures.items():
        if faithful != plain:
            error, max_error = pixels.errors(frame.convert(faithful), frame.render(fitted)[0])
            if max_error > tolerances.TWO_LEVELS.reach:
                message = f"the frames are right, but {text} ({pixels.psnr_db(error):.1f} dB apart)"
                yield AppearanceWarning(code, message, "hdr" if tags.is_hdr else None)
    # Black stays black under any tone mapping, so it does not show that there was none.
    if tags.is_hdr and not fitted.tone_mapped and frame.render(fitted)[0].max() > tolerances.BLACK_LEVELS:
        message = "the frames are right, but it does not tone-map HDR, so they look washed out"
        yield AppearanceWarning("washed-out", message, "hdr")
    if fitted.orientation != tags.orientation:
        message = f"it gives the frames {fitted.orientation}, and a player shows them {tags.orientation}"
        if fitted.orientation == AS_STORED:
            yield AppearanceWarning("rotation-ignored", message, "rotation")
        elif _shows_wrong_turn(frame, fitted):
            yield AppearanceWarning("wrong-rotation", message, "rotation", "error")
    if fitted.size:
        message = "it gives {1}x{0} and the video is {3}x{2}".format(
            *fitted.size, frame.decoded.height, frame.decoded.width
        )
        yield AppearanceWarning("resized", message)


def _shows_wrong_turn(frame: ReferenceFrame, fitted: Conversion) -> bool:
    """Return whether the frame would look otherwise both as stored and as tagged. A blank one would not."""
    picture = frame.render(fitted)[0]
    return not any(
        np.array_equal(picture, frame.convert(fitted._replace(orientation=orientation)))
        for orientation in (AS_STORED, frame.tags.orientation)
    )
