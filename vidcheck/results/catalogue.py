"""Every finding code, defined once. `explain`, the reports and the docs all read this."""

import functools
import tomllib
from pathlib import Path

import msgspec

from vidcheck.results.records import Finding

# Damage that no re-encode can undo.
FRAMES_GONE = frozenset({"missing", "unreadable", "no-video", "truncated", "corrupt-frames", "lost-keyframe"})


def is_lost_data(finding: Finding) -> bool:
    """A file that only cannot be reached yet has lost nothing."""
    return finding.code in FRAMES_GONE and not any(
        mark in finding.message for mark in ("no permission", "git lfs")
    )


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
