"""Every finding code, defined once. `explain`, the reports and the docs all read this."""

import functools
import re
import tomllib
from enum import StrEnum
from pathlib import Path

import msgspec

# The cause of a fault that a later release of the loader does not have.
LOADER_RELEASE = "loader-release"
STILL_PICTURE = "still-picture"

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


class Group(StrEnum):
    """The groups of the catalogue that give their codes a meaning."""

    DAMAGE = "Damage"
    SOUND = "Sound"
    REQUIREMENTS = "Requirements"
    LISTS = "Lists"
    LEROBOT = "LeRobot datasets"
    MACHINE = "The machine"
    NOT_CHECKED = "Not checked"


class Entry(msgspec.Struct, frozen=True):
    """What the catalogue says of one finding code."""

    group: str
    meaning: str
    why: str
    advice: str
    prevention: str = ""  # when encoding


@functools.cache
def catalogue() -> dict[str, Entry]:
    groups = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {code: Entry(group, **texts) for group, codes in groups.items() for code, texts in codes.items()}


def group_of(code: str | None) -> str | None:
    """Return the title of a code's group, or None for a code from a later release."""
    entry = catalogue().get(code or "")
    return entry.group if entry else None


def is_damage(code: str | None) -> bool:
    """Return whether a code or a cause names damage, which no re-encode can undo."""
    return group_of(code) == Group.DAMAGE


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
