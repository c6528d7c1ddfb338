"""Look for the shortest and smallest twin that fails as the original does, within a bound."""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace

from vidcheck.commands.repro.blueprint import Blueprint, Size

SMALL_SIZE: Size = (192, 144)  # NVDEC takes this in every codec
_TINY_SIZE: Size = (64, 48)
_FIRST_PACKETS = 4
_GROWTH = 3
_NEAR_START_FRAMES = 100  # a fault before this is looked for from the start only
MAX_TRIES = 24
MAX_HANGS = 2
_MAX_PIXELS = 2_000_000_000  # of one twin: about 1,000 frames of full HD


class TwinSearch:
    """The search for a small twin that fails. Short ones come first, since a hang costs two timeouts."""

    def __init__(self, fails: Callable[[Blueprint], bool], max_failures: int = MAX_TRIES) -> None:
        self._fails, self._max_failures = fails, max_failures
        self.tries = 0
        self.failing: list[Blueprint] = []  # each is less than the one before

    def run(self, original: Blueprint, fault_index: int) -> None:
        for whole in _starting_points(original, fault_index):
            self._shorten(whole)
            if self.failing:
                break
        else:
            return
        if self.failing[-1].audio_overhang_seconds is not None:
            self._try(replace(self.failing[-1], audio_overhang_seconds=None))
        if (tiny := self.failing[-1].shrunk_to(_TINY_SIZE)) != self.failing[-1]:
            self._try(tiny)

    def _try(self, blueprint: Blueprint) -> bool:
        """Return whether this twin fails. Once the bound is reached, none is tried."""
        is_spent = self.tries >= MAX_TRIES or len(self.failing) >= self._max_failures
        if is_spent or blueprint.pixels > _MAX_PIXELS:
            return False
        self.tries += 1
        if not self._fails(blueprint):
            return False
        self.failing.append(blueprint)
        return True

    def _shorten(self, whole: Blueprint) -> None:
        """Try ever longer starts of a video until one fails, then halve the gap to the last that passed."""
        lengths = whole.possible_lengths()
        passing, failing = -1, min(bisect.bisect_left(lengths, _FIRST_PACKETS), len(lengths) - 1)
        while not self._try(whole.first(lengths[failing])):
            if failing == len(lengths) - 1:
                return
            passing = failing
            failing = min(bisect.bisect_left(lengths, _GROWTH * lengths[failing]), len(lengths) - 1)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            if self._try(whole.first(lengths[middle])):
                failing = middle
            else:
                passing = middle


def _starting_points(original: Blueprint, fault_index: int) -> Iterator[Blueprint]:
    small = original.shrunk_to(SMALL_SIZE)
    if fault_index > _NEAR_START_FRAMES and (late := small.from_keyframe_before(fault_index)) is not small:
        yield late
    yield small
    if small is not original:
        yield original
