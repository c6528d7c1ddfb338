"""The three things that can become of a video, a row of a list, or an episode."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from vidcheck.results.repairs import Repair


class Reason(StrEnum):
    """Why something is left out. Each value can follow a count, as in "3 with errors"."""

    ERRORS = "with errors"
    PREDICTED = "with a predicted failure"
    UNCHECKED = "unchecked"
    CHANGED = "gone or changed since the check"
    TOO_SHORT = "shorter than a clip"
    WRONG_RANGE = "with a wrong range or count"
    NOT_FOR_DALI = "from which DALI would get no right sample"
    NOT_UNDERSTOOD = "with a video or a range that was not understood"
    RETIMED = "fixed, but retimed so that labels in seconds would shift"
    REINDEXED = "fixed, but with repeated frames so that labels that count frames would shift"
    OTHER_RATE = "fixed, but no longer of the stated rate"
    OTHER_SIZE = "fixed, but turned or cut so that a stated size or a box would not fit"
    WORSE_SOUND = "fixed, but with sound that is cut or out of step"
    OTHER_CODEC = "of another codec, and not re-encoded"
    NOT_ENCODED = "not encoded"
    PARTNER = "with another video"
    SHIFTED = "fixed, but so that it would shift against another video of its sample"
    MAY_BE_STALE = "that may go by position"
    PART_OF_ARCHIVE = "naming an archive that is not good throughout; see `fix --whole`"
    SPLIT_SAMPLE = "in a sample that is split, or unlike its neighbours"
    CUT_SAMPLE = "in a sample that the damage may have cut short"
    NO_PLACE_FOR_PATH = "fixed, but this format has no place for a path; see `fix --whole`"
    NOT_FETCHED = "not fetched"
    OCCUPIED = "with a file in its place that vidcheck did not write"


@dataclass(frozen=True, slots=True)
class Keep:
    """The decision that a unit is fit to train on as it is."""


@dataclass(frozen=True, slots=True)
class Replace:
    """The decision that a mended file takes a video's place."""

    repair: Repair

    @property
    def path(self) -> str:
        assert self.repair.output is not None
        return self.repair.output


@dataclass(frozen=True, slots=True)
class Drop:
    """The decision that a unit is left out, with the reason."""

    reason: Reason
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else str(self.reason)

    @property
    def lacks_verdict(self) -> bool:
        """Whether it may well be healthy, and another check or another try would say."""
        return self.reason in (Reason.UNCHECKED, Reason.CHANGED, Reason.NOT_UNDERSTOOD, Reason.NOT_FETCHED)


Decision = Keep | Replace | Drop

KEEP = Keep()
NO_RECORD = Drop(Reason.UNCHECKED, "the run has no record of it")
CHANGED = Drop(Reason.CHANGED)
SHIFTED = Drop(Reason.SHIFTED)


def joint(decisions: Iterable[Decision]) -> Decision:
    """Return the decision on what stands or falls together: the first `Drop`, else the first `Replace`."""
    together: Decision = KEEP
    for decision in decisions:
        if isinstance(decision, Drop):
            return decision
        if isinstance(together, Keep):
            together = decision
    return together
