"""Look at a job twice, and have the videos in which it no longer advances checked."""

import functools
import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from vidcheck.commands.stuck.activity import Activity, activity_of
from vidcheck.commands.stuck.deadlines import with_deadline
from vidcheck.commands.stuck.held import Storage, members_near
from vidcheck.commands.stuck.lists import class_root_of, find_listings
from vidcheck.commands.stuck.proc import Look, OpenFile, look_at, no_permission, process_of
from vidcheck.commands.stuck.program import Program, program_of
from vidcheck.commands.stuck.results import Diagnosis, Hang, ProcessSummary, Verdict
from vidcheck.commands.stuck.stacks import is_inside_loader
from vidcheck.commands.stuck.trial import Candidate, Trial, hang_in
from vidcheck.errors import CannotCheckError
from vidcheck.loaders.registry import DALI, FORECAST_LOADER, library_of
from vidcheck.loaders.specs import name_in, split_spec
from vidcheck.results.records import Record
from vidcheck.results.settings import Settings
from vidcheck.sources.archives.formats import TAR, format_of
from vidcheck.sources.folders import is_video_name
from vidcheck.system.wording import count_of, first_few

# These only ask a daemon to start the job, whose processes are then no descendants of theirs.
_LAUNCHERS = ("srun", "sbatch", "salloc", "docker", "docker-compose", "podman", "nerdctl", "kubectl", "ssh")
_SHARD_SECONDS = 120  # to reach the job's offset, which in a compressed shard means reading up to it


def diagnose(pid: int, interval_seconds: float, settings: Settings, trial: Trial) -> Diagnosis:
    """Say which video the job hangs on, if any. Raises UsageError or CannotCheckError."""
    for loader in settings.loaders:
        split_spec(loader)  # refuses a mistyped one before the wait
    pid = process_of(pid)
    first = _look_at_living(pid)
    processes = count_of(len(first.processes), "process", "processes")
    trial.say(f"Watching {processes} for {interval_seconds:g} s.")
    time.sleep(interval_seconds)
    second = _look_at_living(pid)
    with tempfile.TemporaryDirectory(prefix="vidcheck-stuck-") as scratch_dir:
        return _Search(first, second, Storage(scratch_dir), settings, trial).diagnosis(pid)


def _look_at_living(pid: int) -> Look:
    look = look_at(pid)
    if look.processes:
        return look
    raise no_permission(pid) if look.forbidden else CannotCheckError(f"process {pid} has ended")


class _Search:
    def __init__(self, first: Look, second: Look, storage: Storage, settings: Settings, trial: Trial) -> None:
        self._look, self._storage, self._settings, self._trial = second, storage, settings, trial
        self._first_look = first
        self._activities = [
            activity_of(first.processes.get(pid), process, storage.videos_of(process))
            for pid, process in second.processes.items()
        ]
        # A healthy job may be between two videos at the second look.
        self._has_advanced = any(
            is_video_name(file.path)
            for pid, process in second.processes.items()
            if pid in first.processes
            for file in set(first.processes[pid].files).difference(process.files)
        )
        self._remarks: list[str] = []
        self._not_checked = trial.not_checked

    def diagnosis(self, pid: int) -> Diagnosis:
        suspected = [one for one in self._activities if one.suspects]
        spinning = [one for one in suspected if one.state == "spins"]
        waiting = [one for one in suspected if one.state != "spins"]
        waiting.sort(key=lambda one: one.is_outside_loader)
        # Healthy ranks also spin, while they wait for a hung one that sleeps.
        reserved = min(sum(len(one.suspects) for one in waiting), self._trial.max_videos // 2)
        hangs = self._hangs_of(spinning, reserved)
        # One hung worker leaves the others idle, and whatever those hold is not the reason.
        if not hangs:
            hangs = self._hangs_of(waiting, 0)
        for file in self._storage.silent.values():
            self._not_checked.append(f"{file.path}: its storage does not answer, which would hang any job")
        if self._look.forbidden:
            self._not_checked.append(
                f"process {first_few(self._look.forbidden)}: no permission to look at it"
            )
        if self._trial.with_other_faults:
            names = first_few(self._trial.with_other_faults, 3)
            self._remarks.append(f"`vidcheck check` finds other faults, which explain no hang, in {names}.")
        return Diagnosis(
            pid=pid,
            verdict=self._verdict(hangs),
            processes=tuple(
                ProcessSummary(
                    pid=one.process.pid, name=one.process.name, state=one.state, open_videos=len(one.held)
                )
                for one in self._activities
            ),
            hangs=tuple(hangs),
            videos_checked=self._trial.checked,
            not_checked=tuple(dict.fromkeys(self._not_checked)),
            remarks=tuple(dict.fromkeys(self._remarks)),
        )

    def _verdict(self, hangs: Sequence[Hang]) -> Verdict:
        observed = [hang for hang in hangs if hang.basis == "observed"]
        if observed:
            return "possible" if all(hang.is_only_held for hang in observed) else "found"
        if hangs:
            return "predicted"
        if self._not_checked:
            return "unchecked"
        if any(one.state == "stopped" for one in self._activities):
            return "stopped"
        holders = [one for one in self._activities if one.held]
        has_advanced = self._has_advanced or any(one.is_reading for one in holders)
        if has_advanced and not any(one.state == "spins" and not one.is_reading for one in holders):
            return "advancing"
        if holders:
            return "no-hang"
        is_launcher = any(one.process.name in _LAUNCHERS for one in self._activities)
        return "elsewhere" if is_launcher else "no-video"

    def _hangs_of(self, activities: Sequence[Activity], reserved: int) -> list[Hang]:
        by_program = defaultdict(list)
        for activity in activities:
            try:
                by_program[with_deadline(functools.partial(program_of, activity.process))].append(activity)
            except OSError:
                self._not_checked.append(f"process {activity.process.pid}: it has ended, or does not answer")
        hangs = []
        for program, group in by_program.items():
            candidates = self._candidates_of(group)
            if candidates and (settings := self._settings_for(program, group)):
                for candidate, record in self._trial.hangs_among(candidates, settings, reserved):
                    if all(self._has_moved_on(pid, candidate.file.path) for pid in candidate.pids):
                        self._has_advanced = True
                        self._remarks.append(
                            f"The job has got past {candidate.name}, which can hang its loader."
                        )
                    else:
                        hangs.append(self._hang_of(candidate, record, settings))
        return hangs

    def _has_moved_on(self, pid: int, path: str) -> bool:
        """Return whether a process has left its place in a file during the check, and so was only slow."""
        now = look_at(pid).processes.get(pid)
        places = {file for file in self._look.processes[pid].files if file.path == path}
        return now is not None and places.isdisjoint(now.files)

    def _settings_for(self, program: Program, group: Sequence[Activity]) -> Settings | None:
        """Return the user's settings, with the job's loaders, Python and device where they name none."""
        settings, process = self._settings, f"process {first_few([one.process.pid for one in group])}"
        names = settings.loaders or program.loaders
        if not names:
            held = first_few([file.path for file in group[0].suspects], 3)
            self._not_checked.append(f"{held}: {process} has no loader that vidcheck knows; give --loader")
            return None
        if not settings.loaders and len(names) > 1:
            self._remarks.append(
                f"Each loader that {process} has loaded was tried: {', '.join(names)}. --loader picks one."
            )
        bare = [name for name in names if split_spec(name)[1] is None]
        if bare and program.why_not_its_python:
            self._remarks.append(
                f"The loader ran in vidcheck's environment and not in that of {process}, since "
                f"{program.why_not_its_python}. Its release may differ; --loader NAME@PYTHON chooses."
            )
        loaders = tuple(
            f"{name}@{program.python}" if program.python and name in bare else name for name in names
        )
        is_on_cpu = not (settings.loaders or program.uses_nvdec or FORECAST_LOADER in names)
        device = "cpu" if settings.device == "auto" and is_on_cpu else settings.device
        return replace(settings, loaders=loaders, device=device)

    def _candidates_of(self, group: Sequence[Activity]) -> list[Candidate]:
        """Return each video once. The processes take turns, so that none uses up the whole allowance."""
        queues = [
            [
                (one.process.pid, candidate)
                for file in one.suspects
                for candidate in self._videos_in(file, one.process.started_at_seconds)
            ]
            for one in group
        ]
        found: dict[tuple[str, str], Candidate] = {}
        for pid, candidate in filter(None, itertools.chain(*itertools.zip_longest(*queues))):
            pids = found.setdefault((candidate.name, candidate.file.inode), candidate).pids
            if pid not in pids:
                pids.append(pid)
        return list(found.values())

    def _videos_in(self, file: OpenFile, started_at_seconds: float) -> list[Candidate]:
        path, archive = self._storage.reach(file), format_of(file.path)
        if not file.is_still_open():
            self._has_advanced = True
            return []
        if path is None:
            if file.mount not in self._storage.silent:
                self._not_checked.append(f"{file.path}: it is empty, or no readable file")
            return []
        if self._storage.was_written_since(file, started_at_seconds):
            self._remarks.append(
                f"{file.path} was written after the process began, which may have read other bytes."
            )
        if archive is None:
            return [Candidate(file, path)]
        if archive is not TAR:
            self._not_checked.append(f"{file.path}: an offset does not say which of its rows is being read")
            return []
        try:
            names = with_deadline(functools.partial(members_near, path, file.offset), _SHARD_SECONDS)
        except OSError:
            self._not_checked.append(f"{file.path}: it could not be read up to byte {file.offset:,}")
            return []
        if names:
            self._remarks.append(
                f"At byte {file.offset:,} of {file.path}, the last video begun is {names[0]}."
            )
        return [Candidate(file, path, name) for name in names]

    def _hang_of(self, candidate: Candidate, record: Record, settings: Settings) -> Hang:
        hang, file = hang_in(record, settings), candidate.file
        assert hang is not None
        name = name_in(hang.loader or FORECAST_LOADER)
        cause = next((one for one in record.findings if one.code == hang.cause), None)
        return Hang(
            path=file.path,
            member=candidate.member,
            offset=file.offset,
            held_at=None if candidate.reached_at == file.path else file.link,
            is_deleted=file.is_deleted,
            pids=tuple(candidate.pids),
            loader=next((spec for spec in settings.loaders if name_in(spec) == name), hang.loader or name),
            basis=hang.basis,
            findings=(hang, cause) if cause else (hang,),
            lists=find_listings(file.path, self._look.processes.values()),
            is_only_held=not any(map(self._is_inside_loader, candidate.pids)),
            class_root=class_root_of(file.path)
            if library_of(name) == DALI and not candidate.member
            else None,
        )

    def _is_inside_loader(self, pid: int) -> bool:
        """Return whether a process is in one call to its loader. One that logs its steps is in many."""
        then, now = (
            look.processes[pid].threads.get(pid) if pid in look.processes else None
            for look in (self._first_look, self._look)
        )
        if then and now and now.written_bytes != then.written_bytes:
            return False
        try:
            return with_deadline(functools.partial(is_inside_loader, self._look.processes[pid]))
        except OSError:
            return False
