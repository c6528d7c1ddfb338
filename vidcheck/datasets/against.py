"""Compare two pipelines: their lengths, then their arrays' form, then the samples themselves."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from vidcheck.datasets.alignment import Aligner, Layout, layouts, scale_between
from vidcheck.datasets.columns import Column, paired
from vidcheck.datasets.recording import Field, Recording
from vidcheck.datasets.sample_findings import findings_of
from vidcheck.results.records import Finding, Record, Severity, not_checked, with_findings

# Of the range of values. Below the first is the rounding of floats, and below the second that of 8 bits.
_FLOAT_ROUNDING, _LEVEL_ROUNDING = 1e-5, 1.001 / 255


def compare(first: Recording, second: Recording) -> Record:
    findings = [*_failures(first), *_failures(second)]
    if not findings:
        findings += _count_findings(first, second)
    if first.samples and second.samples and first.samples[0] and second.samples[0]:
        findings += _SampleComparison(first, second).findings()
    else:
        findings.append(not_checked("a pipeline gave no arrays to compare"))
    if opaque := sorted(first.opaque_types | second.opaque_types):
        findings.append(not_checked(f"parts of the type {', '.join(opaque)} are neither numbers nor text"))
    return with_findings(
        Record(kind="pipeline", path=f"{first.name} against {second.name}", status="ok"), findings
    )


def _found(code: str, message: str, severity: Severity = "error", index: int | None = None) -> Finding:
    return Finding(code=code, severity=severity, index=index, message=message)


def _failures(side: Recording) -> Iterator[Finding]:
    if side.failure is not None:
        side.failure.text = f"{side.name}, in iteration {len(side.batch_sizes)}: {side.failure.text}"
        yield from findings_of(side.failure, None, None, "")


def _count_findings(first: Recording, second: Recording) -> Iterator[Finding]:
    counts = ", and ".join(
        f"the {which} gives {len(side.samples):,} samples in {len(side.batch_sizes):,} iterations"
        for which, side in (("first", first), ("second", second))
    )
    if len(first.samples) == len(second.samples):
        if first.is_batched and second.is_batched and first.batch_sizes != second.batch_sizes:
            yield _found("sample-count", f"{counts}: the batch sizes differ")
        return
    short, long = sorted((first, second), key=lambda side: len(side.samples))
    names = {id(first): "first", id(second): "second"}
    batch = max(short.batch_sizes + long.batch_sizes)
    checksums = [tuple(field.checksum for field in sample) for sample in long.samples]
    # Padding repeats the last sample, or starts the epoch again.
    distinct = len(checksums)
    while distinct > len(short.samples) and checksums[distinct - 1] in checksums[: distinct - 1]:
        distinct -= 1
    reasons = []
    if distinct < len(checksums) and len(checksums) - distinct < batch and not len(checksums) % batch:
        reasons.append(
            f"the {names[id(long)]} has a padded last batch, with {len(checksums) - distinct} repeated"
        )
    if 0 < distinct - len(short.samples) < batch and not len(short.samples) % batch:
        reasons.append(
            f"the {names[id(short)]} has dropped its last batch, of {distinct - len(short.samples)}"
        )
    yield (
        _found("last-batch", f"{counts}: {' and '.join(reasons)}")
        if reasons
        else _found("sample-count", counts)
    )


class _SampleComparison:
    def __init__(self, first: Recording, second: Recording) -> None:
        self._first, self._second = first, second
        self._partners: list[int | None] = []

    def findings(self) -> Iterator[Finding]:
        sides = self._first, self._second
        if any(len({len(sample) for sample in side.samples}) > 1 for side in sides):
            yield not_checked("the number of arrays varies from sample to sample")
            return
        columns = [
            [Column(side, list(fields)) for fields in zip(*side.samples, strict=True)] for side in sides
        ]
        if len(columns[0]) != len(columns[1]):
            yield _found(
                "other-layout",
                f"the first gives {len(columns[0])} arrays for a sample, and the second {len(columns[1])}",
            )
        for pair in paired(*columns):
            yield from self._compare_column(*pair)
        yield from self._word_findings()

    def _word_findings(self) -> Iterator[Finding]:
        first, second = self._first.words, self._second.words
        if any(first) != any(second):
            which = "first" if any(first) else "second"
            yield _found("other-layout", f"only the {which} has text in its samples", "warning")
            return
        pairs = ((i, first[i], second[j]) for i, j in enumerate(self._partners) if j is not None)
        if differing := [(index, a, b) for index, a, b in pairs if a != b]:
            changed = [
                (i, a, b) for i, a, b in differing if not (a and b) or a.sorted_checksum != b.sorted_checksum
            ]
            index, a, b = (changed or differing)[0]
            message = (
                f"the text {'differs' if changed else 'comes in another order'} in "
                f"{len(changed or differing):,} of {len(self._partners):,} samples, first in sample {index}: "
                f"{a.start if a else 'none'} against {b.start if b else 'none'}"
            )
            yield _found("samples-differ", message, "error" if changed else "warning", index)

    def _compare_column(self, first: Column, second: Column) -> Iterator[Finding]:
        a, b = first.fields[0], second.fields[0]
        name = f"sample{a.path}"
        is_picture = len(a.shape) >= 2
        scale = scale_between(first.value_range, second.value_range) if is_picture else 1.0
        layout = next(layouts(a.shape, b.shape), None)
        if layout is not None and 0 not in a.shape:
            layout, partners = Aligner(first.read, first.alike, second.read, second.alike, scale).fit()
            if not self._partners:  # the largest array decides the order
                self._partners = _one_to_one(partners, first.fields, second.fields)
                yield from _order_findings(self._partners)
        yield from _form_findings(name, first, second, layout, scale)
        if layout is not None:
            yield from self._value_findings(name, first, second, layout, scale)

    def _value_findings(
        self, name: str, first: Column, second: Column, layout: Layout, scale: float
    ) -> Iterator[Finding]:
        # Of both sides, so that the verdict is the same whichever is named first.
        bounds = [*first.value_range, *(scale * bound for bound in second.value_range)]
        low, high = min(bounds), max(bounds)
        is_picture = len(first.fields[0].shape) >= 2
        peak = 255 if is_picture and low >= 0 and 1 < high <= 255 else max(high - low, 1)
        differing: dict[int, tuple[float, float]] = {}  # mean squared and largest error, of the peak
        by_checksum = []
        tolerance = 0 if scale == 1 and (first.is_whole or second.is_whole) else _FLOAT_ROUNDING
        for index, partner in enumerate(self._partners):
            if partner is None:
                continue
            a, b = first.fields[index], second.fields[partner]
            if (a.checksum, a.shape, a.dtype) == (b.checksum, b.shape, b.dtype):
                continue
            if a.offset is None or b.offset is None:
                by_checksum.append(index)
                continue
            error = (1.0, 1.0)
            if layout in layouts(a.shape, b.shape):
                one, other = (
                    first.read(index).squeeze().astype(float),
                    layout.apply(second.read(partner)) * float(scale),
                )
                gap = np.where(
                    (one == other) | (np.isnan(one) & np.isnan(other)),
                    0,
                    np.nan_to_num(abs(one - other) / peak, nan=1, posinf=1),
                )
                error = float(np.square(gap).mean()) if gap.size else 0.0, float(gap.max(initial=0))
            if error[1] > tolerance:
                differing[index] = error
        if differing:
            worst = max(differing, key=lambda index: differing[index])
            # Boxes and masks are grids of numbers too, but in them a difference of one is another answer.
            has_levels = all(not side.is_whole or side.fields[0].dtype == "uint8" for side in (first, second))
            is_photograph = is_picture and has_levels and high - low > peak / 4
            is_rounding = (
                is_photograph and max(largest for _, largest in differing.values()) <= _LEVEL_ROUNDING
            )
            message = (
                f"{name} differs in {len(differing):,} of {len(self._partners) - len(by_checksum):,} samples"
            )
            message += (
                f", worst at sample {worst} with a PSNR of {-10 * math.log10(differing[worst][0]):.1f} dB"
            )
            yield _found(
                "samples-differ",
                message + "; that is rounding" * is_rounding,
                "warning" if is_rounding else "error",
                worst,
            )
        if by_checksum:
            yield not_checked(
                f"{name} has other checksums in {len(by_checksum):,} later samples, which were not kept"
            )


def _one_to_one(
    likely: list[int | None], first: Sequence[Field], second: Sequence[Field]
) -> list[int | None]:
    """Each sample's partner. None has two, or a repeated sample would stand for those that it hides."""
    partners: list[int | None] = [None] * len(first)
    free = dict.fromkeys(range(len(second)))
    twins: dict[str, deque[int]] = defaultdict(deque)
    for index, field in enumerate(second):
        twins[field.checksum].append(index)

    def free_twin(index: int) -> int | None:
        others = twins[first[index].checksum]
        while others and others[0] not in free:
            others.popleft()
        return others[0] if others else None

    surest_first: list[Callable[[int], int | None]] = [
        lambda i: i if i in free and second[i].checksum == first[i].checksum else None,
        free_twin,
        lambda i: i if likely[i : i + 1] == [i] else None,
        lambda i: likely[i] if i < len(likely) else None,
        lambda i: i,
        lambda i: next(iter(free), None),
    ]
    for choose, index in itertools.product(surest_first, range(len(first))):
        if partners[index] is None and (partner := choose(index)) is not None and partner in free:
            partners[index] = partner
            del free[partner]
    return partners


def _order_findings(partners: list[int | None]) -> Iterator[Finding]:
    if moved := [index for index, partner in enumerate(partners) if partner not in (None, index)]:
        message = (
            f"{len(moved):,} samples come in another order: the first's {moved[0]} "
            f"is the second's {partners[moved[0]]}"
        )
        yield _found("other-order", message, index=moved[0])


def _form_findings(
    name: str, first: Column, second: Column, layout: Layout | None, scale: float
) -> Iterator[Finding]:
    a, b = first.fields[0], second.fields[0]
    shapes = f"{name} has the shape {a.shape} in the first and {b.shape} in the second"
    if layout is not None and list(layout.axes) != sorted(layout.axes):
        yield _found("other-layout", f"{shapes}: the axes are swapped, and transpose{layout.axes} undoes it")
    elif a.shape != b.shape:
        yield _found("other-layout", shapes, "error" if layout is None else "warning")
    if layout is not None and layout.reversed_axis is not None:
        yield _found("channels-swapped", f"{name} has its channels swapped, as RGB against BGR")
    if a.dtype != b.dtype:
        both_whole = all(np.dtype(field.dtype).kind == "i" for field in (a, b))
        yield _found(
            "other-dtype",
            f"{name} has the dtype {a.dtype} in the first and {b.dtype} in the second",
            "warning" if both_whole else "error",
        )
    ranges = first.value_range, second.value_range
    spans = sorted(high - low for low, high in ranges)
    if scale != 1 or (
        len(a.shape) >= 2 and spans[1] > 1.5 * spans[0] and len(first.fields) == len(second.fields)
    ):
        usual = ": 0-255 against 0-1" if scale > 1 else ": 0-1 against 0-255" if scale < 1 else ""
        message = "{} runs from {:.4g} to {:.4g} in the first and from {:.4g} to {:.4g} in the second"
        yield _found("other-range", message.format(name, *ranges[0], *ranges[1]) + usual)
