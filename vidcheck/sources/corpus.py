"""A corpus: the units that training takes, and from them the items to check, each once."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO

from msgspec.structs import replace

from vidcheck.results.settings import Kind
from vidcheck.sources.addresses import Address, AddressIndex, is_inside, name_under
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.expectations import Expectation, with_expectation
from vidcheck.sources.items import FrameFolder, Item, Member, video_at
from vidcheck.sources.lerobot.tables import Camera
from vidcheck.sources.lists.video_list import VideoList
from vidcheck.sources.storage import urls
from vidcheck.sources.storage.files import Storage
from vidcheck.sources.units import Unit, UnitKind, VideoRef

# What one row expects of a video, or None where the video stands alone.
_Use = tuple[Expectation, ...] | None


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """What a set of sources holds. Its videos are in indexes on disk, and its rows stay in their lists."""

    kind: Kind
    root: str
    sources: tuple[str, ...]  # as addresses
    folders: tuple[str, ...]  # those given as sources
    linked_folders: tuple[str, ...]  # where the links in those lead, unless to a file
    loose: AddressIndex[None]  # the videos that stand alone, in the order found
    archives: Mapping[str, None]  # those that are taken whole, in order
    lists: tuple[VideoList, ...]
    cameras: Mapping[Address, Camera]  # the videos of LeRobot datasets, which are loose as well
    storage: Storage
    listings: Listings
    remarks: tuple[str, ...]
    unread_rows: int  # which should name a video, but from which none could be taken
    spools: tuple[IO[bytes], ...]  # lists from pipes last as long as these do

    def units(self) -> Iterator[Unit]:
        """Yield the loose videos and the rows. Samples and episodes are known only with their records."""
        for address in self.loose:
            yield Unit(UnitKind.VIDEO, (VideoRef(address),))
        for video_list in self.lists:
            yield from video_list.units()

    @functools.cached_property
    def uses(self) -> AddressIndex[_Use]:
        """Every video outside the archives that are taken whole, and each member that a unit names."""
        uses: AddressIndex[_Use] = AddressIndex()
        for unit in self.units():
            for address, expectations in unit.videos:
                if not self.is_archive(address):
                    uses.add(address, expectations if unit.kind == UnitKind.ROW else None)
        return uses

    def rows_naming(self, address: Address) -> list[tuple[Expectation, ...]]:
        """Return what each row that names a video expects of it."""
        if not self.lists:
            return []
        return [use for use in self.uses.values_of(address) if use is not None]

    @property
    def is_empty(self) -> bool:
        return not self.uses and not self.archives

    def is_archive(self, address: Address) -> bool:
        return self.kind == "video" and address.is_archive

    def folder_around(self, path: str | os.PathLike[str]) -> str | None:
        """Return the folder of the corpus in which a path lies, also through a link, if there is one."""
        return next((one for one in (*self.folders, *self.linked_folders) if is_inside(path, one)), None)

    def item_at(self, address: Address) -> Item:
        key = address.key_under(self.root)
        if self.kind == "frame-folder":
            return FrameFolder(key=key, location=str(address))
        return video_at(address, key, self.storage.file_at)

    def items(
        self, takes_archive: Callable[[Address], bool] = lambda _: True, reader: ArchiveReader | None = None
    ) -> Iterator[Item]:
        """Yield every item. With this reader, an archive's video is made local by the pass that finds it."""
        for address, uses in self.uses.as_added():
            if address.base not in self.archives:
                yield self._with_expectations(self.item_at(address), uses)
        for archive in self.archives:
            if takes_archive(Address(archive)):
                yield from self._items_in(archive, reader or ArchiveReader())

    def former_keys(self, address: Address) -> list[str]:
        """Return the keys other than today's that earlier runs and baselines gave an item, newest first."""
        if not address.is_remote:
            return []
        formers = urls.former_addresses(self.storage.file_at(address.base).location)
        return [Address(former, address.member).key_under(self.root) for former in formers]

    def close(self) -> None:
        for spool in self.spools:
            spool.close()
        self.storage.close()

    def _items_in(self, archive: str, reader: ArchiveReader) -> Iterator[Item]:
        """Yield what an archive holds, and then the members that rows name and it lacks."""
        named = dict(self.uses.members_of(archive))
        for item in self.listings.items(
            self.storage.file_at(archive), name_under(self.root, archive), reader
        ):
            is_named = isinstance(item, Member) and item.address in named
            yield self._with_expectations(item, named.pop(item.address)) if is_named else item
        if archive not in self.listings.unreached:
            yield from (self._with_expectations(self.item_at(one), uses) for one, uses in named.items())

    def _with_expectations(self, item: Item, uses: list[_Use]) -> Item:
        camera = self.cameras.get(item.address) if self.cameras else None
        every = [*([camera] if camera else []), *(one for use in uses for one in use or ())]
        joined = functools.reduce(with_expectation, every, item.expectations)
        return replace(item, expectations=joined) if joined else item
