"""The good episodes of a LeRobot dataset, as `LeRobotDataset(episodes=...)` takes them."""

from collections.abc import Collection

from vidcheck.errors import UsageError
from vidcheck.reports.merged import MergedRuns
from vidcheck.reports.row_verdicts import is_stale
from vidcheck.results.episodes import EpisodeTally
from vidcheck.sources.addresses import address_under


def good_episodes(runs: MergedRuns, keep: Collection[str]) -> tuple[list[int], str]:
    """With a line on those that are left out."""
    tally, stale, cameras_seen = EpisodeTally(), set[int](), dict[int, int]()
    cameras = 0
    for record in runs:
        if record.episodes:
            tally.add(record)
            cameras = max(cameras, record.episodes.cameras)
            for index in record.episodes.indices:
                cameras_seen[index] = cameras_seen.get(index, 0) + 1
            if record.file.digest and is_stale(address_under(runs.root, record.path), record):
                stale.update(record.episodes.indices)
    if len(datasets := {dataset for dataset, _ in tally.statuses}) != 1:
        raise UsageError(
            f"--format episodes needs a run of one LeRobot dataset, and this has {len(datasets)}"
        )
    statuses = {
        index: "unchecked" if status != "error" and cameras_seen[index] < cameras else status
        for (_, index), status in tally.statuses.items()
    }
    allowed = ("ok", "warning", *["unchecked"] * ("unchecked" in keep))
    good = sorted(index for index, status in statuses.items() if status in allowed and index not in stale)
    said = f"Episodes: {len(good):,} of {len(statuses):,} are good."
    if "unchecked" in statuses.values() and "unchecked" not in keep:
        said += " Those that were not decoded in full are left out; --keep unchecked lets them in."
    return good, said + " Those whose videos have changed since the check are left out." * bool(stale)
