"""Whether a source is a pattern, and which paths it matches."""

import fnmatch
import glob
import os
import re
from collections.abc import Sequence
from urllib.parse import unquote

from vidcheck.sources.addresses import located
from vidcheck.sources.storage.urls import is_http

ANY_DEPTH = "**"

# As yt-dlp names its files. Digits and ranges, as in `take [1-3].mp4`, are still a pattern.
_TAG = re.compile(r" \[(?![!^]|(\w-\w|\d)+\])[^]/]*\]")


def is_pattern(name: str) -> bool:
    """Return whether a path, or a URL without its query, has wildcards. `title [id].mp4` has none."""
    if is_http(name):
        return "*" in name
    name = _TAG.sub("", name)
    return glob.escape(name) != name


def with_tags_escaped(pattern: str) -> str:
    """Return the pattern for fnmatch or glob, so that `[id]` in `* [id].mp4` stands for itself."""
    return _TAG.sub(lambda tag: glob.escape(tag[0]), pattern)


def split_pattern(pattern: str, working_dir: str = "/") -> tuple[str, list[str]]:
    """Return the folder where a search starts, with its slash, and the parts of the pattern below it."""
    folder, parts = "", pattern.split("/")
    while len(parts) > 1:
        is_host = folder.endswith("://")  # its brackets hold an IPv6 address
        if (
            is_pattern(parts[0])
            and not is_host
            and not os.path.isdir(os.path.join(working_dir, folder + parts[0]))
        ):
            break
        folder += parts.pop(0) + "/"
    return folder, parts


def local_matches(pattern: str, working_dir: str) -> list[str]:
    """Return the absolute paths of the files and folders that match, in order."""
    folder, parts = split_pattern(pattern, working_dir)
    top, below = located(working_dir, folder), with_tags_escaped("/".join(parts))
    return sorted(located(top, path) for path in glob.iglob(below, root_dir=top, recursive=True))


def matches(names: Sequence[str], parts: Sequence[str]) -> bool:
    """Return whether a file's path matches a pattern. Both are cut at their slashes."""
    if not names or not parts:
        return not names and not parts
    if parts[0] == ANY_DEPTH:
        return len(parts) == 1 or matches(names, parts[1:]) or matches(names[1:], parts)
    return _fits(names[0], parts[0]) and matches(names[1:], parts[1:])


def may_match_below(names: Sequence[str], parts: Sequence[str]) -> bool:
    """Return whether a file below this folder could match a pattern. Both are cut at their slashes."""
    for name, part in zip(names, parts, strict=False):
        if part == ANY_DEPTH:
            return True
        if not _fits(name, part):
            return False
    return len(names) < len(parts)


def _fits(name: str, part: str) -> bool:
    """Return whether a name, with or without its percent escapes, is this part or matches it."""
    return any(
        text == part or fnmatch.fnmatchcase(text, with_tags_escaped(part)) for text in (name, unquote(name))
    )
