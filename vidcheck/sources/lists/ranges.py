"""The start and end of a clip, where a list names its fields."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.rows import Row, key_of

NESTED_KEYS = ("video_{}",)
# Not Kinetics' time_start and time_end, which are times in the video that the clip was cut from.
COLUMNS = (
    *NESTED_KEYS,
    "{}",
    "{}_time",
    "{}_s",
    "{}_sec",
    "{}_secs",
    "{}_seconds",
    "{}_timestamp",
    "clip_{}",
)

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:\.\d*)?)")


class RangeKeys(NamedTuple):
    start: str | None
    end: str | None


def range_keys(names: Iterable[str], patterns: tuple[str, ...]) -> RangeKeys | None:
    by_key = {key_of(name): name for name in names}
    for pattern in patterns if "youtube_id" not in by_key else NESTED_KEYS:
        keys = RangeKeys(*(by_key.get(pattern.format(side)) for side in ("start", "end")))
        if all(keys) or (any(keys) and pattern in NESTED_KEYS):
            return keys
    return None


def with_range(row: Row, paths: Iterable[Address], fields: Mapping[str, Any], keys: RangeKeys) -> Row:
    """Return the row with the range in these fields, or as unread if that makes no sense."""
    if all(fields.get(key or "") in (None, "") for key in keys):
        return row
    try:
        start, end = (max(0.0, _seconds(key, fields.get(key))) if key else 0.0 for key in keys)
    except ValueError as error:
        return row._replace(unread=str(error))
    if end and start > end:
        return row._replace(unread=f"its range, from {start:g} to {end:g}, ends before it starts")
    return row._replace(ranges=(*row.ranges, *((path, start, end) for path in paths)))


def seconds_in(text: str) -> float:
    """Return the number in a cell, which may have a decimal comma or be `01:02.5`. Raises ValueError."""
    text = text.strip().replace(",", ".")
    if clock := _CLOCK.fullmatch(text):
        return sum(float(part or 0) * unit for part, unit in zip(clock.groups(), (3600, 60, 1), strict=True))
    return float(text)


def _seconds(key: str, value: Any) -> float:
    text = "" if value is None else str(value).strip()
    try:
        seconds = seconds_in(text or "0")
    except ValueError:
        raise ValueError(
            f"its {key}, {value!r}, is no time in seconds; --list-format labels ignores it"
        ) from None
    return 0.0 if math.isnan(seconds) else seconds
