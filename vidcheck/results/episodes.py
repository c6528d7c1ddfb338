"""What the records of a LeRobot dataset's videos say of its episodes."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vidcheck.results.records import Finding, Record, Status, status_of, with_findings

_WORST_FIRST: tuple[Status, ...] = ("error", "unchecked", "warning", "ok")


def of_episode(finding: Finding, episode: int) -> Finding:
    """Return a finding about the file as one about this episode."""
    return replace(finding, message=f"episode {episode}: {finding.message}", episode=episode)


def with_episodes_named(record: Record, episodes: Sequence[int]) -> Record:
    """Return the record with the errors of the whole file said for each episode.

    Of several episodes, only each loader's first error is.
    """
    findings: list[Finding] = []
    told: set[str | None] = set()
    for finding in record.findings:
        is_placed = finding.episode is not None or finding.confined_to is not None
        if finding.severity != "error" or is_placed or (finding.loader in told and len(episodes) > 1):
            findings.append(finding)
        else:
            told.add(finding.loader)
            findings += [of_episode(finding, episode) for episode in episodes]
    return with_findings(record, findings)


def episode_statuses(record: Record) -> Iterator[tuple[int, Status]]:
    """Yield the index and the status of each episode in a video."""
    named = {finding.episode for finding in record.findings if finding.severity == "error"}
    otherwise = status_of(finding for finding in record.findings if finding.severity != "error")
    for episode in record.episodes.indices if record.episodes else ():
        yield episode, "error" if episode in named else otherwise


class EpisodeTally:
    """An episode is as bad as the worst of its cameras."""

    def __init__(self) -> None:
        self.statuses: dict[tuple[str, int], Status] = {}  # by dataset and index

    def add(self, record: Record) -> None:
        for episode, status in episode_statuses(record):
            key = record.episodes.dataset if record.episodes else "", episode
            self.statuses[key] = min(self.statuses.get(key, "ok"), status, key=_WORST_FIRST.index)

    def counts(self) -> Counter[str]:
        return Counter(self.statuses.values())
