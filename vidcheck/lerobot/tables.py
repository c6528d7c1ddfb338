"""What a LeRobot dataset's tables say of one video file."""

import contextlib
import functools
from typing import Any

import msgspec
from msgspec.structs import replace

from vidcheck.lerobot.statuses import with_episodes_named
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.records import Episodes, Record
from vidcheck.sources.expectations import Expectation
from vidcheck.sources.stored_files import StoredFile


class Episode(msgspec.Struct, frozen=True):
    index: int
    rows: int  # as the dataset's metadata counts them
    table: StoredFile
    start_seconds: float = 0.0
    end_seconds: float | None = None  # None where it has the file to itself


class Camera(Expectation, frozen=True, kw_only=True):
    """One camera's episodes, as far as they lie in this file."""

    dataset: str  # its address
    cameras: int  # of the dataset
    fps: float
    size: tuple[int, int] | None  # width and height
    episodes: list[Episode]

    def as_recorded(self) -> Episodes:
        """Return what a record stores of these episodes."""
        indices = tuple(episode.index for episode in self.episodes)
        return Episodes(dataset=self.dataset, cameras=self.cameras, indices=indices)

    def noted_in(self, record: Record) -> Record:
        episodes = self.as_recorded()
        return replace(with_episodes_named(with_ignored(record, ()), episodes.indices), episodes=episodes)

    def digest_parts(self) -> dict[str, object]:
        stamps: dict[str, object] = dict.fromkeys(episode.table.address for episode in self.episodes)
        for episode in self.episodes:
            with contextlib.suppress(OSError):
                stamps[episode.table.address] = episode.table.stamp()
        spans = [(one.index, one.rows, one.start_seconds, one.end_seconds) for one in self.episodes]
        return {"tables": [self.fps, self.size, spans, stamps]}


def row_seconds(episode: Episode) -> Any:
    """Return an episode's timestamps, as stored. Raises OSError, or ValueError for a damaged table."""
    indices, seconds = _columns(episode.table.location, episode.table.stamp(), episode.table.timeout_seconds)
    return seconds[indices == episode.index]


@functools.lru_cache(maxsize=4)  # a table holds many episodes, and serves each camera
def _columns(*place: Any) -> tuple[Any, Any]:
    import pyarrow.parquet

    with StoredFile(*place).open(seekable=True) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file).read(["episode_index", "timestamp"], use_threads=False)
            columns = [table[name].combine_chunks() for name in ("episode_index", "timestamp")]
        except (KeyError, OSError) as error:
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            raise ValueError(str(error)) from None
    # Some writers keep each number in a list of one.
    indices, seconds = (c.flatten() if hasattr(c, "values") else c for c in columns)
    return indices.to_numpy(zero_copy_only=False), seconds.to_numpy(zero_copy_only=False)
