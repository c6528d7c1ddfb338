"""What a record says of its video's fitness. Nothing here looks at a file."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from vidcheck.results.assessment import Blocker, assess, first_blocking
from vidcheck.results.decisions import KEEP, NO_RECORD, Drop, Keep, Reason
from vidcheck.results.records import Finding, Record
from vidcheck.sources.expectations import Expectation

# The grounds on which a video is left out, the weightiest first, each with the `--keep` that waives it.
_GROUNDS = (
    (Blocker.ERROR, Reason.ERRORS, None),
    (Blocker.PREDICTED, Reason.PREDICTED, "predicted"),
    (Blocker.UNCHECKED, Reason.UNCHECKED, "unchecked"),
    (Blocker.TOO_SHORT, Reason.TOO_SHORT, None),
)


CodecOf = Callable[[Record], str | None]  # gives the codec that a video must have, if there is one


def any_codec(_record: Record) -> None:
    """Ask for no codec."""


@dataclass(frozen=True)
class Policy:
    """What the user lets in, and what they ask of every video."""

    keep: Collection[str] = ()  # "unchecked", "predicted"
    codec_of: CodecOf = any_codec
    takes_only_copies: bool = False  # as `encode` does, so that no original stays

    @property
    def keeps_unchecked(self) -> bool:
        return "unchecked" in self.keep


def judge_original(record: Record | None, policy: Policy) -> Keep | Drop:
    """Decide on a video as it was checked. What a row expects of it is left to `unmet_expectation`."""
    if record is None:
        return KEEP if policy.keeps_unchecked else NO_RECORD
    if findings := own_findings(record):
        for blocker, reason, waiver in _GROUNDS:
            if waiver not in policy.keep and (finding := first_blocking(findings, blocker)):
                return Drop(reason) if blocker is Blocker.TOO_SHORT else drop_for(reason, finding)
    return refusal_for_codec(record, policy) or KEEP


def refusal_for_codec(record: Record, policy: Policy) -> Drop | None:
    """Return why a video is left out of a corpus that is to have one codec, if it has another."""
    if record.video and record.video.breaks_uniformity(policy.codec_of(record)):
        return Drop(Reason.OTHER_CODEC, record.video.codec)
    return None


def is_too_short(record: Record) -> bool:
    """Return whether the video is shorter than the user's clips, as any mended copy of it is too."""
    return first_blocking(record.findings, Blocker.TOO_SHORT) is not None


def unmet_expectation(record: Record, expectations: Iterable[Expectation]) -> Drop | None:
    """Return why a row is left out, if its range or count does not fit the video."""
    for expectation in expectations:
        unmet = expectation.unmet_in(record)
        if unmet is None or not assess(unmet).blocks_training:
            continue
        if not any(finding.ignored and finding.code == unmet.code for finding in record.findings):
            return Drop(expectation.reason_if_unmet, unmet.message)
    return None


def drop_for(reason: Reason, finding: Finding) -> Drop:
    """Return a decision that gives this finding as its detail."""
    return Drop(reason, f"{finding.code}: {finding.message}")


def own_findings(record: Record) -> list[Finding]:
    """Return the findings that are about the video itself, and not about one row that names it."""
    return [finding for finding in record.findings if not assess(finding).is_of_row]
