"""How the pixels of right frames differ between two loaders, and how that is said."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vidcheck.results.baseline import Behaviour, PixelProfile
from vidcheck.system.wording import count_of

_SAME_DISTANCE_DB = 0.1  # two sides that differ by less are equally near the reference


class PixelChange(NamedTuple):
    """The change in one video's right frames."""

    before: PixelProfile
    after: PixelProfile
    distance_levels: float | None  # the root mean square, unless nothing can be said of it
    is_bound: bool = False  # the two may be nearer than that

    @property
    def psnr_db(self) -> float | None:
        return None if self.distance_levels is None else _psnr_db([self.distance_levels])


def change_from_baseline(before: Behaviour, after: Behaviour) -> PixelChange | None:
    """Return the change as far as the two profiles show it, or None if they are not of the same frames.

    Two pictures are no further apart than the sum of their distances from a third. That is the very distance
    if one of them equals the third.
    """
    old, new = before.pixels, after.pixels
    if old is None or new is None or old.frames != new.frames:
        return None
    detours = []
    if old.from_reference is not None and new.from_reference is not None:
        detours.append(
            (old.from_reference + new.from_reference, 0 not in (old.from_reference, new.from_reference))
        )
    converts_alike = _without_band(before.conversion) == _without_band(after.conversion)
    if converts_alike and old.from_own_conversion is not None and new.from_own_conversion is not None:
        detours.append((old.from_own_conversion + new.from_own_conversion, True))
    return PixelChange(old, new, *min(detours, default=(None, False)))


def _without_band(conversion: str | None) -> list[str]:
    from vidcheck.checks.compare.tolerances import band_named

    return [part for part in (conversion or "").split(", ") if band_named(part) is None]


def describe_changes(changes: Sequence[PixelChange], old_name: str, new_name: str) -> Iterator[str]:
    """Yield a sentence each on the distance, the shift in colour, and which side is nearer the reference."""
    yield _describe_distance(changes)
    shifts = [
        sum(one.after.mean_rgb[channel] - one.before.mean_rgb[channel] for one in changes) / len(changes)
        for channel in range(3)
    ]
    red, green, blue = (f"{round(shift, 2) + 0:+.2f}" for shift in shifts)  # adding 0 turns -0.0 into 0.0
    yield f"Mean shift, in levels of 255: red {red}, green {green}, blue {blue}."
    pairs = [(one.before.from_reference, one.after.from_reference) for one in changes]
    if known := [(old, new) for old, new in pairs if old is not None and new is not None]:
        old_db, new_db = (_psnr_db(side) for side in zip(*known, strict=True))
        scores = f"{old_name} {_describe_db(old_db)}, {new_name} {_describe_db(new_db)}"
        if old_db == new_db or abs(old_db - new_db) < _SAME_DISTANCE_DB:
            yield f"Both are equally near the reference: {scores}."
        else:
            yield f"{old_name if old_db > new_db else new_name} is nearer the reference: {scores}."


def _describe_distance(changes: Sequence[PixelChange]) -> str:
    distances = [one.distance_levels for one in changes if one.distance_levels is not None]
    if not distances:
        return "How far apart they are is not known, since their sizes or their conversions differ."
    is_bound = any(one.is_bound for one in changes)
    text = f"{'At least ' if is_bound else ''}{floor_db(_psnr_db(distances))} dB apart"
    text += f" on {count_of(len(distances), 'video')}"
    if len(distances) > 1:
        text += f", and {floor_db(_psnr_db([max(distances)]))} dB on the furthest"
    return f"{text}. That is only a bound, since the baseline holds no pictures." if is_bound else f"{text}."


def _psnr_db(distances_levels: Sequence[float]) -> float:
    mean_square = sum(distance**2 for distance in distances_levels) / len(distances_levels)
    return 10 * math.log10(255**2 / mean_square) if mean_square else math.inf


def floor_db(psnr_db: float) -> str:
    """Round down, so that the printed figure passes when it is given as the allowed change."""
    return f"{math.floor(psnr_db * 10) / 10:.1f}" if psnr_db < math.inf else "inf"


def _describe_db(psnr_db: float) -> str:
    return "equals it" if psnr_db == math.inf else f"at {psnr_db:.1f} dB"
