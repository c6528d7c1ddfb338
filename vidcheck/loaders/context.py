"""What a worker keeps from item to item, and hands to each task."""

from collections.abc import Sequence
from dataclasses import dataclass

from vidcheck.loaders.client import LoaderClient
from vidcheck.media.opening import ReportProgress
from vidcheck.results.settings import Forecast, Settings


@dataclass(frozen=True)
class CheckContext:
    settings: Settings
    clients: Sequence[LoaderClient]
    forecasts: Sequence[Forecast]
    run_dir: str | None  # for evidence
    beat: ReportProgress
