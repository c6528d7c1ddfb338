"""From a video to a proved twin and script. Runs in a worker."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.checks.video.check import CheckedVideo, check_video
from vidcheck.commands.repro.blueprint import Blueprint, blueprint_of
from vidcheck.commands.repro.faults import LOSSES, ObservedFault, error_words, faults_in
from vidcheck.commands.repro.privacy import redactor_for
from vidcheck.commands.repro.script import FAULT_SHOWN, ScriptRun, run_script, write_script
from vidcheck.commands.repro.search import MAX_HANGS, MAX_TRIES, SMALL_SIZE, TwinSearch
from vidcheck.commands.repro.titles import title_of
from vidcheck.commands.repro.twin import NoTwinError, make_twin, muxer_and_ending
from vidcheck.loaders.context import CheckContext
from vidcheck.media.reference import Video
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Finding, Record
from vidcheck.sources.items import Item, VideoFile

_MAX_FAULTS = 3  # that are tried in turn
# A twin is small. The script then waits the user's whole timeout, so a slow read does not pass for a hang.
_SEARCH_TIMEOUT_SECONDS = 4.0


class Twin(NamedTuple):
    path: Path
    blueprint: Blueprint
    record: Record  # of its check through all the loaders

    @property
    def name(self) -> str:
        return f"twin{self.path.suffix}"


class Reproduction(NamedTuple):
    """A script for a fault, and what it printed. No text holds the original's path, name or tags."""

    finding: Finding  # on the twin, if there is one
    title: str
    script: str
    on_faulty: ScriptRun
    on_clean: ScriptRun | None  # None if no clean video could be made
    options: dict[str, object]
    twin: Twin | None = None
    tries: int = 0
    why_no_twin: str = ""

    @property
    def is_proved(self) -> bool:
        return self.on_faulty.status == FAULT_SHOWN


class Outcome(NamedTuple):
    record: Record  # of the original
    reproduction: Reproduction | None = None


def reproduce(context: CheckContext, item: Item, folder: str, code: str | None) -> Outcome:
    """Check a video, and reproduce its worst fault or the one with this code. Twins go into `folder`."""
    context = dataclasses.replace(context, forecasts=(), run_dir=None)
    os.environ.setdefault("SVT_LOG", "1")
    with context.made_local(item) as path:
        checked = check_video(context, VideoFile(key=item.key, location=path))
        faults = [fault for fault in faults_in(checked) if code in (None, fault.finding.code)]
        if not faults:
            return Outcome(checked.record)
        return Outcome(checked.record, _Reproducer(context, checked, Path(folder)).best_of(faults))


class _Reproducer:
    def __init__(self, context: CheckContext, original: CheckedVideo, folder: Path) -> None:
        self._context, self._folder = context, folder
        run = original.runs[0]
        has_bad_tag = any("non-utf8-tag" in (one.code, one.cause) for one in original.record.findings)
        self._blueprint = blueprint_of(Video(run.path, run.scan, context.beat), has_bad_tag)
        self._files_written = 0
        self._why_no_twin = ""

    def best_of(self, faults: Sequence[ObservedFault]) -> Reproduction:
        """Return the first reproduction that is proved, or else the first.

        A fault with a twin comes before one without, but a hang or a crash is never passed over for that.
        """
        losses = [fault for fault in faults if fault.finding.code in LOSSES]
        others = [fault for fault in faults if fault.finding.code not in LOSSES]
        unproved = []
        for group in (losses, others) if faults[0].finding.code in LOSSES else (faults,):
            for fault in group[:_MAX_FAULTS]:
                if found := self._with_twin(fault):
                    return self._with_clean_run(found, fault)
            for fault in group[:_MAX_FAULTS]:
                found = self._prove(fault, None)._replace(why_no_twin=self._why_no_twin)
                if found.is_proved:
                    return self._with_clean_run(found, fault)
                unproved.append(found)
        return unproved[0]

    def _with_twin(self, fault: ObservedFault) -> Reproduction | None:
        """Return a reproduction on the least twin on which both the check and the script show the fault."""
        if is_damage(fault.finding.cause):
            self._why_no_twin = "the fault comes from damage to the file, which a twin does not copy"
            return None
        loader = fault.run.loader.info.id
        seen: list[tuple[Twin, ObservedFault]] = []
        self._why_no_twin = "none of the twins that were tried fails in the same way"

        def fails(blueprint: Blueprint) -> bool:
            try:
                path = self._write(blueprint)
            except NoTwinError as error:
                self._why_no_twin = str(error)
                return False
            checked = self._check(path, fault, only_loader=loader)
            alike = next((one for one in faults_in(checked) if one.is_like(fault)), None)
            if alike:
                seen.append((Twin(path, blueprint, checked.record), alike))
            return alike is not None

        search = TwinSearch(fails, MAX_HANGS if fault.run.hangs else MAX_TRIES)
        search.run(self._blueprint, fault.finding.index or 0)
        if not seen:
            return None
        # A fault that needs a race may be too rare on the smallest twin.
        smallest, first = seen[-1], seen[0]
        for twin, alike in [smallest] if smallest is first else [smallest, first]:
            run = dataclasses.replace(alike.run, settings=self._context.settings)
            found = self._prove(ObservedFault(alike.finding, run), twin)
            if found.is_proved:
                if len(self._context.supervisors) > 1:
                    twin = twin._replace(record=self._check(twin.path, fault).record)
                return found._replace(twin=twin, tries=search.tries)
            self._why_no_twin = "a twin fails vidcheck's check, but no short script shows that"
        return None

    def _write(self, blueprint: Blueprint) -> Path:
        self._files_written += 1
        path = self._folder / f"twin-{self._files_written}.{muxer_and_ending(blueprint)[1]}"
        path.write_bytes(make_twin(blueprint, self._context.beat))
        return path

    def _check(self, path: Path, fault: ObservedFault, only_loader: str | None = None) -> CheckedVideo:
        context, settings = self._context, self._context.settings
        if only_loader and fault.run.hangs:
            timeout_seconds = min(settings.timeout_seconds, _SEARCH_TIMEOUT_SECONDS)
            settings = replace(settings, timeout_seconds=timeout_seconds)
        supervisors = [one for one in context.supervisors if only_loader in (None, one.facts.info.id)]
        context = dataclasses.replace(context, settings=settings, supervisors=supervisors)
        return check_video(context, VideoFile(key="twin", location=str(path)))

    def _prove(self, fault: ObservedFault, twin: Twin | None) -> Reproduction:
        """Return the script with the fewest reads that shows the fault, or else the last that was tried."""
        run = fault.run
        redact = redactor_for(run.path)
        error_text = redact(fault.failure.text) if fault.failure else ""
        title, words = title_of(fault, error_text), error_words(error_text)
        for reads in fault.reads_to_try():
            script = write_script(fault, reads, title, twin.name if twin else None, words)
            ran = run_script(script, run.path, run.loader.spec, self._folder, self._context.beat)
            if ran.status == FAULT_SHOWN:
                break
        return Reproduction(
            finding=replace(fault.finding, message=redact(fault.finding.message)),
            title=title,
            script=script,
            on_faulty=ran._replace(printed=redact(ran.printed)),
            on_clean=None,
            options={name: run.settings.loader_options[name] for name in run.loader.features.options},
        )

    def _with_clean_run(self, found: Reproduction, fault: ObservedFault) -> Reproduction:
        try:
            clean = self._write(self._blueprint.plain(SMALL_SIZE))
        except NoTwinError:
            return found
        ran = run_script(found.script, str(clean), fault.run.loader.spec, self._folder, self._context.beat)
        return found._replace(on_clean=ScriptRun(ran.status, ""))
