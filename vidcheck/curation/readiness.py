"""What `fix --whole` would make of a run's corpus, worked out without mending anything."""

import functools
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.checks.traits.fix_plans import has_lost_frames
from vidcheck.curation.curator import Curator
from vidcheck.curation.cures import settle_without_mending
from vidcheck.curation.decisions import Decision, Drop, Keep, Reason, Replace
from vidcheck.curation.episodes import decide_datasets
from vidcheck.curation.inventory import BriefInventory
from vidcheck.curation.verdicts import Policy, judge_original
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address


class Prospect(StrEnum):
    """What will become of a video or an episode."""

    READY = "ready"
    MENDABLE = "mendable"
    NEEDS_FRESH_COPY = "needs a fresh copy"
    UNFIT = "unfit"  # for a reason that no new file ends, such as its row's range or a fault of the loader
    NOT_CHECKED = "not checked"


class Readiness:
    """The curator's decisions on a corpus, supposing that each cure that `fix` would try succeeds."""

    def __init__(self, runs: MergedRuns) -> None:
        self._runs, self.inventory = runs, BriefInventory(runs)
        self._curator = Curator(self.inventory, Policy(), _hoped_repair)
        self._decisions = self._curator.videos()

    @property
    def rows_left_out(self) -> int:
        """How many rows of the lists are left out, though their videos stay."""
        return self._curator.rows_left_out

    @functools.cached_property
    def changed_lists(self) -> list[str]:
        """The lists that are no longer those that were checked."""
        return [run_list.stored.source for run_list in self.inventory.lists if run_list.has_changed]

    @property
    def is_outdated(self) -> bool:
        """Whether a list or a video has changed since the check."""
        drops = (decision for decision in self._decisions.values() if isinstance(decision, Drop))
        return bool(self.changed_lists) or any(drop.reason == Reason.CHANGED for drop in drops)

    def is_about_a_video(self, record: Record) -> bool:
        """Return whether a record has a prospect, as a mix and a shard with odd samples have not."""
        return Address.of_key(self._runs.root, record.path) in self._decisions

    def decision_on(self, record: Record) -> Decision:
        """Return the decision on the video of one of the runs' records."""
        return self._decisions[Address.of_key(self._runs.root, record.path)]

    def prospect_of(self, record: Record) -> Prospect:
        """Return what will become of the video of one of the runs' records."""
        return self._prospect(self.decision_on(record), [Address.of_key(self._runs.root, record.path)])

    @functools.cached_property
    def videos(self) -> Counter[Prospect]:
        """How many videos have each prospect. A row whose video could not be told counts as one."""
        counts = Counter(self._prospect(decision, [address]) for address, decision in self._decisions.items())
        counts[Prospect.NOT_CHECKED] += sum(manifest.unread_rows for manifest in self.inventory.manifests)
        return counts

    @functools.cached_property
    def is_only_episodes(self) -> bool:
        """Whether all the videos are those of LeRobot datasets, of which people train on episodes."""
        cameras = self.inventory.cameras
        return bool(self._decisions) and all(
            address.base in cameras or ((record := self._runs.get(str(address))) and record.episodes)
            for address in self._decisions
        )

    @functools.cached_property
    def episodes(self) -> dict[tuple[str, int], Prospect]:
        """The prospect of each episode of a LeRobot dataset, by the dataset and its index."""
        as_they_are = decide_datasets(Curator(self.inventory, Policy()))
        prospects = {}
        for top, dataset in decide_datasets(self._curator, for_copy=True).items():
            files: dict[int, list[Address]] = {}
            for address, indices in dataset.episodes_in.items():
                for index in indices:
                    files.setdefault(index, []).append(address)
            for index, decision in dataset.episodes.items():
                if not isinstance(as_they_are[top].episodes[index], Drop):
                    prospects[top, index] = Prospect.READY
                elif not isinstance(decision, Drop):
                    prospects[top, index] = Prospect.MENDABLE
                else:
                    prospects[top, index] = self._prospect(decision, files[index], index)
        return prospects

    def _prospect(self, decision: Decision, files: Iterable[Address], episode: int | None = None) -> Prospect:
        if isinstance(decision, Keep):
            return Prospect.READY
        if isinstance(decision, Replace):
            return Prospect.MENDABLE
        if decision.lacks_verdict:
            return Prospect.NOT_CHECKED
        records = filter(None, (self._runs.get(str(address)) for address in files))
        findings = [finding for record in records for finding in record.findings]
        if episode is not None:  # the file may hold other episodes, whose damage is not this one's
            findings = [finding for finding in findings if finding.episode in (None, episode)]
        if decision.reason == Reason.CUT_SAMPLE or has_lost_frames(findings):
            return Prospect.NEEDS_FRESH_COPY
        return Prospect.UNFIT


def _hoped_repair(record: Record) -> Repair | None:
    """Return a repair that changes no time or index, if `fix` has a cure to try on the video."""
    if record.status == "ok":  # as nearly all of a large corpus are
        return None
    decision = judge_original(record, Policy())
    if isinstance(decision, Drop) and decision.lacks_verdict:
        return None
    if settle_without_mending(record, salvage=False, options=FixOptions()) is not None:
        return None
    fps = record.video.fps if record.video else None
    return Repair(path=record.path, outcome="fixed", fixed=True, reason="", fps=fps)
