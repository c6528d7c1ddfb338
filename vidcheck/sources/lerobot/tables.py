"""What a LeRobot dataset's tables say of one video file."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from vidcheck.results.episodes import with_episodes_named
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.records import Episodes, Finding, Record
from vidcheck.sources.expectations import Expectation, labels_digest
from vidcheck.sources.storage.stored_files import StoredFile

TABLE_CODE = "episode-table"


class Obstacle(NamedTuple):
    """A file that stops lerobot from opening a dataset, whichever episodes are asked for."""

    address: str
    name: str  # below the dataset's folder
    why: str
    is_needed: bool  # so the dataset does not open without it either

    def __str__(self) -> str:
        return f"{self.name} {self.why}"


class Episode(msgspec.Struct, frozen=True):
    index: int
    rows: int  # in version 2, as the metadata counts them
    table: StoredFile
    start_seconds: float = 0.0
    end_seconds: float | None = None  # None where it has the file to itself
    more_tables: tuple[StoredFile, ...] = ()  # in which its rows go on
    findings: tuple[Finding, ...] = ()  # that follow from the tables alone


class Camera(Expectation, frozen=True, kw_only=True):
    """One camera's episodes, as far as they lie in this file."""

    dataset: str  # its address
    cameras: int  # of the dataset
    fps: float
    size: tuple[int, int] | None  # width and height
    episodes: list[Episode]
    is_depth: bool = False
    obstacles: tuple[Obstacle, ...] = ()  # of the dataset
    findings: tuple[Finding, ...] = ()  # of the dataset, which only its first video carries

    @property
    def can_open_without_obstacles(self) -> bool:
        """Whether the dataset has obstacles, and a copy that leaves them out would open."""
        return bool(self.obstacles) and not any(obstacle.is_needed for obstacle in self.obstacles)

    def as_recorded(self) -> Episodes:
        """Return what a record stores of these episodes."""
        indices = tuple(episode.index for episode in self.episodes)
        return Episodes(
            dataset=self.dataset, cameras=self.cameras, indices=indices, tables_digest=labels_digest([self])
        )

    def noted_in(self, record: Record) -> Record:
        episodes = self.as_recorded()
        return replace(with_episodes_named(with_ignored(record, ()), episodes.indices), episodes=episodes)

    def digest_parts(self) -> dict[str, object]:
        stamps: dict[str, object] = {}
        for table in (table for one in self.episodes for table in (one.table, *one.more_tables)):
            stamps[table.address] = None
            with contextlib.suppress(OSError):
                stamps[table.address] = table.stamp()
        spans = [(one.index, one.rows, one.start_seconds, one.end_seconds) for one in self.episodes]
        parts: dict[str, object] = {"tables": [self.fps, self.size, spans, stamps]}
        if findings := [*self.findings, *(finding for one in self.episodes for finding in one.findings)]:
            parts["table findings"] = [finding.message for finding in findings]
        if self.is_depth:
            parts["depth"] = True
        return parts


def row_seconds(episode: Episode) -> Any:
    """Return an episode's timestamps, as stored. Raises OSError, or ValueError for a damaged table."""
    tables = (episode.table, *episode.more_tables)
    columns = [_columns(table.location, table.stamp(), table.timeout_seconds) for table in tables]
    return np.concatenate([seconds[indices == episode.index] for indices, seconds in columns])


@contextlib.contextmanager
def damage_as_value_error() -> Iterator[None]:
    """Raise ValueError for whatever pyarrow says of a damaged table, and let the storage's errors pass."""
    try:
        yield
    except (KeyError, OSError, NotImplementedError, TypeError) as error:
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise ValueError(str(error).strip()) from None


@functools.lru_cache(maxsize=4)  # a table holds many episodes, and serves each camera
def _columns(*place: Any) -> tuple[Any, Any]:
    import pyarrow.parquet

    with StoredFile(*place).open(seekable=True) as file, damage_as_value_error():
        table = pyarrow.parquet.ParquetFile(file).read(["episode_index", "timestamp"], use_threads=False)
        columns = [table[name].combine_chunks() for name in ("episode_index", "timestamp")]
    # Some writers keep each number in a list of one.
    indices, seconds = (c.flatten() if hasattr(c, "values") else c for c in columns)
    return indices.to_numpy(zero_copy_only=False), seconds.to_numpy(zero_copy_only=False)
