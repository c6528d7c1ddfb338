"""The part of an expectation that needs the video itself, and not only its record."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.media.reference import ReferenceFacts
from vidcheck.results.records import Finding
from vidcheck.sources.expectations import Expectation


class Observed(NamedTuple):
    """What a check has seen of a video so far."""

    traits: Sequence[Finding]
    reference: ReferenceFacts | None = None  # None if only its packets were scanned
    runs: Sequence[LoaderRun] = ()


class ExpectationCheck:
    """The check of one expectation on one video, made from the expectation, the timeline and the context."""

    replaces: ClassVar[tuple[type[Expectation], ...]] = ()  # the kinds that are not checked beside this one

    def probes(self, observed: Observed) -> list[Probe]:
        """Return the reads by time that it wants of each loader that takes times."""
        return []

    def judged(self, findings: Sequence[Finding], observed: Observed) -> list[Finding]:
        """Return the video's findings together with its own."""
        raise NotImplementedError
