"""A list's bytes as text, in whichever encoding it was saved, and back."""

import codecs
import contextlib
import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TextIO

from vidcheck.errors import UsageError

MAX_LINE_CHARACTERS = 4 << 20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def encoding_of(start: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the encoding."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return mark, encoding
    for encoding, zeros, letters in (
        ("utf-16-le", start[1::2], start[::2]),
        ("utf-16-be", start[::2], start[1::2]),
    ):
        if zeros.count(0) > len(zeros) / 2 and not letters.count(0):
            return b"", encoding
    return b"", "utf-8"


class ListText:
    def __init__(self, path: str, name: str) -> None:
        """`name` is what the user called it."""
        self.path, self.name = path, name
        try:
            with open(path, "rb") as file:
                self.start = file.read(4096)
        except OSError as error:
            raise UsageError(f"the list {name} cannot be read: {error.strerror}") from None
        self._mark, self._encoding = encoding_of(self.start)
        # Names that are not UTF-8 pass through as they do in the file system.
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "replace"

    @contextlib.contextmanager
    def open(self) -> Iterator[TextIO]:
        with open(self.path, "rb") as file:
            file.seek(len(self._mark))
            with io.TextIOWrapper(file, self._encoding, self._errors, newline="") as text:
                yield text

    def lines(self) -> Iterator[str]:
        """With their own endings."""
        with self.open() as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise self.error(number, f"it is past the limit of {MAX_LINE_CHARACTERS:,} characters")
                if "\0" in line:
                    raise self.error(number, "it holds a NUL byte, so this is not a text list")
                yield line

    def write(self, pieces: Iterable[str], output: BinaryIO) -> None:
        output.write(self._mark)
        output.writelines(piece.encode(self._encoding, self._errors) for piece in pieces)

    def error(self, line: int, cause: str) -> UsageError:
        return UsageError(f"{self.name}, line {line}: {cause}")
