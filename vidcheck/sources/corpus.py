"""The items of a run, each once."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from msgspec.structs import replace

from vidcheck.results.manifests import DaliClips
from vidcheck.results.settings import Kind
from vidcheck.sources import addresses
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.expectations import ClipTimes, Expectation, with_expectation
from vidcheck.sources.items import FrameFolder, Item, VideoFile, video_at
from vidcheck.sources.lerobot.tables import Camera
from vidcheck.sources.storage import urls
from vidcheck.sources.storage.stored_files import StoredFile


class FoundList(NamedTuple):
    source: str
    path: str  # where it can be read again
    base_dir: str
    meaning: str  # of the numbers after a path
    has_secrets: bool = False  # so it must not be copied
    is_guess: bool = False  # the user did not give the meaning
    dali: DaliClips | None = None  # set if its rows are held to DALI's readers


@dataclass
class Corpus:
    kind: Kind
    listings: Listings
    timeout_seconds: float
    root: str = "/"
    # Addresses in the order found, each with what is expected of it.
    paths: dict[str, tuple[Expectation, ...]] = field(default_factory=dict)
    archives: dict[str, None] = field(default_factory=dict)  # in order; their videos are found on the way
    places: dict[str, StoredFile] = field(default_factory=dict)  # by address, where more is known than that
    sources: list[str] = field(default_factory=list)  # as addresses
    folders: list[str] = field(default_factory=list)  # those given as sources
    lists: list[FoundList] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unread_rows: int = 0  # which should name a video, but from which none could be taken
    spools: list[IO[bytes]] = field(default_factory=list)  # lists from pipes last as long as these do

    @property
    def is_empty(self) -> bool:
        return not self.paths and not self.archives

    @functools.cached_property
    def cameras(self) -> dict[str, Camera]:
        """The videos of LeRobot datasets, by address. Ask only once all sources have been added."""
        return {
            address: one for address, known in self.paths.items() for one in known if isinstance(one, Camera)
        }

    def name_of(self, address: str) -> str:
        return addresses.name_under(self.root, address)

    def stored_file_at(self, address: str) -> StoredFile:
        return self.places.get(address) or StoredFile(address, timeout_seconds=self.timeout_seconds)

    def former_key(self, key: str) -> str | None:
        """Return the key that earlier runs and baselines gave an item, or None if it is this one."""
        address = addresses.Address.of_key(self.root, key)
        former = urls.former_address(self.stored_file_at(address.base).location)
        return former and address._replace(base=former).key_under(self.root)

    def add(self, address: str, expectations: Iterable[Expectation] = ()) -> None:
        """Add an item if it is new, and join these expectations to those that it has."""
        self.paths[address] = functools.reduce(with_expectation, expectations, self.paths.get(address, ()))

    def items(
        self, takes_archive: Callable[[str], bool] = lambda _: True, reader: ArchiveReader | None = None
    ) -> Iterator[Item]:
        """Yield every item. With this reader, an archive's video is made local by the pass that finds it."""
        yield from self.loose_items()
        for address in self.archives:
            if takes_archive(key := self.name_of(address)):
                yield from self.listings.items(self.stored_file_at(address), key, reader or ArchiveReader())

    def loose_items(self) -> Iterator[Item]:
        """Yield the items that are known without reading an archive."""
        for address, expectations in self.paths.items():
            key = self.name_of(address)
            if self.kind == "frame-folder":
                # Frames in a folder have no times, so a change of those is no reason to check it again.
                untimed = tuple(one for one in expectations if not isinstance(one, ClipTimes))
                yield FrameFolder(key=key, location=address, expectations=untimed)
            elif address.startswith("/") and "#" not in address:
                yield VideoFile(key=key, location=address, expectations=expectations)
            elif addresses.split_member(address)[0] not in self.archives:
                yield replace(video_at(address, key, self.stored_file_at), expectations=expectations)

    def close(self) -> None:
        for spool in self.spools:
            spool.close()
        for place in self.places.values():
            place.fetched = None
