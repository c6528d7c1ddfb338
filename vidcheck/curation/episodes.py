"""The episodes of LeRobot datasets, as units, and what each camera's record says of each."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.mended import OF_EPISODES
from vidcheck.curation.verdicts import Policy, drop_for, judge_original, refusal_for_codec
from vidcheck.results.assessment import Blocker, assess, first_blocking
from vidcheck.results.decisions import KEEP, Decision, Drop, Reason, Replace
from vidcheck.results.records import Episodes, Record
from vidcheck.results.repairs import Repair
from vidcheck.sources.addresses import Address
from vidcheck.sources.expectations import labels_digest
from vidcheck.sources.lerobot.tables import Obstacle
from vidcheck.sources.units import Unit, UnitKind, VideoRef

_TABLE_CHANGED = Drop(Reason.CHANGED, "its table or its metadata")
_CAMERA_UNCHECKED = Drop(Reason.UNCHECKED, "the run has no record of one of its cameras")


class CameraVerdict(NamedTuple):
    """What becomes of one camera's video, and of each episode as far as that video goes."""

    file: Decision  # it stays even with bad episodes in it, since the good ones may need it
    faults: dict[int, Drop]  # by episode
    of_other_episodes: Decision

    def of(self, episode: int) -> Decision:
        return self.faults.get(episode, self.of_other_episodes)


def episode_units(checked: CheckedCorpus, for_copy: bool) -> Iterator[Unit]:
    """Yield each episode, as the metadata has it now or else as it was recorded.

    A copy can leave out the tables that stop a dataset from opening, and so may have more good episodes.
    """
    runs, cameras = checked.runs, checked.corpus.cameras
    videos: dict[Address, Episodes] = {
        Address.of_key(runs.root, record.path): record.episodes for record in runs if record.episodes
    }
    videos |= {address: camera.as_recorded() for address, camera in cameras.items()}
    files: dict[tuple[str, int], dict[Address, None]] = defaultdict(dict)
    for address, episodes in videos.items():
        for index in episodes.indices:
            files[episodes.dataset, index][address] = None
    for (dataset, index), addresses in files.items():
        faults = []
        camera = next((cameras[address] for address in addresses if address in cameras), None)
        if camera and camera.obstacles and not (for_copy and camera.can_open_without_obstacles):
            faults.append(drop_for_obstacle(camera.obstacles[0]))
        if any(len(addresses) < videos[address].cameras for address in addresses):
            faults.append(_CAMERA_UNCHECKED)
        yield Unit(UnitKind.EPISODE, tuple(map(VideoRef, addresses)), dataset, index, tuple(faults))


def drop_for_obstacle(obstacle: Obstacle) -> Drop:
    return Drop(Reason.ERRORS, f"lerobot cannot open the dataset, since {obstacle}")


def file_to_train_on(record: Record, repair: Repair | None, policy: Policy) -> Decision:
    """Return whether a camera's video that is unchanged stays, is replaced, or is of use to no episode."""
    if repair is not None and OF_EPISODES.refusal_for_moves(repair) is None:
        return Replace(repair)
    if not policy.keeps_unchecked and (finding := first_blocking(record.findings, Blocker.UNCHECKED)):
        return drop_for(Reason.UNCHECKED, finding)
    if record.video is None:
        return judge_original(record, policy)
    return refusal_for_codec(record, policy) or KEEP


def faults_by_episode(
    record: Record, is_mended: bool, lacks_obstacles: bool, policy: Policy
) -> dict[int, Drop]:
    """Return the worst fault of each episode that has one. A mended file is rid of the loaders' errors."""
    faults: dict[int, Drop] = {}
    for finding in record.findings:  # the worst come first
        if finding.episode is None or (finding.is_obstacle and lacks_obstacles):
            continue
        blocker = assess(finding).blocker
        if blocker is Blocker.ERROR and not (is_mended and finding.loader is not None):
            faults.setdefault(finding.episode, drop_for(Reason.ERRORS, finding))
        elif blocker is Blocker.IN_DOUBT and not policy.keeps_unchecked:
            faults.setdefault(finding.episode, drop_for(Reason.UNCHECKED, finding))
    return faults


def refusal_for_tables(checked: CheckedCorpus, address: Address, record: Record) -> Drop | None:
    """Return a refusal if the tables that a video was checked against are known to have changed or gone."""
    camera = checked.corpus.cameras.get(address)
    if camera is None:
        is_gone = not checked.unreached_source if address.is_remote else checked.is_on_this_machine
        return _TABLE_CHANGED if is_gone else None
    recorded = record.episodes and record.episodes.tables_digest
    if not recorded:  # by an earlier release, whose one digest is of any list's times as well
        if any(one.refers_to_time for row in checked.corpus.rows_naming(address) for one in row):
            return None
        recorded = record.labels_digest
    return _TABLE_CHANGED if labels_digest([camera]) != recorded else None
