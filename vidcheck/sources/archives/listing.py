"""An archive's videos as items. What a pass has found is kept, so that resuming need not read it again."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import xxhash

from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.plumbing.encoding import from_json, to_json
from vidcheck.plumbing.files import write_atomically
from vidcheck.sources.archives.reading import entries_of
from vidcheck.sources.items import Item, Member, Unreadable, as_finding
from vidcheck.sources.places import Place


class _Listing(msgspec.Struct):
    names: list[str]
    damage: tuple[str, str] | None = None  # the code and message of what ended it early


class Listings:
    def __init__(self, run_dir: Path | None) -> None:
        self._run_dir = run_dir
        self._known: dict[str, _Listing] = {}
        self.unreached: set[str] = set()  # the keys of those that the storage did not give whole

    def has(self, place: Place) -> bool:
        """Whether an earlier pass over this very file found videos."""
        listing = self._find(place)
        return bool(listing and listing.names)

    def items(self, place: Place, key: str, keeps_open: bool) -> Iterator[Item]:
        """With `keeps_open`, each can be read from this same pass, until the next is taken."""
        names = []
        try:
            with as_finding():
                listing = self._find(place)
            if listing is not None:
                yield from (Member(key=f"{key}#{name}", archive=place, name=name) for name in listing.names)
                yield from (
                    [Unreadable(key=key, error=BadFileError(*listing.damage))] if listing.damage else ()
                )
                return
            with as_finding(), contextlib.closing(entries_of(place)) as entries:
                for entry in entries:
                    names.append(entry.name)
                    at_hand = entry if keeps_open else None
                    yield Member(key=f"{key}#{entry.name}", archive=place, name=entry.name, at_hand=at_hand)
        except BadFileError as error:
            if place.known_stamp:
                self._keep(place, _Listing(names, (error.code, str(error))))
            yield Unreadable(key=key, error=error)
        except (OSError, OverLimitError) as error:
            self.unreached.add(key)
            yield Unreadable(key=key, error=type(error)(f"after {names[-1]}, {error}") if names else error)
        else:
            self._keep(place, _Listing(names))

    def _find(self, place: Place) -> _Listing | None:
        if place.address not in self._known and (path := self._path(place)):
            with contextlib.suppress(OSError, ValueError):
                self._known[place.address] = from_json(path.read_bytes(), _Listing)
        return self._known.get(place.address)

    def _keep(self, place: Place, listing: _Listing) -> None:
        self._known[place.address] = listing
        if (path := self._path(place)) and (path.parent.parent / "run.json").exists():
            write_atomically(path, to_json(listing))

    def _path(self, place: Place) -> Path | None:
        stamp = place.stamp()
        if self._run_dir is None or (stamp.etag is None and stamp.mtime_ns is None):
            return None
        version = os.fsencode(
            f"{place.address} {stamp.etag} {stamp.bytes} {stamp.mtime_ns} {stamp.changed_at_ns}"
        )
        return self._run_dir / "archives" / f"{xxhash.xxh3_128_hexdigest(version)}.json"
