"""Which of a check's findings a script can show, and with which reads."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.video.check import CheckedVideo
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.loaders.failures import FAILURE_CODES, Failure
from vidcheck.results.records import Finding

LOSSES = ("hang", "crash")
# The findings that a script can show, in the order in which one is chosen.
CODES = (
    *LOSSES,
    *("wrong-frame", "wrong-time", "loader-error", "frame-count", "pixels-diverge", "unsupported"),
    *("wrong-matrix", "wrong-range", "rotation-ignored"),
)

_ERROR_WORDS = 8
_RACE_REPEATS = 40


class Reads(NamedTuple):
    """What a script asks of a newly opened video."""

    way: Literal["length", "order", "probes"]
    probes: tuple[tuple[int, ...], ...] = ()
    repeats: int = 1


@dataclass(frozen=True)
class ObservedFault:
    """A finding, with the run in which it was seen."""

    finding: Finding
    run: LoaderRun

    @property
    def failure(self) -> Failure | None:
        """The failed call behind it, if it is about one."""
        wanted = self.finding.code, self.finding.stage
        return next(
            (one for one in self.run.failures if (FAILURE_CODES.get(one.how), one.stage) == wanted), None
        )

    def is_like(self, other: "ObservedFault") -> bool:
        """Return whether the loader fails in the same way: at that stage, for that cause, in those words."""
        ours, theirs = self.finding, other.finding
        fields = ("code", "stage", "cause", "severity")
        if any(getattr(ours, field) != getattr(theirs, field) for field in fields):
            return False
        return ours.code != "loader-error" or error_words(self._error_text) == error_words(other._error_text)

    @property
    def _error_text(self) -> str:
        return self.failure.text.replace(self.run.path, "") if self.failure else ""

    def reads_to_try(self) -> list[Reads]:
        """Return the reads that may show it, the fewest first."""
        code, stage = self.finding.code, self.finding.stage
        if stage == "open" or (code, stage) == ("frame-count", "sample"):
            return [Reads("length")]
        if stage != "probe":
            return [Reads("order")]
        return list(dict.fromkeys(self._probes_to_try()))

    def _probes_to_try(self) -> Iterator[Reads]:
        run, index = self.run, self.finding.index or 0
        if self.finding.spoils_reader:
            spoiler = run.spoilers[0]
            later = [one for one in run.probes if one.setting == spoiler.setting and one not in run.spoilers]
            yield from (_reads_of([spoiler, *later[:count]]) for count in (1, 2, len(later)))
            return
        wrong = [found.probe for found in run.after_seeks.faults if found.frame_index == index]
        suspects = run.failed_probes if self.failure else wrong
        probe = next((one for one in suspects if index in one.indices), None)
        if probe is None:
            yield _reads_of(run.probes)
            return
        if not run.loader.spec.loader.clips_only:
            yield Reads("probes", ((index,),))
        # The same read may have been made more than once, and the fault may need those before it.
        last = max(place for place, one in enumerate(run.probes) if one == probe)
        before = [one for one in run.probes[:last] if one not in run.failed_probes]
        before = [one for one in before if one.setting == probe.setting]
        first = before.index(probe) if probe in before else len(before)
        yield _reads_of([probe])
        for count in (1, 2, 4):
            yield _reads_of([*before[:first][-count:], probe])
        yield _reads_of([*before[-1:], probe])
        yield _reads_of([*before, probe])
        yield _reads_of([*before, probe])._replace(repeats=_RACE_REPEATS)


def _reads_of(probes: Sequence[Probe]) -> Reads:
    return Reads("probes", tuple(probe.indices for probe in probes))


def error_words(text: str) -> list[str]:
    """Return the first plain words of an error: those that stay the same from video to video."""
    raised = text.partition(" (it printed: ")[0]
    return re.findall(r"(?<!\S)([A-Za-z]+)[,:;.]?(?!\S)", re.sub(r"^\w+: ", "", raised))[:_ERROR_WORDS]


def faults_in(checked: CheckedVideo) -> list[ObservedFault]:
    """Return the observed faults that a script can show, the worst first."""
    runs = {run.loader.info.id: run for run in checked.runs}
    faults = [
        ObservedFault(finding, runs[finding.loader])
        for finding in checked.record.findings
        if finding.code in CODES and finding.basis == "observed" and finding.loader in runs
    ]
    return sorted(
        faults,
        key=lambda fault: (
            fault.finding.severity != "error",
            fault.finding.is_loaders_own,
            CODES.index(fault.finding.code),
        ),
    )
