"""The events that a job's processes write, read as they come and sorted by video."""

import contextlib
import functools
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from vidcheck.checks.watched.calls import Call, Opening, Session, WatchedVideo
from vidcheck.child.watching import log, sources
from vidcheck.loaders.pipelines.graph import Graph
from vidcheck.sources.addresses import located
from vidcheck.sources.storage.urls import public
from vidcheck.system.encoding import from_json
from vidcheck.system.index import Index
from vidcheck.system.scratch_folders import ScratchFolder

_STARTUP_DIR = Path(log.__file__).with_name("startup")
_MAX_UNCAUGHT_CHARACTERS = 1 << 18


class _Event(msgspec.Struct, kw_only=True):
    """A line of the log. Each kind of event has only some of these fields."""

    event: str
    by: tuple[int, int] = (0, 0)  # the process and the thread
    at: float = 0.0
    reader: str = ""
    method: str = ""
    arguments: list[Any] = []
    sample: int | None = None
    video: Opening | None = None
    value: int | None = None
    checksums: list[int] = []
    seconds: list[float] = []
    is_opaque: bool = False
    is_sound: bool = False
    error: str | None = None
    has_failed: bool = False
    line: str | None = None
    source: str | None = None
    text: str = ""
    python: str = ""
    graph: Graph | None = None


class Recording:
    """What a job has done so far. Nothing is held in memory for each video or call."""

    def __init__(self, timeout_seconds: float, limit: int | None = None) -> None:
        self._timeout_seconds, self._limit = timeout_seconds, limit
        self._scratch = ScratchFolder()
        self.kept_dir = Path(self._scratch.path, sources.KEPT_FOLDER)
        self.kept_dir.mkdir()
        self._path = Path(self._scratch.path, log.EVENTS_NAME)
        self._file = self._path.open("x+b")
        self._unfinished_line = b""
        self._openings: Index[str, Opening] = Index()  # by reader
        self._opening_of = functools.lru_cache(256)(self._openings.newest)
        self._calls: Index[str, tuple[int, Call]] = Index()  # by reader, with the process
        self._readers: Index[str, str] = Index()  # by video, those that gave a picture or failed
        self._note_use_once = functools.lru_cache(256)(self._note_use)
        self._running: dict[tuple[int, int], _Event] = {}
        self._told_overdue: set[tuple[tuple[int, int], float]] = set()
        self._uncaught = ""
        self.videos = 0
        self.reads_sound = False
        self.unseen: Counter[str] = Counter()  # how often, by the reason
        self.pipelines: list[tuple[str, Graph]] = []  # of DALI, each with its interpreter
        self.why_cut: str | None = None  # why the recording ended before the job did

    def variables(self, at_startup: bool) -> dict[str, str]:
        """Return a job's environment. With `at_startup`, each Python in it starts the recorder by itself."""
        variables = {**os.environ, log.FOLDER_VARIABLE: self._scratch.path}
        if at_startup:
            variables["PYTHONPATH"] = os.pathsep.join(
                filter(None, [str(_STARTUP_DIR), os.getenv("PYTHONPATH")])
            )
        return variables

    @property
    def is_at_limit(self) -> bool:
        return self._limit is not None and self.videos >= self._limit

    def read(self) -> None:
        """Take in the events that have been written since the last call."""
        has_ended = not self._path.exists()
        for line in self._file:
            line, self._unfinished_line = self._unfinished_line + line, b""
            if not line.endswith(b"\n"):
                self._unfinished_line = line
                break
            try:
                self._take(from_json(line, _Event))
            except ValueError:
                self.unseen["an event of the recorder was damaged"] += 1
        if has_ended and self.why_cut is None:
            is_full = self._file.tell() > log.MAX_EVENTS_BYTES
            self.why_cut = (
                f"it had reached {log.MAX_EVENTS_BYTES >> 20} MB" if is_full else "it could not be written"
            )
        if has_ended:
            self._running.clear()  # they may well have returned

    def newly_overdue(self) -> Iterator[Session]:
        """Read on, and yield once each session whose last call has now run for longer than the timeout."""
        now, ended = time.monotonic(), {pid for pid, _ in self._running if not is_running(pid)}
        self.read()  # so that all which those processes wrote is known
        for caller, began in list(self._running.items()):
            if caller[0] in ended:
                self._end_call(self._running.pop(caller), None, was_stopped=False)
            elif now - began.at > self._timeout_seconds and (caller, began.at) not in self._told_overdue:
                self._told_overdue.add((caller, began.at))
                if opening := self._opening_of(began.reader):
                    earlier = [call for pid, call in self._calls.values_of(began.reader) if pid == caller[0]]
                    yield Session(opening, [*earlier, Call(method=began.method, arguments=began.arguments)])

    @property
    def is_stalled(self) -> bool:
        return any((caller, began.at) in self._told_overdue for caller, began in self._running.items())

    def end(self, was_stopped: bool) -> None:
        """End the recording. A call that is still running counts as cut short."""
        self.read()
        self._path.unlink(missing_ok=True)
        while self._running:
            self._end_call(self._running.popitem()[1], None, was_stopped)

    def paths(self) -> Iterator[str]:
        """Yield each video that gave the job a picture or a failure. One that was bytes is only a name."""
        return iter(self._readers)

    def watched(self, path: str) -> WatchedVideo:
        sessions = []
        for reader in dict.fromkeys(self._readers.values_of(path)):
            opening, by_process = self._opening_of(reader), defaultdict(list)
            assert opening is not None
            for pid, call in self._calls.values_of(reader):
                by_process[pid].append(call)
            first, *heirs = by_process.values()
            sessions.append(Session(opening, first))
            sessions += [Session(opening, [first[0], *calls], is_inherited=True) for calls in heirs]
        return WatchedVideo(sessions, self._uncaught)

    def close(self) -> None:
        self._file.close()
        self._scratch.close()

    def _take(self, event: _Event) -> None:
        if event.event == "call":
            self._running[event.by] = event
            if event.video is not None:
                self._add_opening(event.reader, event.video)
        elif event.event == "return" and event.by in self._running:
            self._end_call(self._running.pop(event.by), event, was_stopped=False)
        elif event.event == "sound":
            self.reads_sound = True
        elif event.event == "unseen":
            self.unseen[event.text] += 1
        elif event.event == "fault":
            self.why_cut = f"the recorder failed ({event.text})"
        elif event.event == "uncaught":
            self._uncaught = f"{self._uncaught}\n{event.text}"[:_MAX_UNCAUGHT_CHARACTERS]
        elif event.graph is not None and (event.python, event.graph) not in self.pipelines:
            self.pipelines.append((event.python, event.graph))

    def _add_opening(self, reader: str, opening: Opening) -> None:
        if opening.path is None:
            self.unseen[f"a video of {opening.library}'s, since {opening.unseen}"] += 1
        elif not opening.is_kept:
            opening = replace(opening, path=located("/", opening.path))
        self._openings.add(reader, opening)

    def _end_call(self, began: _Event, ended: _Event | None, was_stopped: bool) -> None:
        opening, outcome = (
            self._opening_of(began.reader),
            ended or _Event(event="return", at=time.monotonic()),
        )
        self.reads_sound |= outcome.is_sound
        if opening is None or opening.path is None:
            return
        call = Call(
            method=began.method,
            arguments=began.arguments,
            sample=began.sample,
            seconds=outcome.at - began.at,
            has_returned=ended is not None,
            was_stopped=was_stopped,
            value=outcome.value,
            checksums=outcome.checksums,
            told_seconds=outcome.seconds,
            is_opaque=outcome.is_opaque,
            error=outcome.error and outcome.error.replace(opening.path, public(opening.path)),
            has_failed=outcome.has_failed,
            line=outcome.line,
            source=outcome.source,
        )
        has_gone_wrong = call.error or call.has_failed or call.seconds > self._timeout_seconds
        has_gone_wrong = has_gone_wrong or not (call.has_returned or was_stopped)
        if call.checksums or call.is_opaque or has_gone_wrong:
            self._note_use_once(began.reader, opening.path)
        elif call.method in ("decode", "demux"):
            return  # PyAV's steps are many, and these say nothing
        self._calls.add(began.reader, (began.by[0], call))

    def _note_use(self, reader: str, path: str) -> None:
        is_new = path not in self._readers
        if not (is_new and self.is_at_limit):
            self.videos += is_new
            self._readers.add(path, reader)


def is_running(pid: int) -> bool:
    """Return whether a process is there, and is more than a zombie."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] not in (b"Z", b"X")
    return False
