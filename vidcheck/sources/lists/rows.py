"""What every list format provides."""

import contextlib
import os
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

from vidcheck.results.records import Sampling
from vidcheck.sources.addresses import Address, located
from vidcheck.sources.folders import videos_under
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.storage import urls
from vidcheck.system.wording import count_of

# A list may name these beside its videos.
_OTHER_MEDIA = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".wav", ".mp3", ".flac", ".m4a", ".txt", ".json")
_PATH_KEYS = frozenset(
    {"video", "videos", "video_path", "video_paths", "video_file", "path", "file", "filename", "filepath"}
    | {"file_path", "file_name", "file_names"}
)


class Stated(NamedTuple):
    """The numbers that a row states of its video."""

    frames: float | None = None
    fps: float | None = None
    height: float | None = None
    width: float | None = None
    seconds: float | None = None
    may_be_clip: bool = False  # the row has a range, so its length may be less than the video's
    has_place: bool = False  # it gives a size, a box or a point in the picture
    uses_sound: bool = False
    numbers_frames: bool = False  # it gives frames by their indices
    names_timed_file: bool = False  # of sound or subtitles


class Row(NamedTuple):
    """One entry of a list, with all that it says of its videos."""

    line: int
    raw: Any  # what is written back
    paths: tuple[Address, ...] = ()
    numbers: tuple[float, ...] = ()  # those after the path
    is_header: bool = False  # a header, title or comment, which a list of good and of bad rows both keep
    has_frame_images: bool = False  # it gives a video as a list of pictures, which are not checked
    unread: str | None = None  # why a video that it seems to name was not taken
    ranges: tuple[tuple[Address, float, float], ...] = ()  # a path with its start and end, from named fields
    stated: Stated | None = None
    dali_fault: str | None = None  # why DALI would not read it as it is meant, in a list that is for DALI
    samplings: tuple[tuple[Address, Sampling], ...] = ()  # each with the path that it is for


@dataclass
class RowTally:
    """Counts the rows of a list from which not all was checked."""

    without_video: int = 0
    with_images: int = 0
    unread: int = 0
    first_unread: str = ""

    def add(self, row: Row) -> None:
        if row.has_frame_images:
            self.with_images += 1
        if row.unread:
            self.unread += 1
            self.first_unread = self.first_unread or f"line {row.line}: {row.unread}"
        if not (row.paths or row.is_header or row.has_frame_images or row.unread):
            self.without_video += 1

    def remarks(self, source: str) -> Iterator[str]:
        if self.with_images:
            rows = count_of(self.with_images, "row")
            yield f"Not checked: {rows} of {source} with frame images for a video."
        if self.unread:
            rows = count_of(self.unread, "row")
            yield f"Not checked, and not good: {rows} of {source}, first {self.first_unread}."
        if self.without_video:
            rows = count_of(self.without_video, "row")
            yield f"No video is named in {rows} of {source}. A good list keeps such rows."


@dataclass(frozen=True)
class Resolver:
    """Finds the file that a path in a list means, and writes another file's path in the same manner."""

    base_dir: str
    exists: Callable[[Address], bool] = lambda address: address.is_local_file
    videos_under: Callable[[str], Iterable[str]] = videos_under
    encoding: str = "utf-8"  # of the list
    new_base_dir: str | None = None  # where the list is going, if elsewhere
    # The URLs of the latest row as they are written, by the addresses that were made of them.
    secret_urls: dict[str, str] = field(default_factory=dict, init=False)
    address_of: Callable[[str], str] = field(default=urls.public, kw_only=True)  # from a URL as it is written

    def resolve(self, written: str) -> Address:
        """Return the first spelling that exists, else the first. Most paths have one, which costs no look."""
        if written.isascii() and "\\" not in written and written == written.strip():
            return self.absolute(written)
        first, *others = map(self.absolute, self._spellings(written))
        return next(filter(self.exists, [first, *others]), first) if others else first

    def absolute(self, written: str) -> Address:
        """Return the address of a path just as it is spelled."""
        address = Address.under(self.base_dir, written, located)
        if not address.is_remote or (public := self.address_of(address.base)) == address.base:
            return address
        self.secret_urls[public] = address.base
        return Address(public, address.member)

    def written_like(self, written: str, address: Address) -> str:
        """Return the text for another file, which is relative if `written` is."""
        base_dir = self.new_base_dir or self.base_dir
        if written.startswith("/") or address.is_remote or any(map(urls.is_url, (written, base_dir))):
            written = str(address)
        elif located(base_dir, os.path.relpath(address.base, base_dir)) == address.base:
            written = address.key_under(base_dir)
        else:
            written = address.key_under(os.path.realpath(base_dir))
        try:
            written.encode(self.encoding)
        except UnicodeEncodeError:  # the list has no letters for it, and so gets the name's own bytes
            return os.fsencode(written).decode(self.encoding, "surrogateescape")
        return written

    def _spellings(self, written: str) -> list[str]:
        texts = [written, written.strip(), written.strip().replace("\\", "/")]
        forms = [unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")]
        names = [text.encode("utf-8", "surrogateescape") for text in [*texts, *forms]]
        # A file's name is bytes, and `find` writes those as they are, whatever letters they look like.
        with contextlib.suppress(UnicodeEncodeError):
            names += [
                text.encode(self.encoding, "surrogateescape") for text in texts if self.encoding == "cp1252"
            ]
        return list(dict.fromkeys(map(os.fsdecode, names)))


def is_fence(line: str) -> bool:
    """Return whether a line is the fence of a list that was copied from Markdown."""
    return line.startswith("```")


def key_of(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def is_path_key(name: str) -> bool:
    key = key_of(name)
    return key in _PATH_KEYS or key.endswith(("_file_name", "_file_names"))


def is_other_media(written: str) -> bool:
    return written.lower().endswith(_OTHER_MEDIA)


class Syntax(NamedTuple):
    """The choices by which the same text gives other rows."""

    reads_numbers: bool = True  # ranges, samplings and what a row states
    is_for_dali: bool = False
    allows_comments: bool = True
    names_videos: bool = True  # and not folders of frames


class ListFormat(ABC):
    """Reads the rows of a list in one format, and writes rows back in it."""

    names_its_fields = True

    def __init__(self, text: ListText, resolver: Resolver, syntax: Syntax) -> None:
        self.text, self.resolver, self.syntax = text, resolver, syntax

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Yield each row. Raises UsageError, naming the line."""

    @abstractmethod
    def swapped(self, row: Row, replacements: Mapping[Address, Address]) -> Row | None:
        """Return the row with other files in place of its own. None if the format has no place for a path."""

    def write(self, rows: Iterable[Row], output: BinaryIO) -> None:
        self.text.write((row.raw for row in rows), output)
