"""What labels refer to in a video, and whether a mended file still has that."""

import contextlib
from typing import NamedTuple

from vidcheck.curation.decisions import Drop, Reason
from vidcheck.curation.verdicts import refusal_for_times
from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair
from vidcheck.sources import expectations
from vidcheck.sources.archives import parquet
from vidcheck.sources.archives.formats import is_parquet
from vidcheck.sources.expectations import ClipTimes, ListedReach
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.ranges import COLUMNS, range_keys
from vidcheck.sources.lists.rows import Row, key_of
from vidcheck.sources.row_expectations import is_rate
from vidcheck.sources.storage.stored_files import StoredFile

_IN_SECONDS = (expectations.SECONDS, expectations.SECONDS_OR_FRAMES, expectations.NAMED)
_IN_FRAMES = (expectations.FRAMES, expectations.SECONDS_OR_FRAMES)
# A column whose name has a word of each kind counts frames, as `start_frame` and `num_frames` do.
_FRAME_WORDS = frozenset({"frame", "frames"})
_COUNTING_WORDS = frozenset({"start", "end", "num", "n", "nb", "count", "total", "index", "indices", "idx"})


class References(NamedTuple):
    """What one row, or all rows of a table, rely on in a video."""

    to_times: bool = False
    to_indices: bool = False
    stated_fps: float | None = None

    def refusal_of(self, record: Record, repair: Repair) -> Drop | None:
        """Return why these labels do not fit a mended file, or None if they do."""
        if self.to_times and (refusal := refusal_for_times(record, repair)):
            return refusal
        if self.to_indices and repair.reindexed:
            return Drop(Reason.REINDEXED)
        has_new_rate = repair.retimed or repair.reindexed
        if has_new_rate and self.stated_fps and repair.fps and not is_rate(self.stated_fps, repair.fps):
            return Drop(
                Reason.OTHER_RATE, f"it states {self.stated_fps:g} fps, and the new rate is {repair.fps:.6g}"
            )
        return None


def of_row(row: Row, reading: ListReading, path: str) -> References:
    """Return what a row of a list refers to in one of its videos."""
    reach = expectations.reach_of(row, reading.meaning, path)
    # A range that is the whole video has `ClipTimes` too, and fits whatever becomes of the times.
    others = [one for one in reading.expectations_of(row, path) if not isinstance(one, ClipTimes)]
    states_frames = row.stated is not None and row.stated.frames is not None
    return References(
        to_times=is_in_seconds(reach) or any(one.refers_to_time for one in others),
        to_indices=states_frames or (reach is not None and reach.reach > 0 and reach.meaning in _IN_FRAMES),
        stated_fps=row.stated.fps if row.stated else None,
    )


def is_in_seconds(listed: ListedReach | None) -> bool:
    """Return whether a row has a range that is in seconds, or may be."""
    return listed is not None and listed.reach > 0 and listed.meaning in _IN_SECONDS


def of_columns(place: StoredFile) -> References:
    """Return what the rows of a Parquet file refer to, by its columns' names. Another file has none."""
    if not is_parquet(place.address):
        return References()
    with contextlib.suppress(BadFileError, OverLimitError, OSError), parquet.opened(place) as file:
        names = file.schema_arrow.names
        words = [set(key_of(name).split("_")) for name in names]
        return References(
            to_times=range_keys(names, COLUMNS) is not None,
            to_indices=any(one & _FRAME_WORDS and one & _COUNTING_WORDS for one in words),
        )
    return References()
