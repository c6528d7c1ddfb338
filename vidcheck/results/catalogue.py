"""Every finding code, defined once. `explain`, the reports and the docs all read this."""

import functools
import re
import tomllib
from pathlib import Path

import msgspec

from vidcheck.results.records import Finding
from vidcheck.system.placeholder_files import LFS_POINTER

# Damage that no re-encode can undo.
FRAMES_GONE = frozenset({"missing", "unreadable", "no-video", "truncated", "corrupt-frames", "lost-keyframe"})

# The cause of a fault that a later release of the loader does not have.
LOADER_RELEASE = "loader-release"

# Stored records are known by this exact text, so it must not change.
NO_PERMISSION = "no permission to read it"

# What a loader did with a video, and then the two things that can be said of it besides.
OUTCOME_MEANINGS = {
    "agrees": "It gave the right frame every time.",
    "differs": "It gave a wrong frame, or the wrong number of frames.",
    "hang": "It did not return from a call.",
    "crash": "Its process died.",
    "error": "It raised an exception.",
    "unsupported": "It lacks the video's codec or format.",
    "unavailable": "It could not be tried here.",
    "warning": "Something less than a wrong frame was seen, such as other colours.",
    "predicted": "It is expected to fail, judging by the file's packets. That was not seen to happen.",
}


def is_lost_data(finding: Finding) -> bool:
    """Return whether a finding means that frames are gone, and not only that the file is out of reach."""
    # A record tells these two from other `unreadable` files by nothing but its message.
    return finding.code in FRAMES_GONE and finding.message not in (NO_PERMISSION, LFS_POINTER)


class Entry(msgspec.Struct, frozen=True):
    group: str
    meaning: str
    why: str
    advice: str
    prevention: str = ""  # when encoding


@functools.cache
def catalogue() -> dict[str, Entry]:
    groups = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {code: Entry(group, **texts) for group, codes in groups.items() for code, texts in codes.items()}


def meaning_of(code: str) -> str:
    """Return what a finding's code means, or "" for a code from a later release."""
    return catalogue()[code].meaning if code in catalogue() else ""


@functools.cache
def glossary() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("glossary.toml").read_text(encoding="utf-8"))


def terms_in(text: str) -> list[str]:
    """Return the glossary's terms that a text uses, but for two that every reader of a finding has met."""
    found = (term for term in glossary() if re.search(rf"\b{re.escape(term)}s?\b", text, re.IGNORECASE))
    return [term for term in found if term not in ("loader", "index")]
