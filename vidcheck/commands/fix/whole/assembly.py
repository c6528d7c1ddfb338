"""Put a corpus together from the good videos and the mended ones."""

import os
from collections import defaultdict
from collections.abc import Iterable

from vidcheck.commands.fix.whole.delivery import Delivery
from vidcheck.commands.fix.whole.destination import Destination
from vidcheck.commands.fix.whole.labels import LabelDelivery, write_at_free_name
from vidcheck.commands.fix.whole.layout import GOOD_EPISODES, LEFT_OUT
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.curation.episodes import drop_for_obstacle
from vidcheck.curation.labels.names import holder_of
from vidcheck.curation.plan import CorpusPlan
from vidcheck.results.decisions import Decision, Drop
from vidcheck.sources.addresses import Address, is_archive_name
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.units import Unit
from vidcheck.system.encoding import to_json
from vidcheck.system.wording import count_of, first_few


class Assembly:
    """Fills a destination by the curator's decisions.

    What cannot be delivered is handed back to the curator, so that its rows go too.
    """

    def __init__(self, plan: CorpusPlan, destination: Destination, makes_copies: bool) -> None:
        self._plan, self._curator, self._makes_copies = plan, plan.curator, makes_copies
        self._destination, self._layout = destination, destination.layout

    def run(self) -> Outcome:
        """Fill the destination. The last of the outcome's remarks has the totals."""
        self._deliver_videos()
        while self._plan.settle():  # a video has failed, and one in step with it is there already
            self._destination.start_over()
            self._deliver_videos()
        outcome = self._outcome
        LabelDelivery(self._plan, self._destination, self._delivery, outcome).deliver(self._tables_left_out())
        left_out = write_at_free_name(self._destination, LEFT_OUT, outcome.write_left_out, outcome)
        self._remark_on_the_folder(self._destination.finish())
        totals = (
            f"{outcome.kept:,} as they were, {outcome.mended:,} mended, {len(outcome.left_out):,} left out"
        )
        if self._curator.policy.takes_only_copies:
            totals = f"{outcome.mended:,} encoded, {len(outcome.left_out):,} left out"
        if outcome.also_left_out:
            others = count_of(len(outcome.also_left_out), "row or other file", "rows or other files")
            outcome.remarks.append(f"Also left out: {others}.")
        outcome.remarks.append(f"{self._layout.dest_dir}: {totals} ({left_out.name}).")
        return outcome

    def _deliver_videos(self) -> None:
        curator, datasets = self._curator, defaultdict(list)
        self._delivery, self._outcome = Delivery(curator, self._destination, self._makes_copies), Outcome()
        for unit, _ in curator.episodes():
            datasets[unit.holder].append(unit)
        cameras = {
            address: None for units in datasets.values() for unit in units for address, _ in unit.videos
        }
        self._deliver_cameras(cameras)
        for top, episodes in datasets.items():
            self._list_good_episodes(top, episodes)
        archives: dict[str, None] = {}
        has_videos: dict[str, bool] = {}  # by folder
        for address, decision in self._plan.videos:
            if address.member is not None or curator.corpus.is_archive(address):
                archives[address.base] = None
            elif address not in cameras:
                self._count(address, decision, failure := self._delivery.video(address, decision))
                has_videos[holder_of(address)] = has_videos.get(holder_of(address), False) or failure is None
        for base in archives:
            self._deliver_archive(base)
        self._remark_on_emptied_folders([folder for folder, has_any in has_videos.items() if not has_any])

    def _remark_on_emptied_folders(self, emptied: list[str]) -> None:
        checked = set(self._plan.roles.folders) - {self._layout.root}
        if names := [self._layout.folder_name_of(folder) for folder in emptied if folder in checked]:
            self._outcome.remarks.append(
                f"No video is left in {first_few(names, 3)}. A reader that takes its classes from the files, "
                "as Hugging Face's videofolder does, now numbers them differently."
            )

    def _count(self, address: Address, decision: Decision, failure: Drop | None) -> None:
        if failure is not None and not isinstance(decision, Drop):
            decision = failure
            self._curator.drop(address, failure)
        self._outcome.count(address.key_under(self._layout.root), decision)

    def _deliver_archive(self, base: str) -> None:
        archive, failure = self._curator.archive(base), None
        decisions = {address: self._curator.video(address) for address in archive.videos}
        samples = (unit for unit, _ in archive.samples if unit.videos or not decisions)
        is_of_use = decisions or self._plan.is_in_step(
            base
        )  # or else it is only a shard of labels, and damaged
        if is_of_use and any(not isinstance(self._curator.decide(unit), Drop) for unit in samples):
            failure = self._delivery.archive(base, archive)
        for address, decision in decisions.items():
            self._count(address, decision, failure)
        key = Address(base).key_under(self._layout.root)
        if archive.unlisted_rest is not None:
            self._outcome.count(key, archive.unlisted_rest)
        if Address(base) not in self._delivery.new_addresses:
            self._outcome.archives_left_out.append(key)

    def _deliver_cameras(self, cameras: Iterable[Address]) -> None:
        for address in cameras:
            if failure := self._delivery.video(address, self._curator.camera(address).file):
                self._curator.drop(address, failure)
                self._outcome.also_left_out.add(address.key_under(self._layout.root), failure)

    def _list_good_episodes(self, top: str, episodes: list[Unit]) -> None:
        folder = self._layout.folder_name_of(top)
        decisions = {int(unit.key): self._curator.decide(unit) for unit in episodes}
        for index, decision in sorted(decisions.items()):
            self._outcome.count(os.path.join(folder, f"episode {index}"), decision)
        good = sorted(index for index, decision in decisions.items() if not isinstance(decision, Drop))
        path = write_at_free_name(
            self._destination,
            os.path.join(folder, GOOD_EPISODES),
            lambda file: file.write(to_json(good) + b"\n"),
            self._outcome,
        )
        bad = sorted(decisions.keys() - set(good))
        said = f"Episodes: {len(good):,} of {len(decisions):,} are good, and {path} lists them."
        if bad:
            said += f" The tables still have the others ({first_few(bad)}), so pass that list as `episodes`."
        self._outcome.remarks.append(said)

    def _tables_left_out(self) -> dict[str, Drop]:
        """Return the files of LeRobot datasets without which a copy opens, and remark on them."""
        cameras = (one for one in self._curator.corpus.cameras.values() if one.can_open_without_obstacles)
        tables = {one.address: drop_for_obstacle(one) for camera in cameras for one in camera.obstacles}
        if names := [Address(table).key_under(self._layout.root) for table in tables]:
            self._outcome.remarks.append(
                f"Left out, so that lerobot can open the rest: {first_few(names, 3)}."
            )
        return tables

    def _remark_on_the_folder(self, foreign_names: list[str]) -> None:
        outcome, dest_dir = self._outcome, self._layout.dest_dir
        if self._delivery.has_links:
            outcome.remarks.append(
                "The videos and archives that did not change are links; --copy makes copies."
            )
        if outcome.archives_left_out:
            names = first_few(outcome.archives_left_out, 3)
            outcome.remarks.append(f"Not there, since nothing in them is kept: {names}.")
        if aside := self._destination.set_aside:
            files = f"{count_of(len(aside), 'file')} ({first_few(aside, 2)})"
            outcome.remarks.append(f"Set aside, since the originals may not be had again: {files}.")
        trainable = [name for name in foreign_names if is_video_name(name) or is_archive_name(name)]
        if trainable:
            outcome.warnings.append(
                f"{dest_dir} also holds what vidcheck did not put there, has not checked, and leaves alone: "
                f"{first_few(sorted(trainable), 3)}."
            )
