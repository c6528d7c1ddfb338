"""Which mended file there is for a video, and which labels it still fits."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.curation.verdicts import drop_for, own_findings
from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.results.aspects import OF_GEOMETRY, OF_SOUND
from vidcheck.results.assessment import Blocker, Cure, assess
from vidcheck.results.decisions import Decision, Drop, Reason, Replace
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair, read_receipt
from vidcheck.sources import expectations
from vidcheck.sources.archives import parquet
from vidcheck.sources.archives.formats import is_parquet
from vidcheck.sources.expectations import ClipTimes, Expectation, ListedReach, NamedColumns
from vidcheck.sources.lists.ranges import COLUMNS, range_keys
from vidcheck.sources.lists.reliance import counts_frames, gives_place
from vidcheck.sources.row_expectations import StatedNumbers, is_rate
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.system.files import file_digest

RepairOf = Callable[[Record], Repair | None]

_IN_SECONDS = (expectations.SECONDS, expectations.SECONDS_OR_FRAMES, expectations.NAMED)
_IN_FRAMES = (expectations.FRAMES, expectations.SECONDS_OR_FRAMES)


def no_repair(_: Record) -> None:
    """Stand for a corpus of which nothing was mended."""


def repair_in(fixed_dir: Path, record: Record) -> Repair | None:
    """Return the repair in a folder of `fix`, if it is of these bytes and is still what was proved."""
    receipt = read_receipt(fixed_dir, record.path)
    if receipt is None or not receipt.repair.fixed or not receipt.is_proof_for(record):
        return None
    needs_rate = any(
        assess(one).cure is Cure.TRUE_RATE and one.code == "wrong-time" for one in record.findings
    )
    if needs_rate and receipt.repair.fps is None:
        return None  # it was made for another fault, and has the same uneven times
    output = fixed_dir.absolute() / receipt.output_name
    if not output.is_file() or file_digest(output) != receipt.output_digest:
        return None
    return replace(receipt.repair, output=str(output))


class References(NamedTuple):
    """What one row, or all rows of a table, rely on in a video."""

    to_times: bool = False
    to_indices: bool = False
    to_start: bool = False  # they go by the file's own clock
    to_place: bool = False  # they give a size, a box or a point in the picture
    to_sound: bool = False
    stated_fps: float | None = None

    @classmethod
    def of_row(cls, expected: Iterable[Expectation]) -> "References":
        """Return what a row with these expectations refers to."""
        referred = cls()
        for one in expected:
            if isinstance(one, ListedReach) and one.reach > 0:
                referred = referred._replace(
                    to_times=referred.to_times or one.meaning in _IN_SECONDS,
                    to_indices=referred.to_indices or one.meaning in _IN_FRAMES,
                )
            elif isinstance(one, NamedColumns):
                referred = cls(to_times=one.has_times, to_indices=one.has_indices, to_place=one.has_place)
            elif isinstance(one, StatedNumbers):
                ((_, stated),) = one.rows
                states_frames = stated.frames is not None or stated.numbers_frames
                referred = referred._replace(
                    to_indices=referred.to_indices or states_frames,
                    to_times=referred.to_times or stated.names_timed_file,
                    to_place=stated.has_place,
                    to_sound=stated.uses_sound,
                    stated_fps=stated.fps,
                )
            # A range that is the whole video has `ClipTimes` too, and fits whatever becomes of the times.
            elif one.refers_to_time and not isinstance(one, ClipTimes):
                referred = referred._replace(to_times=True)
        return referred

    @classmethod
    def of_columns(cls, archive: StoredFile) -> "References":
        """Return what the rows of a Parquet file refer to, by its columns' names. Another file has none."""
        if not is_parquet(archive.address):
            return cls()
        with contextlib.suppress(BadFileError, OverLimitError, OSError), parquet.opened(archive) as file:
            return cls.of_row([named_columns(file.schema_arrow.names)])
        return cls()

    def refusal_for_moves(self, repair: Repair) -> Drop | None:
        """Return what a mended file has moved of that which these labels rely on, if anything."""
        if (self.to_times and repair.retimed) or (self.to_start and repair.old_start_seconds is not None):
            return Drop(Reason.RETIMED)
        if self.to_indices and repair.reindexed:
            return Drop(Reason.REINDEXED)
        has_new_rate = repair.retimed or repair.reindexed
        if has_new_rate and self.stated_fps and repair.fps and not is_rate(self.stated_fps, repair.fps):
            return Drop(
                Reason.OTHER_RATE, f"it states {self.stated_fps:g} fps, and the new rate is {repair.fps:.6g}"
            )
        return None

    def refusal_of(self, record: Record, repair: Repair) -> Drop | None:
        """Return why these labels do not fit a mended file, or None if they do."""
        if self.to_place and not OF_GEOMETRY.isdisjoint(repair.changed):
            return Drop(Reason.OTHER_SIZE)
        if self.to_sound and (repair.retimed or not OF_SOUND.isdisjoint(repair.changed)):
            return Drop(Reason.WORSE_SOUND)
        if (refusal := self.refusal_for_moves(repair)) or not self.to_times:
            return refusal
        # What is wrong between the labels and the times is as wrong with a file that keeps those times.
        for finding in own_findings(record):
            stays_wrong = finding.loader is None or (finding.blames_arithmetic and repair.fps is None)
            if stays_wrong and assess(finding).blocker is Blocker.ERROR:
                return drop_for(Reason.ERRORS, finding)
        return None


def record_of_copy(record: Record, repair: Repair) -> Record:
    """Return a record with the length and the rate of a copy, by which its rows' ranges are judged."""
    if not (record.video and repair.reindexed and repair.frames and repair.fps):
        return record
    video = replace(record.video, fps=repair.fps, duration_seconds=repair.frames / repair.fps)
    return replace(record, frames=repair.frames, video=video)


def named_columns(names: Sequence[str]) -> NamedColumns:
    """Return what a table refers to, going by the names of its columns."""
    return NamedColumns(range_keys(names, COLUMNS) is not None, counts_frames(names), gives_place(names))


def moves_of(decision: Decision) -> tuple[object, ...]:
    """Return how a video's frames will have moved. It is empty if they stay, and equal if they move alike."""
    if not isinstance(decision, Replace) or not OF_EPISODES.refusal_for_moves(repair := decision.repair):
        return ()
    return repair.retimed, repair.reindexed, repair.fps, repair.drift_seconds, repair.old_start_seconds


# LeRobot's tables have a row for each frame, with its time, and its `info.json` states the size.
OF_EPISODES = References(to_times=True, to_indices=True, to_start=True, to_place=True)
