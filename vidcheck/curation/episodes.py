"""The decisions on LeRobot datasets. An episode is kept only if it is good in every camera."""

from collections import Counter
from dataclasses import dataclass, field

from vidcheck.curation import verdicts
from vidcheck.curation.curator import Curator
from vidcheck.curation.decisions import CHANGED, KEEP, Decision, Drop, Keep, Reason, Replace
from vidcheck.results.records import Episodes, Record
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import labels_digest
from vidcheck.sources.lerobot.tables import IN_DOUBT, OBSTACLE, Obstacle

_TABLE_CHANGED = Drop(Reason.CHANGED, "its table or its metadata")
_CAMERA_UNCHECKED = Drop(Reason.UNCHECKED, "the run has no record of one of its cameras")


@dataclass
class DatasetDecisions:
    episodes: dict[int, Decision] = field(default_factory=dict)  # `Replace` if a camera's file is mended
    # A checked file stays even with bad episodes in it, since the good ones may need it.
    files: dict[Address, Decision] = field(default_factory=dict)
    episodes_in: dict[Address, tuple[int, ...]] = field(default_factory=dict)
    # The files without which a copy opens, by address.
    tables_left_out: dict[str, Drop] = field(default_factory=dict)

    def good(self) -> list[int]:
        """Return the episodes to train on, as `LeRobotDataset(episodes=...)` takes them."""
        return sorted(index for index, decision in self.episodes.items() if not isinstance(decision, Drop))

    def add(self, index: int, of_camera: Decision) -> None:
        """Join one more camera's decision to an episode's: the first `Drop`, else the first `Replace`."""
        so_far = self.episodes.get(index, KEEP)
        if isinstance(so_far, Keep) or (isinstance(so_far, Replace) and isinstance(of_camera, Drop)):
            self.episodes[index] = of_camera

    def drop_file(self, address: Address, why: Drop) -> None:
        """Take back the decision on a file that could not be delivered, and on the episodes in it."""
        self.files[address] = why
        for index in self.episodes_in[address]:
            self.add(index, why)


def decide_datasets(curator: Curator, for_copy: bool = False) -> dict[str, DatasetDecisions]:
    """Return the decisions on each dataset of the corpus, by its address.

    A copy can leave out the tables that stop a dataset from opening, and so may have more good episodes.
    """
    datasets: dict[str, DatasetDecisions] = {}
    cameras_needed: dict[str, int] = {}
    for address, episodes in _dataset_videos(curator).items():
        dataset = datasets.setdefault(episodes.dataset, DatasetDecisions())
        cameras_needed[episodes.dataset] = episodes.cameras
        dataset.episodes_in[address] = episodes.indices
        camera = curator.inventory.cameras.get(address.base)
        obstacles = camera.obstacles if camera else ()
        if for_copy and not any(obstacle.is_needed for obstacle in obstacles):
            dataset.tables_left_out |= {obstacle.address: _drop_for(obstacle) for obstacle in obstacles}
        _decide_file(curator, address, episodes.indices, dataset)
        if obstacles and not dataset.tables_left_out:  # which holds for a video that has no record too
            for index in episodes.indices:
                dataset.add(index, _drop_for(obstacles[0]))
    for top, dataset in datasets.items():
        cameras_seen = Counter(index for indices in dataset.episodes_in.values() for index in set(indices))
        for index, cameras in cameras_seen.items():
            if cameras < cameras_needed[top] and "unchecked" not in curator.policy.keep:
                dataset.add(index, _CAMERA_UNCHECKED)
    return datasets


def _drop_for(obstacle: Obstacle) -> Drop:
    return Drop(Reason.ERRORS, f"lerobot cannot open the dataset, since {obstacle}")


def _dataset_videos(curator: Curator) -> dict[Address, Episodes]:
    """Return the episodes of each video, as the metadata has them now or else as they were recorded."""
    runs = curator.inventory.runs
    videos = {Address.of_key(runs.root, record.path): record.episodes for record in runs if record.episodes}
    for address, camera in curator.inventory.cameras.items():
        videos[Address(address)] = camera.as_recorded()
    return videos


def _decide_file(
    curator: Curator, address: Address, indices: tuple[int, ...], dataset: DatasetDecisions
) -> None:
    record = curator.inventory.runs.get(address.base)
    if record is None or record.file.digest is None:
        file = of_all = curator.video(address)
    elif curator.has_changed(address, record):
        file = of_all = CHANGED
    else:
        file = _file_to_train_on(curator, record)
        of_all = _TABLE_CHANGED if _has_other_tables(curator, address, record) else file
    errors = (
        _errors_by_episode(record, isinstance(file, Replace), bool(dataset.tables_left_out)) if record else {}
    )
    if record and "unchecked" not in curator.policy.keep:
        errors = _doubts_by_episode(record) | errors
    dataset.files[address] = file
    for index in indices:
        dataset.add(index, errors.get(index, of_all))


def _file_to_train_on(curator: Curator, record: Record) -> Decision:
    """Return whether a video that is unchanged stays, is replaced, or is of use to no episode."""
    repair = curator.repair_of(record)
    if repair is not None and verdicts.refusal_for_episodes(repair) is None:
        return Replace(repair)
    if refusal := verdicts.refusal_as_unchecked(record, curator.policy):
        return refusal
    if record.video is None:
        return verdicts.judge_original(record, curator.policy)
    return verdicts.refusal_for_codec(record, curator.policy) or KEEP


def _errors_by_episode(record: Record, is_mended: bool, lacks_obstacles: bool) -> dict[int, Drop]:
    """Return the first error of each episode that has one. A mended file is rid of the loaders' errors."""
    errors: dict[int, Drop] = {}
    for finding in record.findings:
        is_cured = is_mended and finding.loader is not None
        if lacks_obstacles and OBSTACLE in (finding.details or {}):
            continue
        if finding.severity == "error" and finding.episode is not None and not is_cured:
            errors.setdefault(finding.episode, verdicts.drop_for(Reason.ERRORS, finding))
    return errors


def _doubts_by_episode(record: Record) -> dict[int, Drop]:
    """Return the episodes whose pictures may be another's, though nothing proves it."""
    return {
        finding.episode: verdicts.drop_for(Reason.UNCHECKED, finding)
        for finding in record.findings
        if finding.episode is not None and IN_DOUBT in (finding.details or {}) and not finding.ignored
    }


def _has_other_tables(curator: Curator, address: Address, record: Record) -> bool:
    """Return whether the tables that a video was checked against are known to have changed or gone."""
    inventory = curator.inventory
    camera = inventory.cameras.get(address.base)
    if camera is None:
        return not inventory.unreached_source if address.is_remote else inventory.is_on_this_machine
    if record.episodes and record.episodes.tables_digest:
        return labels_digest([camera]) != record.episodes.tables_digest
    if address in curator.videos_with_times:  # the record's digest is of a list's times as well
        return False
    return labels_digest([camera]) != record.labels_digest
