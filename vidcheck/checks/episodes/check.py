"""Check a video's episodes: their rows, and the reads by time that clear them of the file's damage."""

import bisect
from collections.abc import Sequence

from msgspec.structs import replace

from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.episodes.damage_reach import DamageReach
from vidcheck.checks.episodes.rows import CheckedEpisode, check_rows
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.expectation_check import ExpectationCheck, Observed
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.checks.video.times import frame_seconds, probe_of
from vidcheck.loaders.context import CheckContext
from vidcheck.results.episodes import of_episode
from vidcheck.results.records import Finding
from vidcheck.sources.expectations import ClipTimes
from vidcheck.sources.lerobot.tables import Camera

_FRAMES_PER_PROBE = 16


class EpisodesCheck(ExpectationCheck):
    replaces = (ClipTimes,)  # lerobot has its own way from a time to a frame

    def __init__(self, camera: Camera, timeline: Timeline, context: CheckContext) -> None:
        self._timeline, self._camera = timeline, camera
        # Through torchcodec, lerobot takes an index from the rate. Through PyAV it takes the nearest frame.
        self._by_rate = not all(name.startswith("pyav") for name in context.settings.loaders)
        self._episodes = check_rows(context, camera, timeline, self._by_rate)

    def probes(self, observed: Observed) -> list[Probe]:
        reach = DamageReach(self._timeline, observed.reference, observed.traits)
        return [probe for probes in self._probes_by_episode(reach, observed).values() for probe in probes]

    def judged(self, findings: Sequence[Finding], observed: Observed) -> list[Finding]:
        """Add the episodes' findings, and say any damage once for each episode that it reaches."""
        own = [*(f for checked in self._episodes for f in checked.findings), *self._camera.findings]
        reach = DamageReach(self._timeline, observed.reference, observed.traits)
        if reach.damage is None or len(self._episodes) == 1:
            return [*findings, *own]
        reached = self._episodes_reached(reach, observed)
        if reached:
            findings = [finding for finding in findings if finding.code != reach.damage.code]
        return [
            *(of_episode(reach.damage, index) for index in reached),
            *(_confined_to(reached, finding) for finding in findings),
            *own,
        ]

    def _episodes_reached(self, reach: DamageReach, observed: Observed) -> list[int]:
        """Return the episodes that the damage spoils, or that some loader did not read rightly by time."""
        probes = self._probes_by_episode(reach, observed) if observed.runs else {}
        reached = []
        for checked in self._episodes:
            asked = probes.get(checked.episode.index, [])
            if reach.spoils(checked) or not all(_has_passed(run, asked) for run in observed.runs):
                reached.append(checked.episode.index)
        return reached

    def _probes_by_episode(self, reach: DamageReach, observed: Observed) -> dict[int, list[Probe]]:
        """Return the probes of each episode that is not yet known to be bad."""
        shown_at = frame_seconds(self._timeline, observed.reference)
        return {
            checked.episode.index: self._probes_of(checked, shown_at, is_damaged=reach.damage is not None)
            for checked in self._episodes
            if len(checked.shown_at) and not checked.has_own_error and not reach.spoils(checked)
        }

    def _probes_of(self, checked: CheckedEpisode, shown_at: Sequence[float], is_damaged: bool) -> list[Probe]:
        """Return probes for an episode's first, middle and last frame, or in a damaged file for all."""
        first = bisect.bisect_left(shown_at, checked.shown_at[0])
        frames: Sequence[int] = range(first, min(first + len(checked.shown_at), len(shown_at)))
        if frames and not is_damaged:  # damage ends a loader's read in order, which then shows nothing
            frames = sorted({frames[0], frames[len(frames) // 2], frames[-1]})
        batches = (frames[at : at + _FRAMES_PER_PROBE] for at in range(0, len(frames), _FRAMES_PER_PROBE))
        return [
            probe_of(batch, shown_at, self._timeline)._replace(by_rate=self._by_rate) for batch in batches
        ]


def _confined_to(episodes: list[int], finding: Finding) -> Finding:
    """Return an error of the file with the episodes that it concerns, so that it condemns no others."""
    if finding.severity != "error":
        return finding
    return replace(finding, confined_to=tuple(episodes))


def _has_passed(run: LoaderRun, probes: Sequence[Probe]) -> bool:
    """Return whether a loader was asked all of these probes, and answered each rightly."""
    if not probes:
        return True
    failed = {found.probe for found in run.after_seeks.faults} | {*run.failed_probes}
    return run.loader.features.reads_by_time and {*probes} <= {*run.probes} - failed
