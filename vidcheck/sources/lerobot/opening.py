"""Read a version 3 dataset's tables as `LeRobotDataset` does, and note those that stop it from opening.

lerobot follows no pointer to a table. It joins every `*/*.parquet` of a folder, in the order of their names.
"""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from vidcheck.sources.addresses import joined
from vidcheck.sources.lerobot.data_rows import EpisodeRows, TableRows, is_outline, read_rows
from vidcheck.sources.lerobot.tables import Obstacle, damage_as_value_error
from vidcheck.sources.storage import remote
from vidcheck.sources.storage.stored_files import RefusedError, StoredFile
from vidcheck.sources.storage.urls import is_http, is_url, name_of, public

FileAt = Callable[[str], StoredFile]
_Content = TypeVar("_Content")

INFO = "meta/info.json"

_TASKS = "meta/tasks.parquet"
_COLUMNS_LOOKED_UP = ("episode_index", "task_index")


@dataclass
class Contents:
    """What lerobot would hold, once the obstacles were gone."""

    episodes: list[dict[str, Any]] = field(default_factory=list)  # it finds each by its place in this list
    rows: dict[int, EpisodeRows] = field(default_factory=dict)
    row_count: int = 0
    task_count: int | None = None
    obstacles: list[Obstacle] = field(default_factory=list)


def data_location(top: str, info: dict[str, Any], episode: dict[str, Any]) -> str | None:
    """Return the table that a row of meta/episodes points at, or None if its cells name none."""
    try:
        numbers = {name: episode[f"data/{name}"] for name in ("chunk_index", "file_index")}
        return joined(top, info["data_path"].format(**numbers))
    except (KeyError, TypeError, ValueError):
        return None


class Opener:
    def __init__(self, top: str, info: dict[str, Any], stored_file_at: FileAt) -> None:
        self._top, self._info, self._stored_file_at = top, info, stored_file_at
        self._contents = Contents()
        self._episode_schema: Any = None
        self._subtask_count: int | None = None

    def contents(self) -> Contents:
        """Read every table. Raises ValueError if none describes the episodes, or OSError."""
        contents = self._contents
        if why := _fault_of_info(self._info):
            contents.obstacles.append(Obstacle(self._at(INFO).address, INFO, why, is_needed=True))
        self._read_episodes()
        for stored in self._existing([joined(self._top, "meta/subtasks.parquet")]):
            self._subtask_count = self._read(stored, _row_count)
        self._read_data()
        if self._info.get("total_tasks"):
            contents.task_count = self._read(self._at(_TASKS), _row_count, is_needed=True)
        for stored in self._existing([joined(self._top, "meta/stats.json")]):
            self._read(stored, _stats)
        return contents

    def _read_episodes(self) -> None:
        chunks_size = int(self._info.get("chunks_size", 1000))
        names = (
            "meta/episodes/chunk-{:03d}/file-{:03d}.parquet".format(*divmod(number, chunks_size))
            for number in itertools.count()
        )
        # The files are numbered without gaps, so they are found even where a server lists nothing.
        places = self._listed("meta/episodes") or itertools.takewhile(_exists, map(self._at, names))
        for stored in places:
            self._contents.episodes += self._read(stored, self._episodes_in) or ()
        if self._episode_schema is None:
            causes = [str(obstacle) for obstacle in self._contents.obstacles]
            raise ValueError(causes[0] if causes else "meta/episodes has no table")

    def _episodes_in(self, file: IO[bytes]) -> list[dict[str, Any]]:
        """Return a table's rows, with the types of the first table, to which lerobot holds the others."""
        import pyarrow.parquet

        table = pyarrow.parquet.ParquetFile(file).read(use_threads=False)
        if self._episode_schema is None:
            self._episode_schema = table.schema
        if extra := sorted(set(table.column_names) - set(self._episode_schema.names)):
            raise ValueError(f"it has the column {extra[0]}, which the first table lacks")
        table = table.select([name for name in table.column_names if not name.startswith(("stats", "tasks"))])
        schema = pyarrow.schema([self._episode_schema.field(name) for name in table.column_names])
        return list(table.cast(schema).to_pylist())

    def _read_data(self) -> None:
        contents = self._contents
        places: Iterable[StoredFile] = self._listed("data")
        if not places:
            pointers = {data_location(self._top, self._info, episode) for episode in contents.episodes}
            places = map(self._stored_file_at, sorted(filter(None, pointers)))
        for stored in places:
            table = self._read(stored, self._rows_in)
            if table is None:
                continue
            for index, rows in table.by_episode(stored, contents.row_count):
                earlier = contents.rows.get(index)
                contents.rows[index] = earlier.followed_by(rows) if earlier else rows
            contents.row_count += len(table.episodes)

    def _rows_in(self, file: IO[bytes]) -> TableRows:
        return read_rows(file, self._info["features"], self._subtask_count)

    def _read(
        self, stored: StoredFile, reader: Callable[[IO[bytes]], _Content], is_needed: bool = False
    ) -> _Content | None:
        """Return what a file holds, or note it as an obstacle and return None."""
        try:
            with stored.open(seekable=True) as file, damage_as_value_error():
                return reader(file)
        except (FileNotFoundError, IsADirectoryError):
            if is_url(stored.location) and not is_needed:  # only a pointer has named it
                return None
            why = "is missing"
        except ValueError as error:
            why = f"cannot be read: {error}"
        name = name_of(stored.address).removeprefix(
            name_of(public(self._top, is_folder=True)).rstrip("/") + "/"
        )
        self._contents.obstacles.append(Obstacle(stored.address, name, why, is_needed))
        return None

    def _listed(self, folder: str) -> list[StoredFile]:
        """Return the tables of a folder in lerobot's order, or nothing if its storage will not list them."""
        top = self._at(folder)
        if not is_url(top.location):
            return [
                self._stored_file_at(str(path)) for path in sorted(Path(top.location).glob("*/*.parquet"))
            ]
        try:
            found = remote.files_under(top)
        except OSError as error:
            if is_http(top.location) or isinstance(error, FileNotFoundError | RefusedError):
                return []
            raise
        depth = name_of(top.address).count("/") + 2
        named = {name_of(stored.address): stored for stored in found}
        names = (name for name in named if name.endswith(".parquet") and name.count("/") == depth)
        return [named[name] for name in sorted(names, key=lambda name: name.split("/"))]

    def _existing(self, locations: Iterable[str]) -> Iterator[StoredFile]:
        return filter(_exists, map(self._stored_file_at, locations))

    def _at(self, name: str) -> StoredFile:
        return self._stored_file_at(joined(self._top, name))


def _fault_of_info(info: dict[str, Any]) -> str | None:
    """Return what in info.json makes lerobot raise, which casts each column to the type that it declares."""
    features = info["features"]
    if is_outline(features):
        return None
    for total in ("total_episodes", "total_frames"):
        if total not in info:
            return f"lacks {total}"
    for name in _COLUMNS_LOOKED_UP:
        if name in features and not features[name]["dtype"].startswith(("int", "uint")):
            return f"declares {name} as {features[name]['dtype']}, with which lerobot cannot look it up"
    return None


def _exists(stored: StoredFile) -> bool:
    try:
        stored.stamp()
    except (FileNotFoundError, RefusedError):  # which is how some servers say that a file is absent
        return False
    return True


def _row_count(file: IO[bytes]) -> int:
    import pyarrow.parquet

    return len(pyarrow.parquet.ParquetFile(file).read(use_threads=False))


def _stats(file: IO[bytes]) -> int:
    stats = json.loads(file.read().decode())
    if not isinstance(stats, dict):
        raise ValueError("it is no JSON object")
    _as_arrays(stats)
    return len(stats)


def _as_arrays(stats: Any) -> Any:
    """Return the statistics as lerobot holds them. Raises ValueError for one that is no regular array."""
    if isinstance(stats, dict):
        return {name: _as_arrays(value) for name, value in stats.items()}
    return np.array(stats)
