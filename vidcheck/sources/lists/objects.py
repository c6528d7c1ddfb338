"""JSON, JSON Lines and Parquet: an object for each row."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from vidcheck.errors import UsageError
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives.parquet import NEEDS_PYARROW
from vidcheck.sources.lists.fields import NamedFields
from vidcheck.sources.lists.rows import Row
from vidcheck.sources.lists.text import MAX_LINE_CHARACTERS

_BETWEEN_ELEMENTS = re.compile(r"[\s,]*")
_CHUNK_CHARACTERS = 1 << 16


class _Json(NamedFields):
    """A list whose rows are JSON objects, or bare paths."""

    def _row(self, number: int, raw: str, value: Any) -> Row:
        if not isinstance(value, dict | str):
            raise self.text.error(number, "a row must be an object or a path")
        return self.row_of(number, raw, {"path": value} if isinstance(value, str) else value)

    def swapped(self, row: Row, replacements: Mapping[Address, Address]) -> Row | None:
        value = json.loads(row.raw)
        fields = self.replaced({"path": value} if isinstance(value, str) else value, replacements)
        if fields is None:
            return None
        # What was escaped stays so: it may be half of a surrogate pair, which no encoding can write.
        escapes = row.raw.isascii() or "\\u" in row.raw
        text = json.dumps(fields["path"] if isinstance(value, str) else fields, ensure_ascii=escapes)
        return row._replace(raw=row.raw.replace(row.raw.strip(), text))


class JsonLines(_Json):
    """A list with one JSON value on each line."""

    def rows(self) -> Iterator[Row]:
        for number, line in enumerate(self.text.lines(), 1):
            if not line.strip():
                yield Row(number, line, is_header=True)
                continue
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise self.text.error(
                    number, f"it is not one JSON object ({cause}); give JSON Lines or an array"
                ) from None
            yield self._row(number, line, value)


class JsonArray(_Json):
    """A list that is one JSON array. It is read an element at a time, since it can hold gigabytes."""

    def rows(self) -> Iterator[Row]:
        decode, line = json.JSONDecoder().raw_decode, 1
        with self.text.open() as file:
            buffer = file.read(_CHUNK_CHARACTERS)
            position = buffer.index("[") + 1
            line += buffer.count("\n", 0, position)
            while True:
                start = _BETWEEN_ELEMENTS.match(buffer, position).end()  # type: ignore[union-attr]
                line, position = line + buffer.count("\n", position, start), start
                if buffer.startswith("]", start):
                    if (buffer[start + 1 :] + file.read(_CHUNK_CHARACTERS)).strip():
                        raise self.text.error(line, "more follows the end of the array")
                    return
                try:
                    value, position = decode(buffer, start)
                except (ValueError, RecursionError) as error:
                    held = len(buffer) - start
                    more = file.read(max(_CHUNK_CHARACTERS, held)) if held <= MAX_LINE_CHARACTERS else ""
                    if not more:
                        cause = f"the element is not JSON, or is too long ({getattr(error, 'msg', error)})"
                        raise self.text.error(line, cause) from None
                    buffer, position = buffer[start:] + more, 0
                    continue
                yield self._row(line, buffer[start:position], value)
                line += buffer.count("\n", start, position)

    def write(self, rows: Iterable[Row], output: BinaryIO) -> None:
        elements = (f"{',' if number else ''}\n  {row.raw}" for number, row in enumerate(rows))
        self.text.write(itertools.chain("[", elements, ["\n]\n"]), output)


class Parquet(NamedFields):
    """A Parquet file that names videos, and does not hold them."""

    def rows(self) -> Iterator[Row]:
        file = self._open()
        values = (value for batch in file.iter_batches(1024) for value in batch.to_pylist())
        return (self.row_of(number, value, value) for number, value in enumerate(values, 1))

    def swapped(self, row: Row, replacements: Mapping[Address, Address]) -> Row | None:
        fields = self.replaced(row.raw, replacements)
        return None if fields is None else row._replace(raw=fields)

    def write(self, rows: Iterable[Row], output: BinaryIO) -> None:
        schema, values = self._open().schema_arrow, (row.raw for row in rows)
        import pyarrow.parquet

        with pyarrow.parquet.ParquetWriter(output, schema) as writer:
            while batch := list(itertools.islice(values, 10_000)):
                writer.write_table(pyarrow.Table.from_pylist(batch, schema))

    def _open(self) -> Any:
        try:
            import pyarrow.parquet

            return pyarrow.parquet.ParquetFile(self.text.path)
        except ImportError:
            raise UsageError(f"{self.text.name}: {NEEDS_PYARROW}") from None
        except (OSError, ValueError) as error:
            raise UsageError(f"{self.text.name} is not readable Parquet: {error}") from None
