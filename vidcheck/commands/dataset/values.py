"""Compare the values of one array in two pipelines, once their samples are paired."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vidcheck.commands.dataset.alignment import Layout, layouts
from vidcheck.commands.dataset.columns import Column
from vidcheck.results.records import Finding, Severity, not_checked

# Of the range of values. Below the first is the rounding of floats, and below the second that of 8 bits.
_FLOAT_ROUNDING, _LEVEL_ROUNDING = 1e-5, 1.001 / 255


class _Error(NamedTuple):
    """An error says how far apart two arrays are, in parts of the peak value."""

    mean_squared: float
    largest: float


class ValueComparison:
    def __init__(self, first: Column, second: Column, layout: Layout, scale: float) -> None:
        """Take two columns, with the layout and the scale that map the second onto the first."""
        self._first, self._second, self._layout, self._scale = first, second, layout, scale
        # The range is that of both sides, so that the verdict is the same whichever is named first.
        bounds = [*first.value_range, *(scale * bound for bound in second.value_range)]
        low, high = min(bounds), max(bounds)
        self._span = high - low
        self._peak = 255 if first.is_picture and low >= 0 and 1 < high <= 255 else max(self._span, 1)
        is_exact = scale == 1 and (first.is_whole or second.is_whole)
        self._tolerance = 0 if is_exact else _FLOAT_ROUNDING

    def findings(self, name: str, partners: Sequence[int | None]) -> Iterator[Finding]:
        """Yield what differs between each sample of the first pipeline and its partner in the second."""
        errors: dict[int, _Error] = {}
        not_kept = 0
        for index, partner in enumerate(partners):
            if partner is None:
                continue
            a, b = self._first.fields[index], self._second.fields[partner]
            if (a.checksum, a.shape, a.dtype) == (b.checksum, b.shape, b.dtype):
                continue
            if a.offset is None or b.offset is None:
                not_kept += 1
                continue
            error = self._measure_error(index, partner)
            if error.largest > self._tolerance:
                errors[index] = error
        if errors:
            yield self._describe_errors(name, errors, len(partners) - not_kept)
        if not_kept:
            yield not_checked(
                f"{name} has other checksums in {not_kept:,} later samples, which were not kept"
            )

    def _measure_error(self, index: int, partner: int) -> _Error:
        if self._layout not in layouts(self._first.fields[index].shape, self._second.fields[partner].shape):
            return _Error(1.0, 1.0)
        one = self._first.read(index).squeeze().astype(float)
        other = self._layout.apply(self._second.read(partner)) * float(self._scale)
        is_same = (one == other) | (np.isnan(one) & np.isnan(other))
        gap = np.where(is_same, 0, np.nan_to_num(abs(one - other) / self._peak, nan=1, posinf=1))
        if not gap.size:
            return _Error(0.0, 0.0)
        return _Error(float(np.square(gap).mean()), float(gap.max()))

    def _describe_errors(self, name: str, errors: dict[int, _Error], compared: int) -> Finding:
        worst = max(errors, key=lambda index: errors[index])
        psnr_db = -10 * math.log10(errors[worst].mean_squared)
        message = (
            f"{name} differs in {len(errors):,} of {compared:,} samples, "
            f"worst at sample {worst} with a PSNR of {psnr_db:.1f} dB"
        )
        severity: Severity = "error"
        if self._is_photograph() and max(error.largest for error in errors.values()) <= _LEVEL_ROUNDING:
            message += "; that is rounding"
            severity = "warning"
        return Finding(code="samples-differ", severity=severity, index=worst, message=message)

    def _is_photograph(self) -> bool:
        """Say whether the arrays hold levels of brightness, in which a difference of one is rounding.

        Boxes and masks are grids of numbers too, but in them a difference of one is another answer.
        """
        has_levels = all(
            not column.is_whole or column.fields[0].dtype == "uint8" for column in (self._first, self._second)
        )
        return self._first.is_picture and has_levels and self._span > self._peak / 4
