"""Hold an output's pictures and times to the original's, and say what differs."""

from collections.abc import Iterator
from typing import NamedTuple

from vidcheck.checks.traits.fix_plans import FixPlan
from vidcheck.commands.fix.likeness import require_same_depths, shown_pictures, worst_psnr_db
from vidcheck.commands.fix.times import Retiming, match_times, measure_retiming, why_rate_is_false
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.results.records import is_depth_format
from vidcheck.results.repairs import Kept
from vidcheck.system.wording import count_of, first_few


class Fidelity(NamedTuple):
    psnr_db: float | None  # of the worst frame
    timing: Retiming
    fps: float | None  # if `index / fps` is each frame's time

    def losses(self, keep: Kept) -> Iterator[str]:
        """Yield what was not kept of the times and the indices."""
        timing = self.timing
        if timing.drifts:
            yield f"the timing (frames move by up to {timing.drift_seconds:.3f} s against any audio)"
        if timing.reindexes:
            old, new = len(timing.old_seconds), len(timing.old_indices)
            yield f"the indices ({old:,} frames are now {new:,}, at {self.fps:.6g} a second)"
        if dropped := timing.dropped_indices:
            pictures = count_of(len(dropped), "picture")
            yield f"{pictures} shown for less than a frame (index {first_few(dropped)})"
        if timing.start_moves and keep == "times":
            yield f"the start at {timing.old_seconds[0]:.3f} s (times count from the first frame, now at 0)"


def prove_fidelity(
    original: Video, reference: ReferenceFacts, output: Video, plan: FixPlan, is_salvage: bool
) -> Fidelity:
    """Compare each frame of an output with the original's picture of that index or, with repeats, that time.

    Raises UnlikeError.
    """
    measure = match_times if plan.repeats else measure_retiming
    timing = measure(original, reference, output, is_salvage)
    if is_depth_format(original.scan.pixel_format):
        require_same_depths(original, output, timing.old_indices)
    loses_chroma = original.scan.chroma != output.scan.chroma
    psnr_db = worst_psnr_db(
        shown_pictures(original), shown_pictures(output), timing.old_indices, plan.lossless, loses_chroma
    )
    rate = None if why_rate_is_false(output) else output.scan.rate_from_header
    return Fidelity(psnr_db, timing, float(rate) if rate else None)
