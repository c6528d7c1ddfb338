"""Parquet files whose cells hold videos, as bytes or as Hugging Face's `{bytes, path}`."""

import contextlib
import functools
import io
from collections.abc import Callable, Generator, Iterator
from typing import IO, Any

from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.sources.addresses import folder_of, located
from vidcheck.sources.archives import columns
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.system.placeholder_files import pointer_or_page

NEEDS_PYARROW = "Parquet needs the extra `parquet`: pip install 'vidcheck[parquet]'"

_BUFFER_BYTES = 1 << 20


def holds_videos(stored: StoredFile) -> bool:
    """Return whether it holds videos, and not just paths. Raises BadFileError, OverLimitError or OSError."""
    with opened(stored) as file:
        return bool(columns.video_leaves(file))


def parquet_entries(stored: StoredFile, first: str | None = None) -> Generator[Entry, None, None]:
    """Row by row. The row groups before that of `first` are not read."""
    first_row = int(first.partition(":")[0]) if first and first.partition(":")[0].isdecimal() else 0
    with opened(stored) as file:
        leaves, start = columns.video_leaves(file), 0
        is_optional = functools.cache(lambda at: columns.is_mostly_null(file, at, leaves))
        for group in range(file.num_row_groups if leaves else 0):
            rows = range(start, start := start + file.metadata.row_group(group).num_rows)
            if rows.stop <= first_row:
                continue
            try:
                # All columns are read, since damage in a label stops a reader too.
                batches = file.iter_batches(1, row_groups=[group], use_threads=False)
                for row, batch in zip(rows, batches, strict=True):
                    for name, value in _videos_of_row(batch, leaves, is_optional):
                        data, _ = columns.bytes_and_path(value)
                        size = None if data is None else len(data)
                        yield Entry(f"{row}:{name}", size, functools.partial(content_of, stored, value))
            except (OSError, ValueError) as error:
                raise _damage(error, f"is damaged in rows {rows.start} to {rows.stop - 1}") from None
    stored.fetched = None


@contextlib.contextmanager
def opened(stored: StoredFile) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise OverLimitError(NEEDS_PYARROW) from None
    with stored.open(seekable=True) as source:
        try:
            # Without a buffer it would read a row group's whole column at once.
            yield pyarrow.parquet.ParquetFile(source, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (OSError, ValueError) as error:
            damage = _damage(error, "is cut off, or is not Parquet")
            source.seek(0)
            mistake = pointer_or_page(source.read(512))
            raise mistake or stored.blamed(damage) from None


def _damage(error: Exception, how: str) -> BadFileError:
    """pyarrow raises a bare OSError for bad data. The storage's own has a number or a class."""
    if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
        raise error
    return BadFileError("unreadable", f"the file {how}: {str(error).strip().splitlines()[0]}")


def _videos_of_row(
    row: Any, leaves: list[columns.Leaf], is_optional: Callable[[columns.Leaf], bool]
) -> Iterator[tuple[str, Any]]:
    """Yield each video's name and value. A null counts, unless it is usual there and the row has a video."""
    cells = row.select(columns.columns_of(leaves)).to_pylist()[0]
    parts = [part for column, cell in cells.items() for part in columns.parts(column, cell, leaves)]
    has_video = not all(columns.is_null(value) for _, _, value in parts)
    for name, at, value in parts:
        if not (has_video and columns.is_null(value) and is_optional(at)):
            yield name, value


def content_of(stored: StoredFile, value: Any) -> IO[bytes]:
    data, path = columns.bytes_and_path(value)
    if data is not None:
        return io.BytesIO(data)
    if not path:
        raise BadFileError("missing", "the cell is null")
    if "\0" in path:
        raise BadFileError("missing", "the cell's path has a zero byte, so it names no file")
    if reason := columns.why_unreachable(path):
        raise OverLimitError(reason)
    return StoredFile(located(folder_of(stored.location), path)).open()
