"""Which episodes of a file a fault reaches, and the reads by time that clear the others."""

import bisect
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vidcheck.compare.probes import Probe
from vidcheck.media.reference import ReferenceFacts
from vidcheck.results.catalogue import FRAMES_GONE
from vidcheck.results.episodes import of_episode
from vidcheck.results.records import Finding
from vidcheck.traits.timing import Timeline
from vidcheck.video.episodes import HeldEpisode
from vidcheck.video.loader_run import LoaderRun
from vidcheck.video.times import frame_seconds, probe_of

_FRAMES_PER_PROBE = 16


class EpisodeReach:
    def __init__(
        self,
        held: Sequence[HeldEpisode],
        timeline: Timeline,
        reference: ReferenceFacts | None,
        traits: Sequence[Finding],
    ) -> None:
        self._held, self._timeline, self._shown_at = held, timeline, frame_seconds(timeline, reference)
        self._damage = next((t for t in traits if t.code in FRAMES_GONE and t.severity == "error"), None)
        self._spoiled = list(self._spoiled_stretches(reference)) if self._damage else []

    def probes(self, by_rate: bool) -> dict[int, list[Probe]]:
        """By episode. Damage ends a loader's read in order, so then every frame is read by time."""
        probes = {}
        for held in self._held:
            if len(held.shown_at) and not held.findings and not self._is_spoiled(held):
                first = bisect.bisect_left(self._shown_at, held.shown_at[0])
                frames = range(first, min(first + len(held.shown_at), len(self._shown_at)))
                asked = (
                    frames
                    if self._damage or not frames
                    else sorted({frames[0], frames[len(frames) // 2], frames[-1]})
                )
                probes[held.episode.index] = [
                    probe_of(
                        asked[start : start + _FRAMES_PER_PROBE], self._shown_at, self._timeline, by_rate
                    )
                    for start in range(0, len(asked), _FRAMES_PER_PROBE)
                ]
        return probes

    def placed(self, findings: Sequence[Finding], runs: Sequence[LoaderRun], by_rate: bool) -> list[Finding]:
        """Damage is said once for each episode that it reaches. The file's other errors then name none."""
        own = [finding for held in self._held for finding in held.findings]
        if self._damage is None or len(self._held) == 1:
            return [*findings, *own]
        probes = self.probes(by_rate) if runs else {}
        reached = [
            held.episode.index
            for held in self._held
            if self._is_spoiled(held)
            or not all(_passed(run, probes.get(held.episode.index, ())) for run in runs)
        ]
        confined = (
            replace(finding, details={**(finding.details or {}), "episodes": reached})
            if finding.severity == "error"
            else finding
            for finding in findings
        )
        return [
            *(of_episode(self._damage, index) for index in reached),
            *(f for f in confined if f.code != self._damage.code or not reached),
            *own,
        ]

    def _is_spoiled(self, held: HeldEpisode) -> bool:
        if not len(held.shown_at):
            return self._damage is not None
        return any(start <= held.shown_at[-1] and held.shown_at[0] < end for start, end in self._spoiled)

    def _spoiled_stretches(self, reference: ReferenceFacts | None) -> Iterator[tuple[float, float]]:
        """In seconds, each up to the next keyframe."""
        scan, shown_at, whole = self._timeline.scan, self._shown_at, (float("-inf"), float("inf"))
        numerator, denominator = scan.time_base.as_integer_ratio()
        keys = sorted(
            p.pts * numerator / denominator for p in scan.packets if p.is_keyframe and p.pts is not None
        )
        promised = frame_seconds(self._timeline, None)
        places = {*promised} - {*shown_at}
        for index in (*reference.damage, *reference.gaps) if reference else ():
            # The packet that fails is ahead of the frame that comes out, by those that a decoder holds back.
            places.update(shown_at[index : index + 1 + scan.reordered_frames])
        if scan.is_cut_short:
            places.update(promised[-1 - scan.reordered_frames :])
        if not places or not shown_at or scan.demuxer_damage:
            yield whole
        for place in places:
            yield place, next(iter(keys[bisect.bisect(keys, place) :][:1]), whole[1])


def _passed(run: LoaderRun, probes: Sequence[Probe]) -> bool:
    failed = {found.probe for found in run.after_seeks.faults} | {*run.failed_probes}
    can_be_asked = run.loader.features.reads_by_time
    return not probes or (can_be_asked and {*probes} <= {*run.probes} - failed)
