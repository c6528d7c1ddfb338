"""What the names and shapes of a folder's frames say."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from vidcheck.results.records import Finding
from vidcheck.system.wording import count_of

Series = dict[str, int | None]  # each name's counter

_NUMBER = re.compile(r"([0-9]{1,18})")
_MIN_ROUNDED_STEP = 5
_MAX_NAMED = 8


class FrameFault(NamedTuple):
    code: str
    name: str
    text: str
    cause: str | None = None
    repeats: bool | None = None


class _Gap(NamedTuple):
    first: int
    last: int
    frames: int

    def __str__(self) -> str:
        return str(self.first) if self.frames == 1 else f"{self.first} to {self.last}"


def series_of(names: Iterable[str]) -> list[Series]:
    """Group the names that differ only in their counter, in its order. The longest series comes first."""
    alike: dict[tuple[str, ...], dict[str, tuple[int, ...]]] = defaultdict(dict)
    for name in sorted(names):
        parts = _NUMBER.split(name.rpartition(".")[0])
        alike[tuple(parts[::2])][name] = tuple(map(int, parts[1::2]))
    return sorted(
        (series for group in alike.values() for series in _split_into_series(group)), key=len, reverse=True
    )


def _split_into_series(numbers_by_name: Mapping[str, tuple[int, ...]]) -> Iterable[Series]:
    """Split names of one pattern into series.

    The counter is the number with the most values. One with fewer, such as a camera's, names a series.
    """
    fields = [set(values) for values in zip(*numbers_by_name.values(), strict=True)]
    if not fields:
        return [{name: None} for name in numbers_by_name]
    counter = max(range(len(fields)), key=lambda n: (len(fields[n]), min(fields[n]) - max(fields[n]), n))
    naming = [n for n, values in enumerate(fields) if len(values) < len(fields[counter])]
    groups: dict[tuple[int, ...], Series] = defaultdict(dict)
    for name, numbers in sorted(numbers_by_name.items(), key=lambda entry: entry[1][counter]):
        groups[tuple(numbers[n] for n in naming)][name] = numbers[counter]
    return groups.values()


def numbering_findings(series: Series, longest: Series) -> Iterator[Finding]:
    numbers, first_name = _sort_counters(series), next(iter(series))
    step, whole = _find_steady_step(numbers), _sort_counters(longest)
    if gaps := _find_gaps(numbers, step):
        missing = sum(gap.frames for gap in gaps)
        stretches = _name_first_few([str(gap) for gap in gaps])
        message = (
            f"a gap in the numbering from {first_name}: {count_of(missing, 'frame')} missing ({stretches})"
        )
        yield Finding(
            code="frame-gap",
            severity="error",
            stage="scan",
            index=gaps[0].first,
            count=missing,
            message=message,
        )
    elif _ends_early(numbers, whole):
        message = f"the series of {first_name} ends at {numbers[-1]}, and the longest at {whole[-1]}"
        yield Finding(
            code="frame-gap", severity="warning", stage="scan", index=whole[len(numbers)], message=message
        )
    if numbers and numbers[0] > step and series is longest:
        yield Finding(
            code="late-start", severity="note", stage="scan", message=f"the first frame is {first_name}"
        )


def _find_gaps(numbers: Sequence[int], step: int) -> list[_Gap]:
    gaps = []
    for before, after in pairwise(numbers):
        missing = round((after - before) / step) - 1
        if missing:
            gaps.append(_Gap(before + step, max(before + step, after - step), missing))
    return gaps


def _ends_early(numbers: list[int], whole: list[int]) -> bool:
    """Say whether a series is the start of the whole, and two or more frames shorter.

    One frame fewer is no fault, since optical flow has that by nature.
    """
    return 1 < len(numbers) < len(whole) - 1 and numbers == whole[: len(numbers)]


def _sort_counters(series: Series) -> list[int]:
    return sorted({number for number in series.values() if number is not None})


def _find_steady_step(numbers: Sequence[int]) -> int:
    """Return the step of the numbering, which is above 1 where every n-th frame was kept on purpose."""
    steps = [after - before for before, after in pairwise(numbers)]
    usual = statistics.median_low(steps or [1])
    slack = 1 if usual >= _MIN_ROUNDED_STEP else 0  # a large step may be a rounded one
    for step in steps:
        times = round(step / usual)
        if step < usual - slack or abs(step - times * usual) > slack * times:
            return 1
    return usual if sum(abs(step - usual) <= slack for step in steps) >= 3 else 1


def shape_faults(series: Series, shapes: Mapping[str, tuple[int, int, int]]) -> Iterator[FrameFault]:
    known = {name: shapes[name] for name in series if name in shapes}
    if not known:
        return
    usual = statistics.mode(known.values())
    for name, shape in known.items():
        if shape[:2] != usual[:2]:
            text = "its size is {}x{}, and the others' {}x{}".format(*shape[:2], *usual[:2])
            yield FrameFault("frame-size", name, text)
        if shape[2] != usual[2]:
            text = f"it has {count_of(shape[2], 'channel')}, and the others {usual[2]}"
            yield FrameFault("frame-channels", name, text)


def orientation_findings(turned: Mapping[str, str], numbers: Series) -> Iterator[Finding]:
    """Yield a warning if any frame has an EXIF orientation. `turned` says how each asks to be shown."""
    if turned:
        name = next(iter(turned))
        message = (
            f"{name} asks in its EXIF to be {turned[name]} ({count_of(len(turned), 'frame')} in all). "
            "cv2.imread does that, and Pillow does not"
        )
        yield Finding(
            code="rotation-ignored",
            severity="warning",
            stage="scan",
            index=numbers[name],
            count=len(turned),
            message=message,
        )


def fault_findings(
    faults: Sequence[FrameFault], numbers: Series, loader: str | None = None
) -> Iterator[Finding]:
    """Yield one finding for each kind of fault, with its first case and the names of all."""
    for code in dict.fromkeys(fault.code for fault in faults):
        first, *others = (fault for fault in faults if fault.code == code)
        also = f"; also {_name_first_few([fault.name for fault in others])}" if others else ""
        yield Finding(
            code=code,
            severity="error",
            loader=loader,
            stage="order" if loader else "scan",
            index=numbers[first.name],
            count=1 + len(others),
            cause=first.cause,
            repeats=first.repeats,
            message=f"{first.name}: {first.text}{also}",
            details={"files": [first.name, *(fault.name for fault in others)]},
        )


def _name_first_few(texts: Sequence[str]) -> str:
    named = ", ".join(texts[:_MAX_NAMED])
    if len(texts) > _MAX_NAMED:
        return f"{named} and {len(texts) - _MAX_NAMED:,} more"
    return named
