"""What a record says of its video's fitness. Nothing here looks at a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from vidcheck.curation.decisions import KEEP, NO_RECORD, Drop, Keep, Reason
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Finding, Record
from vidcheck.results.repairs import Repair
from vidcheck.sources import expectations
from vidcheck.sources.expectations import Expectation

# A predicted count only leaves the last frames unread.
_HARMLESS_PREDICTIONS = ("frame-count",)


@dataclass(frozen=True)
class Policy:
    """What the user lets in, and what they ask of every video."""

    keep: Collection[str] = ()  # "unchecked", "predicted"
    codec: str | None = None


def judge_original(record: Record | None, policy: Policy) -> Keep | Drop:
    """Decide on a video as it was checked. What a row expects of it is left to `judge_expectation`."""
    if record is None:
        return KEEP if "unchecked" in policy.keep else NO_RECORD
    findings = _own_findings(record)
    for finding in findings:
        if finding.severity == "error":
            return drop_for(Reason.ERRORS, finding)
    for finding in findings:
        is_harmful = finding.basis == "predicted" and finding.code not in _HARMLESS_PREDICTIONS
        if is_harmful and "predicted" not in policy.keep:
            return drop_for(Reason.PREDICTED, finding)
    if unchecked := refusal_as_unchecked(record, policy):
        return unchecked
    if is_too_short(record):
        return Drop(Reason.TOO_SHORT)
    return refusal_for_codec(record, policy) or KEEP


def refusal_as_unchecked(record: Record, policy: Policy) -> Drop | None:
    """Return why a video that was not checked in full is left out, unless the user lets those in."""
    for finding in record.findings:
        if finding.code in (COULD_NOT_CHECK, NOT_DECODED) and "unchecked" not in policy.keep:
            return drop_for(Reason.UNCHECKED, finding)
    return None


def refusal_for_codec(record: Record, policy: Policy) -> Drop | None:
    """Return why a video is left out of a corpus that is to have one codec, if it has another."""
    if record.video and record.video.breaks_uniformity(policy.codec):
        return Drop(Reason.OTHER_CODEC, record.video.codec)
    return None


def is_too_short(record: Record) -> bool:
    """Return whether the video is shorter than the user's clips, as any mended copy of it is too."""
    return any(f.code == "too-short" and f.severity == "warning" for f in record.findings)


def judge_expectation(record: Record, expectation: Expectation) -> Drop | None:
    """Return why a row is left out, if its range or count does not fit the video."""
    unmet = expectation.unmet_in(record)
    if unmet is None:
        return None
    # DALI gets no sample from a row of which it warns, while other warnings leave a row usable.
    is_dali_row = unmet.code == expectations.DALI_ROW
    if unmet.severity != "error" and not is_dali_row:
        return None
    if any(finding.ignored and finding.code == unmet.code for finding in record.findings):
        return None
    return Drop(Reason.NOT_FOR_DALI if is_dali_row else Reason.WRONG_RANGE, unmet.message)


def refusal_for_times(record: Record, repair: Repair) -> Drop | None:
    """Return why a mended file is of no use to labels that are times, if it is not."""
    if repair.retimed:
        return Drop(Reason.RETIMED)
    # What is wrong between the labels and the times is as wrong with a file that keeps those times.
    for finding in _own_findings(record):
        stays_wrong = finding.loader is None or (finding.blames_arithmetic and repair.fps is None)
        if finding.severity == "error" and stays_wrong:
            return drop_for(Reason.ERRORS, finding)
    return None


def refusal_for_episodes(repair: Repair) -> Drop | None:
    """Return why a mended file is of no use to LeRobot's tables, which have a row for each frame and time."""
    if repair.retimed or repair.old_start_seconds is not None:
        return Drop(Reason.RETIMED)
    return Drop(Reason.REINDEXED) if repair.reindexed else None


def drop_for(reason: Reason, finding: Finding) -> Drop:
    """Return a decision that gives this finding as its detail."""
    return Drop(reason, f"{finding.code}: {finding.message}")


def _own_findings(record: Record) -> Sequence[Finding]:
    """Return the findings that are about the video itself, and that the user has not accepted."""
    return [f for f in record.findings if f.code not in expectations.EXPECTATION_CODES and not f.ignored]
