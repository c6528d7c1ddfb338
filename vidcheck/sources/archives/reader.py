"""Reach the videos of archives by name, at the cost of one pass if they are asked for in their order."""

import contextlib
from collections.abc import Callable, Generator, Iterator

from vidcheck.errors import BadFileError
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.archives.formats import archive_format
from vidcheck.sources.storage.stored_files import StoredFile


class ArchiveReader:
    """Remembers where in an archive it last was. It serves one thread."""

    def __init__(self) -> None:
        self._listed: tuple[StoredFile, Entry] | None = None  # at which a pass of `entries` is waiting
        self._searched: tuple[StoredFile, Generator[Entry, None, None]] | None = None

    def entries(self, stored: StoredFile) -> Generator[Entry, None, None]:
        """Yield every member. Until the next is taken, `entry_named` gives it without reading again."""
        try:
            with contextlib.closing(archive_format(stored).entries(stored, None)) as entries:
                for entry in entries:
                    self._listed = stored, entry
                    yield entry
        finally:
            self._listed = None

    def entry_named(self, stored: StoredFile, name: str, on_progress: Callable[[], None]) -> Entry:
        """Return the video of this name. Raises BadFileError, OverLimitError or OSError."""
        stored.stamp()
        if self._listed and self._listed[0] == stored and self._listed[1].name == name:
            entry, self._listed = self._listed[1], None  # a stream gives its bytes only once
            return entry
        if self._searched and self._searched[0] == stored:
            # It may lie further back, or the connection have been idle for too long.
            with contextlib.suppress(BadFileError, OSError):
                return _search(self._searched[1], name, on_progress)
        self._searched = stored, archive_format(stored).entries(stored, name)
        return _search(self._searched[1], name, on_progress)


def _search(entries: Iterator[Entry], name: str, on_progress: Callable[[], None]) -> Entry:
    for entry in entries:
        on_progress()
        if entry.is_video and entry.name == name:
            return entry
    raise BadFileError("missing", "the archive has no such video")
