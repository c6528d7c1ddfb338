"""What the names and shapes of a folder's frames say."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from vidcheck.results.records import Finding
from vidcheck.results.wording import count_of

_NUMBERED = re.compile(r"(.*?)(\d{1,18})(\D*)\.\w+", re.DOTALL | re.ASCII)
_MAX_NAMED = 8


class FrameFault(NamedTuple):
    code: str
    name: str
    text: str
    cause: str | None = None
    repeats: bool | None = None


def number_of(name: str) -> int | None:
    match = _NUMBERED.fullmatch(name)
    return int(match[2]) if match else None


def series_of(names: Iterable[str]) -> list[list[str]]:
    """Names that differ only in their number, in its order. The longest series comes first."""
    groups = defaultdict(list)
    for name in names:
        match = _NUMBERED.fullmatch(name)
        groups[match.group(1, 3) if match else name].append(name)
    ordered = (
        sorted(group, key=lambda name: (number_of(name) or 0, name))
        for _, group in sorted(groups.items(), key=str)
    )
    return sorted(ordered, key=len, reverse=True)


def numbering_findings(series: Sequence[str]) -> Iterator[Finding]:
    numbers = sorted({number for number in map(number_of, series) if number is not None})
    steps = Counter(after - before for before, after in pairwise(numbers))
    step, times = steps.most_common(1)[0] if steps else (1, 0)
    if times < 3 or any(other % step for other in steps):  # else every n-th frame was kept on purpose
        step = 1
    gaps = [(before + step, after - step) for before, after in pairwise(numbers) if after - before > step]
    if gaps:
        missing = sum((last - first) // step + 1 for first, last in gaps)
        stretches = _some(str(first) if first == last else f"{first} to {last}" for first, last in gaps)
        message = (
            f"a gap in the numbering from {series[0]}: {count_of(missing, 'frame')} missing ({stretches})"
        )
        yield Finding(
            code="frame-gap", severity="error", stage="scan", index=gaps[0][0], count=missing, message=message
        )
    if numbers and numbers[0] > step:
        yield Finding(
            code="late-start", severity="note", stage="scan", message=f"the first frame is {series[0]}"
        )


def shape_faults(series: Sequence[str], shapes: Mapping[str, tuple[int, int, int]]) -> Iterator[FrameFault]:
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


def fault_findings(faults: Sequence[FrameFault], loader: str | None = None) -> Iterator[Finding]:
    """One for each kind, with its first case and the names of all."""
    for code in dict.fromkeys(fault.code for fault in faults):
        first, *others = (fault for fault in faults if fault.code == code)
        also = f"; also {_some(fault.name for fault in others)}" if others else ""
        yield Finding(
            code=code,
            severity="error",
            loader=loader,
            stage="order" if loader else "scan",
            index=number_of(first.name),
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
