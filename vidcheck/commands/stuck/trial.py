"""Check the videos that a job may hang on through its loader, most likely first."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from vidcheck.commands.stuck.proc import OpenFile
from vidcheck.errors import CannotCheckError
from vidcheck.loaders.registry import FORECAST_LOADER, members_of
from vidcheck.loaders.specs import name_in
from vidcheck.results.assessment import Blame, assess
from vidcheck.results.catalogue import STILL_PICTURE
from vidcheck.results.records import COULD_NOT_CHECK, Finding, Record
from vidcheck.results.settings import Settings
from vidcheck.run.job import Job
from vidcheck.run.plan import Say
from vidcheck.run.request import Scope
from vidcheck.sources.addresses import Address
from vidcheck.sources.globs import PathRules
from vidcheck.system.wording import count_of

# A scan is far cheaper than a check, so more videos are scanned to choose those that are checked.
_SCANS_PER_CHECK = 4
_FEW_VIDEOS = 4  # which are checked sooner than they are scanned and then checked


@dataclass
class Candidate:
    file: OpenFile
    reached_at: str
    member: str | None = None
    pids: list[int] = field(default_factory=list)

    @property
    def source(self) -> str:
        return self.reached_at if self.member is None else f"{self.reached_at}#{self.member}"

    @property
    def name(self) -> str:
        return self.file.path if self.member is None else f"{self.file.path}#{self.member}"


def hang_in(record: Record, settings: Settings) -> Finding | None:
    """Return the finding that this video hangs one of the job's loaders, an observed one first.

    One that the user ignores counts, since it stops the job all the same.
    """
    hangs = [
        f
        for f in record.findings
        if f.code in ("hang", STILL_PICTURE) and assess(f).blame is not Blame.LOADER_ITSELF
    ]
    hangs = [finding for finding in hangs if finding.severity != "note" or finding.ignored]
    # A check may also forecast DALI's reader for a job that does not use it.
    if not any(FORECAST_LOADER in members_of(name_in(loader)) for loader in settings.loaders):
        hangs = [finding for finding in hangs if finding.basis == "observed"]
    return min(hangs, key=lambda finding: finding.basis != "observed", default=None)


@dataclass
class Trial:
    """A series of at most `max_videos` checks, with what they could not settle."""

    max_videos: int
    jobs: int | None
    rules: PathRules
    say: Say
    checked: int = 0
    not_checked: list[str] = field(default_factory=list)
    with_other_faults: list[str] = field(default_factory=list)

    def hangs_among(
        self, candidates: Sequence[Candidate], settings: Settings, reserved: int
    ) -> list[tuple[Candidate, Record]]:
        """Check candidates until each of their processes has a video that is seen to hang the loader.

        `reserved` of the allowed checks are kept for later candidates.
        """
        allowed = max(0, self.max_videos - self.checked - reserved)
        chosen = list(candidates[: allowed * _SCANS_PER_CHECK])
        if len(chosen) > min(_FEW_VIDEOS, allowed):
            self.say(f"Scanning {count_of(len(chosen), 'open video')}, to check the most likely first.")
            scanned = {
                one.source: _risk(record, settings) for one, record in self._check(chosen, _quick(settings))
            }
            chosen.sort(key=lambda one: scanned.get(one.source, ()), reverse=True)
        unexplained = {pid for one in candidates for pid in one.pids}
        hangs = []
        for candidate, record in self._check_or_forecast(chosen[:allowed], settings):
            self.checked += 1
            hang = hang_in(record, settings)
            if hang and unexplained.intersection(candidate.pids):
                hangs.append((candidate, record))
            if hang and hang.basis == "observed":
                unexplained.difference_update(candidate.pids)
            elif not hang:
                self._note(candidate, record)
            if not unexplained:
                return hangs
        if len(candidates) > allowed:
            left = count_of(len(candidates) - allowed, "more video")
            self.not_checked.append(f"{left}, beyond --max-videos {self.max_videos}")
        return hangs

    def _note(self, candidate: Candidate, record: Record) -> None:
        """Keep why a video without a hang was not cleared, or that it has some other fault."""
        reasons = [finding.message for finding in record.findings if finding.code == COULD_NOT_CHECK]
        if reasons or record.status == "unchecked":
            self.not_checked.append(f"{candidate.name}: {reasons[0] if reasons else 'it was only scanned'}")
        elif any(result.outcome == "unavailable" for result in record.loaders):
            self.not_checked.append(f"{candidate.name}: the job's loader cannot run here")
        elif record.status == "error":
            self.with_other_faults.append(candidate.name)

    def _check_or_forecast(
        self, candidates: Sequence[Candidate], settings: Settings
    ) -> Iterator[tuple[Candidate, Record]]:
        if not candidates:
            return
        videos = f"up to {len(candidates):,} videos" if len(candidates) > 1 else "1 video"
        self.say(f"Checking {videos} through {', '.join(settings.loaders)}.")
        try:
            yield from self._check(candidates, settings)
        except CannotCheckError as error:  # as when the job has all of the GPU's memory
            self.not_checked.append(str(error))
            with contextlib.suppress(CannotCheckError):
                yield from self._check(candidates, _quick(settings))

    def _check(
        self, candidates: Sequence[Candidate], settings: Settings
    ) -> Iterator[tuple[Candidate, Record]]:
        scope = Scope(sources=[one.source for one in candidates], jobs=self.jobs, rules=self.rules)
        job = Job(scope, settings, self.say)
        by_key = {Address.parse(one.source).key_under(job.corpus.root): one for one in candidates}
        with contextlib.closing(job.records()) as records:
            yield from ((by_key.pop(record.path), record) for record in records if record.path in by_key)
        self.not_checked += [f"{one.name}: it is excluded" for one in by_key.values()]


def _quick(settings: Settings) -> Settings:
    return replace(settings, quick=True)


def _risk(scanned: Record, settings: Settings) -> tuple[bool, bool, int]:
    traits = sum(finding.code != "not-decoded" for finding in scanned.findings)
    return hang_in(scanned, settings) is not None, scanned.status == "error", traits
