"""CSV with a header, such as Hugging Face's metadata and Kinetics' tables."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vidcheck.sources.addresses import Address
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.fields import NamedFields
from vidcheck.sources.lists.kinetics import is_kinetics
from vidcheck.sources.lists.rows import Resolver, Row, Syntax, is_fence, is_path_key, key_of
from vidcheck.sources.lists.text import MAX_LINE_CHARACTERS, ListText

_MAX_TITLE_ROWS = 20
_COLUMN_NAME = re.compile(r"[^\W\d][\w:]*")


class Header(NamedTuple):
    """The line of a table that names its columns."""

    line: int
    delimiter: str
    keys: list[str]


def find_header(text: ListText) -> Header | None:
    """Return a table's header, which may stand below a title, or None if the text is a plain list."""
    lines = list(itertools.islice(text.lines(), _MAX_TITLE_ROWS + 1))
    for number, (line, below) in enumerate(itertools.zip_longest(lines[:_MAX_TITLE_ROWS], lines[1:]), 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            try:
                keys = list(map(key_of, _cells_of(line, delimiter)))
                if any(map(is_video_name, keys)):
                    return None
                if _is_header(keys, _cells_of(below or "", delimiter)):
                    return Header(number, delimiter, keys)
            except csv.Error:
                return None
    return None


def _cells_of(line: str, delimiter: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _is_header(keys: list[str], below: list[str]) -> bool:
    """Return whether a line has a known column, or has a name for each cell of a video's row below it."""
    if len(keys) < 2:
        return False  # one word is the title of a plain list, whose lines may hold commas
    if is_kinetics(keys) or any(map(is_path_key, keys)):
        return True
    are_names = all(map(_COLUMN_NAME.fullmatch, filter(None, keys))) and sum(map(bool, keys)) > 1
    return are_names and len(below) == len(keys) and any(is_video_name(cell.strip()) for cell in below)


class Table(NamedFields):
    """A list whose columns are named by a header."""

    def __init__(self, text: ListText, resolver: Resolver, syntax: Syntax, header: Header) -> None:
        super().__init__(text, resolver, syntax)
        self._header = header
        # Spaces, which mean nothing in a name, keep two columns of one name apart.
        self._names = [key + " " * header.keys[:column].count(key) for column, key in enumerate(header.keys)]

    def rows(self) -> Iterator[Row]:
        header, lines = self._header, self.text.lines()
        for number, line in enumerate(itertools.islice(lines, header.line), 1):
            yield Row(number, line, is_header=True)
        width = max(column for column, key in enumerate(header.keys) if key) + 1
        for number, raw, cells in self._records(lines):
            if (
                not any(map(str.strip, cells))
                or list(map(key_of, cells)) == header.keys
                or raw.startswith("# ")
                or is_fence(raw)
            ):
                yield Row(number, raw, is_header=True)
                continue
            # A caption's unquoted comma moves the numbers from under their names, but not a path before it.
            overflows = any(map(str.strip, cells[len(header.keys) :]))
            if overflows and not self._has_video_first(cells):
                cause = (
                    f"it has {len(cells)} fields and the header {width}; is a {header.delimiter!r} unquoted?"
                )
                raise self.text.error(number, cause)
            yield self.row_of(number, raw, self._fields_of(cells), has_numbers=not overflows)

    def swapped(self, row: Row, replacements: Mapping[Address, Address]) -> Row | None:
        ((_, _, cells),) = self._records(iter(io.StringIO(row.raw, newline="")))
        old = self._fields_of(cells)
        if (new := self.replaced(old, replacements)) is None:
            return None
        for column, name in enumerate(self._names):
            if new[name] != old[name]:
                cells[column] = new[name]
        ending = row.raw[len(row.raw.rstrip("\r\n")) :]
        csv.writer(buffer := io.StringIO(), delimiter=self._header.delimiter).writerow(cells)
        return row._replace(raw=buffer.getvalue().removesuffix("\r\n") + ending)

    def _fields_of(self, cells: list[str]) -> dict[str, str]:
        return dict.fromkeys(self._names, "") | dict(zip(self._names, map(str.strip, cells), strict=False))

    def _records(self, lines: Iterator[str]) -> Iterator[tuple[int, str, list[str]]]:
        """Yield the first line's number, the text and the cells. A quoted cell may span lines."""
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        number = self._header.line + 1
        try:
            for cells in csv.reader(taking(), delimiter=self._header.delimiter, skipinitialspace=True):
                raw = "".join(taken)
                if len(taken) > 1:  # an open quote would swallow the rows below, so here the rules are strict
                    next(
                        csv.reader(
                            taken, delimiter=self._header.delimiter, skipinitialspace=True, strict=True
                        )
                    )
                yield number, raw, cells
                number += len(taken)
                taken.clear()
        except csv.Error as error:
            raise self.text.error(number, f"a quote is not closed, or the row is not CSV ({error})") from None

    def _has_video_first(self, cells: list[str]) -> bool:
        return is_video_name(cells[0].strip()) and not any(map(is_path_key, self._header.keys[1:]))
