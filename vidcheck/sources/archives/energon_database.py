"""Energon's `index.sqlite`, which finds a sample by its key."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from vidcheck.sources.archives.index_formats import ShardLayout, energon_samples, sample_offsets
from vidcheck.sources.storage.stored_files import StoredFile

_COLUMNS = {
    "samples": "tar_file_id sample_key sample_index byte_offset byte_size",
    "sample_parts": "tar_file_id sample_index part_name content_byte_offset content_byte_size",
    "media_metadata": "entry_key metadata_type metadata_json",
    "media_filters": "filter_id strategy patterns created_at_utc",
    "sqlite_sequence": "name seq",
}


def sample_counts(file: StoredFile) -> list[int] | None:
    """Return the number of samples of each shard, or None if it cannot be rebuilt. Raises OSError."""
    with _copy_of(file) as (database, _):
        tables = _tables(database)
        if any(_COLUMNS.get(table) != columns for table, columns in tables.items()):
            return None
        # Only Energon can say what it would store about a mended video.
        if "media_metadata" in tables and database.execute("SELECT 1 FROM media_metadata").fetchone():
            return None
        rows = database.execute("SELECT count(*) FROM samples GROUP BY tar_file_id ORDER BY tar_file_id")
        return [count for (count,) in rows]


def rebuild(file: StoredFile, layouts: Iterable[ShardLayout], output: BinaryIO) -> None:
    """Write the database with the rows of these shards, which are in the order of the dataset's counts."""
    with _copy_of(file) as (database, path):
        has_parts = "sample_parts" in _tables(database)
        database.execute("DELETE FROM samples")
        if has_parts:
            database.execute("DELETE FROM sample_parts")
        for shard_id, layout in enumerate(layouts):
            ends = sample_offsets(layout)[1:]
            for index, (sample, end) in enumerate(zip(energon_samples(layout), ends, strict=True)):
                row = (shard_id, sample.key, index, sample.offset, end - sample.offset)
                database.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?)", row)
                if has_parts:
                    parts = [
                        (shard_id, index, name, at.data_offset, at.size_bytes) for name, at in sample.parts
                    ]
                    database.executemany("INSERT INTO sample_parts VALUES (?, ?, ?, ?, ?)", parts)
        database.commit()
        database.close()
        with open(path, "rb") as rebuilt:
            shutil.copyfileobj(rebuilt, output)


@contextlib.contextmanager
def _copy_of(file: StoredFile) -> Iterator[tuple[sqlite3.Connection, str]]:
    """Open a copy, because SQLite needs a local file and may write beside it. Raises OSError."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/index.sqlite"
        with file.open() as original, open(path, "wb") as copy:
            shutil.copyfileobj(original, copy)
        try:
            with contextlib.closing(sqlite3.connect(path)) as database:
                yield database, path
        except sqlite3.Error as error:  # such as a full disk
            raise OSError(f"{file.address}: {error}") from error


def _tables(database: sqlite3.Connection) -> dict[str, str]:
    """Return the columns of everything in the database but its indexes."""
    names = database.execute("SELECT name FROM sqlite_master WHERE type != 'index'").fetchall()
    query = "SELECT name FROM pragma_table_info(?)"
    return {name: " ".join(column for (column,) in database.execute(query, (name,))) for (name,) in names}
