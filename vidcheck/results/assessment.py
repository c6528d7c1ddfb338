"""What a finding means: whose fault it is, whether it keeps something out of training, and what ends it."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from vidcheck.results.catalogue import LOADER_RELEASE, Group, group_of, is_damage
from vidcheck.results.records import Finding


class Blame(Enum):
    """Whose fault a finding is."""

    FILE = auto()
    LOADER_ON_FILE = auto()  # the loader reads other videos rightly
    LOADER_ITSELF = auto()  # it fails alike on the known clip
    JOB = auto()  # a watched one, as far as can be seen
    LABELS = auto()  # a list's row, or a dataset's table
    MACHINE = auto()  # so nothing is known of the video


class Blocker(Enum):
    """The ground on which a finding keeps its video, row or episode out of training."""

    ERROR = auto()
    PREDICTED = auto()  # a failure that was not seen to happen
    UNCHECKED = auto()
    IN_DOUBT = auto()  # an episode's pictures may be another's, though nothing proves it
    TOO_SHORT = auto()  # for the user's clips, as any copy of the video is too
    NO_SAMPLE = auto()  # DALI only warns of the row, but takes nothing from it


class Cure(Enum):
    """What would end a finding."""

    NONE = auto()  # it needs no cure, or has none
    NEW_FILE = auto()  # a remux or a re-encode
    TRUE_RATE = auto()  # a new file in which `index / fps` is each frame's time
    PAD_SOUND = auto()  # a new file in which silence puts the samples in step with the pictures
    NEWER_LOADER = auto()  # though a new file may get round the release's bug too
    ENCODE = auto()  # a new file of another rate, size or format, which labels may not fit
    OTHER_LOADER = auto()  # or other options
    FRESH_COPY = auto()
    ACCESS = auto()  # permission to read the file, or `git lfs pull`
    OTHER_LABELS = auto()
    CHECK_AGAIN = auto()


class Assessment(NamedTuple):
    """The meaning of one finding. One that the user has accepted blocks nothing and needs no cure."""

    blame: Blame
    blocker: Blocker | None
    cure: Cure
    # Frames do not come, or the wrong ones do, whether that was seen or is predicted.
    # Other colours, a slow read and a video that is shorter than a clip are no failures.
    is_failure: bool
    is_lost_data: bool  # frames are gone, which stays true if the user accepts it
    is_of_row: bool  # it is about one row of a list, and leaves the video fit for other rows

    @property
    def blocks_training(self) -> bool:
        return self.blocker is not None

    @property
    def is_mendable(self) -> bool:
        """Whether `fix` has a new file to try against it."""
        return self.cure in (Cure.NEW_FILE, Cure.TRUE_RATE, Cure.PAD_SOUND, Cure.NEWER_LOADER)


def assess(finding: Finding) -> Assessment:
    """Return what a finding means. Neither its message nor its details have a say."""
    blame = _blame_for(finding)
    return Assessment(
        blame=blame,
        blocker=_blocker_of(finding),
        cure=_cure_for(finding, blame),
        is_failure=_is_failure(finding),
        is_lost_data=is_damage(finding.code) and not finding.is_out_of_reach,
        is_of_row=group_of(finding.code) == Group.LISTS,
    )


def first_blocking(findings: Iterable[Finding], blocker: Blocker) -> Finding | None:
    """Return the first finding that blocks training on this ground, if any does."""
    return next((finding for finding in findings if assess(finding).blocker is blocker), None)


def needs_fix(findings: Iterable[Finding]) -> bool:
    """Return whether the video has a fault, seen or predicted, that a new file could end."""
    return any(assess(finding).is_mendable for finding in findings)


def needs_true_rate(findings: Iterable[Finding]) -> bool:
    """Return whether the video is cured only if `index / fps` becomes each frame's time."""
    return any(assess(finding).cure is Cure.TRUE_RATE for finding in findings)


def has_lost_data(findings: Iterable[Finding]) -> bool:
    """Return whether frames of the video are gone, so that no new file can have them."""
    return any(assess(finding).is_lost_data for finding in findings)


def _blame_for(finding: Finding) -> Blame:
    group = group_of(finding.code)
    if group in (Group.MACHINE, Group.NOT_CHECKED):
        return Blame.MACHINE
    if group in (Group.LISTS, Group.LEROBOT):
        return Blame.LABELS
    if finding.is_jobs_own:
        return Blame.JOB
    if finding.is_loaders_own:
        return Blame.LOADER_ITSELF
    return Blame.FILE if finding.loader is None else Blame.LOADER_ON_FILE


def _blocker_of(finding: Finding) -> Blocker | None:
    if finding.ignored:
        return None
    if finding.severity == "error":
        return Blocker.UNCHECKED if finding.is_jobs_own else Blocker.ERROR
    if group_of(finding.code) == Group.NOT_CHECKED:
        return Blocker.UNCHECKED
    # A predicted count only leaves the last frames unread.
    if finding.basis == "predicted" and finding.code != "frame-count":
        return Blocker.PREDICTED
    if finding.is_in_doubt:
        return Blocker.IN_DOUBT
    if finding.code == "too-short" and finding.severity == "warning":
        return Blocker.TOO_SHORT
    if finding.code == "dali-row":
        return Blocker.NO_SAMPLE
    return None


def _is_failure(finding: Finding) -> bool:
    if finding.severity == "note" or finding.code == "slow" or "too-short" in (finding.code, finding.cause):
        return False
    # A warning without a stage is about how right frames look.
    return finding.severity == "error" or finding.stage is not None


def _cure_for(finding: Finding, blame: Blame) -> Cure:
    if group_of(finding.code) == Group.NOT_CHECKED:
        return Cure.CHECK_AGAIN
    if finding.severity == "note" or blame is Blame.MACHINE:
        return Cure.NONE
    if blame is Blame.JOB:
        return Cure.CHECK_AGAIN
    if blame is Blame.LABELS:
        return Cure.OTHER_LABELS
    if blame is Blame.LOADER_ITSELF:
        return Cure.OTHER_LOADER
    if is_damage(finding.code):
        return Cure.ACCESS if finding.is_out_of_reach else Cure.FRESH_COPY
    if group_of(finding.code) == Group.REQUIREMENTS:
        return Cure.ENCODE
    if group_of(finding.code) == Group.SOUND:
        return Cure.PAD_SOUND if finding.code == "sound-out-of-step" else Cure.FRESH_COPY
    if _is_of_false_rate(finding):
        return Cure.TRUE_RATE
    # A slow read is no failure, but more keyframes end it.
    if blame is Blame.LOADER_ON_FILE and (_is_failure(finding) or finding.code == "slow"):
        return Cure.NEWER_LOADER if finding.cause == LOADER_RELEASE else Cure.NEW_FILE
    return Cure.NONE


def _is_of_false_rate(finding: Finding) -> bool:
    """Return whether a finding is of a time that was worked out from an index and a rate, or the reverse."""
    # Only the arithmetic on a list's times is predicted without naming a loader.
    is_predicted_miss = finding.code == "wrong-frame" and finding.basis == "predicted" and not finding.loader
    return finding.code == "wrong-time" or finding.blames_arithmetic or is_predicted_miss
