"""The summary of an upgrade, which pytest, `diff` and a check with two releases all print."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum

from vidcheck.commands.diff.behaviour import behaviour_of, has_other_pixels, is_checked_as_far, new_faults
from vidcheck.commands.diff.pixel_change import PixelChange, describe_changes
from vidcheck.loaders.releases import version_of
from vidcheck.loaders.specs import name_in
from vidcheck.results.baseline import Behaviour, KnownFault
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Record
from vidcheck.system.wording import count_of, first_few

_LOUD = frozenset({"hang", "crash", "loader-error", "unsupported"})
_SILENT = frozenset({"wrong-frame", "pixels-diverge", "dropped-keyframe", "wrong-time", "wrong-rotation"})
_NAMES_SHOWN = 3
_NAMES_KEPT = 200


class Fate(StrEnum):
    """What an upgrade does to one video, the gravest first."""

    WENT_SILENT = "Loud before, and now silently wrong"
    NEW = "New failures"
    LOST = "No longer checked"
    CURED = "Cured"
    BETTER = "Cured in part"
    NEWLY_CHECKED = "Newly checked, and right"
    FAILS_ALIKE = "Fail in both"
    RIGHT = "Right in both"


class Names:
    """A count of videos, with the first of their names in alphabetical order."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[str] = []

    def add(self, name: str) -> None:
        self.count += 1
        bisect.insort(self.first, name)
        del self.first[_NAMES_KEPT:]


class Upgrade:
    """What changes over all videos from one loader to another, which is usually its next release."""

    def __init__(self, old_id: str, new_id: str) -> None:
        self.loader_ids = old_id, new_id
        self._releases: list[str | None] = [None, None]
        self._by_fate: dict[Fate, Names] = defaultdict(Names)
        self.with_other_pixels = Names()
        self.pixel_changes: dict[str, PixelChange] = {}  # by path, as far as they were measured
        self.why_unmeasured = ""

    def add(self, path: str, before: Behaviour, after: Behaviour) -> None:
        self._releases = [self._releases[0] or before.version, self._releases[1] or after.version]
        if not before.checked and not after.checked:
            return
        fate, detail = _fate_of(before, after)
        self._by_fate[fate].add(f"{path} ({detail})" if detail else path)
        if has_other_pixels(before, after):
            self.with_other_pixels.add(path)

    @property
    def is_worth_telling(self) -> bool:
        """Whether the two sides are different loaders or releases, or give different pixels."""
        old_name, new_name = self._names()
        return old_name != new_name or bool(self.with_other_pixels.count)

    def lines(self) -> Iterator[str]:
        old_name, new_name = self._names()
        if old_name == new_name:
            old_name, new_name = f"The earlier {old_name}", "the later"
        elif len(set(map(name_in, self.loader_ids))) == 1:
            new_name = self._releases[1] or new_name
        yield f"From {old_name} to {new_name}"
        for fate in (fate for fate in Fate if fate in self._by_fate):
            names = self._by_fate[fate]
            listed = "" if fate is Fate.RIGHT else f": {first_few(names.first, _NAMES_SHOWN)}"
            yield f"  {fate}, {count_of(names.count, 'video')}{listed}"
        yield from self._pixel_lines()

    def _pixel_lines(self) -> Iterator[str]:
        if not self.with_other_pixels.count:
            return
        yield f"  Right frames with different pixels, {count_of(self.with_other_pixels.count, 'video')}:"
        if self.pixel_changes:
            old, new = self._releases
            sides = (old, new) if old and new and old != new else ("The first", "The second")
            yield from (f"    {line}" for line in describe_changes(list(self.pixel_changes.values()), *sides))
        else:
            yield f"    The change was not measured: {self.why_unmeasured}."
        yield "    `vidcheck dataset --against` compares the operators after the reader too."

    def _names(self) -> list[str]:
        pairs = zip(self.loader_ids, self._releases, strict=True)
        return [f"{name_in(loader_id)} {release}" if release else loader_id for loader_id, release in pairs]


class Upgrades:
    """An upgrade for each pair of loaders that is compared."""

    def __init__(self) -> None:
        self._by_ids: dict[tuple[str, str], Upgrade] = {}

    def __iter__(self) -> Iterator[Upgrade]:
        return (upgrade for _, upgrade in sorted(self._by_ids.items()) if upgrade.is_worth_telling)

    def between(self, old_id: str, new_id: str) -> Upgrade:
        return self._by_ids.setdefault((old_id, new_id), Upgrade(old_id, new_id))

    def add_releases_in(self, record: Record) -> None:
        """Compare each release of a loader in one record with the next older one there."""
        if len(record.loaders) < 2:
            return
        results = sorted(record.loaders, key=lambda result: (result.name, version_of(result.version)))
        for old, new in itertools.pairwise(results):
            if old.name == new.name:
                sides = behaviour_of(record, old.id), behaviour_of(record, new.id)
                self.between(old.id, new.id).add(record.path, *sides)

    def lines(self) -> Iterator[str]:
        for upgrade in self:
            yield from (*upgrade.lines(), "")


def _fate_of(before: Behaviour, after: Behaviour) -> tuple[Fate, str]:
    """Return what became of a video, and the codes of the faults that show it."""
    old, new = _failure_codes(before), _failure_codes(after)
    if not is_checked_as_far(before, after):
        return Fate.LOST, ""
    if fresh := {fault.code for fault in new_faults(before, after) if _is_failure(fault)}:
        if old & _LOUD and not old & _LOUD & new and fresh & _SILENT:
            return Fate.WENT_SILENT, f"{_joined(old & _LOUD)}, now {_joined(fresh & _SILENT)}"
        return Fate.NEW, f"{_joined(old - new)}, now {_joined(fresh)}" if old - new else _joined(fresh)
    if not before.checked:
        return Fate.NEWLY_CHECKED, ""
    if not new:
        return (Fate.CURED, _joined(old)) if old else (Fate.RIGHT, "")
    if old - new and not before.unstable:
        return Fate.BETTER, f"{_joined(old - new)} is gone, {_joined(new)} stays"
    return Fate.FAILS_ALIKE, _joined(new)


def _failure_codes(behaviour: Behaviour) -> set[str]:
    if behaviour.unstable and not behaviour.faults:
        return {"loader-error"}
    return {fault.code for fault in behaviour.faults if _is_failure(fault)}


def _is_failure(fault: KnownFault) -> bool:
    """Return whether a fault is more than a warning on how right frames look."""
    return fault.stage is not None or fault.code in _LOUD | _SILENT or is_damage(fault.code)


def _joined(codes: set[str] | frozenset[str]) -> str:
    return " + ".join(sorted(codes))
