"""Workers that live as long as a pytest session."""

import os
import sys
from typing import Any

import pytest

from vidcheck.plumbing.encoding import to_json
from vidcheck.results.records import Record
from vidcheck.results.settings import Settings, parse_loader_options, settings_of
from vidcheck.run.plan import make_plan
from vidcheck.run.tasks import CheckTask
from vidcheck.run.worker import CheckWorker
from vidcheck.sources.addresses import is_url, public, without_file_scheme
from vidcheck.sources.items import Item, video_at


class Workers:
    """One for each set of settings, started on first use."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._workers: dict[bytes, CheckWorker] = {}

    def settings(self, **overrides: Any) -> Settings:
        flags = self._config.option
        given = {
            "loaders": flags.vidcheck_loader,
            "device": flags.vidcheck_device,
            "loader_options": parse_loader_options(flags.vidcheck_loader_option or ()),
            "sequence_length": flags.vidcheck_sequence_length,
            "stride": flags.vidcheck_stride,
            "timeout": flags.vidcheck_timeout,
        }
        return settings_of(**{**given, **overrides})

    def check_video(self, path: str | os.PathLike[str], **settings: Any) -> Record:
        location = without_file_scheme(os.fspath(path))
        item = video_at(
            location if is_url(location) else os.path.abspath(location), os.path.basename(public(location))
        )
        return self.check(item, self.settings(**settings))

    def check(self, item: Item, settings: Settings) -> Record:
        key = to_json(settings)
        if key not in self._workers:
            self._workers[key] = CheckWorker(
                make_plan(settings, self._say, str(self._config.invocation_params.dir))
            )
        try:
            return self._workers[key].check(CheckTask(item))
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
