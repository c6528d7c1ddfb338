"""The length, rate and size that a row states of its video, where a list names its fields."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any

from vidcheck.sources.lists.ranges import seconds_in
from vidcheck.sources.lists.reliance import reliance_of
from vidcheck.sources.lists.rows import Row, Stated, key_of

_QUANTITIES = {
    **dict.fromkeys(("num_frames", "n_frames", "nb_frames", "frame_count", "total_frames"), "frames"),
    **dict.fromkeys(("fps", "frame_rate"), "fps"),
    **dict.fromkeys(("duration", "duration_s", "duration_sec", "duration_seconds"), "seconds"),
    "height": "height",
    "width": "width",
}
# Alone, either might be a place in the video. Together with a rate they are OpenVid's totals.
_OPENVID_QUANTITIES = {"frame": "frames", "seconds": "seconds", "fps": "fps"}
_ISO_DURATION = re.compile(r"PT(?=\d)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?")  # as WebVid writes it
_COUNTS = ("frames", "height", "width")
# A count has no fraction, so 1,280 and 1.280 are thousands. But 720.000 is how a float is printed.
_IN_THOUSANDS = re.compile(r"(?!\d+\.000$)\d{1,3}(?:[,.'\s]\d{3})+")
_CLIP_WORDS = frozenset({"start", "end", "cut", "offset", "timestamp", "timestamps", "segment", "span"})
_CROP_WORDS = frozenset({"x", "y", "left", "top", "crop", "bbox", "box"})
CONVERSATION_KEYS = frozenset({"messages", "conversations", "conversation"})


def with_stated(row: Row, fields: Mapping[str, Any]) -> Row:
    """Return the row with the numbers that its top-level fields state, if it has just one video.

    Any row also says what else it relies on in its videos.
    """
    if row.paths:
        row = row._replace(stated=reliance_of(fields))
    if len(row.paths) != 1:
        return row
    if isinstance(size := fields.get("resolution"), dict):  # as Open-Sora-Plan writes it
        fields = {**size, **fields}
    quantities, may_be_clip = _layout(tuple(fields))
    numbers = {
        quantity: number
        for name, quantity in quantities
        if (number := number_in(fields[name], quantity)) is not None
    }
    if not numbers:
        return row
    return row._replace(
        stated=Stated(**{**(row.stated or Stated())._asdict(), "may_be_clip": may_be_clip, **numbers})
    )


def states_rate(names: tuple[str, ...]) -> bool:
    """Return whether an `fps` among these top-level fields is the video's own, and no rate to sample at."""
    return any(quantity == "fps" for _, quantity in _layout(names)[0])


@functools.lru_cache(maxsize=1024)
def _layout(names: tuple[str, ...]) -> tuple[list[tuple[str, str]], bool]:
    """Return each field that describes the video with its quantity, and whether the row may be of a clip."""
    keys = {name: key_of(name) for name in names}
    words = {word for key in keys.values() for word in key.split("_")}
    known = _QUANTITIES
    if _OPENVID_QUANTITIES.keys() <= set(keys.values()):
        known = _QUANTITIES | _OPENVID_QUANTITIES
    quantities = {name: known[key] for name, key in keys.items() if key in known}
    of_other_things: set[str] = set()
    # Beside a conversation, and where it stands alone, a rate says how to sample the video.
    if not CONVERSATION_KEYS.isdisjoint(keys.values()):
        of_other_things |= {"fps", "frames"}
    if set(quantities.values()) == {"fps"}:
        of_other_things.add("fps")
    if words & _CROP_WORDS:
        of_other_things |= {"height", "width"}
    own = [(name, quantity) for name, quantity in quantities.items() if quantity not in of_other_things]
    return own, bool(words & _CLIP_WORDS)


def number_in(value: Any, quantity: str) -> float | None:
    """Return a cell's number, also from `30000/1001` or `01:02.5`. None if it states nothing, as -1 does."""
    if quantity in _COUNTS and isinstance(value, str) and _IN_THOUSANDS.fullmatch(value.strip()):
        return float(re.sub(r"\D", "", value))
    if quantity == "seconds" and (iso := _ISO_DURATION.fullmatch(str(value).strip())):
        return seconds_in(":".join(iso.groups("0")))
    numerator, is_fraction, denominator = str(value).partition("/")
    try:
        number = seconds_in(numerator) / float(denominator) if is_fraction else seconds_in(numerator)
    except (ValueError, ZeroDivisionError):
        return None
    return number if 0 <= number < math.inf else None
