"""Parquet files whose cells hold videos, as bytes or as Hugging Face's `{bytes, path}`."""

import contextlib
import functools
import io
import itertools
import json
import re
from collections.abc import Generator, Iterator
from typing import IO, Any

from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.plumbing.placeholder_files import pointer_or_page
from vidcheck.sources.addresses import folder_of, joined
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.stored_files import StoredFile
from vidcheck.sources.urls import is_url, without_file_scheme

NEEDS_PYARROW = "Parquet needs the extra `parquet`: pip install 'vidcheck[parquet]'"

_BUFFER_BYTES = 1 << 20
_CELLS_LOOKED_AT = 16
_VIDEO_COLUMN = re.compile(r"(.*[_.\s-])?(videos?|mp4|webm|clips?)([_\s-](bytes|data))?", re.IGNORECASE)
_VIDEO_START = re.compile(
    rb"....(ftyp(?!M4A|avif|hei|mif)|moov|mdat|wide)"  # MP4 and QuickTime, but not their audio and pictures
    rb"|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01"  # Matroska, AVI and FLV
    rb"|\0\0\1\xba|(G.{187}){2}G",  # MPEG's program and transport streams
    re.DOTALL,
)


def holds_videos(place: StoredFile) -> bool:
    """Return whether it holds videos, and not just paths. Raises BadFileError, OverLimitError or OSError."""
    with opened(place) as file:
        return bool(video_columns(file))


def parquet_entries(place: StoredFile, first: str | None = None) -> Generator[Entry, None, None]:
    """Row by row. The row groups before that of `first` are not read."""
    first_row = int(first.partition(":")[0]) if first and first.partition(":")[0].isdecimal() else 0
    with opened(place) as file:
        columns, start = video_columns(file), 0
        for group in range(file.num_row_groups if columns else 0):
            rows = range(start, start := start + file.metadata.row_group(group).num_rows)
            if rows.stop <= first_row:
                continue
            try:
                for row, cells in zip(rows, _rows(file, columns, [group]), strict=True):
                    for name, value in itertools.chain(*(parts(name, cells[name]) for name in columns)):
                        data = value.get("bytes") if isinstance(value, dict) else value
                        size = None if data is None else len(data)
                        yield Entry(f"{row}:{name}", size, functools.partial(content_of, place, value))
            except (OSError, ValueError) as error:
                raise _damage(error, f"is damaged in rows {rows.start} to {rows.stop - 1}") from None
    place.fetched = None


@contextlib.contextmanager
def opened(place: StoredFile) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise OverLimitError(NEEDS_PYARROW) from None
    with place.open(seekable=True) as source:
        try:
            # Without a buffer it would read a row group's whole column at once.
            yield pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (OSError, ValueError) as error:
            damage = _damage(error, "is cut off, or is not Parquet")
            source.seek(0)
            mistake = pointer_or_page(source.read(512))
            raise BadFileError("unreadable", mistake) if mistake else place.blamed(damage) from None


def _damage(error: Exception, how: str) -> BadFileError:
    """pyarrow raises a bare OSError for bad data. The storage's own has a number or a class."""
    if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
        raise error
    return BadFileError("unreadable", f"the file {how}: {str(error).strip().splitlines()[0]}")


def _rows(file: Any, columns: list[str], groups: list[int] | None = None) -> Iterator[dict[str, Any]]:
    batches = file.iter_batches(1, row_groups=groups, columns=columns, use_threads=False)
    return (row for batch in batches for row in batch.to_pylist())


def parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the videos of one cell, which may be a list or a struct of them."""
    if isinstance(value, list):
        yield from (part for index, inner in enumerate(value) for part in parts(f"{name}[{index}]", inner))
    elif isinstance(value, dict) and "bytes" not in value:
        yield from (
            part
            for key, inner in value.items()
            if isinstance(inner, bytes | dict | list)
            for part in parts(f"{name}.{key}", inner)
        )
    elif not isinstance(value, str):
        yield name, value


def video_columns(file: Any) -> list[str]:
    """Return the columns of videos, by what their first cells hold or by their name or stated type."""
    schema = file.schema_arrow
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    binary = (column.name for column in schema if "binary" in str(column.type))
    return [column for column in binary if _is_video_column(file, column, json.dumps(features.get(column)))]


def _is_video_column(file: Any, column: str, stated_type: str) -> bool:
    if '"Image"' in stated_type or '"Audio"' in stated_type:
        return False
    rows = itertools.islice(_rows(file, [column]), _CELLS_LOOKED_AT)
    is_named = '"Video"' in stated_type or bool(_VIDEO_COLUMN.fullmatch(column))
    for _, value in (part for row in rows for part in parts(column, row[column])):
        data, path = (value["bytes"], value.get("path")) if isinstance(value, dict) else (value, None)
        if data is not None and (is_named or _VIDEO_START.match(data) or is_video_name(path or "")):
            return True
        if path:
            is_named = False  # cells that only name files make it a list
    return is_named


def content_of(place: StoredFile, value: Any) -> IO[bytes]:
    data, path = (value["bytes"], value.get("path")) if isinstance(value, dict) else (value, None)
    if data is not None:
        return io.BytesIO(data)
    if not path:
        raise BadFileError("missing", "the cell is null")
    path = without_file_scheme(path)
    return StoredFile(
        path if is_url(path) or path.startswith("/") else joined(folder_of(place.location), path)
    ).open()
