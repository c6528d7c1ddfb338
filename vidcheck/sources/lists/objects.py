"""JSON, JSON Lines and Parquet: an object for each row, with a key such as `video` or `file_name`."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from vidcheck.errors import UsageError
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.rows import ListFormat, Row, is_other_media, is_path_key, key_of
from vidcheck.sources.lists.text import MAX_LINE_CHARACTERS

_BETWEEN_ELEMENTS = re.compile(r"[\s,]*")
_CHUNK_CHARACTERS = 1 << 16
_is_path_key = functools.lru_cache(maxsize=1024)(is_path_key)


class _Objects(ListFormat):
    def _row(self, number: int, raw: Any, value: Any) -> Row:
        if not isinstance(value, dict | str):
            raise self.text.error(number, "a row must be an object or a path")
        fields = {"path": value} if isinstance(value, str) else value
        written = [(key, text) for key in fields if _is_path_key(key) for text in _strings(fields[key])]
        if any("\0" in text or not _is_encodable(text) for _, text in written):
            raise self.text.error(number, "a path holds a character that no file name can")
        videos = [text for _, text in written if is_video_name(text)]
        videos = videos or [text for _, text in written if not is_other_media(text)]
        has_images = any(key_of(key).startswith("video") and is_other_media(text) for key, text in written)
        return Row(number, raw, tuple(map(self.resolver.resolve, videos)), has_frame_images=has_images)

    def _replaced(self, value: Any, replacements: Mapping[str, str]) -> Any:
        if isinstance(value, dict):
            return {k: self._replaced(v, replacements) if _is_path_key(k) else v for k, v in value.items()}
        if isinstance(value, list):
            return [self._replaced(part, replacements) for part in value]
        if isinstance(value, str) and value and (path := self.resolver.resolve(value)) in replacements:
            return self.resolver.written_like(value, replacements[path])
        return value

    def swapped(self, row: Row, replacements: Mapping[str, str]) -> Row:
        # What was escaped stays so: it may be half of a surrogate pair, which no encoding can write.
        escapes = row.raw.isascii() or "\\u" in row.raw
        text = json.dumps(self._replaced(json.loads(row.raw), replacements), ensure_ascii=escapes)
        return row._replace(raw=row.raw.replace(row.raw.strip(), text))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    elif isinstance(value, list):
        yield from (text for part in value for text in _strings(part))
    elif isinstance(value, dict):
        yield from _strings(value.get("path"))


def _is_encodable(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udc7f\udd00-\udfff]", text)


class JsonLines(_Objects):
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


class JsonArray(_Objects):
    """Read an element at a time: such a file can hold gigabytes of conversation."""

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


class Parquet(_Objects):
    def rows(self) -> Iterator[Row]:
        file = self._open()
        values = (value for batch in file.iter_batches(1024) for value in batch.to_pylist())
        return (self._row(number, value, value) for number, value in enumerate(values, 1))

    def swapped(self, row: Row, replacements: Mapping[str, str]) -> Row:
        return row._replace(raw=self._replaced(row.raw, replacements))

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
            raise UsageError(f"{self.text.name} is Parquet, which needs: pip install pyarrow") from None
        except (OSError, ValueError) as error:
            raise UsageError(f"{self.text.name} is not readable Parquet: {error}") from None
