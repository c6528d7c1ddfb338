"""What one table under `data/` holds of each episode, read by the features that info.json declares."""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from vidcheck.options import LEROBOT_TOLERANCE_SECONDS
from vidcheck.sources.archives.sidecars import starts_like_a_picture
from vidcheck.sources.storage.stored_files import StoredFile

_ROWS_PER_BATCH = 4096  # a cell may hold a picture
_NUMBERS = ("float", "int", "uint", "bool")
_KEPT_COLUMNS = ("episode_index", "index", "timestamp", "task_index")


class EpisodeRows(NamedTuple):
    """A summary, since a dataset may have more rows than fit in memory."""

    tables: tuple[StoredFile, ...]
    rows: int
    indices: range | None  # its cells in the column `index`, or None if they have gaps or repeats
    is_in_place: bool  # each row's `index` is its place among all the dataset's rows
    seconds: tuple[float, float]  # the first and the last, in the order of `index`
    times_rise: bool
    tasks: tuple[float, float]  # the lowest and the highest
    unusable_column: str | None  # in which some cell is null, has another shape, or cannot be looked up

    def followed_by(self, later: "EpisodeRows") -> "EpisodeRows":
        """Return the summary of an episode that goes on in a later table."""
        first, second = sorted((self, later), key=lambda part: part.indices.start if part.indices else 0)
        indices = None
        if first.indices and second.indices and first.indices.stop == second.indices.start:
            indices = range(first.indices.start, second.indices.stop)
        return EpisodeRows(
            tables=self.tables + later.tables,
            rows=self.rows + later.rows,
            indices=indices,
            is_in_place=self.is_in_place and later.is_in_place,
            seconds=(first.seconds[0], second.seconds[1]),
            times_rise=first.times_rise and second.times_rise and first.seconds[1] < second.seconds[0],
            tasks=(min(self.tasks[0], later.tasks[0]), max(self.tasks[1], later.tasks[1])),
            unusable_column=self.unusable_column or later.unusable_column,
        )


class TableRows(NamedTuple):
    """The columns by which lerobot finds things, with NaN for a cell that is null or absent."""

    episodes: Any
    indices: Any
    seconds: Any
    tasks: Any
    unusable_columns: dict[int, str]  # by episode

    def by_episode(self, table: StoredFile, rows_before: int) -> Iterator[tuple[int, EpisodeRows]]:
        """Yield each episode's index and summary. Rows that name no episode count as episode -1."""
        order = np.lexsort((self.indices, self.episodes))
        for places in np.split(order, np.flatnonzero(np.diff(self.episodes[order])) + 1):
            if not len(places):
                continue
            episode = int(self.episodes[places[0]])
            indices, seconds, tasks = self.indices[places], self.seconds[places], self.tasks[places]
            is_unbroken = np.isfinite(indices[0]) and (np.diff(indices) == 1).all()
            summary = EpisodeRows(
                tables=(table,),
                rows=len(places),
                indices=range(int(indices[0]), int(indices[-1]) + 1) if is_unbroken else None,
                is_in_place=bool((indices == places + rows_before).all()),
                seconds=(float(seconds[0]), float(seconds[-1])),
                times_rise=bool((np.diff(seconds) > 0).all()),
                tasks=(float(tasks.min()), float(tasks.max())),
                unusable_column=self.unusable_columns.get(episode),
            )
            yield episode, summary


def is_outline(features: dict[str, Any]) -> bool:
    """Return whether an info.json is some other tool's outline, which says nothing of the columns."""
    return "index" not in features and "episode_index" not in features


def read_rows(file: IO[bytes], features: dict[str, Any], subtask_count: int | None) -> TableRows:
    """Read every page of a table. Raises ValueError or pyarrow's errors if lerobot could not load it."""
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file)
    names = table.schema_arrow.names
    declared = {name: feature for name, feature in features.items() if feature["dtype"] != "video"}
    if not is_outline(declared) and (extra := [name for name in names if name not in declared]):
        raise ValueError(f"it has the column {extra[0]}, which info.json does not declare")
    if "episode_index" not in names:
        raise ValueError("it lacks the column episode_index")
    if table.num_row_groups and not table.metadata.row_group(0).num_rows:
        raise ValueError("it starts with a group of no rows")  # from which `datasets` takes its batch size
    parts = [np.empty((len(_KEPT_COLUMNS), 0))]
    unusable_columns: dict[int, str] = {}
    for batch in table.iter_batches(_ROWS_PER_BATCH, use_threads=False):
        unusable = _unusable_by_column(batch, declared, subtask_count)
        kept = np.array([_as_floats(batch, name) for name in _KEPT_COLUMNS])
        kept[0, ~np.isfinite(kept[0])] = -1
        parts.append(kept)
        for name, is_unusable in unusable.items():
            unusable_columns |= dict.fromkeys(map(int, np.unique(kept[0, is_unusable])), name)
    episodes, indices, seconds, tasks = np.concatenate(parts, axis=1)
    return TableRows(episodes, indices, seconds, tasks, unusable_columns)


def _unusable_by_column(batch: Any, declared: dict[str, Any], subtask_count: int | None) -> dict[str, Any]:
    """Return, for each column that can be judged, the rows of which lerobot can make no use."""
    unusable, names = {}, batch.schema.names
    for name, feature in declared.items():
        if feature["dtype"].startswith(_NUMBERS):
            unusable[name] = _unusable_rows(batch, name, feature)
        elif feature["dtype"] == "image" and name in names:
            unusable[name] = _rows_without_picture(batch[name])
    if subtask_count is not None and "subtask_index" in names:
        unusable["subtask_index"] = ~(_as_floats(batch, "subtask_index") < subtask_count)
    if declared.get("timestamp", {}).get("dtype") == "float16":  # lerobot casts to what is declared
        seconds = _as_floats(batch, "timestamp")
        unusable["timestamp"] |= abs(seconds.astype(np.float16) - seconds) > LEROBOT_TOLERANCE_SECONDS
    return unusable


def _as_floats(batch: Any, name: str) -> Any:
    if name not in batch.schema.names:
        return np.full(len(batch), np.nan)
    cells = batch[name]
    if hasattr(cells, "values"):  # some writers keep each number in a list of one
        cells = cells.flatten()
    return cells.cast("float64", safe=False).to_numpy(zero_copy_only=False)


def _rows_without_picture(cells: Any) -> Any:
    """Return which cells of a column of pictures hold bytes that are no picture."""
    contents = (cell.get("bytes") if isinstance(cell, dict) else cell for cell in cells.to_pylist())
    return np.array([isinstance(one, bytes) and not starts_like_a_picture(one) for one in contents], bool)


def _unusable_rows(batch: Any, name: str, feature: dict[str, Any]) -> Any:
    """Return which rows lack a feature's numbers. Raises ValueError if the column is of another kind."""
    import pyarrow.compute

    if name not in batch.schema.names:
        return np.ones(len(batch), bool)
    cells, shape = batch[name], list(feature["shape"])
    is_unusable = cells.is_null().to_numpy(zero_copy_only=False)
    if len(shape) != 1 or pyarrow.types.is_null(cells.type):
        return is_unusable
    if hasattr(cells, "values") == (shape == [1]):
        raise ValueError(f"its column {name} is {cells.type}, and info.json declares the shape {shape}")
    if shape != [1]:
        lengths = pyarrow.compute.list_value_length(cells).fill_null(0).to_numpy()
        cells = cells.flatten()
        is_unusable = lengths != shape[0]
        if cells.null_count:
            rows = np.repeat(np.arange(len(batch)), lengths)
            is_unusable[rows[cells.is_null().to_numpy(zero_copy_only=False)]] = True
    cells.cast(feature["dtype"])
    return is_unusable
