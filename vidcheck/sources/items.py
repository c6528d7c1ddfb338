"""One thing to check. A new place where items are stored is a new subclass."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import ClassVar, Self

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.errors import BadFileError
from vidcheck.plumbing.encoding import to_json
from vidcheck.results.settings import Kind
from vidcheck.sources.addresses import split_member
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.archives.reading import entry_named
from vidcheck.sources.episodes import Camera
from vidcheck.sources.expectations import Expectation
from vidcheck.sources.folders import is_frame_name
from vidcheck.sources.places import Place, Stamp, local_stamp
from vidcheck.sources.scratch import local_copy
from vidcheck.sources.urls import is_url, name_of, public

OnProgress = Callable[[], None]


class Item(msgspec.Struct, frozen=True, kw_only=True):
    kind: ClassVar[Kind] = "video"  # says who checks it
    key: str  # its `path` in the record
    expectation: Expectation | None = None  # of the list that names it
    times: tuple[float, ...] = ()  # some of those at which that list's clips lie, in seconds
    camera: Camera | None = None  # if it belongs to a LeRobot dataset

    def labels_digest(self) -> str | None:
        if not self.times and self.camera is None:
            return None
        return xxhash.xxh3_64_hexdigest(to_json([self.times, self.camera and self.camera.versions()]))

    def labelled_like(self, other: "Item") -> Self:
        return replace(self, expectation=other.expectation, times=other.times, camera=other.camera)

    def stamp(self) -> Stamp:
        """Raises OSError."""
        raise NotImplementedError

    def made_local(
        self, scratch_dir: str | None = None, on_progress: OnProgress = lambda: None
    ) -> contextlib.AbstractContextManager[str]:
        """An absolute path from which every loader and the reference read the same bytes.

        Raises BadFileError, OverLimitError or OSError.
        """
        raise NotImplementedError


class LocalItem(Item, frozen=True, kw_only=True):
    location: str  # absolute

    def made_local(self, *_: object, **__: object) -> contextlib.AbstractContextManager[str]:
        return contextlib.nullcontext(self.location)


class VideoFile(LocalItem, frozen=True):
    def stamp(self) -> Stamp:
        return local_stamp(self.location)


class FrameFolder(LocalItem, frozen=True):
    kind = "frame-folder"

    def stamp(self) -> Stamp:
        with os.scandir(self.location) as entries:
            changes = {entry.name: entry.stat().st_ctime_ns for entry in entries if is_frame_name(entry.name)}
        return Stamp(max(changes.values(), default=0), frame_names=frozenset(changes))


class RemoteVideo(Item, frozen=True, kw_only=True):
    place: Place

    def stamp(self) -> Stamp:
        return self.place.stamp()

    @contextlib.contextmanager
    def made_local(
        self, scratch_dir: str | None = None, on_progress: OnProgress = lambda: None
    ) -> Iterator[str]:
        with as_finding():
            size_bytes, source = self.stamp().bytes, self.place.open()
        with (
            source,
            local_copy(source, name_of(self.place.address), size_bytes, scratch_dir, on_progress) as path,
        ):
            yield path


class Member(Item, frozen=True, kw_only=True):
    """A video in a tar shard or a Parquet file."""

    archive: Place
    name: str
    at_hand: Entry | None = None  # while a pass over the archive stands at it

    def stamp(self) -> Stamp:
        return self.archive.stamp()._replace(bytes=None)

    @contextlib.contextmanager
    def made_local(
        self, scratch_dir: str | None = None, on_progress: OnProgress = lambda: None
    ) -> Iterator[str]:
        with as_finding():
            entry = self.at_hand or entry_named(self.archive, self.name, on_progress)
            source = entry.open()
        with local_copy(source, self.name, entry.size_bytes, scratch_dir, on_progress) as path:
            del entry, source  # a cell of Parquet is all in memory
            yield path


class LocalCopy(Item, frozen=True, kw_only=True):
    """Another item, which has been fetched ahead."""

    path: str
    original_stamp: Stamp

    def stamp(self) -> Stamp:
        return self.original_stamp

    def made_local(self, *_: object, **__: object) -> contextlib.AbstractContextManager[str]:
        return contextlib.nullcontext(self.path)


class Unreadable(Item, frozen=True, kw_only=True):
    """An item that could not be fetched, or an archive that could not be read to its end."""

    error: Exception

    def stamp(self) -> Stamp:
        raise OSError(str(self.error))

    def made_local(self, *_: object, **__: object) -> contextlib.AbstractContextManager[str]:
        raise self.error


def video_at(location: str, key: str, place_of: Callable[[str], Place] = Place) -> Item:
    """Whatever kind of address it is."""
    archive, member = split_member(location)
    if member is not None and not os.path.lexists(location):
        return Member(key=key, archive=place_of(archive), name=member)
    if is_url(location):
        return RemoteVideo(key=public(key), place=place_of(location))
    return VideoFile(key=key, location=location)


@contextlib.contextmanager
def as_finding() -> Iterator[None]:
    """A file that is not there is a fault of the corpus, and any other failure one of the storage."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise BadFileError("missing", "the file does not exist" if error.errno else str(error)) from None
    except (PermissionError, IsADirectoryError) as error:
        raise BadFileError("unreadable", "no permission to read it" if error.errno else str(error)) from None
