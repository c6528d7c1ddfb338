"""Hold an output to its original, and say what differs. What the plan did not declare rejects it."""

from collections.abc import Iterator
from typing import NamedTuple

from vidcheck.checks.traits.planner import FixPlan
from vidcheck.commands.fix.conformed import conformed_pictures, require_plain_form
from vidcheck.commands.fix.differences import differences
from vidcheck.commands.fix.likeness import UnlikeError, require_same_values, shown_pictures, worst_psnr_db
from vidcheck.commands.fix.padding import require_samples_in_step
from vidcheck.commands.fix.times import (
    Retiming,
    match_times,
    measure_retiming,
    stream_shifts,
    why_rate_is_false,
)
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.media.stock import Stock, take_stock
from vidcheck.results.aspects import Aspect
from vidcheck.results.records import is_depth_format
from vidcheck.system.wording import count_of, first_few


class Fidelity(NamedTuple):
    psnr_db: float | None  # of the worst frame
    timing: Retiming
    fps: float | None  # if `index / fps` is each frame's time
    changes: dict[Aspect, str]

    def losses(self) -> Iterator[str]:
        """Yield all that was not kept."""
        yield from self.changes.values()
        timing = self.timing
        if timing.drifts:
            yield f"the timing (frames move by up to {timing.drift_seconds:.3f} s against any audio)"
        if timing.reindexes:
            old, new = len(timing.old_seconds), len(timing.old_indices)
            yield f"the indices ({old:,} frames are now {new:,}, at {self.fps:.6g} a second)"
        if dropped := timing.dropped_indices:
            pictures = count_of(len(dropped), "picture")
            yield f"{pictures} shown for less than a frame (index {first_few(dropped)})"
        if timing.start_moves:
            yield f"the start at {timing.old_seconds[0]:.3f} s (times count from the first frame)"


def prove_fidelity(
    original: Video, stock: Stock, reference: ReferenceFacts, output: Video, plan: FixPlan, is_salvage: bool
) -> Fidelity:
    """Compare an output's streams, tags, times, sound and pictures with the original's, and say what differs.

    Raises UnlikeError for a difference that the plan does not allow.
    """
    new_stock = take_stock(output)
    changes = differences(stock, new_stock)
    if undeclared := [text for aspect, text in changes.items() if aspect not in plan.may_change]:
        raise UnlikeError(f"it has not kept {undeclared[0]}")
    shifts = [] if is_salvage else list(stream_shifts(stock, new_stock))
    if plan.repeats:
        timing = match_times(original, reference, output, shifts)
    else:
        timing = measure_retiming(original, reference, output, shifts, is_salvage)
    if plan.pads_sound or (plan.conforming and new_stock.sound):
        require_samples_in_step(original, output)
    psnr_db = None
    if plan.conforming:
        require_plain_form(original.scan, plan.conforming.geometry, output.scan)
        pictures = conformed_pictures(original, plan.conforming.geometry), shown_pictures(output)
        psnr_db = worst_psnr_db(*pictures, timing.old_indices, lossless=False, loses_chroma=True)
    elif plan.is_exact or is_depth_format(original.scan.pixel_format):
        require_same_values(original, stock, output, timing.old_indices)
    else:
        loses_chroma = original.scan.chroma != output.scan.chroma
        pictures = shown_pictures(original), shown_pictures(output)
        psnr_db = worst_psnr_db(*pictures, timing.old_indices, plan.lossless, loses_chroma)
    must_be_exact = stock.crf is None if plan.conforming else Aspect.LOSSLESS in plan.may_change
    if must_be_exact and psnr_db is not None:
        changes[Aspect.LOSSLESS] = "the pictures' exact values"
    rate = None if why_rate_is_false(output, may_start_late=plan.keeps_lead) else output.scan.rate_from_header
    return Fidelity(psnr_db, timing, float(rate) if rate else None, changes)
