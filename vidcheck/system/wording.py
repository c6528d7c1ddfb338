"""Small pieces of the sentences in findings."""

import difflib
from collections.abc import Iterable, Sequence


def count_of(number: int, singular: str, plural: str | None = None) -> str:
    if number == 1:
        return f"{number:,} {singular}"
    return f"{number:,} {plural or singular + 's'}"


def first_few(items: Sequence[object], limit: int = 8) -> str:
    """Join the first items with commas, and end in an ellipsis if there are more."""
    return ", ".join(map(str, items[:limit])) + (", …" if len(items) > limit else "")


def codec_name(codec: str) -> str:
    """Return FFmpeg's name for a codec as people write it."""
    names = {"h264": "H.264", "h263": "H.263", "mpeg4": "MPEG-4", "mpeg2video": "MPEG-2", "prores": "ProRes"}
    return names.get(codec, codec.upper())


def ran_elsewhere(names: Sequence[str], python: str) -> str:
    return (
        f"{', '.join(names)} ran in the active environment ({python}), which has what vidcheck's own lacks."
    )


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence to append that suggests the nearest choice, or "" if none is near."""
    return "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(word, list(choices), 1))


def describe_rate(per_second: float | None) -> str:
    """Return a measured rate to two digits, since a third would be noise."""
    return "-" if per_second is None else f"{float(f'{per_second:.2g}'):,.10g}"
