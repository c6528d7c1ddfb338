"""What the readers of a run ask of its videos, whether they really run or are forecast."""

from collections.abc import Sequence
from typing import NamedTuple

from vidcheck.loaders.registry import FORECAST_LOADER, LOADERS
from vidcheck.results.settings import Forecast, LoaderInfo


class ReaderNeeds(NamedTuple):
    uses_nvdec: bool  # so a mended file must suit the GPU's decoder
    has_legacy_reader: bool  # `fn.readers.video` was asked for, or is forecast
    legacy_versions_run: frozenset[str | None]  # those releases of it that really run
    mixing_hazards: frozenset[str]  # what must not differ between the videos of one reader


def needs_of(loaders: Sequence[LoaderInfo], forecasts: Sequence[Forecast]) -> ReaderNeeds:
    """Return the needs of the loaders and forecasts that a run's `Environment` stores."""
    entries = LOADERS["video"]
    on_gpu = [entries[info.name] for info in loaders if info.device == "gpu" and info.name in entries]
    if forecasts:
        on_gpu.append(entries[FORECAST_LOADER])
    legacy = [info for info in loaders if info.name in entries and entries[info.name].has_forecast]
    return ReaderNeeds(
        uses_nvdec=any(loader.uses_nvdec for loader in on_gpu),
        has_legacy_reader=bool(forecasts or legacy),
        legacy_versions_run=frozenset(info.version for info in legacy if not info.unavailable),
        mixing_hazards=frozenset(hazard for loader in on_gpu for hazard in loader.mixing_hazards),
    )
