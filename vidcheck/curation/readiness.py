"""What `fix --whole` would make of a run's corpus, worked out without mending anything."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.cures import settle_without_mending
from vidcheck.curation.mixing import (
    codec_rule,
    formats_by_reader,
    mixed_once_mended,
    stands_for_legacy_reader,
    with_mixed_codecs,
)
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.verdicts import CodecOf, Policy, any_codec, judge_original
from vidcheck.errors import UsageError
from vidcheck.results.assessment import has_lost_data
from vidcheck.results.decisions import Decision, Drop, Keep, Reason, Replace
from vidcheck.results.journal import Answers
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


class Outlook(NamedTuple):
    """The prospect of a video, with the decision behind it."""

    prospect: Prospect
    decision: Decision


class Readiness:
    """The curator's decisions on a corpus, supposing that each cure that `fix` would try succeeds."""

    def __init__(self, runs: MergedRuns, answers: Answers) -> None:
        self.runs, self.checked = runs, CheckedCorpus(runs, is_brief=True)
        needs_one_codec = stands_for_legacy_reader(self.checked.manifests)
        has_readers = any(one.pipeline.by_reader for one in self.checked.manifests)
        self.formats = formats_by_reader(self.checked) if needs_one_codec or has_readers else []
        self.needs_uniform = needs_one_codec and bool(mixed_once_mended(self.formats))
        codec_of = codec_rule(with_mixed_codecs(self.formats) if needs_one_codec else [])
        repair_of = functools.partial(hoped_repair, codec_of=codec_of)
        self._curator = Curator(self.checked, Policy(codec_of=codec_of), repair_of, for_copy=True)
        self._plan: CorpusPlan | None = None
        with contextlib.suppress(UsageError):  # `fix` says why an answer cannot hold
            self._plan = CorpusPlan(self._curator, answers)
        self._decisions = self._plan.videos if self._plan else self._curator.videos()
        # How many videos have each prospect. A row whose video could not be told counts as one.
        self.videos = Counter({Prospect.NOT_CHECKED: sum(one.unread_rows for one in self.checked.manifests)})
        self.is_outdated = bool(self.checked.changed_lists)  # a list or a video has changed since the check
        for address, decision in self._decisions:
            self.videos[self._prospect(decision, [address])] += 1
            self.is_outdated |= isinstance(decision, Drop) and decision.reason == Reason.CHANGED
        self.rows_left_out = self._decisions.rows_left_out()  # though their videos stay

    @property
    def was_only_scanned(self) -> bool:
        """Whether no loader has run, so that no count of what is ready would mean anything."""
        is_quick = all(one.settings.quick for one in self.checked.manifests)
        return is_quick and bool(self.checked.manifests) and not self.videos[Prospect.READY]

    @property
    def needs_more_than_a_list(self) -> bool:
        """Whether a filtered list will not do: training reads folders, or labels may go by position."""
        if self._plan is None:
            return True
        loses_nothing = not self.rows_left_out and self.videos[Prospect.READY] == self.videos.total()
        reads_folders = any(one.pipeline.has_file_root for one in self.checked.manifests)
        return not loses_nothing and (reads_folders or self._plan.has_steps or bool(self._plan.questions()))

    def outlook_of(self, record: Record) -> Outlook | None:
        """Return what will become of a record's video. A mix, or a shard with odd samples, is no video."""
        address = Address.of_key(self.runs.root, record.path)
        decision = self._decisions.of(address)
        return None if decision is None else Outlook(self._prospect(decision, [address]), decision)

    @functools.cached_property
    def is_only_episodes(self) -> bool:
        """Whether all the videos are those of LeRobot datasets, of which people train on episodes."""
        cameras = self.checked.corpus.cameras
        is_camera = (
            address in cameras or ((record := self.runs.get(address)) and record.episodes)
            for address, _ in self._decisions
        )
        return bool(next(is_camera, False)) and all(is_camera)

    @functools.cached_property
    def episodes(self) -> dict[tuple[str, int], Prospect]:
        """The prospect of each episode of a LeRobot dataset, by the dataset and its index."""
        as_they_are = Curator(self.checked, Policy()).episodes()
        prospects = {}
        for (_, as_it_is), (unit, decision) in zip(as_they_are, self._curator.episodes(), strict=True):
            index = int(unit.key)
            if not isinstance(as_it_is, Drop):
                prospect = Prospect.READY
            elif not isinstance(decision, Drop):
                prospect = Prospect.MENDABLE
            else:
                prospect = self._prospect(decision, [video.address for video in unit.videos], index)
            prospects[unit.holder, index] = prospect
        return prospects

    def _prospect(self, decision: Decision, files: Iterable[Address], episode: int | None = None) -> Prospect:
        if isinstance(decision, Keep):
            return Prospect.READY
        if isinstance(decision, Replace):
            return Prospect.MENDABLE
        if decision.lacks_verdict:
            return Prospect.NOT_CHECKED
        records = filter(None, map(self.runs.get, files))
        findings = [finding for record in records for finding in record.findings]
        if episode is not None:  # the file may hold other episodes, whose damage is not this one's
            findings = [finding for finding in findings if finding.episode in (None, episode)]
        if decision.reason == Reason.CUT_SAMPLE or has_lost_data(findings):
            return Prospect.NEEDS_FRESH_COPY
        return Prospect.UNFIT


def hoped_repair(record: Record, codec_of: CodecOf = any_codec) -> Repair | None:
    """Return a repair that changes no time or index, if `fix` has a cure to try on the video."""
    codec = codec_of(record)
    has_other_codec = record.video is not None and record.video.breaks_uniformity(codec)
    if record.status == "ok" and not has_other_codec:  # as nearly all of a large corpus are
        return None
    decision = judge_original(record, Policy())
    if isinstance(decision, Drop) and decision.lacks_verdict:
        return None
    if settle_without_mending(record, salvage=False, options=FixOptions(codec=codec)) is not None:
        return None
    fps = record.video.fps if record.video else None
    return Repair(path=record.path, outcome="fixed", fixed=True, reason="", fps=fps)
