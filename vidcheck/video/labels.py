"""Hold a video to what its list or its tables say about time."""

from collections.abc import Sequence

from vidcheck.compare.probes import Probe
from vidcheck.loaders.context import CheckContext
from vidcheck.media.reference import ReferenceFacts
from vidcheck.results.records import Finding
from vidcheck.sources.items import Item
from vidcheck.traits.timing import Timeline
from vidcheck.video.episodes import hold_episodes, takes_index_from_rate
from vidcheck.video.loader_run import LoaderRun
from vidcheck.video.shared_files import EpisodeReach
from vidcheck.video.times import time_probes, usual_arithmetic


class Labels:
    def __init__(self, context: CheckContext, item: Item, timeline: Timeline) -> None:
        self._times, self._timeline, self._by_rate = item.times, timeline, takes_index_from_rate(context)
        self._episodes = hold_episodes(context, item.camera, timeline) if item.camera else []

    def time_probes(self, reference: ReferenceFacts, traits: Sequence[Finding]) -> tuple[Probe, ...]:
        if self._episodes:
            by_episode = EpisodeReach(self._episodes, self._timeline, reference, traits).probes(self._by_rate)
            return tuple(probe for probes in by_episode.values() for probe in probes)
        return tuple(time_probes(self._times, self._timeline, reference)) if self._times else ()

    def judged(
        self,
        findings: list[Finding],
        reference: ReferenceFacts | None,
        traits: Sequence[Finding],
        runs: Sequence[LoaderRun],
    ) -> list[Finding]:
        """The video's findings, with those of its labels."""
        if self._episodes:
            return EpisodeReach(self._episodes, self._timeline, reference, traits).placed(
                findings, runs, self._by_rate
            )
        if not self._times:
            return findings
        # DALI's readers take a list's seconds themselves.
        others = (run.loader for run in runs if not run.loader.spec.loader.clips_only)
        is_needed = any(loader.is_imported and not loader.features.reads_by_time for loader in others)
        probes = time_probes(self._times, self._timeline, reference)
        return [*findings, *usual_arithmetic(probes, self._timeline, is_needed)]
