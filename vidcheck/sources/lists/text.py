"""A list's bytes as text, in whichever encoding it was saved, and back."""

import codecs
import itertools
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TextIO

from vidcheck.errors import UsageError

MAX_LINE_CHARACTERS = 4 << 20

_SAMPLE_BYTES = 1 << 16
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")

_AFTER_MARK = {
    "\ufeff".encode(name): name for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
}


def encoding_of(sample: bytes) -> str:
    import chardet

    name = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if name in (None, "ascii") else codecs.lookup(name).name


class ListText:
    def __init__(self, path: str, name: str) -> None:
        """`name` is what the user called it."""
        self.path, self.name = path, name
        try:
            with open(path, "rb") as file:
                self.start = file.read(_SAMPLE_BYTES)
                # A long list may be plain ASCII up to its first accent.
                blocks = itertools.chain([self.start], iter(lambda: file.read(_SAMPLE_BYTES), b""))
                telling = next((block for block in blocks if not block.isascii()), self.start)
        except OSError as error:
            raise UsageError(f"the list {name} cannot be read: {error.strerror}") from None
        self.encoding = encoding_of(telling)
        # Bytes that mean no letter pass through, as they do in the file system.
        self._errors = "replace" if self.encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def open(self) -> TextIO:
        return open(self.path, encoding=self.encoding, errors=self._errors, newline="")

    def lines(self) -> Iterator[str]:
        """Yield the lines with their own endings."""
        with self.open() as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise self.error(number, f"it is past the limit of {MAX_LINE_CHARACTERS:,} characters")
                if "\0" in line:
                    raise self.error(number, "it holds a NUL byte, so this is not a text list")
                yield line

    def write(self, pieces: Iterable[str], output: BinaryIO) -> None:
        mark = self.start[: len("".encode(self.encoding))]  # Python's own would be little-endian
        output.write(mark)
        encoding = _AFTER_MARK.get(mark, self.encoding)
        output.writelines(piece.encode(encoding, self._errors) for piece in pieces)

    def error(self, line: int, cause: str) -> UsageError:
        return UsageError(f"{self.name}, line {line}: {cause}")
