"""The good episodes of a LeRobot dataset, as `LeRobotDataset(episodes=...)` takes them."""

from vidcheck.curation.curator import Curator
from vidcheck.curation.decisions import Drop, Reason
from vidcheck.curation.episodes import decide_datasets
from vidcheck.errors import UsageError


def good_episodes(curator: Curator) -> tuple[list[int], str]:
    """Return the good episodes of the run's one dataset, and a line on those that are left out."""
    datasets = list(decide_datasets(curator).values())
    if len(datasets) != 1:
        raise UsageError(
            f"--format episodes needs a run of one LeRobot dataset, and this has {len(datasets)}"
        )
    good, decisions = datasets[0].good(), datasets[0].episodes.values()
    reasons = {decision.reason for decision in decisions if isinstance(decision, Drop)}
    said = f"Episodes: {len(good):,} of {len(decisions):,} are good."
    if Reason.UNCHECKED in reasons:
        said += " Those that were not decoded in full are left out; --keep unchecked lets them in."
    if Reason.CHANGED in reasons:
        said += " Those whose videos or tables have changed since the check are left out."
    return good, said
