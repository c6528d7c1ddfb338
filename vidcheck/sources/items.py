"""One thing to check. A new place where items are stored is a new subclass."""

import contextlib
import os
from typing import ClassVar, NamedTuple

import msgspec

from vidcheck.results.settings import Kind
from vidcheck.sources.expectations import Expectation
from vidcheck.sources.folders import is_frame_name


class Stamp(NamedTuple):
    """What shows, without reading an item, whether it is still the one of a record."""

    changed_at_ns: int
    bytes: int | None = None
    mtime_ns: int | None = None
    frame_names: frozenset[str] | None = None


class Item(msgspec.Struct, frozen=True, kw_only=True):
    kind: ClassVar[Kind]  # says who checks it
    key: str  # its `path` in the record
    expectation: Expectation | None = None  # of the list that names it

    def stamp(self) -> Stamp:
        """Raises OSError."""
        raise NotImplementedError

    def made_local(self) -> contextlib.AbstractContextManager[str]:
        """An absolute path from which every loader and the reference read the same bytes."""
        raise NotImplementedError


class LocalItem(Item, frozen=True, kw_only=True):
    location: str  # absolute

    def made_local(self) -> contextlib.AbstractContextManager[str]:
        return contextlib.nullcontext(self.location)


class VideoFile(LocalItem, frozen=True):
    kind = "video"

    def stamp(self) -> Stamp:
        facts = os.stat(self.location)
        return Stamp(facts.st_ctime_ns, facts.st_size, facts.st_mtime_ns)


class FrameFolder(LocalItem, frozen=True):
    kind = "frame-folder"

    def stamp(self) -> Stamp:
        with os.scandir(self.location) as entries:
            changes = {entry.name: entry.stat().st_ctime_ns for entry in entries if is_frame_name(entry.name)}
        return Stamp(max(changes.values(), default=0), frame_names=frozenset(changes))
