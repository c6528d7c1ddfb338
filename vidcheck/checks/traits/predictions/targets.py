"""Which releases of `fn.readers.video` a run forecasts, because they do not really run."""

from collections.abc import Sequence

from vidcheck.loaders.needs import needs_of
from vidcheck.loaders.registry import DALI, FORECAST_LOADER, members_of
from vidcheck.loaders.releases import installed_dali_builds
from vidcheck.loaders.specs import LoaderSpec, default_loaders, is_dali_presumed, split_spec
from vidcheck.results.settings import Forecast, LoaderInfo, Settings
from vidcheck.system.interpreters import python_for

_NEWEST_KNOWN_DALI = "2.4.0"


def default_version(other_python: str | None) -> str:
    """Return the release of DALI that is installed, or else the newest whose rules are known."""
    installed = installed_dali_builds(python_for([DALI.module], other_python))
    return next(iter(installed.values()), _NEWEST_KNOWN_DALI)


def forecasts_for(
    settings: Settings, specs: Sequence[LoaderSpec], found: Sequence[LoaderInfo], other_python: str | None
) -> list[Forecast]:
    """Return a forecast for each `fn.readers.video` that a run stands for, and that does not really run."""
    if settings.kind != "video":
        return []
    named = map(split_spec, settings.loaders or default_loaders("video", other_python))
    environments = {environment for name, environment in named if FORECAST_LOADER in members_of(name)}
    version_by_id = {info.id: info.version for info in found}
    version_by_environment = {
        spec.environment: version_by_id.get(spec.id) or spec.version_to_install
        for spec in specs
        if spec.loader.library == DALI and spec.environment in environments
    }
    if settings.forecast_dali or is_dali_presumed(settings, specs):
        version_by_environment = {None: settings.forecast_dali}
    really_run, forecasts = needs_of(found, ()).legacy_versions_run, []
    for environment, version in version_by_environment.items():
        loader_id = f"{FORECAST_LOADER}@{environment}" if environment else FORECAST_LOADER
        forecasts.append(Forecast(loader_id, version or default_version(other_python)))
    return [forecast for forecast in forecasts if forecast.version not in really_run]
