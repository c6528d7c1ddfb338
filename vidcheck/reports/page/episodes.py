"""The rows of a LeRobot dataset's episodes, put together from the records of their cameras."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vidcheck.curation.readiness import Prospect, Readiness
from vidcheck.reports.page.kinds import is_fault
from vidcheck.reports.page.steps import EPISODE_STEPS
from vidcheck.reports.summary import Summary
from vidcheck.results.records import Finding, Record, with_findings
from vidcheck.sources.addresses import name_under

_Key = tuple[str, int]  # the dataset and the episode's index


class EpisodeRow(NamedTuple):
    record: Record
    prospect: Prospect
    step: str
    video_numbers: list[int]  # the rows of its cameras


def episode_rows(
    videos: Iterable[tuple[int, Record]], summary: Summary, readiness: Readiness, root: str
) -> Iterator[EpisodeRow]:
    """Yield a row for each episode. `videos` are the records that hold episodes, by row number."""
    findings: dict[_Key, list[Finding]] = defaultdict(list)
    video_numbers: dict[_Key, list[int]] = defaultdict(list)
    for number, video in videos:
        assert video.episodes is not None
        dataset = video.episodes.dataset
        for index in video.episodes.indices:
            video_numbers[dataset, index].append(number)
        for finding in filter(is_fault, video.findings):
            for index in _episodes_of(finding, video.episodes.indices):
                if finding not in findings[dataset, index]:  # a fault of the table is in each camera's record
                    findings[dataset, index].append(finding)
    has_several_datasets = len({dataset for dataset, _ in readiness.episodes}) > 1
    for key, prospect in readiness.episodes.items():
        dataset, index = key
        name = f"{name_under(root, dataset)}: episode {index}" if has_several_datasets else f"episode {index}"
        ranked = with_findings(Record(path=name, status="ok"), findings[key]).findings
        status = summary.episodes.statuses.get(key, "unchecked")
        record = Record(kind="episode", path=name, status=status, findings=ranked)
        yield EpisodeRow(record, prospect, EPISODE_STEPS[prospect], video_numbers[key])


def _episodes_of(finding: Finding, in_video: Iterable[int]) -> Iterable[int]:
    """Return the episodes that a finding is about. Each error that spoils one names it."""
    if finding.episode is not None:
        return [finding.episode]
    return [] if finding.severity == "error" else in_video
