"""The loaders, ranked by how often they are right."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from vidcheck.reports.page.kinds import ITEMS, UNCHECKED_CODES, Kind, LoaderOutcome
from vidcheck.reports.summary import Summary
from vidcheck.results.records import Speed
from vidcheck.system.shell import printable

OUTCOME_MEANINGS: dict[LoaderOutcome, str] = {
    "right": "It was checked in full, and gave the right frame every time. It may still have a warning.",
    "faulty": "It gave a wrong picture or count, or failed. A video counts under each fault that it has.",
    "not checked": "Its read of the video could not be checked in full. That never counts as right.",
}


@dataclass
class LoaderScore:
    """What one loader did with the videos that it was given. All counts are of rows."""

    ran_as: list[str] = field(default_factory=list)  # each version and device
    outcomes: Counter[LoaderOutcome] = field(default_factory=Counter)
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)  # by code and basis
    speed: Speed = field(default_factory=Speed)

    @property
    def share_right(self) -> float:
        """The share of its videos on which it is right, or -1 if it read none and is only forecast."""
        return self.outcomes["right"] / self.outcomes.total() if self.outcomes else -1


def rank_loaders(kinds: Counter[Kind], summary: Summary) -> dict[str, LoaderScore]:
    """Return the score of each loader by its id, the most often right first, and of equals the fastest."""
    scores: dict[str, LoaderScore] = defaultdict(LoaderScore)
    for key in summary.outcomes:
        score = scores[printable(key.id)]
        score.ran_as.append(printable(" ".join(filter(None, [key.version, key.ran_on]))))
        score.speed += summary.speeds.get(key, Speed())
    for kind, rows in kinds.items():
        if kind.unit != ITEMS:
            continue
        for loader_id, outcome in kind.outcomes:
            scores[loader_id].outcomes[outcome] += rows
        for loader_id, code, basis in sorted({(one.loader, one.code, one.basis) for one in kind.faults}):
            if loader_id and code not in UNCHECKED_CODES:
                scores[loader_id].faults[code, basis] += rows

    def rank(loader_id: str) -> tuple[float, float, str]:
        score = scores[loader_id]
        return -score.share_right, -(score.speed.clips_per_second or 0), loader_id

    return {loader_id: scores[loader_id] for loader_id in sorted(scores, key=rank)}
