"""Name each way in which a conversion departs from what the file's tags ask for."""

from collections.abc import Iterator
from typing import NamedTuple

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.media.conversion import Conversion


class AppearanceWarning(NamedTuple):
    """A way in which right frames look different."""

    code: str
    message: str
    cause: str | None = None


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
    if fitted.orientation != tags.orientation:
        message = f"it gives the frames {fitted.orientation}, and a player shows them {tags.orientation}"
        yield AppearanceWarning("rotation-ignored", message, "rotation")
    if fitted.size:
        message = "it gives {1}x{0} and the video is {3}x{2}".format(
            *fitted.size, frame.decoded.height, frame.decoded.width
        )
        yield AppearanceWarning("resized", message)
