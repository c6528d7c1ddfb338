"""CSV with a header: a column of paths, as in Hugging Face's metadata, or Kinetics' IDs and times."""

import csv
import functools
import io
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.ranges import COLUMNS, range_keys, with_range
from vidcheck.sources.lists.rows import (
    ListFormat,
    Resolver,
    Row,
    is_fence,
    is_other_media,
    is_path_key,
    key_of,
)
from vidcheck.sources.lists.sampling import with_row_sampling
from vidcheck.sources.lists.stated import with_stated
from vidcheck.sources.lists.text import MAX_LINE_CHARACTERS, ListText

_MAX_TITLE_ROWS = 20
_KINETICS_KEYS = {"youtube_id", "time_start", "time_end"}
_KINETICS_STEMS = ("{id}_{start:06}_{end:06}", "{id}")
_KINETICS_NAMES = [
    f"{folder}{stem}.mp4"
    for stem in _KINETICS_STEMS
    for folder in ("", "{label}/", "{plain_label}/", "{split}/", "{split}/{label}/", "{split}/{plain_label}/")
]


class Header(NamedTuple):
    line: int
    delimiter: str
    keys: list[str]


def find_header(text: ListText) -> Header | None:
    for number, line in enumerate(itertools.islice(text.lines(), _MAX_TITLE_ROWS), 1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            try:
                keys = list(
                    map(key_of, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
                )
            except csv.Error:
                return None
            if any(map(is_video_name, keys)):
                return None
            # One word alone is read as the title of a plain list, whose lines may hold commas.
            if len(keys) > 1 and (set(keys) >= _KINETICS_KEYS or any(map(is_path_key, keys))):
                return Header(number, delimiter, keys)
    return None


class Table(ListFormat):
    def __init__(self, text: ListText, resolver: Resolver, header: Header) -> None:
        super().__init__(text, resolver)
        self._header = header
        self._path_columns = [column for column, key in enumerate(header.keys) if is_path_key(key)]
        self._kinetics_name, self._range_keys = _KINETICS_NAMES[0], range_keys(header.keys, COLUMNS)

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
            elif any(map(str.strip, cells[len(header.keys) :])) and not self._has_videos_in_place(cells):
                cause = (
                    f"it has {len(cells)} fields and the header {width}; is a {header.delimiter!r} unquoted?"
                )
                raise self.text.error(number, cause)
            else:
                row = Row(number, raw, self._paths(number, cells + [""] * (width - len(cells))))
                yield self._with_numbers(row, cells) if self.reads_ranges else row

    def swapped(self, row: Row, replacements: Mapping[str, str]) -> Row | None:
        if not self._path_columns:
            return None
        ((_, _, cells),) = self._records(iter(io.StringIO(row.raw, newline="")))
        for column in self._path_columns:
            written = cells[column].strip() if column < len(cells) else ""
            if written and (path := self.resolver.resolve(written)) in replacements:
                cells[column] = self.resolver.written_like(written, replacements[path])
        ending = row.raw[len(row.raw.rstrip("\r\n")) :]
        csv.writer(buffer := io.StringIO(), delimiter=self._header.delimiter).writerow(cells)
        return row._replace(raw=buffer.getvalue().removesuffix("\r\n") + ending)

    def _with_numbers(self, row: Row, cells: list[str]) -> Row:
        """Return the row with the range and the stated numbers in its cells."""
        fields = dict(zip(self._header.keys, cells, strict=False))
        if self._range_keys:
            row = with_range(row, row.paths, fields, self._range_keys)
        if any(map(str.strip, cells[len(self._header.keys) :])):
            return row  # a caption's unquoted comma has moved the numbers from under their names
        return with_stated(with_row_sampling(row, fields), fields)

    def _records(self, lines: Iterator[str]) -> Iterator[tuple[int, str, list[str]]]:
        """Yield the first line's number, the text and the cells. A quoted cell may span lines."""
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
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

    def _has_videos_in_place(self, cells: list[str]) -> bool:
        return self._path_columns == [0] and is_video_name(cells[0].strip())

    def _paths(self, number: int, cells: list[str]) -> tuple[str, ...]:
        if not self._path_columns:
            return (
                self._kinetics_path(
                    number, dict(zip(self._header.keys, map(str.strip, cells), strict=False))
                ),
            )
        written = [text for column in self._path_columns if (text := cells[column].strip())]
        if not written:
            raise self.text.error(number, f"its {self._header.keys[self._path_columns[0]]} is empty")
        # Beside a column of paths, one called `video` may hold only an ID.
        videos = list(filter(is_video_name, written)) or [
            text for text in written if not is_other_media(text)
        ]
        return tuple(map(self.resolver.resolve, videos))

    def _kinetics_path(self, number: int, cells: dict[str, str]) -> str:
        youtube_id, label = cells["youtube_id"].removeprefix("'"), cells.get("label", "")
        if not re.fullmatch(r"[\w-]+", youtube_id):
            cause = f"{youtube_id!r} is not a YouTube ID; a spreadsheet spoils those that begin with a dash"
            raise self.text.error(number, cause if youtube_id else "its youtube_id is empty")
        start, end = _whole_seconds(cells["time_start"]), _whole_seconds(cells["time_end"])
        if start is None or end is None:
            cause = f"the times {cells['time_start']!r} and {cells['time_end']!r} must be whole seconds"
            raise self.text.error(number, cause)
        fields = {"id": youtube_id, "start": start, "end": end, "label": label or "."}
        fields |= {"plain_label": label.replace(" ", "_") or ".", "split": cells.get("split") or "."}
        # A copy keeps to one layout, so the last one that fitted is tried first.
        for name in (self._kinetics_name, *_KINETICS_NAMES):
            if self.resolver.exists(path := self.resolver.resolve(name.format(**fields))):
                self._kinetics_name = name
                return path
        elsewhere = (self._paths_by_stem.get(stem.format(**fields)) for stem in _KINETICS_STEMS)
        return next(filter(None, elsewhere), self.resolver.resolve(self._kinetics_name.format(**fields)))

    @functools.cached_property
    def _paths_by_stem(self) -> dict[str, str]:
        """For copies with other endings, or with other names for the class folders."""
        paths = self.resolver.videos_under(self.resolver.base_dir)
        return {os.path.splitext(os.path.basename(path))[0]: path for path in paths}


def _whole_seconds(cell: str) -> int | None:
    """Return a cell's whole number, also as spreadsheets write it: 10.0, 10,0 or 1.0E+01."""
    if not re.fullmatch(r"\d{1,9}(?:[.,]0*|(?:[.,]\d+)?[eE]\+?0*\d)?", cell):
        return None
    seconds = float(cell.replace(",", "."))
    return int(seconds) if seconds.is_integer() else None
