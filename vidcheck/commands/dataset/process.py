"""The supervisor's side of a dataset worker."""

import os
import re
import signal
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vidcheck.child.user import is_library
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.specs import absolute_target, find_interpreter, split_target
from vidcheck.loaders.user_code import own_line_in_stack, read_user_code
from vidcheck.system.interpreters import active_python, python_for
from vidcheck.system.process import (
    ChildProcess,
    ProcessDiedError,
    ProcessOverdueError,
    ProcessTooLargeError,
    child_command,
)
from vidcheck.system.wording import ran_elsewhere

_START_SECONDS = 1800  # a factory may index a whole corpus
_MAX_PRINTED_CHARACTERS = 2000
_STACK_START = re.compile(r"^(Fatal Python error|Stack \(most recent|ERROR: Unexpected)", re.MULTILINE)


class Target(NamedTuple):
    text: str
    location: str
    python: str | None
    remarks: tuple[str, ...] = ()


def parse_target(text: str) -> Target:
    target, environment = split_target(text, "dataset")
    location = absolute_target(target, os.getcwd())
    if environment:
        return Target(text, location, find_interpreter(environment, os.getcwd()))
    # torch is wanted even where the dataset does not import it, for the DataLoader.
    python = python_for({"numpy", "torch", *read_user_code(location, os.getcwd()).libraries}, active_python())
    return Target(text, location, python, (ran_elsewhere([text], python),) if python else ())


@dataclass
class Fetch:
    """A fetch is one try at one sample."""

    index: int
    how: Literal["ok", "error", "hang", "crash", "machine"] = "ok"
    text: str = ""
    report: dict[str, Any] = field(default_factory=dict)  # the sample's summary, or the failure's details
    files: list[str] = field(default_factory=list)
    printed: str = ""
    is_random: bool = False
    is_bus_error: bool = False
    batch: list[int] = field(default_factory=list)  # set if this was the collating of these samples


class DatasetProcess:
    """A dataset's worker. It starts on first use, and again after a hang or a crash."""

    def __init__(
        self, target: Target, spool_fd: int | None = None, variables: Mapping[str, str] | None = None
    ) -> None:
        """Prepare a worker that records its pipeline into `spool_fd` or, without one, is swept."""
        self._target, self._variables = target, variables
        self._shared_fds = [] if spool_fd is None else [spool_fd]
        self._worker: ChildProcess | None = None
        self._is_stopped = False
        self.features: dict[str, Any] = {}

    def start(self) -> ChildProcess:
        """Return the worker, starting it if need be. Raises UsageError or CannotCheckError."""
        if self._is_stopped:
            raise CannotCheckError("the sweep was stopped")
        if self._worker is not None:
            return self._worker
        try:
            self._worker = ChildProcess(
                child_command("datasets.server", self._target.python), self._shared_fds, self._variables
            )
            self._worker.send(
                {"op": "start", "target": self._target.location, "is_swept": not self._shared_fds}
            )
            self.features = reply = self._worker.receive(
                lambda waited_seconds: waited_seconds > _START_SECONDS
            )
        except (OSError, ProcessDiedError, ProcessOverdueError, ProcessTooLargeError) as error:
            self.close()
            raise CannotCheckError(f"{self._target.text} cannot be made: {error}") from None
        if reply["event"] == "error":
            self.close()
            place = f" ({reply['line']})" if reply["line"] else ""
            if reply["usage_error"] is not None:
                raise UsageError(f"{self._target.text} cannot be made: {reply['usage_error']}{place}")
            raise CannotCheckError(f"{self._target.text} cannot be made: {reply['exception']}{place}")
        return self._worker

    def request(
        self, operation: str, allowance_seconds: float, **arguments: Any
    ) -> Iterator[Fetch | dict[str, Any]]:
        """Send a request, and yield a Fetch for each sample and other events as they are.

        A failure outside any sample has the index -1.
        """
        worker = self.start()
        worker.take_output_tail()
        worker.send({"op": operation, **arguments})
        running: dict[int, Fetch] = {}  # by process
        # Samples that overlap share one output, so each gets its end, lest one take another's lines.
        printed = ""
        while True:
            try:
                event = worker.receive(lambda waited_seconds: waited_seconds > allowance_seconds)
            except (ProcessDiedError, ProcessOverdueError, ProcessTooLargeError) as error:
                yield from self._report_lost_process(worker, error, running, printed)
                return
            if event["event"] == "done":
                return
            if event["event"] == "began":
                running[event["pid"]] = Fetch(event["index"], batch=event["batch"])
            elif event["event"] == "opened":
                running[event["pid"]].files.append(event["path"])
            elif event["event"] == "sample":
                printed = (printed + worker.take_output_tail())[-_MAX_PRINTED_CHARACTERS:]
                yield _note_result(running.pop(event["pid"]), event, printed)
            elif event["event"] == "error":
                fetch = running.get(worker.pid, Fetch(-1))  # not one that a DataLoader worker happens to hold
                yield _note_exception(fetch, event, printed + worker.take_output_tail())
                return
            elif event["event"] == "died":
                yield from self._report_dead_workers(
                    event["deaths"], running, printed + worker.take_output_tail()
                )
                return
            else:
                yield event

    def fetches(self, operation: str, allowance_seconds: float, **arguments: Any) -> Iterator[Fetch]:
        return (
            got for got in self.request(operation, allowance_seconds, **arguments) if isinstance(got, Fetch)
        )

    def stop(self) -> None:
        """Kill the worker and allow no new one. Any thread may call this."""
        self._is_stopped = True
        if worker := self._worker:
            worker.kill()

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            worker.close()

    def _report_dead_workers(
        self, deaths: list[tuple[int, int]], running: dict[int, Fetch], printed: str
    ) -> Iterator[Fetch]:
        self.close()
        for pid, exit_code in deaths:
            fetch = running.get(pid, Fetch(-1))
            fetch.how = "machine" if exit_code == -signal.SIGKILL else "crash"
            fetch.text = f"in a DataLoader worker, {ProcessDiedError(exit_code)}"
            fetch.is_bus_error = exit_code == -signal.SIGBUS
            _note_stack(fetch, printed)
            yield fetch

    def _report_lost_process(
        self, worker: ChildProcess, error: Exception, running: dict[int, Fetch], printed: str
    ) -> Iterator[Fetch]:
        exit_code = error.exit_code if isinstance(error, ProcessDiedError) else None
        lost = running or {worker.pid: Fetch(-1)}
        for pid, fetch in lost.items():
            fetch.text = str(error)
            if isinstance(error, ProcessOverdueError):
                fetch.how = "hang"
                fetch.files += _list_open_files(pid)
                worker.ask_for_stack(pid)
            elif exit_code == -signal.SIGKILL or isinstance(error, ProcessTooLargeError):
                fetch.how = "machine"
            else:
                fetch.how = "crash"
                fetch.is_bus_error = exit_code == -signal.SIGBUS
            _note_stack(fetch, printed + worker.take_output_tail())
        self.close()
        yield from lost.values()


def _note_exception(fetch: Fetch, event: dict[str, Any], printed: str) -> Fetch:
    """Fill in a fetch whose request ended in an exception.

    When a DataLoader is run as the user made it, only torch's words tell that one of its workers died.
    """
    said = (event["raised_as"] or "", event["exception"])
    death = next((text for text in said if "DataLoader worker (pid" in text), None)
    if death is None:
        return _note_result(fetch, {"failure": event}, printed)
    fetch.how = "machine" if "signal: Killed" in death else "crash"
    fetch.text = death
    fetch.is_bus_error = "SIGBUS" in death or "Bus error" in death
    _note_stack(fetch, printed)
    return fetch


def _note_result(fetch: Fetch, event: dict[str, Any], printed: str) -> Fetch:
    fetch.report, fetch.is_random = event.get("failure", event), event.get("is_random", False)
    fetch.printed = printed.strip()[-_MAX_PRINTED_CHARACTERS:]
    if "failure" in event:
        fetch.how = "machine" if fetch.report["is_memory"] else "error"
        fetch.text = fetch.report["exception"]
        fetch.files += fetch.report["files"]
    return fetch


def _note_stack(fetch: Fetch, printed: str) -> None:
    stack = _STACK_START.search(printed)
    fetch.report = {"line": own_line_in_stack(printed[stack.start() :]) if stack else None}
    fetch.printed = printed[: stack.start() if stack else None].strip()[-_MAX_PRINTED_CHARACTERS:]


def _list_open_files(pid: int) -> list[str]:
    paths = (os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").glob("*"))
    return [path for path in paths if not is_library(path) and os.path.exists(path)]
