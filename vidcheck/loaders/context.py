"""What a worker keeps from item to item, and hands to each task."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vidcheck.loaders.client import LoaderClient
from vidcheck.machine.heartbeat import ShowStep
from vidcheck.media.opening import ReportProgress
from vidcheck.results.settings import Forecast, Settings
from vidcheck.sources.items import Item


@dataclass(frozen=True)
class CheckContext:
    settings: Settings
    clients: Sequence[LoaderClient]
    forecasts: Sequence[Forecast]
    run_dir: str | None  # for evidence
    beat: ReportProgress
    has_exclusive_gpu: bool = False
    scratch_dir: str | None = None  # is removed with the worker, however that ends
    show_step: ShowStep = lambda *_: None
    has_spare_core: Callable[[], bool] = bool  # whether another job's core is idle now

    def made_local(self, item: Item) -> contextlib.AbstractContextManager[str]:
        return item.made_local(self.scratch_dir, lambda: self.beat("read", None))

    def turns(self) -> list[Sequence[LoaderClient]]:
        """The loaders that can read a video at the same time."""
        if self.has_exclusive_gpu and sum(client.spec.uses_gpu for client in self.clients) > 1:
            return [[client] for client in self.clients]
        return [self.clients]
