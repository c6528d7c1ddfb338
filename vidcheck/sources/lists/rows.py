"""What every list format provides."""

import contextlib
import os
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from vidcheck.sources.folders import videos_under
from vidcheck.sources.lists.text import ListText

# A list may name these beside its videos.
_OTHER_MEDIA = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".wav", ".mp3", ".flac", ".m4a", ".txt", ".json")
_PATH_KEYS = frozenset(
    {"video", "videos", "video_path", "video_paths", "video_file", "path", "file", "filename", "filepath"}
    | {"file_path", "file_name", "file_names"}
)


class Row(NamedTuple):
    line: int
    raw: Any  # what is written back
    paths: tuple[str, ...] = ()  # absolute
    numbers: tuple[float, ...] = ()  # those after the path
    is_header: bool = False  # a header, title or comment, which a list of good and of bad rows both keep
    has_frame_images: bool = False  # it gives a video as a list of pictures, which are not checked


@dataclass
class Resolver:
    """From a path as it is written to the file that it means."""

    base_dir: str
    exists: Callable[[str], bool] = os.path.lexists
    videos_under: Callable[[str], Iterable[str]] = videos_under
    encoding: str = "utf-8"  # of the list

    def resolve(self, *readings: str) -> str:
        """The first reading that exists, else the first. The usual single one costs no look at the disk."""
        spellings = [spelling for reading in readings for spelling in self._spellings(reading)]
        if len(spellings) > 1:
            return next(filter(self.exists, map(self.absolute, spellings)), self.absolute(spellings[0]))
        return self.absolute(spellings[0])

    def absolute(self, written: str) -> str:
        return os.path.normpath(written if written.startswith("/") else f"{self.base_dir}/{written}")

    def written_like(self, written: str, path: str) -> str:
        written = path if written.startswith("/") else os.path.relpath(path, self.base_dir)
        try:
            written.encode(self.encoding)
        except UnicodeEncodeError:  # the list has no letters for it, and so gets the name's own bytes
            return os.fsencode(written).decode(self.encoding, "surrogateescape")
        return written

    def _spellings(self, written: str) -> list[str]:
        if written.isascii() and "\\" not in written and written == written.strip():
            return [written]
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
    """What is left round a list that was copied from Markdown."""
    return line.startswith("```")


def key_of(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def is_path_key(name: str) -> bool:
    key = key_of(name)
    return key in _PATH_KEYS or key.endswith(("_file_name", "_file_names"))


def is_other_media(written: str) -> bool:
    return written.lower().endswith(_OTHER_MEDIA)


class ListFormat(ABC):
    def __init__(self, text: ListText, resolver: Resolver) -> None:
        self.text = text
        self.resolver = resolver

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Raises UsageError, naming the line."""

    @abstractmethod
    def swapped(self, row: Row, replacements: Mapping[str, str]) -> Row | None:
        """The row with other files in place of its own. None if the format has no place for a path."""

    def write(self, rows: Iterable[Row], output: BinaryIO) -> None:
        self.text.write((row.raw for row in rows), output)
