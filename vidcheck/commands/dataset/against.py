"""Compare two pipelines: their lengths, then their arrays' form, then the samples themselves."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vidcheck.commands.dataset.alignment import Aligner, Layout, layouts, scale_between
from vidcheck.commands.dataset.columns import Column, pair_columns, pair_samples
from vidcheck.commands.dataset.recording import Recording, Words
from vidcheck.commands.dataset.sample_findings import findings_of
from vidcheck.commands.dataset.values import ValueComparison
from vidcheck.results.records import Finding, Record, Severity, not_checked, with_findings


def compare(first: Recording, second: Recording) -> Record:
    findings = [*_report_failure(first), *_report_failure(second)]
    if not findings:
        findings += _compare_counts(first, second)
    if first.samples and second.samples and first.samples[0] and second.samples[0]:
        findings += _SampleComparison(first, second).findings()
    else:
        findings.append(not_checked("a pipeline gave no arrays to compare"))
    if opaque := sorted(first.opaque_types | second.opaque_types):
        findings.append(not_checked(f"parts of the type {', '.join(opaque)} are neither numbers nor text"))
    return with_findings(
        Record(kind="pipeline", path=f"{first.name} against {second.name}", status="ok"), findings
    )


def _make_finding(code: str, message: str, severity: Severity = "error", index: int | None = None) -> Finding:
    return Finding(code=code, severity=severity, index=index, message=message)


def _report_failure(side: Recording) -> Iterator[Finding]:
    if side.failure is not None:
        text = f"{side.name}, in iteration {len(side.batch_sizes)}: {side.failure.text}"
        yield from findings_of(dataclasses.replace(side.failure, text=text))


def _compare_counts(first: Recording, second: Recording) -> Iterator[Finding]:
    counts = ", and ".join(
        f"the {which} gives {len(side.samples):,} samples in {len(side.batch_sizes):,} iterations"
        for which, side in (("first", first), ("second", second))
    )
    if len(first.samples) == len(second.samples):
        if first.is_batched and second.is_batched and first.batch_sizes != second.batch_sizes:
            yield _make_finding("sample-count", f"{counts}: the batch sizes differ")
        return
    if reasons := _explain_last_batch(first, second):
        yield _make_finding("last-batch", f"{counts}: {' and '.join(reasons)}")
    else:
        yield _make_finding("sample-count", counts)


def _explain_last_batch(first: Recording, second: Recording) -> list[str]:
    """Return how a padded or dropped last batch accounts for the two numbers of samples, if it does."""
    if len(first.samples) < len(second.samples):
        short, short_name, long, long_name = first, "first", second, "second"
    else:
        short, short_name, long, long_name = second, "second", first, "first"
    batch_size = max(short.batch_sizes + long.batch_sizes)
    checksums = [tuple(field.checksum for field in sample) for sample in long.samples]
    # Padding repeats the last sample, or starts the epoch again.
    distinct = len(checksums)
    while distinct > len(short.samples) and checksums[distinct - 1] in checksums[: distinct - 1]:
        distinct -= 1
    repeated, dropped = len(checksums) - distinct, distinct - len(short.samples)
    reasons = []
    if 0 < repeated < batch_size and len(checksums) % batch_size == 0:
        reasons.append(f"the {long_name} has a padded last batch, with {repeated} repeated")
    if 0 < dropped < batch_size and len(short.samples) % batch_size == 0:
        reasons.append(f"the {short_name} has dropped its last batch, of {dropped}")
    return reasons


class _TextPair(NamedTuple):
    sample_index: int
    first: Words | None
    second: Words | None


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
            yield _make_finding(
                "other-layout",
                f"the first gives {len(columns[0])} arrays for a sample, and the second {len(columns[1])}",
            )
        for pair in pair_columns(*columns):
            yield from self._compare_column(*pair)
        yield from self._compare_words()

    def _compare_words(self) -> Iterator[Finding]:
        first, second = self._first.words, self._second.words
        if any(first) != any(second):
            which = "first" if any(first) else "second"
            yield _make_finding("other-layout", f"only the {which} has text in its samples", "warning")
            return
        changed, reordered = [], []
        for index, partner in enumerate(self._partners):
            if partner is None or first[index] == second[partner]:
                continue
            a, b = first[index], second[partner]
            if a and b and a.sorted_checksum == b.sorted_checksum:
                reordered.append(_TextPair(index, a, b))
            else:
                changed.append(_TextPair(index, a, b))
        if changed:
            yield self._describe_texts(changed, "differs", "error")
        elif reordered:
            yield self._describe_texts(reordered, "comes in another order", "warning")

    def _describe_texts(self, pairs: list[_TextPair], how: str, severity: Severity) -> Finding:
        index, a, b = pairs[0]
        message = (
            f"the text {how} in {len(pairs):,} of {len(self._partners):,} samples, first in sample {index}: "
            f"{a.start if a else 'none'} against {b.start if b else 'none'}"
        )
        return _make_finding("samples-differ", message, severity, index)

    def _compare_column(self, first: Column, second: Column) -> Iterator[Finding]:
        a, b = first.fields[0], second.fields[0]
        name = f"sample{a.path}"
        scale = scale_between(first.value_range, second.value_range) if first.is_picture else 1.0
        layout = next(layouts(a.shape, b.shape), None)
        if layout is not None and 0 not in a.shape:
            layout, partners = Aligner(
                first.read, first.alignable_count, second.read, second.alignable_count, scale
            ).fit()
            if not self._partners:  # the largest array decides the order
                self._partners = pair_samples(partners, first.fields, second.fields)
                yield from _compare_order(self._partners)
        yield from _compare_forms(name, first, second, layout)
        yield from _compare_ranges(name, first, second, scale)
        if layout is not None:
            yield from ValueComparison(first, second, layout, scale).findings(name, self._partners)


def _compare_order(partners: list[int | None]) -> Iterator[Finding]:
    if moved := [index for index, partner in enumerate(partners) if partner not in (None, index)]:
        message = (
            f"{len(moved):,} samples come in another order: the first's {moved[0]} "
            f"is the second's {partners[moved[0]]}"
        )
        yield _make_finding("other-order", message, index=moved[0])


def _compare_forms(name: str, first: Column, second: Column, layout: Layout | None) -> Iterator[Finding]:
    a, b = first.fields[0], second.fields[0]
    shapes = f"{name} has the shape {a.shape} in the first and {b.shape} in the second"
    if layout is not None and list(layout.axes) != sorted(layout.axes):
        yield _make_finding(
            "other-layout", f"{shapes}: the axes are swapped, and transpose{layout.axes} undoes it"
        )
    elif a.shape != b.shape:
        yield _make_finding("other-layout", shapes, "error" if layout is None else "warning")
    if layout is not None and layout.reversed_axis is not None:
        yield _make_finding("channels-swapped", f"{name} has its channels swapped, as RGB against BGR")
    if a.dtype != b.dtype:
        both_whole = all(np.dtype(field.dtype).kind == "i" for field in (a, b))
        yield _make_finding(
            "other-dtype",
            f"{name} has the dtype {a.dtype} in the first and {b.dtype} in the second",
            "warning" if both_whole else "error",
        )


def _compare_ranges(name: str, first: Column, second: Column, scale: float) -> Iterator[Finding]:
    ranges = first.value_range, second.value_range
    narrow, wide = sorted(high - low for low, high in ranges)
    if scale > 1:
        usual = ": 0-255 against 0-1"
    elif scale < 1:
        usual = ": 0-1 against 0-255"
    elif first.is_picture and wide > 1.5 * narrow and len(first.fields) == len(second.fields):
        usual = ""
    else:
        return
    message = "{} runs from {:.4g} to {:.4g} in the first and from {:.4g} to {:.4g} in the second"
    yield _make_finding("other-range", message.format(name, *ranges[0], *ranges[1]) + usual)
