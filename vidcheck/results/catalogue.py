"""Every finding code, defined once. `explain`, the reports and the docs all read this."""

import functools
import tomllib
from pathlib import Path

import msgspec

# Damage that no re-encode can undo.
FRAMES_GONE = frozenset({"missing", "unreadable", "no-video", "truncated", "corrupt-frames", "lost-keyframe"})


class Entry(msgspec.Struct, frozen=True):
    group: str
    meaning: str
    why: str
    advice: str


@functools.cache
def catalogue() -> dict[str, Entry]:
    groups = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {code: Entry(group, **texts) for group, codes in groups.items() for code, texts in codes.items()}


def meaning_of(code: str) -> str:
    """Empty for a code from a later release."""
    return catalogue()[code].meaning if code in catalogue() else ""
