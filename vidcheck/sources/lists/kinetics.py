"""The file that a row of Kinetics means. It has an ID and two times, and no path."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.rows import Resolver, key_of
from vidcheck.sources.lists.text import ListText
from vidcheck.system.index import Index

_STEMS = ("{id}_{start:06}_{end:06}", "{id}")
_NAMES = [
    f"{folder}{stem}.mp4"
    for stem in _STEMS
    for folder in ("", "{label}/", "{plain_label}/", "{split}/", "{split}/{label}/", "{split}/{plain_label}/")
]


def is_kinetics(names: Iterable[str]) -> bool:
    return set(map(key_of, names)) >= {"youtube_id", "time_start", "time_end"}


class KineticsNames:
    """Finds the video of each row, in whichever of the usual layouts this copy of the dataset has."""

    def __init__(self, text: ListText, resolver: Resolver) -> None:
        self._text, self._resolver = text, resolver
        self._last_name = _NAMES[0]

    def address_of(self, number: int, fields: Mapping[str, Any]) -> Address:
        """Return the video of the row on this line. Raises UsageError for a spoiled ID or time."""
        cells = {key_of(name): "" if value is None else str(value).strip() for name, value in fields.items()}
        youtube_id, label = cells["youtube_id"].removeprefix("'"), cells.get("label", "")
        if not re.fullmatch(r"[\w-]+", youtube_id):
            cause = f"{youtube_id!r} is not a YouTube ID; a spreadsheet spoils those that begin with a dash"
            raise self._text.error(number, cause if youtube_id else "its youtube_id is empty")
        start, end = _whole_seconds(cells["time_start"]), _whole_seconds(cells["time_end"])
        if start is None or end is None:
            cause = f"the times {cells['time_start']!r} and {cells['time_end']!r} must be whole seconds"
            raise self._text.error(number, cause)
        parts = {"id": youtube_id, "start": start, "end": end, "label": label or "."}
        parts |= {"plain_label": label.replace(" ", "_") or ".", "split": cells.get("split") or "."}
        # A copy keeps to one layout, so the last one that fitted is tried first.
        for name in (self._last_name, *_NAMES):
            if self._resolver.exists(address := self._resolver.resolve(name.format(**parts))):
                self._last_name = name
                return address
        for stem in _STEMS:
            if elsewhere := self._paths_by_stem.newest(stem.format(**parts)):
                return Address(elsewhere)
        return self._resolver.resolve(self._last_name.format(**parts))

    @functools.cached_property
    def _paths_by_stem(self) -> Index[str, str]:
        """The videos below the list's base, for copies with other endings or other names for the classes."""
        paths: Index[str, str] = Index()
        for path in self._resolver.videos_under(self._resolver.base_dir):
            paths.add(os.path.splitext(os.path.basename(path))[0], path)
        return paths


def _whole_seconds(cell: str) -> int | None:
    """Return a cell's whole number, also as spreadsheets write it: 10.0, 10,0 or 1.0E+01."""
    if not re.fullmatch(r"\d{1,9}(?:[.,]0*|(?:[.,]\d+)?[eE]\+?0*\d)?", cell):
        return None
    seconds = float(cell.replace(",", "."))
    return int(seconds) if seconds.is_integer() else None
