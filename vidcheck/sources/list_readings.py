"""How a list's numbers are read, and all that a row then expects of its items."""

from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.results.manifests import DaliClips
from vidcheck.sources import expectations
from vidcheck.sources.expectations import Expectation, Samplings
from vidcheck.sources.lists.rows import ListFormat, Row
from vidcheck.sources.row_expectations import DaliRow, DaliRows, StatedNumbers

_AS_RANGE = "`path label start end` in seconds, and --list-format dali, dali-frames or labels settles that"
_NO_COUNTS = "and --list-format labels leaves them unchecked"
_HOW_READ = {
    expectations.SECONDS: _AS_RANGE,
    expectations.SECONDS_OR_FRAMES: _AS_RANGE,
    expectations.NAMED: "a start and an end in seconds, and --list-format dali-frames or labels changes that",
    expectations.FRAME_TOTAL: f"mmaction2's `dir total label`, {_NO_COUNTS}",
    expectations.FRAME_OFFSET: f"mmaction2's `dir offset total label`, {_NO_COUNTS}",
}


class ListReading(NamedTuple):
    """How one list is read."""

    meaning: str  # of the numbers after a path
    is_guess: bool = False
    dali: DaliClips | None = None  # set if the list is a `file_list`, and DALI is a loader or is forecast

    def apply_to(self, listed: ListFormat) -> None:
        """Make an open list give its rows as this reading needs them."""
        listed.reads_ranges = self.meaning != expectations.LABELS
        listed.is_for_dali = self.dali is not None
        listed.allows_comments = self.dali is None or self.is_guess

    def expectations_of(self, row: Row, path: str) -> list[Expectation]:
        """Return all that a row expects of one of its items."""
        guess = f"; the columns were read as {_HOW_READ[self.meaning]}" if self._rests_on_guess else ""
        found: list[Expectation] = []
        if reach := expectations.reach_of(row, self.meaning, path):
            found.append(replace(reach, guess=guess))
        if times := expectations.times_of(row, self.meaning, path):
            found.append(times)
        if ways := [sampling for video, sampling in row.samplings if video == path]:
            found.append(Samplings(tuple(dict.fromkeys(ways))))
        if row.stated:
            found.append(StatedNumbers(((row.line, row.stated),)))
        if self.dali and (row.dali_fault or len(row.numbers) > 1):
            in_frames = self.meaning == expectations.FRAMES
            dali_row = DaliRow(row.line, row.numbers[1:], in_frames, self.dali, row.dali_fault, reach, guess)
            found.append(DaliRows((dali_row,)))
        return found

    @property
    def _rests_on_guess(self) -> bool:
        return self.is_guess and self.meaning in _HOW_READ
