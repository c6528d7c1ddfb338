"""Find the videos under a folder."""

import os
from collections.abc import Iterator

from vidcheck.sources.storage.endings import VIDEO_ENDINGS
from vidcheck.sources.storage.urls import file_names

# A version control's own store. git-annex keeps a second name for each video in it.
TOOL_FOLDERS = frozenset({".git", ".hg", ".svn", ".dvc"})


def is_video_name(name: str) -> bool:
    if "?" in name:
        return any(map(_has_video_ending, file_names(name)))
    return _has_video_ending(name)


def _has_video_ending(name: str) -> bool:
    return name[name.rfind(".") :].lower() in VIDEO_ENDINGS


def is_apple_double(path: str) -> bool:
    """Return whether this is one of the `._` files in which macOS keeps another file's attributes."""
    return path.rpartition("/")[2].startswith("._")


def is_frame_name(name: str) -> bool:
    return name.lower().endswith((".png", ".jpg", ".jpeg")) and not name.startswith(".")


def walk(folder: str) -> Iterator[tuple[str, list[str] | None]]:
    """Yield each folder with the names of its other entries, or None if it cannot be listed.

    Links to folders are followed, except back to a folder that we are already in. A tool's own is not seen.
    """
    pending: list[tuple[str, frozenset[tuple[int, int]]]] = [(folder, frozenset())]
    while pending:
        path, ancestors = pending.pop()
        names: list[str] = []
        subfolders: list[str] = []
        try:
            facts = os.stat(path)
            if (identity := (facts.st_dev, facts.st_ino)) in ancestors:
                continue
            with os.scandir(path) as entries:
                for entry in entries:
                    if entry.name not in TOOL_FOLDERS:
                        (subfolders if _is_folder(entry) else names).append(entry.name)
        except OSError:
            yield path, None
            continue
        yield path, sorted(names)
        pending += [
            (os.path.join(path, name), ancestors | {identity}) for name in sorted(subfolders, reverse=True)
        ]


def videos_under(top: str) -> Iterator[str]:
    for folder, names in walk(top):
        for name in names or ():
            if is_video_name(name) and not is_apple_double(name):
                yield f"{folder}/{name}"


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link loop
        return False
