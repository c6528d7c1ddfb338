"""A test for each video and loader, and the baseline that they are held to."""

import contextlib
import os
import textwrap
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import click
import msgspec
import pytest
from msgspec.structs import replace

from vidcheck.commands.diff.behaviour import common_part, has_other_pixels, leading_right_frames, new_faults
from vidcheck.commands.diff.pixel_change import change_from_baseline
from vidcheck.commands.diff.upgrade import Upgrades
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.arguments import DALI_OPTIONS
from vidcheck.loaders.registry import DALI, FORECAST_LOADER, library_of
from vidcheck.loaders.specs import default_loaders, name_in, specs_of
from vidcheck.pytest_plugin.tally import Attempt, Tally, attempts_in
from vidcheck.pytest_plugin.verdict import (
    Pair,
    behaviours,
    cautions,
    departures,
    entries_of,
    gpu_remarks,
    lost_checks,
    pairs_in,
    unrecorded_warnings,
)
from vidcheck.pytest_plugin.workers import Workers, settings_in
from vidcheck.reports.item_text import describe
from vidcheck.reports.loader_names import release_names, where_they_ran, with_release_names
from vidcheck.results.baseline import Baseline, Behaviour, read_baseline, write_baseline
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.records import COULD_NOT_CHECK, Record
from vidcheck.results.settings import Settings
from vidcheck.run.request import Scope, corpus_of, with_pipeline, without_loader_options
from vidcheck.sources.addresses import Address, is_inside
from vidcheck.sources.items import Item
from vidcheck.sources.storage.urls import is_url, public
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.interpreters import active_python
from vidcheck.system.shell import printable
from vidcheck.system.wording import codec_name, count_of, first_few

# Of a loader that raises or crashes. An unstable one must show each kind of fault that it is to be excused.
_RUNS_IF_ALIKE, _RUNS_IF_UNSTABLE = 4, 10
_MAX_LINES = 50
_ACCEPTS_A_LOSS = "--vidcheck-update with --vidcheck-allow-unchecked accepts this."


class _Observed(msgspec.Struct):
    """What a test gives to the baseline."""

    name: str
    spec: str
    behaviours: dict[str, Behaviour]
    loses_a_check: bool


class _Told(msgspec.Struct):
    """What a test saw. It travels on the report, so under xdist the controller has that of every test."""

    observed: _Observed | None = None
    attempts: list[Attempt] = []
    cautions: list[str] = []  # of a test that does not fail
    remarks: list[str] = []  # on where the loaders ran
    key: str = ""
    codec: str | None = None  # if the video goes to `fn.readers.video`, which takes only one
    pairs: list[Pair] = []
    accepted: list[str] = []  # the faults that an update adds to the baseline


def register(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "vidcheck: a test that --vidcheck made")
    try:
        config.pluginmanager.register(Suite(config), "vidcheck-suite")
    except (UsageError, CannotCheckError) as error:
        raise pytest.UsageError(f"vidcheck: {error}") from None


class Suite:
    def __init__(self, config: pytest.Config) -> None:
        flags, start = config.option, config.invocation_params.dir
        self.workers = Workers(config)
        sources = [one if is_url(one) else os.path.join(start, one) for one in flags.vidcheck or ()]
        self._taken = self.workers.taken(sources)
        self._settings = settings = settings_in(self._taken)
        self.specs = list(dict.fromkeys(settings.loaders or default_loaders("video", active_python())))
        specs_of(settings, True, str(start), None)  # refuses a mistyped one now
        scope = Scope(
            sources=sources,
            list_format=self._taken.values.get("list_format"),
            allow_empty=bool(self.workers.option("allow-empty")),
        )
        scope = with_pipeline(scope, self._taken)
        self.corpus = corpus_of(scope, settings)
        self.items = [item for item in self.corpus.items() if not self._excludes(item.key, item.address)]
        if not self.items and not scope.allow_empty:
            raise UsageError(
                f"no video was found in {', '.join(map(public, flags.vidcheck or scope.sources))}"
            )
        self.updates: bool = flags.vidcheck_update
        self.allows_unchecked: bool = flags.vidcheck_allow_unchecked
        self.allowed_pixel_change_db: float | None = flags.vidcheck_allow_pixel_change
        self._baseline_path: Path | None = flags.vidcheck_baseline and start / flags.vidcheck_baseline
        self.baseline: Baseline = {}
        if self._baseline_path and self._baseline_path.exists():
            self.baseline = read_baseline(self._baseline_path)
            self._rename_former_keys()
        elif self._baseline_path and not self.updates:
            raise UsageError(f"the baseline {self._baseline_path} does not exist; --vidcheck-update makes it")
        self._observed: list[_Observed] = []
        self._cautions: dict[str, None] = {}
        self._remarks: set[str] = set()
        self._accepted: list[str] = []
        self._codecs: set[str] = set()
        self._upgrades = Upgrades()
        self._tally = Tally()
        self._is_controller = not hasattr(config, "workerinput")

    def _rename_former_keys(self) -> None:
        """Give the baseline today's keys. Of URLs that shared a former one, the last was the one checked."""
        keys = {item.key for item in self.items}
        for item in reversed(self.items):
            for former in self.corpus.former_keys(item.address):
                if former in self.baseline and former not in keys and item.key not in self.baseline:
                    self.baseline[item.key] = self.baseline.pop(former)

    def settings_for(self, spec: str) -> Settings:
        """Return the settings for the tests of one loader."""
        settings = replace(self._settings, loaders=(spec,))
        if self._taken.target is None or library_of(name_in(spec)) == DALI:
            return settings
        return without_loader_options(replace(settings, forecast_dali=None), list(DALI_OPTIONS))

    def _excludes(self, key: str, address: Address) -> bool:
        return self.workers.rules.excludes(key, address)

    def pytest_report_header(self) -> list[str]:
        remarks = [*self.workers.file.remarks(), *self._taken.remarks]
        return [printable(f"vidcheck: {remark}") for remark in remarks]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if isinstance(collector, pytest.Session):
            outcome.get_result().result.append(
                Videos.from_parent(collector, name="vidcheck", nodeid="vidcheck", suite=self)
            )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        outcome = yield
        if isinstance(item, VideoTest) and call.when == "call":
            outcome.get_result().vidcheck_told = to_json(item.told).decode()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (text := getattr(report, "vidcheck_told", None)):
            return
        told = from_json(text.encode(), _Told)
        if told.observed:
            self._observed.append(told.observed)
        self._cautions |= dict.fromkeys(told.cautions)
        self._remarks.update(told.remarks)
        self._accepted += told.accepted
        self._codecs.update(filter(None, [told.codec]))
        self._tally.add(told.attempts)
        for pair in told.pairs:
            self._add_to_upgrade(told.key, pair)

    def _add_to_upgrade(self, key: str, pair: Pair) -> None:
        if pair.earlier_id is None or pair.now.device is None:
            return
        upgrade = self._upgrades.between(pair.earlier_id, pair.loader_id)
        upgrade.add(key, pair.before, pair.now)
        if not has_other_pixels(pair.before, pair.now):
            return
        if change := change_from_baseline(pair.before, pair.now):
            upgrade.pixel_changes[key] = change
        else:
            upgrade.why_unmeasured = "the baseline has no figures on them; update it with the old release"

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.workers.close()
        if not self._is_controller:
            return
        if (
            session.exitstatus == pytest.ExitCode.OK
            and self._tally.idle_loaders()
            and not self.allows_unchecked
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            session.shouldfail = "vidcheck: failed, since a loader checked nothing"  # above the last line
        if len(self._codecs) > 1 and not self._taken.facts.by_reader:
            codecs = " and ".join(map(codec_name, sorted(self._codecs)))
            mix = f"one fn.readers.video refuses a mix of {codecs}"
            self._cautions[mix] = None
            if self._taken.target or self.workers.option("fail-on") == "warning":
                session.exitstatus, session.shouldfail = pytest.ExitCode.TESTS_FAILED, f"vidcheck: {mix}"
        self._update_baseline()

    def _update_baseline(self) -> None:
        if not (self._observed and self._baseline_path):
            return
        for name in self._absent_videos():
            del self.baseline[name]
        for observed in self._observed:
            known = self.baseline.setdefault(observed.name, {})
            for outdated in entries_of(observed.spec, known):
                del known[outdated]
            known.update(observed.behaviours)
        write_baseline(self._baseline_path, self.baseline)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        self._show_idle_loaders(terminalreporter)
        if self._cautions:
            _show_section(terminalreporter, "warnings and predictions", sorted(self._cautions))
            terminalreporter.line("--vidcheck-fail-on=warning makes a warning or a prediction fail its test.")
        if upgrade_lines := list(self._upgrades.lines()):
            _show_section(terminalreporter, "what has changed since the baseline", upgrade_lines)
        if self._accepted:
            title = f"the baseline accepts {count_of(len(self._accepted), 'new fault')}"
            _show_section(terminalreporter, title, sorted(self._accepted))
        for remark in sorted(self._remarks):
            terminalreporter.line(printable(f"vidcheck: {remark}"))
        if lost := sorted(f"{one.name}[{one.spec}]" for one in self._observed if one.loses_a_check):
            terminalreporter.line(
                printable(
                    f"vidcheck: the baseline no longer has {len(lost):,} as checked: {first_few(lost)}"
                ),
                yellow=True,
            )
        if self._observed:
            terminalreporter.line(
                f"vidcheck: {count_of(len(self._observed), 'result')} recorded in {self._baseline_path}"
            )
        elif absent := self._absent_videos():
            example = printable(absent[0])
            terminalreporter.line(
                f"vidcheck: {count_of(len(absent), 'video')} of the baseline not found, such as {example}"
            )

    def _show_idle_loaders(self, terminalreporter: Any) -> None:
        if not (idle := self._tally.idle_loaders()):
            return
        colour = {"yellow" if self.allows_unchecked else "red": True}
        terminalreporter.section("vidcheck: a loader checked nothing", **colour)
        for loader_id, reason in idle.items():
            terminalreporter.line(printable(f"{loader_id} checked no video: {reason}"))
        if not self.allows_unchecked:
            terminalreporter.line("That fails the run, unless you give --vidcheck-allow-unchecked.")

    def _absent_videos(self) -> list[str]:
        """Return the baseline's videos that are gone, but not those merely outside this session's sources."""
        keys, whole = {item.key for item in self.items}, {*self.corpus.archives, *self.corpus.folders}

        def is_absent(name: str) -> bool:
            address = Address.of_key(self.corpus.root, name)
            if address.base in self.corpus.listings.unreached or self._excludes(name, address):
                return False
            was_searched = any(is_inside(address.base, source) for source in whole)
            return was_searched or not (address.is_remote or address.is_local_file)

        return [name for name in self.baseline if name not in keys and is_absent(name)]


def _show_section(terminalreporter: Any, title: str, lines: list[str]) -> None:
    terminalreporter.section(f"vidcheck: {title}", yellow=True)
    for line in lines[:_MAX_LINES]:
        terminalreporter.line(printable(line))
    if len(lines) > _MAX_LINES:
        terminalreporter.line(f"... and {len(lines) - _MAX_LINES:,} more")


class Videos(pytest.Collector):
    def __init__(self, *, suite: Suite, **node: Any) -> None:
        super().__init__(**node)
        self._suite = suite

    def collect(self) -> Iterator[pytest.Item]:
        for item in self._suite.items:
            video = replace(item, expectations=())  # a test is of the loader, not of the list
            for spec in self._suite.specs:
                name = printable(f"{video.key}[{spec}]")
                yield VideoTest.from_parent(self, name=name, suite=self._suite, video=video, spec=spec)


class VideoTest(pytest.Item):
    def __init__(self, *, suite: Suite, video: Item, spec: str, **node: Any) -> None:
        super().__init__(**node)
        self._suite, self._video, self._spec = suite, video, spec
        self.told = _Told()
        self.add_marker("vidcheck")

    def runtest(self) -> None:
        suite = self._suite
        try:
            record = suite.workers.check(self._video, suite.settings_for(self._spec))
        except (UsageError, CannotCheckError) as error:
            raise pytest.fail.Exception(f"vidcheck: {error}", pytrace=False) from None
        key = self._video.key
        known = suite.baseline.get(key, {})
        self.told.attempts = attempts_in(record, self._spec)
        self.told.remarks = [
            *gpu_remarks(record, self._spec, known),
            *where_they_ran(release_names(record.loaders)),
        ]
        pairs = [self._with_profile(pair, record) for pair in pairs_in(record, self._spec, known)]
        self.told.key, self.told.pairs = key, pairs
        if record.video and any(result.name == FORECAST_LOADER for result in record.loaders):
            self.told.codec = record.video.codec
        if suite.updates:
            self._record(record, known, pairs)
        record = with_ignored(record, suite.workers.rules.ignored_codes(key, self._video.address))
        if not suite.updates:
            self._fail_if_worse(record, known, pairs)
        record = with_release_names(record)
        self.told.cautions = [f"{key}: {line}" for line in cautions(record)]
        if reasons := [finding.message for finding in record.findings if finding.code == COULD_NOT_CHECK]:
            raise pytest.skip.Exception(printable(f"not checked: {reasons[0]}"), _use_item_location=True)

    def _with_profile(self, pair: Pair, record: Record) -> Pair:
        """Return the pair with figures on the frames that the baseline has them for, if those changed."""
        stored = pair.before.pixels
        if (
            stored
            and stored.frames <= leading_right_frames(pair.now)
            and has_other_pixels(pair.before, pair.now)
        ):
            return replace(pair, now=self._profiled(pair, record, stored.frames))
        return pair

    def _profiled(self, pair: Pair, record: Record, frames: int) -> Behaviour:
        if not frames or (pair.now.pixels and pair.now.pixels.frames == frames):
            return pair.now
        result = next(result for result in record.loaders if result.id == pair.loader_id)
        settings = self._suite.settings_for(self._spec)
        return replace(pair.now, pixels=self._suite.workers.profile(self._video, settings, result, frames))

    def _record(self, record: Record, known: dict[str, Behaviour], pairs: list[Pair]) -> None:
        """Give the record to the baseline, or fail if that would lose a check without the user's leave."""
        lost = lost_checks(record, self._spec, known)
        if lost and not self._suite.allows_unchecked:
            advice = f"The baseline keeps what it has. {_ACCEPTS_A_LOSS}"
            pytest.fail(_failure_text(lost, record, advice), pytrace=False)
        recordable, names = self._recordable(record, pairs), release_names(record.loaders)
        self.told.observed = _Observed(self._video.key, self._spec, recordable, bool(lost))
        for pair in pairs:
            codes = dict.fromkeys(fault.code for fault in new_faults(pair.before, recordable[pair.loader_id]))
            name = names.get(pair.loader_id, pair.loader_id)
            self.told.accepted += [f"{self._video.key}: {code} [{name}]" for code in codes]

    def _fail_if_worse(self, record: Record, known: dict[str, Behaviour], pairs: list[Pair]) -> None:
        changes = departures(record, self._spec, known, pairs, self._suite.allowed_pixel_change_db)
        if changes:
            is_loss = bool(lost_checks(record, self._spec, known))
            advice = _ACCEPTS_A_LOSS if is_loss else "--vidcheck-update accepts this."
            pytest.fail(_failure_text(changes, record, advice), pytrace=False)
        is_strict = self._suite.workers.option("fail-on") == "warning"
        has_warning = is_strict and unrecorded_warnings(record, changes is not None)
        if has_warning or (changes is None and record.status == "error"):
            pytest.fail(_failure_text([], record, ""), pytrace=False)

    def _recordable(self, record: Record, pairs: list[Pair]) -> dict[str, Behaviour]:
        settings, runs = self._suite.settings_for(self._spec), [behaviours(record, self._spec)]
        if any(result.outcome in ("error", "crash") for result in record.loaders):
            while len(runs) < (_RUNS_IF_ALIKE if runs.count(runs[0]) == len(runs) else _RUNS_IF_UNSTABLE):
                with contextlib.closing(Workers(self.config)) as fresh:
                    runs.append(behaviours(fresh.check(self._video, settings), self._spec))
        recordable = {}
        for pair in pairs:
            common = common_part([run[pair.loader_id] for run in runs if pair.loader_id in run])
            recordable[pair.loader_id] = (
                common if common.unstable else self._profiled(pair, record, leading_right_frames(common))
            )
        return recordable

    def reportinfo(self) -> tuple[str, int, str]:
        return (
            printable(str(self._video.address)),
            0,
            f"{self.name} (vidcheck)",
        )  # pytest turns the dots of a bare name into ::


def _failure_text(changes: list[str], record: Record, advice: str) -> str:
    """Return the text of a failed test. The video's status is left out, since it may well be `ok`."""
    _status, *findings = map(click.unstyle, describe(with_release_names(record)))
    parts = ["\n".join(map(printable, changes)), textwrap.dedent("\n".join(findings)), advice]
    return "\n\n".join(filter(None, parts))
