"""Where a list gives times: whether they give the frame on screen, also by the usual arithmetic."""

import bisect
from collections.abc import Sequence

from msgspec.structs import replace

from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.expectation_check import ExpectationCheck, Observed
from vidcheck.checks.video.times import frame_seconds, probe_of
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.results.records import Finding
from vidcheck.sources.expectations import ClipTimes

_ARITHMETIC = "round(time * fps)"


class ClipTimesCheck(ExpectationCheck):
    def __init__(self, times: ClipTimes, timeline: Timeline, _context: CheckContext) -> None:
        self._seconds, self._timeline = times.seconds, timeline

    def probes(self, observed: Observed) -> list[Probe]:
        """Return a probe for the frame at each time, counted from the first frame as in a player."""
        shown_at = frame_seconds(self._timeline, observed.reference)
        if not shown_at:
            return []
        # A time past the end is a fault of the list.
        within = (time for time in self._seconds if time < (self._timeline.duration_seconds or 0))
        indices = (bisect.bisect(shown_at, shown_at[0] + time + 1e-6) - 1 for time in within)
        return [probe_of([index], shown_at, self._timeline) for index in dict.fromkeys(indices)]

    def judged(self, findings: Sequence[Finding], observed: Observed) -> list[Finding]:
        """Add a miss of the usual arithmetic: an error of each loader that needs it, or else a prediction."""
        miss = self._predicted_miss(self.probes(observed))
        if miss is None:
            return list(findings)
        details = {**(miss.details or {}), "index_from": _ARITHMETIC}
        error = replace(miss, severity="error", basis="observed", blames_arithmetic=True, details=details)
        errors = [
            replace(error, loader=run.loader.info.id)
            for run in observed.runs
            if _takes_only_indices(run.loader)
        ]
        return [*findings, *(errors or [miss])]

    def _predicted_miss(self, probes: Sequence[Probe]) -> Finding | None:
        """Return a prediction for the times at which the usual arithmetic gives another frame, if any."""
        rate = self._timeline.scan.rate_from_header
        if not rate:
            return None
        wrong = [probe for probe in probes if round(probe.seconds[0] * rate) != probe.indices[0]]
        if not wrong:
            return None
        time, index = wrong[0].seconds[0], wrong[0].indices[0]
        got = round(time * rate)
        return Finding(
            code="wrong-frame",
            severity="warning",
            basis="predicted",
            stage="probe",
            index=index,
            returned_index=got,
            count=len(wrong),
            cause="variable-rate" if self._timeline.irregular_indices else None,
            message=f"at {time:.3f} s frame {index} is on screen, but the usual {_ARITHMETIC} is {got}",
            details={"seconds": round(time, 6)},
        )


def _takes_only_indices(loader: LoaderFacts) -> bool:
    """Return whether training code must turn a time into an index for this loader."""
    if loader.spec.loader.clips_only:  # DALI's readers take a list's seconds themselves
        return False
    return loader.is_imported and not loader.features.reads_by_time
