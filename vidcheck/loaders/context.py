"""What a worker keeps from item to item, and hands to each task."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vidcheck.loaders.needs import ReaderNeeds, needs_of
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.opening import ReportProgress
from vidcheck.results.settings import Forecast, LoaderInfo, Settings
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.items import Item, Scratch
from vidcheck.system.files import file_digest
from vidcheck.system.heartbeat import ShowStep


@dataclass(frozen=True)
class CheckContext:
    settings: Settings
    supervisors: Sequence[LoaderSupervisor]
    forecasts: Sequence[Forecast]
    run_dir: str | None  # for evidence
    beat: ReportProgress
    has_exclusive_gpu: bool = False
    scratch_dir: str | None = None  # is removed with the worker, however that ends
    show_step: ShowStep = lambda *_: None
    has_spare_core: Callable[[], bool] = bool  # whether another job's core is idle now
    archive_reader: ArchiveReader = field(default_factory=ArchiveReader)

    @property
    def loaders(self) -> list[LoaderInfo]:
        return [supervisor.facts.info for supervisor in self.supervisors]

    @functools.cached_property
    def needs(self) -> ReaderNeeds:
        return needs_of(self.loaders, self.forecasts)

    def made_local(self, item: Item) -> contextlib.AbstractContextManager[str]:
        return item.made_local(Scratch(self.scratch_dir, self._beat_for_reading, self.archive_reader))

    def digest_of(self, path: str) -> str:
        """Return a file's digest, and show meanwhile that the worker is alive."""
        return file_digest(path, self._beat_for_reading)

    def _beat_for_reading(self) -> None:
        self.beat("read", None)

    def turns(self) -> list[Sequence[LoaderSupervisor]]:
        """Return the groups of loaders that can read a video at the same time."""
        if self.has_exclusive_gpu and sum(one.spec.uses_gpu for one in self.supervisors) > 1:
            return [[one] for one in self.supervisors]
        return [self.supervisors]
