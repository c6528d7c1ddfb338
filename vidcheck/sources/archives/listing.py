"""The members of each archive. What a pass has found is kept, so that the archive need not be read again."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import xxhash

from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.plumbing.encoding import from_json, to_json
from vidcheck.plumbing.files import write_atomically
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.items import Item, Member, Unreadable, as_finding
from vidcheck.sources.stored_files import StoredFile


class Listing(msgspec.Struct):
    names: list[str]  # of its videos, in order
    damage: tuple[str, str] | None = None  # the code and message of what ended it early
    sidecars: list[str] | None = None  # its other members. A stored listing may lack them, and what follows
    last_member: str | None = None
    names_other_files: bool = False  # some of its videos are only paths


class Listings:
    def __init__(self, run_dir: Path | None) -> None:
        self._run_dir = run_dir
        self._known: dict[str, Listing] = {}
        self.unreached: set[str] = set()  # the keys of those that the storage did not give whole

    def has(self, place: StoredFile) -> bool:
        """Return whether an earlier pass over this very file found videos."""
        listing = self.known(place)
        return bool(listing and listing.names)

    def known(self, place: StoredFile) -> Listing | None:
        """Return what an earlier pass over this very file found, if there was one. Raises OSError."""
        if place.address not in self._known and (path := self._path(place)):
            with contextlib.suppress(OSError, ValueError):
                self._known[place.address] = from_json(path.read_bytes(), Listing)
        return self._known.get(place.address)

    def read(self, place: StoredFile) -> Listing:
        """Read the archive to its end, and return its listing. Raises OverLimitError or OSError."""
        listing = Listing([], sidecars=[])
        for _ in self._pass_over(place, listing, ArchiveReader()):
            pass
        return listing

    def items(self, place: StoredFile, key: str, reader: ArchiveReader) -> Iterator[Item]:
        """Yield the archive's videos, and then an item for the archive itself if it is not whole."""
        listing = Listing([], sidecars=[])
        try:
            with as_finding():
                known = self.known(place)
                listing = known or listing
                for name in known.names if known else self._pass_over(place, listing, reader):
                    yield Member(key=f"{key}#{name}", archive=place, name=name)
        except BadFileError as error:
            yield Unreadable(key=key, error=error)
        except (OSError, OverLimitError) as error:
            self.unreached.add(key)
            where = f"after {listing.names[-1]}, " if listing.names else ""
            yield Unreadable(key=key, error=type(error)(f"{where}{error}"))
        if listing.damage:
            yield Unreadable(key=key, error=BadFileError(*listing.damage))

    def _pass_over(self, place: StoredFile, listing: Listing, reader: ArchiveReader) -> Iterator[str]:
        """Fill the listing, and yield the name of each video while the reader is at it."""
        assert listing.sidecars is not None
        try:
            with contextlib.closing(reader.entries(place)) as entries:
                for entry in entries:
                    listing.last_member = entry.name
                    if entry.is_video:
                        listing.names.append(entry.name)
                        listing.names_other_files |= entry.size_bytes is None
                        yield entry.name
                    else:
                        listing.sidecars.append(entry.name)
        except BadFileError as error:
            listing.damage = error.code, str(error)
        self._known[place.address] = listing
        if (path := self._path(place)) and (path.parent.parent / "run.json").exists():
            with contextlib.suppress(OSError):  # it only saves time, and a run folder may be read-only
                write_atomically(path, to_json(listing))

    def _path(self, place: StoredFile) -> Path | None:
        stamp = place.stamp()
        if self._run_dir is None or (stamp.etag is None and stamp.mtime_ns is None):
            return None
        version = os.fsencode(
            f"{place.address} {stamp.etag} {stamp.bytes} {stamp.mtime_ns} {stamp.changed_at_ns}"
        )
        return self._run_dir / "archives" / f"{xxhash.xxh3_128_hexdigest(version)}.json"
