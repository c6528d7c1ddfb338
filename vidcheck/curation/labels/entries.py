"""A file as a row of entries, such as lines or the elements of an array, of which some can be left out."""

import csv
import itertools
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from vidcheck.errors import UsageError
from vidcheck.sources.archives.parquet import NEEDS_PYARROW
from vidcheck.sources.lists.detection import is_list
from vidcheck.sources.lists.text import MAX_LINE_CHARACTERS, ListText

# An entry's texts. A column without a name goes by its number, and the whole of a line by WHOLE.
Cells = dict[str | int, str]
Keeps = Callable[[int], bool]  # by an entry's position, from 0
WHOLE = -1

_SEPARATORS = re.compile(r"[\s,;|]+")
_PATH_WITH_SPACES = re.compile(r".+?\.\w{2,4}(?=[\s,;|])")


class Entries(ABC):
    """The entries of one file. Its methods raise UsageError if the file is not what its ending says."""

    may_have_header = False  # so the first entry may be no label
    has_positions = True  # or else its entries are known by their keys

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name

    @abstractmethod
    def cells(self) -> Iterator[Cells]:
        """Yield the texts of each entry."""

    @abstractmethod
    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        """Write the file in its own format, with only some of its entries."""


def entries_of(path: str, name: str) -> Entries | None:
    """Return the entries of the file called `name`, or None if it has no format in which they can be told."""
    ending = os.path.splitext(name)[1].lower()
    if ending in _BY_ENDING:
        return _BY_ENDING[ending](path, name)
    # The lines of these mean nothing alone.
    is_document = ending in (".yaml", ".yml", ".xml", ".html", ".toml")
    return _Lines(path, name) if is_list(path) and not is_document else None


def readings_of(path: str, name: str) -> Iterator[Entries]:
    """Yield each way in which a file can be taken as entries. One JSON object may be laid out in three."""
    if entries := entries_of(path, name):
        yield entries
    if isinstance(entries, _Json) and not entries.has_positions:
        yield from (_JsonColumns(path, name), _JsonSections(path, name))


class _Lines(Entries):
    """A text with an entry on each line. Blank lines at its end are none."""

    def cells(self) -> Iterator[Cells]:
        blank_lines = 0
        for line in map(str.strip, ListText(self.path, self.name).lines()):
            if not line:
                blank_lines += 1
                continue
            yield from ({} for _ in range(blank_lines))
            blank_lines = 0
            yield self._cells_of(line)

    def _cells_of(self, line: str) -> Cells:
        if line.startswith('{"'):
            try:
                return _cells_in(json.loads(line))
            except (ValueError, RecursionError) as error:
                raise UsageError(f"{self.name} is not one JSON object on each line: {error}") from None
        cells: Cells = dict(enumerate(part.strip("\"'") for part in _SEPARATORS.split(line)))
        path = _PATH_WITH_SPACES.match(line)
        return {WHOLE: path[0] if path else line, **cells}

    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        text = ListText(self.path, self.name)
        text.write((line for position, line in enumerate(text.lines()) if keeps(position)), output)


class _Csv(Entries):
    """A table whose first row is an entry like the others. If it is a header, it names no video."""

    may_have_header = True

    def cells(self) -> Iterator[Cells]:
        names: list[str | int] = []
        for _, cells in self._records():
            names = names or [name if re.match(r"[^\W\d]", name) else at for at, name in enumerate(cells)]
            yield dict(zip(names, cells, strict=False))

    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        kept = (raw for position, (raw, _) in enumerate(self._records()) if keeps(position))
        ListText(self.path, self.name).write(kept, output)

    def _records(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each row's text and cells. A reader of tables passes over blank lines."""
        lines, copies = itertools.tee(ListText(self.path, self.name).lines())
        first = next(lines, "")
        delimiter = "\t" if self.name.lower().endswith(".tsv") else max(",;\t|", key=first.count)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
        reader, lines_taken = csv.reader(itertools.chain([first], lines), delimiter=delimiter), 0
        try:
            for cells in reader:
                raw = "".join(itertools.islice(copies, reader.line_num - lines_taken))
                lines_taken = reader.line_num
                if cells:
                    yield raw, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise UsageError(f"{self.name} is not CSV: {error}") from None


class _Json(Entries):
    """One array, or one object whose keys are its entries."""

    def __init__(self, path: str, name: str) -> None:
        super().__init__(path, name)
        self._text = ListText(path, name)
        with self._text.open() as file:
            self.has_positions = not file.read(4096).lstrip().startswith("{")

    def cells(self) -> Iterator[Cells]:
        value = self._value()
        if isinstance(value, dict):
            return ({0: key} for key in value)
        return map(_cells_in, value)

    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        value = self._value()
        kept: Any = [one for position, one in enumerate(value) if keeps(position)]
        if isinstance(value, dict):
            kept = {key: value[key] for key in kept}
        self._text.write([json.dumps(kept, indent=1), "\n"], output)

    def _value(self) -> Any:
        try:
            with self._text.open() as file:
                value = json.load(file)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.name} is not JSON: {error}") from None
        if not isinstance(value, list | dict):
            raise UsageError(f"{self.name} holds neither an array nor an object")
        return value


class _JsonColumns(_Json):
    """One object of arrays that have one length, as `{"video": [...], "label": [...]}` is."""

    def cells(self) -> Iterator[Cells]:
        columns = self._value()
        lengths = {len(column) if isinstance(column, list) else None for column in columns.values()}
        if len(lengths) != 1 or None in lengths:
            raise UsageError(f"{self.name} does not hold arrays of one length")
        return (
            _cells_in(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
        )

    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        columns = self._value().items()
        kept = {name: [one for at, one in enumerate(column) if keeps(at)] for name, column in columns}
        self._text.write([json.dumps(kept, indent=1), "\n"], output)


class _JsonSections(_Json):
    """One object with arrays of objects, as MSR-VTT's `videos` and `sentences`, whose elements are entries.

    Only a text under a key that all the arrays have can name a video. Else they might go by position.
    """

    def cells(self) -> Iterator[Cells]:
        rows = [row for section in self._value().values() if isinstance(section, list) for row in section]
        if not rows or not all(isinstance(row, dict) for row in rows):
            raise UsageError(f"{self.name} does not hold arrays of objects")
        common = {key for key in rows[0] if all(isinstance(row.get(key), str) for row in rows)}
        return ({key: row[key] if key in common else "" for key in row} for row in rows)

    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        positions = itertools.count()
        kept = {
            name: [row for row in section if keeps(next(positions))] if isinstance(section, list) else section
            for name, section in self._value().items()
        }
        self._text.write([json.dumps(kept, indent=1), "\n"], output)


class _Array(Entries):
    """A NumPy array, whose entries lie along its first axis."""

    def cells(self) -> Iterator[Cells]:
        array = self._array()
        is_text = array.ndim == 1 and array.dtype.kind == "U"
        return ({WHOLE: str(array[position])} if is_text else {} for position in range(len(array)))

    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        import numpy as np

        array = self._array()
        np.save(output, array[np.fromiter(map(keeps, range(len(array))), bool)])

    def _array(self) -> Any:
        import numpy as np

        try:
            return np.atleast_1d(np.load(self.path, mmap_mode="r"))
        except (ValueError, EOFError) as error:
            raise UsageError(f"{self.name} is no array that can be read without pickle: {error}") from None


class _Parquet(Entries):
    """A Parquet table."""

    def cells(self) -> Iterator[Cells]:
        return (_cells_in(row) for batch in self._batches() for row in batch.to_pylist())

    def write(self, keeps: Keeps, output: BinaryIO) -> None:
        import pyarrow.parquet

        start = 0
        with pyarrow.parquet.ParquetWriter(output, pyarrow.parquet.read_schema(self.path)) as writer:
            for batch in self._batches():
                writer.write_batch(batch.filter([keeps(start + row) for row in range(len(batch))]))
                start += len(batch)

    def _batches(self) -> Iterator[Any]:
        try:
            import pyarrow.parquet

            yield from pyarrow.parquet.ParquetFile(self.path).iter_batches(1024)
        except ImportError:
            raise UsageError(f"{self.name}: {NEEDS_PYARROW}") from None
        except (OSError, ValueError) as error:
            raise UsageError(f"{self.name} is not readable Parquet: {error}") from None


def _cells_in(value: Any) -> Cells:
    if isinstance(value, dict):
        return {key: str(one) for key, one in value.items() if isinstance(one, str | int | float)}
    if isinstance(value, list):
        return {at: str(one) for at, one in enumerate(value) if isinstance(one, str | int)}
    return {WHOLE: value} if isinstance(value, str) else {}


_BY_ENDING: dict[str, type[Entries]] = {
    ".csv": _Csv,
    ".tsv": _Csv,
    ".json": _Json,
    ".npy": _Array,
    ".parquet": _Parquet,
}
