"""The set-up with which each copy is proved: that of every run which checked its original."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.results.manifests import Manifest, manifest_of
from vidcheck.results.records import Record
from vidcheck.results.settings import Settings
from vidcheck.run.merged import MergedRuns
from vidcheck.run.plan import settings_for_proof


class Provers:
    """Gives each record of some runs a fingerprint that stands for one manifest."""

    def __init__(self, runs: MergedRuns) -> None:
        self._runs = runs
        self._joint: dict[str | None, Manifest] = {}

    def records(self) -> Iterator[Record]:
        """Yield the record of each item. Raises UsageError if no one proof holds for all its runs."""
        for record, manifests in self._runs.with_manifests():
            decoding = [one for one in manifests if not one.settings.quick] or manifests[:1]
            distinct = {one.fingerprint: one for one in decoding}
            fingerprint = "+".join(sorted(distinct)) or record.fingerprint
            if distinct and fingerprint not in self._joint:
                self._joint[fingerprint] = _joined(list(distinct.values()), record.path)
            yield record if fingerprint == record.fingerprint else replace(record, fingerprint=fingerprint)

    def manifest_of(self, fingerprint: str | None) -> Manifest:
        return self._joint.get(fingerprint) or manifest_of(self._runs.runs[0].path, fingerprint)


def _joined(manifests: Sequence[Manifest], path: str) -> Manifest:
    """Return a manifest that has the loaders of all of these."""
    first, *others = manifests
    if not others:
        return first
    every = [settings_for_proof(manifest) for manifest in manifests]
    has_adapters = any(":" in spec for one in every for spec in one.loaders)  # whose paths may be relative
    is_alike = all(_without_loaders(one) == _without_loaders(every[0]) for one in every)
    if not is_alike or (has_adapters and any(one.working_dir != first.working_dir for one in others)):
        raise UsageError(
            f"these runs read {path} with different settings, so no one proof holds for all of them. "
            "Check it in one run with all its loaders, or fix each run on its own"
        )
    settings = replace(
        every[0],
        loaders=tuple(dict.fromkeys(spec for one in every for spec in one.loaders)),
        timeout_seconds=max(one.timeout_seconds for one in every),
    )
    loaders = {info.id: info for one in manifests for info in one.environment.loaders}
    forecasts = {found.loader_id: found for one in manifests for found in one.environment.forecasts}
    environment = replace(
        first.environment, loaders=tuple(loaders.values()), forecasts=tuple(forecasts.values())
    )
    forecast_dali = next((one.forecast_dali for one in every if one.forecast_dali), None)
    return replace(first, settings=replace(settings, forecast_dali=forecast_dali), environment=environment)


def _without_loaders(settings: Settings) -> Settings:
    return replace(settings, loaders=(), timeout_seconds=1, forecast_dali=None)
