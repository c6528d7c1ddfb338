"""A list of a corpus. Given, stored or found, it is read and written again by the code here."""

import dataclasses
import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from msgspec.structs import replace

from vidcheck.results.decisions import Decision, Drop, Reason
from vidcheck.results.manifests import DaliClips, StoredList, copy_name
from vidcheck.results.settings import Kind
from vidcheck.sources import expectations
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import Expectation, Samplings
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import ListFormat, Resolver, Row, Syntax
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.row_expectations import DaliRow, DaliRows, StatedNumbers
from vidcheck.sources.storage.urls import public
from vidcheck.sources.units import Unit, UnitKind, VideoRef

GOOD, MOVED, NO_VIDEO = "good", "good, with a fixed file", "with no video, kept"

_ROWS_GUESSED_FROM = 10_000
_LABEL_AND_RANGE = re.compile(r"[^\s,;|]\s+\d+\s+[-+.\deE]+\s+[-+.\deE]+\s*$")
_FRAME_IMAGES = Drop(Reason.UNCHECKED, "it gives a video as frame images")
_AS_RANGE = "`path label start end` in seconds, and --list-format dali, dali-frames or labels settles that"
_NO_COUNTS = "and --list-format labels leaves them unchecked"
_HOW_READ = {
    expectations.SECONDS: _AS_RANGE,
    expectations.SECONDS_OR_FRAMES: _AS_RANGE,
    expectations.NAMED: "a start and an end in seconds, and --list-format dali-frames or labels changes that",
    expectations.FRAME_TOTAL: f"mmaction2's `dir total label`, {_NO_COUNTS}",
    expectations.FRAME_OFFSET: f"mmaction2's `dir offset total label`, {_NO_COUNTS}",
}


@dataclass(frozen=True, kw_only=True)
class VideoList:
    """A list, with all that is needed to get the same rows from it again."""

    stored: StoredList
    original: str  # where the user has it
    path: str | None  # where it can be read. One with signed URLs is not copied, and may be gone
    resolver: Resolver
    kind: Kind = "video"
    has_secrets: bool = False  # so it must not be copied

    @classmethod
    def read(
        cls,
        text: ListText,
        original: str,
        resolver: Resolver,
        kind: Kind = "video",
        list_format: str | None = None,
        dali: DaliClips | None = None,
    ) -> "VideoList":
        """Work out what a list's numbers mean. `dali` is given if DALI is a loader or is forecast."""
        listed = open_list(text, resolver, Syntax(names_videos=kind == "video"))
        meaning, is_guess = list_format or _guessed_meaning(listed, kind), list_format is None
        if dali and (kind != "video" or not _is_file_list(listed, meaning, is_guess)):
            dali = None
        base_dir = public(resolver.base_dir, is_folder=True)
        stored = StoredList(text.name, copy_name(text.path), base_dir, meaning, is_guess, dali)
        return cls(stored=stored, original=original, path=text.path, resolver=resolver, kind=kind)

    @property
    def has_changed(self) -> bool:
        """Whether the user's own list is there, and now has other bytes than those that were checked."""
        if self.stored.is_piped or not os.path.isfile(self.original):
            return False
        return copy_name(self.original) != self.stored.copy

    def open(self, resolver: Resolver | None = None) -> ListFormat:
        assert self.path is not None
        stored = self.stored
        syntax = Syntax(
            reads_numbers=stored.meaning != expectations.LABELS,
            is_for_dali=stored.dali is not None,
            allows_comments=stored.dali is None or stored.is_guess,
            names_videos=self.kind == "video",
        )
        return open_list(ListText(self.path, stored.source), resolver or self.resolver, syntax)

    def rows(self, on_url: Callable[[str], object] | None = None) -> Iterator[Row]:
        """Yield each row, or none if the list is gone. `on_url` is told each URL with its secrets."""
        if self.path is None:
            return
        listed = self.open()
        secrets = listed.resolver.secret_urls
        for row in listed.rows():
            for address in row.paths:
                if on_url and address.is_remote:
                    on_url(secrets.get(address.base, address.base))
            secrets.clear()
            yield row

    def units(self) -> Iterator[Unit]:
        return (self.unit_of(row) for row in self.rows() if not row.is_header)

    def unit_of(self, row: Row) -> Unit:
        videos = tuple(VideoRef(address, self._expectations_of(row, address)) for address in row.paths)
        faults = [_FRAME_IMAGES] if row.has_frame_images else []
        if row.unread:
            faults.append(Drop(Reason.NOT_UNDERSTOOD, row.unread))
        return Unit(UnitKind.ROW, videos, self.original, row.line, tuple(faults))

    def _expectations_of(self, row: Row, video: Address) -> tuple[Expectation, ...]:
        """Return all that a row expects of one of its videos."""
        meaning, dali = self.stored.meaning, self.stored.dali
        rests_on_guess = self.stored.is_guess and meaning in _HOW_READ
        guess = f"; the columns were read as {_HOW_READ[meaning]}" if rests_on_guess else ""
        found: list[Expectation] = []
        if reach := expectations.reach_of(row, meaning, video):
            found.append(replace(reach, guess=guess))
        # Frames in a folder have no times.
        if self.kind == "video" and (times := expectations.times_of(row, meaning, video)):
            found.append(times)
        if ways := [sampling for address, sampling in row.samplings if address == video]:
            found.append(Samplings(tuple(dict.fromkeys(ways))))
        if row.stated:
            found.append(StatedNumbers(((row.line, row.stated),)))
        if dali and (row.dali_fault or len(row.numbers) > 1):
            in_frames = meaning == expectations.FRAMES
            found.append(
                DaliRows((DaliRow(row.line, row.numbers[1:], in_frames, dali, row.dali_fault, reach, guess),))
            )
        return tuple(found)


@dataclass
class Rewrite:
    """A list with only some of its rows, each of which leads to the files that it should."""

    video_list: VideoList
    decide: Callable[[Unit], Decision]
    new_address_of: Callable[[Address], Address | None]  # None for a video that stays where it is
    new_base_dir: str | None = None  # where its relative paths will start, if elsewhere
    wants_good: bool = True  # or else the rows that are left out
    on_drop: Callable[[Row, Drop], None] = lambda _row, _drop: None
    tally: Counter[str] = field(default_factory=Counter, init=False)  # the rows, by what became of them

    def write(self, output: BinaryIO) -> None:
        self.video_list.open().write(self.rows(), output)

    def rows(self) -> Iterator[Row]:
        """Yield the wanted rows, and count all. A row that leads to the right files is not touched."""
        self.tally = Counter()
        resolver = dataclasses.replace(self.video_list.resolver, new_base_dir=self.new_base_dir)
        listed = self.video_list.open(resolver)
        for row, paths_there in self._with_paths_from_new_place(self.video_list.rows()):
            if row.is_header:
                yield row
                continue
            decision, written = self.decide(self.video_list.unit_of(row)), row
            label = GOOD if row.paths else NO_VIDEO
            if not isinstance(decision, Drop) and (moves := self._moves(row, paths_there)):
                if swapped := listed.swapped(row, moves):
                    written, label = swapped, MOVED
                else:
                    decision = Drop(Reason.NO_PLACE_FOR_PATH)
            if isinstance(decision, Drop):
                self.on_drop(row, decision)
                label = decision.reason
            self.tally[label] += 1
            if isinstance(decision, Drop) != self.wants_good:
                yield written

    @property
    def kept_rows(self) -> int:
        return self.tally[GOOD] + self.tally[MOVED] + self.tally[NO_VIDEO]

    def _with_paths_from_new_place(self, rows: Iterable[Row]) -> Iterator[tuple[Row, tuple[Address, ...]]]:
        if self.new_base_dir is None:
            return ((row, row.paths) for row in rows)
        there = dataclasses.replace(self.video_list, resolver=Resolver(self.new_base_dir)).rows()
        return zip(rows, (row.paths for row in there), strict=True)

    def _moves(self, row: Row, paths_there: tuple[Address, ...]) -> dict[Address, Address]:
        targets = {address: self.new_address_of(address) for address in row.paths}
        return {old: new for old, new in targets.items() if new is not None and new not in paths_there}


def _guessed_meaning(listed: ListFormat, kind: Kind) -> str:
    rows = itertools.islice(listed.rows(), _ROWS_GUESSED_FROM) if not listed.names_its_fields else ()
    if kind != "video":
        return expectations.guess_frame_meaning(rows)
    return expectations.NAMED if listed.names_its_fields else expectations.guess_meaning(rows)


def _is_file_list(listed: ListFormat, meaning: str, is_guess: bool) -> bool:
    """Return whether a list is plainly DALI's: the user says so, or most ranged rows have just its form.

    `path label` and whole numbers are not enough. Other readers take those too, and allow spaces in a path.
    """
    if listed.names_its_fields or meaning not in (expectations.SECONDS, expectations.FRAMES):
        return False
    if not is_guess:
        return True
    rows = list(itertools.islice(listed.rows(), _ROWS_GUESSED_FROM))
    if rows[0].is_header and rows[0].raw.strip():
        return False  # DALI would take the title for a video
    has_form = [_has_dali_form(row) for row in rows if len(row.numbers) > 1]
    return 2 * sum(has_form) >= len(has_form)


def _has_dali_form(row: Row) -> bool:
    """Return whether a row ends with a whole label, a start and an end, with only whitespace between them."""
    return len(row.numbers) == 3 and _LABEL_AND_RANGE.search(row.raw) is not None
