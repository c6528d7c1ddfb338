"""All predictions on one video. A loader's entry in the registry says which apply to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from vidcheck.checks.traits.predictions.legacy_reader import RELEASES_THAT_ENDED_HANGS, Outlook, outlook_for
from vidcheck.checks.traits.timing import Timeline
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.loaders.registry import FORECAST_LOADER
from vidcheck.loaders.specs import name_in
from vidcheck.results.records import Finding
from vidcheck.results.settings import Forecast, Settings


@dataclass(frozen=True)
class Predictor:
    timeline: Timeline
    traits: Sequence[Finding]
    settings: Settings

    def forecast(self, targets: Sequence[Forecast]) -> list[Finding]:
        """Return the failures to expect of readers that do not run here."""
        return [finding for target in targets for finding in self._outlook(target).findings]

    def races(self, loader: LoaderFacts) -> list[Finding]:
        """Return the failures that a loader has only now and then, so that its probes pass by luck."""
        races, loader_id = loader.spec.loader.seek_races, loader.info.id
        return [
            Finding(
                code="wrong-frame",
                severity="warning",
                basis="predicted",
                loader=loader_id,
                stage="probe",
                index=index,
                cause=trait.code,
                message=f"{loader_id}: {races[trait.code]}; that is a race, which one check often misses",
            )
            for trait in self.traits
            if trait.code in races and (index := self._first_racing_index(trait)) is not None
        ]

    def _first_racing_index(self, trait: Finding) -> int | None:
        """Return the first frame that a trait exposes to a race, if it exposes any."""
        if trait.code != "missing-timestamps":
            return trait.index
        # A picture takes the decoding time of the packet that pushes it out. Those held to the end get none.
        held_frames = self.timeline.scan.reordered_frames
        return max(0, self.timeline.frames - held_frames) if held_frames else None

    def outlook_of(self, loader: LoaderFacts) -> Outlook:
        """Return what would have been forecast of a loader that really ran, which explains its failures."""
        if not loader.spec.loader.has_forecast or loader.info.version is None:
            return Outlook([])
        return self._outlook(Forecast(loader.info.id, loader.info.version))

    def hangs_before(self, findings: Sequence[Finding]) -> str | None:
        """Return the release before which `fn.readers.video` would hang, unless it hangs anyway."""
        if any(one.code == "hang" and name_in(one.loader or "") == FORECAST_LOADER for one in findings):
            return None
        for major, minor in RELEASES_THAT_ENDED_HANGS:
            then = self._outlook(Forecast(FORECAST_LOADER, f"{major}.{minor - 1}"))
            if then.rate_refusal is None and any(finding.code == "hang" for finding in then.findings):
                return f"{major}.{minor}"
        return None

    def _outlook(self, target: Forecast) -> Outlook:
        return outlook_for(self.timeline, {trait.code for trait in self.traits}, target, self.settings)
