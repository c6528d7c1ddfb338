"""What a list or a table says of an item beyond its path, and the kinds that the rows of a list give."""

from collections.abc import Iterable
from typing import ClassVar, Self

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.results.decisions import Reason
from vidcheck.results.records import Finding, Record, Sampling, with_findings
from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.rows import Row
from vidcheck.system.encoding import to_json

DALI_ROW, STATED_NUMBER = "dali-row", "stated-number"
# All that `Expectation.unmet_in` can give. A record loses these when its list no longer calls for them.
EXPECTATION_CODES = ("clip-range", "listed-count", DALI_ROW, STATED_NUMBER)

_MAX_TIMES = 48  # of one video

# What the numbers after a path mean. The guessed form is "dali" where the numbers could be frames as well.
LABELS, SECONDS, FRAMES, SECONDS_OR_FRAMES = "labels", "dali", "dali-frames", "dali-guessed"
NAMED = "named"  # the list names its fields, and a start and an end among them are seconds
FRAME_TOTAL, FRAME_OFFSET = "rawframes", "rawframes-offset"  # mmaction2's


class Expectation(msgspec.Struct, frozen=True):
    """One kind of thing that is expected of an item. An item has at most one of each kind.

    A kind that needs more than the record, such as probes, also has a check in `checks/video/`.
    """

    reason_if_unmet: ClassVar[Reason] = Reason.WRONG_RANGE  # for which its row is then left out

    @property
    def refers_to_time(self) -> bool:
        """Whether the labels count on when each frame is shown, which a mended file must then keep."""
        return False

    def joined(self, later: Self) -> Self:
        """Return what is expected when another row or source says this kind of thing of the same item."""
        return later

    def digest_parts(self) -> dict[str, object]:
        """Return, by name, the values whose change makes a resumed run check the item again."""
        return {}

    def unmet_in(self, record: Record) -> Finding | None:
        """Return the finding that follows from the record alone. A resumed run asks again, at no cost."""
        return None

    def noted_in(self, record: Record) -> Record:
        """Return the record with what its readers must know of this expectation."""
        return record


class ListedReach(Expectation, frozen=True):
    """How far a list's clips reach into a video, or how many frames it counts on in a folder."""

    reach: float  # in seconds or frames, as `meaning` says
    is_start: bool  # a start must lie before the end, and an end may lie on it
    line: int
    meaning: str
    first_number: float = 0
    guess: str = ""  # ends a finding's message, where the meaning was guessed
    least_total: "ListedReach | None" = None  # another row that counts on fewer frames in the same folder

    def joined(self, later: Self) -> Self:
        furthest = later if (later.reach, later.is_start) > (self.reach, self.is_start) else self
        if self.meaning == later.meaning == FRAME_TOTAL:  # a total can be too small as well
            totals: list[ListedReach] = [self.least_total or self, later]
            least = min(totals, key=lambda one: one.reach)
            return replace(furthest, least_total=least)
        return furthest

    def unmet_in(self, record: Record) -> Finding | None:
        if record.video is None:
            return None
        frames = frames_of(record)
        if self.meaning in (FRAME_TOTAL, FRAME_OFFSET):
            unmet = self._unmet_count(frames)
            if unmet is None and self.least_total:
                return self.least_total.unmet_in(record)
            return unmet
        if self.meaning == FRAMES:
            return self._unmet_frame_range(frames)
        if record.video.duration_seconds is None:
            return None
        return self._unmet_time_range(frames, record.video.duration_seconds)

    def _fits(self, frames: int) -> bool:
        return self.reach + 1 <= frames if self.is_start else self.reach <= frames

    def _unmet_count(self, frames: int) -> Finding | None:
        if self.first_number == frames or (self.meaning == FRAME_OFFSET and self._fits(frames)):
            return None
        message = f"line {self.line} of the list counts on {self.reach:g} frames, and the folder has {frames}"
        return Finding(code="listed-count", severity="error", message=message + self.guess)

    def _unmet_frame_range(self, frames: int) -> Finding | None:
        if self._fits(frames):
            return None
        message = f"line {self.line} of the list reaches frame {self.reach:g}, and the video has {frames}"
        return Finding(code="clip-range", severity="error", message=message + self.guess)

    def _unmet_time_range(self, frames: int, seconds: float) -> Finding | None:
        frame_seconds = seconds / max(1, frames)
        if self.is_start:
            is_within = self.reach <= seconds - frame_seconds / 2
        else:
            # DALI's legacy reader rounds an end down to a frame, so it may lie almost a frame too late.
            is_within = self.reach < seconds + frame_seconds * (1 - 1e-6)
        if is_within:
            return None
        message = (
            f"line {self.line} of the list reaches {self.reach:g} s, and the video lasts {seconds:.6g} s"
        )
        if self.meaning == SECONDS_OR_FRAMES and self._fits(frames):
            message += "; as frame numbers it fits, and --list-format dali or dali-frames says which they are"
            return Finding(code="clip-range", severity="warning", message=message)
        return Finding(code="clip-range", severity="error", message=message + self.guess)


class ClipTimes(Expectation, frozen=True):
    """Some of the times at which a list's clips lie. Each must give the frame that is on screen then."""

    seconds: tuple[float, ...]

    @property
    def refers_to_time(self) -> bool:
        return True

    def joined(self, later: Self) -> Self:
        if len(self.seconds) >= _MAX_TIMES:
            return self
        return type(self)((*self.seconds, *later.seconds))

    def digest_parts(self) -> dict[str, object]:
        return {"times": self.seconds}


class Samplings(Expectation, frozen=True):
    """The different ways in which rows have a video sampled."""

    ways: tuple[Sampling, ...]

    @property
    def refers_to_time(self) -> bool:
        return self.ways != (Sampling(),)

    def joined(self, later: Self) -> Self:
        return type(self)(tuple(dict.fromkeys((*self.ways, *later.ways))))

    def digest_parts(self) -> dict[str, object]:
        return {"samplings": sorted(map(str, self.ways))} if self.refers_to_time else {}

    def noted_in(self, record: Record) -> Record:
        return replace(record, samplings=self.ways) if self.refers_to_time else record


class NamedColumns(Expectation, frozen=True):
    """What the columns of a table that was not checked say of its videos, going by their names alone."""

    has_times: bool
    has_indices: bool
    has_place: bool = False  # a size, a box or a point in the picture

    @property
    def refers_to_time(self) -> bool:
        return self.has_times


def samplings_in(expectations: Iterable[Expectation]) -> tuple[Sampling, ...]:
    """Return the ways in which rows have an item sampled."""
    return next((one.ways for one in expectations if isinstance(one, Samplings)), ())


def frames_of(record: Record) -> int:
    """Return how many frames an item has: those decoded, or else those that its packets promise."""
    if record.frames is not None:
        return record.frames
    return record.video.frames_from_packets if record.video else 0


def with_expectation(known: tuple[Expectation, ...], new: Expectation) -> tuple[Expectation, ...]:
    """Return an item's expectations with one more, which is joined to any of its own kind."""
    for place, earlier in enumerate(known):
        if type(earlier) is type(new):
            return (*known[:place], earlier.joined(new), *known[place + 1 :])
    return (*known, new)


def labels_digest(expectations: Iterable[Expectation]) -> str | None:
    """Return the digest that a record stores of its expectations, or None if a change of none matters."""
    parts = {name: value for one in expectations for name, value in one.digest_parts().items()}
    if not parts:
        return None
    # Stored runs have these two in these places, and their tables are held to that digest.
    first = [parts.pop("times", ()), parts.pop("tables", None)]
    return xxhash.xxh3_64_hexdigest(to_json([*first, *sorted(parts.items())]))


def judged_by(expectations: Iterable[Expectation], record: Record) -> Record:
    """Return the record with the findings that these expectations draw from it, in place of earlier ones."""
    unmet = [finding for one in expectations if (finding := one.unmet_in(record))]
    if unmet == [finding for finding in record.findings if finding.code in EXPECTATION_CODES]:
        return record
    others = [finding for finding in record.findings if finding.code not in EXPECTATION_CODES]
    return with_findings(record, [*others, *unmet])


def guess_meaning(rows: Iterable[Row]) -> str:
    """Return what the numbers after the paths in a list of videos most likely mean.

    Several labels look like DALI's label, start and end. But labels are whole, and vary in number.
    """
    could_be_ranges, has_ranges = True, False
    for row in rows:
        if len(row.numbers) > 1:
            bounds = row.numbers[1:]
            if len(bounds) <= 2 and not all(bound.is_integer() for bound in bounds):
                return SECONDS
            has_ranges = True
            could_be_ranges &= min(bounds) < 0 or (
                len(bounds) == 2 and (bounds[0] <= bounds[1] or not bounds[1])
            )
    return SECONDS_OR_FRAMES if has_ranges and could_be_ranges else LABELS


def guess_frame_meaning(rows: Iterable[Row]) -> str:
    """Return what the numbers after the paths in a list of frame folders most likely mean.

    `dir offset total label` always has three numbers, and `dir total label...` seldom has in every row.
    """
    return FRAME_OFFSET if {len(row.numbers) for row in rows if row.paths} == {3} else FRAME_TOTAL


def reach_of(row: Row, meaning: str, path: Address) -> ListedReach | None:
    """Return how far a row reaches into one of its items, if it says."""
    if meaning in (FRAME_TOTAL, FRAME_OFFSET):
        if len(row.numbers) <= 1:
            return None
        reach = row.numbers[0] + row.numbers[1] if meaning == FRAME_OFFSET else row.numbers[0]
        return ListedReach(reach, False, row.line, meaning, row.numbers[0])
    bounds = []
    for start, end in _ranges(row, meaning, path):
        bounds += [(abs(start), start > 0), (abs(end), False)]
    return ListedReach(*max(bounds), row.line, meaning) if bounds else None


def times_of(row: Row, meaning: str, path: Address) -> ClipTimes | None:
    """Return the start, middle and end of each of a row's clips, where they are surely seconds."""
    if meaning not in (SECONDS, NAMED):
        return None
    seconds = []
    for start, end in _ranges(row, meaning, path):
        if start >= 0:
            seconds += [start, (start + end) / 2, end] if end > 0 else [start]
    return ClipTimes(tuple(seconds)) if seconds else None


def _ranges(row: Row, meaning: str, path: Address) -> list[tuple[float, float]]:
    """Return a row's ranges in one video. Negatives count from the end, and an end of 0 is the video's."""
    if meaning == LABELS:
        return []
    if len(row.numbers) > 1:
        return [(row.numbers[1], (*row.numbers, 0)[2])]
    return [(start, end) for video, start, end in row.ranges if video == path]
