"""JSON, JSON Lines and Parquet: an object for each row, with a key such as `video` at any depth."""

import functools
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, BinaryIO, Literal, NamedTuple

from vidcheck.errors import UsageError
from vidcheck.sources.archives.parquet import NEEDS_PYARROW
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.ranges import COLUMNS, JSON_KEYS, range_keys, with_range
from vidcheck.sources.lists.rows import ListFormat, Row, is_other_media, is_path_key, key_of
from vidcheck.sources.lists.sampling import is_sampled_part, with_part_sampling, with_row_sampling
from vidcheck.sources.lists.stated import with_stated
from vidcheck.sources.lists.text import MAX_LINE_CHARACTERS
from vidcheck.sources.storage.urls import name_of

_BETWEEN_ELEMENTS = re.compile(r"[\s,]*")
_CHUNK_CHARACTERS = 1 << 16
_is_path_key = functools.lru_cache(maxsize=1024)(is_path_key)
_range_keys = functools.lru_cache(maxsize=1024)(range_keys)

_Role = Literal["row", "path", "maybe", "other"]


class _Text(NamedTuple):
    key: str
    is_path: bool
    text: str | None


class _Objects(ListFormat):
    range_patterns: tuple[str, ...] = JSON_KEYS

    def _row(self, number: int, raw: Any, value: Any) -> Row:
        if not isinstance(value, dict | str):
            raise self.text.error(number, "a row must be an object or a path")
        texts = _texts({"path": value} if isinstance(value, str) else value)
        written = [(key, text) for key, is_path, text in texts if is_path and text]
        if any("\0" in text or not _is_encodable(text) for _, text in written):
            raise self.text.error(number, "a path holds a character that no file name can")
        videos = _videos_among([text for _, text in written])
        has_images = any(key_of(key).startswith("video") and is_other_media(text) for key, text in written)
        paths = tuple(map(self.resolver.resolve, videos))
        row = Row(number, raw, paths, has_frame_images=has_images, unread=self._unread(texts, videos))
        if not self.reads_ranges or isinstance(value, str):
            return row
        row = with_row_sampling(self._with_ranges_and_samplings(row, value, videos), value)
        return with_stated(row, value)

    def _with_ranges_and_samplings(self, row: Row, value: Any, videos: list[str]) -> Row:
        """Return the row with each range and nested sampling in it, for the videos in the same object."""

        def paths_in(fields: dict[str, Any]) -> list[str]:
            own = {text.text for text in _texts(fields)}
            return [path for text, path in zip(videos, row.paths, strict=True) if text in own]

        for fields in _objects(value):
            if keys := _range_keys(tuple(fields), self.range_patterns if fields is value else JSON_KEYS):
                row = with_range(row, paths_in(fields), fields, keys)
            if fields is not value and is_sampled_part(fields):
                row = with_part_sampling(row, paths_in(fields), fields)
        return row

    def _unread(self, texts: list[_Text], videos: list[str]) -> str | None:
        for key, is_path, text in texts:
            if is_path and not text and (key_of(key).startswith("video") or not videos):
                return f"its {key!r} is null or empty"
            if is_path or not text or not is_video_name(text):
                continue
            # An ID or a source's address often repeats the video's name, and a caption may end on one.
            is_repeat = _base_name(text) in map(_base_name, videos)
            if not is_repeat and (" " not in text or self.resolver.exists(self.resolver.resolve(text))):
                return f"a video's name stands under {key!r}, which is not a known key such as 'video'"
        return None

    def _replaced(self, value: Any, replacements: Mapping[str, str]) -> Any:
        def replaced(text: _Text) -> str | None:
            path = self.resolver.resolve(text.text) if text.is_path and text.text else ""
            return (
                self.resolver.written_like(text.text or "", replacements[path])
                if path in replacements
                else text.text
            )

        return (
            _mapped({"path": value}, replaced)["path"] if isinstance(value, str) else _mapped(value, replaced)
        )

    def swapped(self, row: Row, replacements: Mapping[str, str]) -> Row:
        # What was escaped stays so: it may be half of a surrogate pair, which no encoding can write.
        escapes = row.raw.isascii() or "\\u" in row.raw
        text = json.dumps(self._replaced(json.loads(row.raw), replacements), ensure_ascii=escapes)
        return row._replace(raw=row.raw.replace(row.raw.strip(), text))


def _videos_among(paths: list[str]) -> list[str]:
    """Return the paths with a video's ending or, if there are none, those of no other known medium."""
    videos = [path for path in paths if is_video_name(path)]
    return videos or [path for path in paths if not is_other_media(path)]


def _texts(row: dict[str, Any]) -> list[_Text]:
    found: list[_Text] = []
    _mapped(row, found.append)
    return found


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(part)


def _mapped(value: Any, change: Callable[[_Text], str | None], key: str = "", role: _Role = "row") -> Any:
    """Return a copy, with each string and null at any depth put through `change`."""
    if isinstance(value, list):
        return [_mapped(part, change, key, role) for part in value]
    if isinstance(value, dict):
        return {
            name: _mapped(part, change, *_role_of(name, value, key, role)) for name, part in value.items()
        }
    if not isinstance(value, str | None):
        return value
    return change(_Text(key, role == "path" or (role == "maybe" and is_video_name(value or "")), value))


def _role_of(name: str, parent: dict[str, Any], parent_key: str, parent_role: _Role) -> tuple[str, _Role]:
    """Below the top, a key as general as `path` names a video only if its value or its parent says so."""
    is_video_part = parent_role == "path" or parent.get("type") in ("video", "video_url")
    if is_video_part and name in ("path", "url"):
        return parent_key if parent_role == "path" else "video", "path" if parent[name] else "maybe"
    if not (_is_path_key(name) or name == "video_url"):
        return name, "other"
    if parent_role == "row":
        # Beside a file of its own, a row's `video_url` says only where that came from.
        return name, "path" if name != "video_url" else "other" if any(map(_is_path_key, parent)) else "maybe"
    # Arrow gives every part of a message every key, so there a null means nothing.
    is_certain = key_of(name).startswith("video") and (is_video_part or parent[name])
    return name, "path" if is_certain else "maybe"


def _base_name(text: str) -> str:
    return os.path.basename(name_of(text))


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
    range_patterns = COLUMNS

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
            raise UsageError(f"{self.text.name}: {NEEDS_PYARROW}") from None
        except (OSError, ValueError) as error:
            raise UsageError(f"{self.text.name} is not readable Parquet: {error}") from None
