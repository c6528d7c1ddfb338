"""How many rows have each prospect and each status."""

from collections import Counter
from typing import NamedTuple

from vidcheck.curation.readiness import Prospect, Readiness
from vidcheck.reports.page.kinds import EPISODES, ITEMS, Kind
from vidcheck.reports.readiness import PROSPECT_MEANINGS
from vidcheck.reports.summary import Summary

STATUS_MEANINGS = {
    "error": "A loader hung, failed or gave a wrong frame, or the file or its labels are faulty.",
    "warning": "The frames are right but look different, or a failure is only predicted or is ignored.",
    "unchecked": "No error was seen, but it was not checked in full. That does not count as passing.",
    "ok": "Every frame that was asked for came back, and was the right one.",
}


class ProspectCount(NamedTuple):
    prospect: Prospect
    meaning: str
    rows: int
    in_headline: int  # which counts the files of the corpus, whether they have a record or not


class Totals(NamedTuple):
    """The counts for one sort of row."""

    unit: str
    noun: str
    prospects: list[ProspectCount]
    statuses: Counter[str]


def totals_of(kinds: Counter[Kind], summary: Summary, readiness: Readiness | None) -> list[Totals]:
    """Return the totals of the items and of any episodes, first those that the headline counts."""
    noun = summary.kind.replace("-", " ")
    items = _count(kinds, ITEMS, noun, readiness.videos if readiness else Counter())
    if readiness is None or all(kind.unit != EPISODES for kind in kinds):
        return [items]
    episodes = _count(kinds, EPISODES, "episode", Counter(readiness.episodes.values()))
    return [episodes, items] if readiness.is_only_episodes else [items, episodes]


def episodes_by_cause(kinds: Counter[Kind]) -> Counter[tuple[str, str]]:
    """Return how many episodes have each severity and cause."""
    counts: Counter[tuple[str, str]] = Counter()
    for kind, rows in kinds.items():
        counts.update(dict.fromkeys(kind.causes if kind.unit == EPISODES else (), rows))
    return counts


def _count(kinds: Counter[Kind], unit: str, noun: str, in_headline: Counter[Prospect]) -> Totals:
    prospects: Counter[Prospect | None] = Counter()
    statuses: Counter[str] = Counter()
    for kind, rows in kinds.items():
        if kind.unit == unit:
            prospects[kind.prospect] += rows
            statuses[kind.status] += rows
    counts = [
        ProspectCount(prospect, PROSPECT_MEANINGS[prospect], prospects[prospect], in_headline[prospect])
        for prospect in Prospect
        if prospects[prospect] or in_headline[prospect]
    ]
    return Totals(unit, noun, counts, statuses)
