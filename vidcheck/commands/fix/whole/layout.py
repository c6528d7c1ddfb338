"""Where things stand in a destination, and where vidcheck keeps its own files for it."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import xxhash

from vidcheck.results.journal import journal_beside
from vidcheck.sources.addresses import Address, is_archive_name, name_under
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.storage.urls import is_http, is_url, name_of

LEFT_OUT, GOOD_EPISODES, PIPED_LIST = "left-out.tsv", "good-episodes.json", "list.txt"

_OUTSIDE = "outside"
_OWN_PREFIX = ".vidcheck-"
_MAX_KEPT_CHARACTERS = 50  # of a name that gets a digest too. Each may take four of the 255 bytes


@dataclass(frozen=True)
class Layout:
    dest_dir: Path
    work_dir: Path  # for the mended files and their receipts
    root: str  # of the corpus
    new_address_of: Callable[[str], str | None] = lambda _: None  # of a file that changes its name

    @classmethod
    def of(cls, dest_dir: Path, root: str) -> "Layout":
        """Work beside the destination, since a reader of class folders takes any folder in it for a class.

        A mount may be all that outlasts a container, and its parent is often read-only.
        """
        dest_dir = Path(os.path.abspath(dest_dir))
        inside = cls(dest_dir, dest_dir / f"{_OWN_PREFIX}work", root)
        beside = cls(dest_dir, journal_beside(dest_dir).parent, root)
        if inside.journal.exists():
            return inside
        if not dest_dir.is_dir() or os.access(beside.work_dir, os.W_OK):
            return beside
        return inside if os.path.ismount(dest_dir) or not os.access(dest_dir.parent, os.W_OK) else beside

    @property
    def works_inside(self) -> bool:
        """Whether the work folder is in the destination, and so must go when the corpus is complete."""
        return self.work_dir.parent == self.dest_dir

    @property
    def journal(self) -> Path:
        if self.works_inside:
            return self.dest_dir / f"{_OWN_PREFIX}journal"
        return journal_beside(self.dest_dir)

    def is_own(self, name: str) -> bool:
        """Return whether a name in the destination is one of vidcheck's working files."""
        return self.works_inside and name.startswith(_OWN_PREFIX)

    def set_aside_path(self, name: str) -> Path:
        """Return a new path, which no reader of the corpus looks at, for a file that must leave it."""
        moment = time.time_ns()
        if self.works_inside:
            return self.dest_dir / f"{_OWN_PREFIX}set-aside-{moment}-{_short_name(name)}.old"
        path = self.work_dir / "set-aside" / name
        return path.with_name(f"{moment}-{_short_name(name)}") if os.path.lexists(path) else path

    def name_of(self, base: str) -> str:
        """Return the name in the destination of the corpus's file at this address."""
        base = self.new_address_of(base) or base
        if (name := self.name_below_root(base)) is not None:
            return name
        if not Address(base).is_remote:
            return f"{_OUTSIDE}{base}"
        own_name = _short_name(name_of(base))
        is_programs_name = name_of(base) != base or "." not in own_name
        if is_programs_name and not is_video_name(own_name) and not is_archive_name(own_name):
            own_name += ".mp4"  # or a check of the folder would pass it over
        return f"{_OUTSIDE}/{xxhash.xxh3_64_hexdigest(os.fsencode(base))}-{own_name}"

    def folder_name_of(self, folder: str) -> str:
        """Return the name in the destination of a folder of the corpus. The root's own is empty."""
        if folder.rstrip("/") == self.root.rstrip("/"):
            return ""
        name = self.name_below_root(folder.rstrip("/"))
        if name is not None:
            return name
        return "" if Address(folder).is_remote else f"{_OUTSIDE}{folder}"

    def holds(self, folder: str) -> bool:
        """Return whether a folder is the root, or lies below it."""
        return folder.rstrip("/") == self.root.rstrip("/") or bool(self.name_below_root(folder.rstrip("/")))

    def name_below_root(self, address: str) -> str | None:
        """Return an address's path from the root, if it has one that a file can bear."""
        name = name_under(self.root, address)
        if is_url(name) or name_of(address) != address:
            return None
        if is_http(address):
            name = unquote(name, errors="surrogateescape")
        if "\0" in name or not {"", ".", ".."}.isdisjoint(name.split("/")):
            return None
        return name


def _short_name(path: str) -> str:
    return os.path.basename(path)[-_MAX_KEPT_CHARACTERS:]
