"""What the names and shapes of a folder's frames say."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from vidcheck.plumbing.wording import count_of
from vidcheck.results.records import Finding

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


def series_of(names: Iterable[str]) -> list[Series]:
    """Names that differ only in their counter, in its order. The longest series comes first."""
    alike: dict[tuple[str, ...], dict[str, tuple[int, ...]]] = defaultdict(dict)
    for name in sorted(names):
        parts = _NUMBER.split(name.rpartition(".")[0])
        alike[tuple(parts[::2])][name] = tuple(map(int, parts[1::2]))
    return sorted((series for group in alike.values() for series in _split(group)), key=len, reverse=True)


def _split(numbers_by_name: Mapping[str, tuple[int, ...]]) -> Iterable[Series]:
    """The counter is the number with the most values. One with fewer, such as a camera's, names a series."""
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
    numbers, first_name = _numbers(series), next(iter(series))
    step = _steady_step(numbers)
    skips = ((before, after, round((after - before) / step) - 1) for before, after in pairwise(numbers))
    if gaps := [
        (before + step, max(before + step, after - step), lost) for before, after, lost in skips if lost
    ]:
        missing = sum(lost for *_, lost in gaps)
        stretches = _some(str(first) if lost == 1 else f"{first} to {last}" for first, last, lost in gaps)
        message = (
            f"a gap in the numbering from {first_name}: {count_of(missing, 'frame')} missing ({stretches})"
        )
        yield Finding(
            code="frame-gap", severity="error", stage="scan", index=gaps[0][0], count=missing, message=message
        )
    # Optical flow has one frame fewer by nature.
    elif (
        len(numbers) > 1
        and numbers == (whole := _numbers(longest))[: len(numbers)]
        and whole[len(numbers) + 1 :]
    ):
        message = f"the series of {first_name} ends at {numbers[-1]}, and the longest at {whole[-1]}"
        yield Finding(
            code="frame-gap", severity="warning", stage="scan", index=whole[len(numbers)], message=message
        )
    if numbers and numbers[0] > step and series is longest:
        yield Finding(
            code="late-start", severity="note", stage="scan", message=f"the first frame is {first_name}"
        )


def _numbers(series: Series) -> list[int]:
    return sorted({number for number in series.values() if number is not None})


def _steady_step(numbers: Sequence[int]) -> int:
    """More than 1 where every n-th frame was kept on purpose. A large step may be a rounded one."""
    steps = [after - before for before, after in pairwise(numbers)]
    usual = statistics.median_low(steps or [1])
    slack = usual >= _MIN_ROUNDED_STEP
    is_steady = all(
        step >= usual - slack and abs(step - (times := round(step / usual)) * usual) <= slack * times
        for step in steps
    )
    return usual if is_steady and sum(abs(step - usual) <= slack for step in steps) >= 3 else 1


def shape_faults(series: Series, shapes: Mapping[str, tuple[int, int, int]]) -> Iterator[FrameFault]:
    known = {name: shapes[name] for name in series if name in shapes}
    for usual, _ in Counter(known.values()).most_common(1):
        for name, shape in known.items():
            if shape[:2] != usual[:2]:
                text = "its size is {}x{}, and the others' {}x{}".format(*shape[:2], *usual[:2])
                yield FrameFault("frame-size", name, text)
            if shape[2] != usual[2]:
                yield FrameFault(
                    "frame-channels",
                    name,
                    f"it has {count_of(shape[2], 'channel')}, and the others {usual[2]}",
                )


def orientation_findings(turned: Mapping[str, str], numbers: Series) -> Iterator[Finding]:
    """`turned` says how each frame with an EXIF orientation asks to be shown."""
    for name in list(turned)[:1]:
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
    """One for each kind, with its first case and the names of all."""
    for code in dict.fromkeys(fault.code for fault in faults):
        first, *others = (fault for fault in faults if fault.code == code)
        also = f"; also {_some(fault.name for fault in others)}" if others else ""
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


def _some(texts: Iterable[str]) -> str:
    every = list(texts)
    return ", ".join(every[:_MAX_NAMED]) + (
        f" and {len(every) - _MAX_NAMED:,} more" if every[_MAX_NAMED:] else ""
    )
