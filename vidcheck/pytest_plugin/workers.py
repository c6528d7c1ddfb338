"""Workers that live as long as a pytest session."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from vidcheck.cli.settings_file import read_settings
from vidcheck.loaders.pipelines.taking import Taken, take_pipeline
from vidcheck.options import KEYWORD_OPTIONS, OPTIONS, READING_OPTIONS
from vidcheck.results.baseline import PixelProfile
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.records import LoaderResult, Record
from vidcheck.results.settings import Settings, parse_loader_options, settings_of
from vidcheck.run.plan import make_plan
from vidcheck.run.request import without_list_options
from vidcheck.run.tasks import CheckTask
from vidcheck.run.worker import CheckWorker, WorkerLostError
from vidcheck.sources.addresses import Address, located
from vidcheck.sources.items import Item, video_at
from vidcheck.sources.storage.urls import public
from vidcheck.system.encoding import to_json

_SESSION_OPTIONS = (*READING_OPTIONS, OPTIONS["list-format"])


def settings_in(taken: Taken) -> Settings:
    """Return the settings among a session's options. A name that is no setting raises TypeError."""
    others = ("pipeline", "pipeline_args", "reader", "list_format")
    return settings_of(**{name: value for name, value in taken.values.items() if name not in others})


class Workers:
    """Keeps a worker for each set of settings, which starts on first use."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._workers: dict[bytes, CheckWorker] = {}
        self._taken: dict[str, Taken] = {}
        with contextlib.chdir(config.invocation_params.dir):
            self.file = read_settings()
            self.rules = self.file.rules(self.option("exclude") or (), self.option("ignore") or ())

    def option(self, flag: str) -> Any:
        """Return the value of --vidcheck-FLAG, or else the settings file's, or else None."""
        given = self._flag(flag)
        return self.file.values.get(OPTIONS[flag].name) if given is None else given

    def _flag(self, flag: str) -> Any:
        return self._config.getoption(f"vidcheck_{flag.replace('-', '_')}", None)

    def taken(self, sources: Sequence[str] | None = None, **overrides: Any) -> Taken:
        """Return the session's options, and its pipeline's, with these arguments of `vidcheck.check`."""
        key = repr([sources, overrides])
        if key not in self._taken:
            values = {option.name: self.option(option.flag) for option in _SESSION_OPTIONS}
            values |= {name: parse_loader_options(values[name] or ()) for name in KEYWORD_OPTIONS}
            values = {name: value for name, value in values.items() if value is not None}
            flags = {option.name for option in _SESSION_OPTIONS if self._flag(option.flag) is not None}
            start = str(self._config.invocation_params.dir)
            self._taken[key] = take_pipeline(
                values | overrides, {*flags, *overrides}, sources, start, self.file.folder
            )
        return self._taken[key]

    def settings(self, **overrides: Any) -> Settings:
        """Return the session's settings, with these arguments of `vidcheck.check` in place of its own."""
        return settings_in(self.taken(**overrides))

    def check_video(self, path: str | os.PathLike[str], **settings: Any) -> Record:
        address = Address.under(os.getcwd(), os.fspath(path), located)
        item = video_at(address, os.path.basename(public(str(address))))
        record = self.check(item, self.settings(**settings))
        return with_ignored(record, self.rules.ignored_codes(item.key, item.address))

    def check(self, item: Item, settings: Settings) -> Record:
        with self._worker_for(settings) as worker:
            return worker.check(CheckTask(item))

    def profile(
        self, item: Item, settings: Settings, result: LoaderResult, frames: int
    ) -> PixelProfile | None:
        """Read a video's first frames again through one loader, and return their profile if that works."""
        from vidcheck.commands.diff.profiling import profile_in_worker

        with self._worker_for(settings) as worker, contextlib.suppress(WorkerLostError):
            return worker.call(profile_in_worker, item, result, frames)
        return None

    @contextlib.contextmanager
    def _worker_for(self, settings: Settings) -> Iterator[CheckWorker]:
        settings = without_list_options(settings)
        key = to_json(settings)
        if key not in self._workers:
            self._workers[key] = CheckWorker(
                make_plan(settings, self._say, str(self._config.invocation_params.dir))
            )
        try:
            yield self._workers[key]
        except BaseException:  # such as a test's time limit: its answer must not reach the next test
            self._workers.pop(key).close()
            raise

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _say(self, message: str) -> None:
        capture = self._config.pluginmanager.getplugin("capturemanager")
        if capture is not None:
            with capture.global_and_fixture_disabled():
                print(f"\nvidcheck: {message}", end="", file=sys.stderr, flush=True)
