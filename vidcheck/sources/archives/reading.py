"""Reach an archive's videos, in order or by name."""

import contextlib
from collections.abc import Callable, Generator
from dataclasses import dataclass

from vidcheck.errors import BadFileError
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.archives.parquet import parquet_entries
from vidcheck.sources.archives.tar import tar_entries
from vidcheck.sources.places import Place
from vidcheck.sources.urls import name_of


def is_parquet(address: str) -> bool:
    return name_of(address).lower().endswith(".parquet")


def entries_of(place: Place, first: str | None = None) -> Generator[Entry, None, None]:
    """It may leave out those before `first`. Raises BadFileError, OverLimitError or OSError."""
    return parquet_entries(place, first) if is_parquet(place.address) else tar_entries(place)


@dataclass
class _Cursor:
    """Videos are mostly asked for in their order, so a process goes on from where it last was."""

    place: Place | None = None
    entries: Generator[Entry, None, None] | None = None


_cursor = _Cursor()


def entry_named(place: Place, name: str, on_progress: Callable[[], None]) -> Entry:
    def search() -> Entry:
        for entry in _cursor.entries or ():
            on_progress()
            if entry.name == name:
                return entry
        raise BadFileError("missing", "the archive has no such video")

    place.stamp()
    if _cursor.place == place:
        # It may lie further back, or the connection have been idle for too long.
        with contextlib.suppress(BadFileError, OSError):
            return search()
    _cursor.place, _cursor.entries = place, entries_of(place, name)
    return search()
