"""What `encode` did, as text: what was left out, and totals for all that was made."""

from collections import Counter
from collections.abc import Iterator

from vidcheck.commands.fix.text import OUTCOME_COLOURS, RepairReport, compare_sizes
from vidcheck.results.aspects import GUARDED
from vidcheck.results.repairs import Repair
from vidcheck.run.merged import MergedRuns
from vidcheck.system.shell import printable
from vidcheck.system.wording import count_of


class EncodeReport(RepairReport):
    def __init__(self, runs: MergedRuns) -> None:
        super().__init__(runs, is_uniform=False)
        self._lost: Counter[str] = Counter()

    def add(self, repair: Repair) -> None:
        super().add(repair)
        self._lost.update(GUARDED.intersection(repair.changed))

    def lines(self) -> Iterator[str]:
        return self.lines_for(outcome for outcome in (*OUTCOME_COLOURS, "unchecked") if outcome != "fixed")

    def totals(self) -> Iterator[str]:
        if self._lost:
            losses = ", ".join(f"{aspect} in {count:,}" for aspect, count in self._lost.most_common())
            yield f"Not kept: {losses}. --format jsonl says in which."
        yield from map(printable, self.remarks)
        yield from (f"The run is not whole: {gap}." for gap in self.gaps)
        made, left_out = (
            self.outcomes["fixed"],
            self.outcomes.total() - self.outcomes["fixed"] - self.outcomes["not-needed"],
        )
        sizes = f": {compare_sizes(self.source_bytes, self.output_bytes)}" if made else ""
        yield f"Encoded and proved {count_of(made, 'video')}{sizes}. Left out: {left_out:,}."
