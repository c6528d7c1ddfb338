"""What a worker keeps from item to item, and hands to each task."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vidcheck.loaders.client import LoaderClient
from vidcheck.machine.heartbeat import ShowStep
from vidcheck.media.opening import ReportProgress
from vidcheck.plumbing.files import file_digest
from vidcheck.results.settings import Forecast, Settings
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.items import Item, Scratch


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
    archive_reader: ArchiveReader = field(default_factory=ArchiveReader)

    def made_local(self, item: Item) -> contextlib.AbstractContextManager[str]:
        return item.made_local(Scratch(self.scratch_dir, self._beat_for_reading, self.archive_reader))

    def digest_of(self, path: str) -> str:
        """Return a file's digest, and show meanwhile that the worker is alive."""
        return file_digest(path, self._beat_for_reading)

    def _beat_for_reading(self) -> None:
        self.beat("read", None)

    def turns(self) -> list[Sequence[LoaderClient]]:
        """The loaders that can read a video at the same time."""
        if self.has_exclusive_gpu and sum(client.spec.uses_gpu for client in self.clients) > 1:
            return [[client] for client in self.clients]
        return [self.clients]
