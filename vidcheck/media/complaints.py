"""Which of FFmpeg's errors mean that pictures are spoiled or lost: all but a few that are known not to."""

from collections.abc import Iterable

# The pictures are whole despite these. tests/media/test_damage.py brings each about, and compares them.
HARMLESS = (
    # H.264: after a cut at a keyframe that is not IDR, the list of held frames is out of step for a moment.
    "mmco: unref short failure",
    "number of reference frames",
    # H.264: the header's last part, which only says how to show the pictures, is cut short.
    "Overread VUI",
    # H.264: a message beside the picture is malformed, or comes before the header that it names.
    "SEI type",
    "referenced in buffering period",
    # AV1: metadata of a kind that is newer than the decoder.
    "Unknown Metadata OBU type",
    # MJPEG: a segment with the maker's own data states a wrong length.
    "unable to decode APP fields",
    "app: invalid len",
)


def first_harmful(lines: Iterable[str]) -> str | None:
    """Return the first of these lines of FFmpeg's error log that is not known to be harmless."""
    for line in lines:
        if line.strip() and not any(mark in line for mark in HARMLESS):
            return line.strip()
    return None
