"""A lane checks one item at a time, in a supervised process of its own."""

import signal
import tempfile
import threading
from typing import Any, TypeVar

import msgspec

from vidcheck.checking.plan import Plan
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.results.encoding import from_builtins
from vidcheck.results.records import Finding, Record, not_checked, with_findings
from vidcheck.results.settings import Environment
from vidcheck.sources.items import Item
from vidcheck.workers.process import (
    Worker,
    WorkerDiedError,
    WorkerOverdueError,
    WorkerTooLargeError,
    vidcheck_command,
)
from vidcheck.workers.pulse import Pulse

T = TypeVar("T")

# The lane beats for every packet, but one large picture on a busy machine can take a while.
MIN_SILENCE_SECONDS = 15.0
_IMPORT_SECONDS = 300.0


class LaneLostError(Exception):
    """The lane's process hung, died or failed. The next call starts a new one."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


class Lane:
    def __init__(self, plan: Plan, number: int = 0) -> None:
        self._plan = plan
        self._number = number
        self._pulse = Pulse()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._worker: Worker | None = None
        self._environment: Environment | None = None
        self._lock = threading.Lock()
        self._is_stopped = False

    def launch(self) -> Worker:
        """Start the process, if there is none, without waiting for it."""
        with self._lock:
            if self._is_stopped:
                raise CannotCheckError("the run was stopped")
            if self._worker is None:
                self._scratch = tempfile.TemporaryDirectory(prefix="vidcheck-", ignore_cleanup_errors=True)
                self._worker = Worker(
                    vidcheck_command("vidcheck.checking.lane_server"), [self._pulse.descriptor]
                )
                plan = msgspec.to_builtins(self._plan)
                self._worker.send({"plan": plan, "lane": self._number, "scratch": self._scratch.name})
            return self._worker

    def environment(self) -> Environment:
        """Waits until the loaders have proved themselves. Raises UsageError or CannotCheckError."""
        worker = self.launch()
        if self._environment is None:
            try:
                self._environment = from_builtins(self._answer(worker, _IMPORT_SECONDS), Environment)
            except LaneLostError as error:
                raise CannotCheckError(f"a worker could not start: {error}") from None
        return self._environment

    def run(self, task: str, item: Item, kind: type[T], *, patience: float = 1, **arguments: object) -> T:
        """Call `module:function` in the lane, with its checker, the item and the arguments."""
        self.environment()
        worker = self.launch()
        worker.send(
            {"task": task, "item": msgspec.to_builtins(item), "arguments": msgspec.to_builtins(arguments)}
        )
        silence_seconds = patience * max(MIN_SILENCE_SECONDS, self._plan.settings.timeout_seconds)
        return from_builtins(self._answer(worker, silence_seconds), kind)

    def check(self, item: Item) -> Record:
        """Gives a record whatever the item does to the process."""
        task = "vidcheck.checking.lane_server:check_item"
        try:
            return self.run(task, item, Record)
        except LaneLostError as first:
            first_code = first.finding.code
        try:
            return self.run(task, item, Record, patience=2)
        except LaneLostError as second:
            finding = second.finding
            if finding.severity == "error":
                finding = msgspec.structs.replace(finding, repeats=finding.code == first_code)
            return with_findings(Record(path=item.name, status="unchecked"), [finding])

    def stop(self) -> None:
        """From any thread: end the process now, and start no other."""
        with self._lock:
            self._is_stopped = True
            if self._worker is not None:
                self._worker.kill()

    def close(self) -> None:
        self.stop()
        self._discard_worker()
        self._pulse.close()

    def _discard_worker(self) -> None:
        with self._lock:
            worker, self._worker, self._environment = self._worker, None, None
        if worker is not None:
            worker.close()
        if self._scratch is not None:
            self._scratch.cleanup()

    def _answer(self, worker: Worker, silence_seconds: float) -> Any:
        last_beat, heard_at_seconds = self._pulse.read(), 0.0

        def is_overdue(waited_seconds: float) -> bool:
            nonlocal last_beat, heard_at_seconds
            if (beat := self._pulse.read()) != last_beat:
                last_beat, heard_at_seconds = beat, waited_seconds
            return waited_seconds - heard_at_seconds > silence_seconds

        try:
            reply = worker.receive(is_overdue)
        except (WorkerOverdueError, WorkerDiedError, WorkerTooLargeError) as error:
            finding = self._explain_loss(error, silence_seconds, worker.take_chatter())
            self._discard_worker()
            raise LaneLostError(finding) from None
        if "answer" in reply:
            return reply["answer"]
        self._discard_worker()
        if "refusal" in reply:
            raise (UsageError if reply["is_usage"] else CannotCheckError)(reply["refusal"])
        raise LaneLostError(not_checked(f"vidcheck itself failed on it, which is a bug: {reply['fault']}"))

    def _explain_loss(self, error: Exception, silence_seconds: float, chatter: str) -> Finding:
        beat = self._pulse.read()
        if isinstance(error, WorkerTooLargeError):
            return not_checked(str(error))
        if isinstance(error, WorkerDiedError) and error.exit_code == -signal.SIGKILL:
            return not_checked("the worker was killed from outside, as happens when memory runs out")
        is_hang = isinstance(error, WorkerOverdueError)
        text = f"no progress in {silence_seconds:.0f} s" if is_hang else str(error)
        if beat.stage == "read":
            return not_checked(f"the storage failed, not the video: {text}")
        if beat.stage not in ("scan", "reference"):
            return not_checked("; ".join([f"the worker failed: {text}", *chatter.strip().splitlines()[-1:]]))
        return Finding(
            code="hang" if is_hang else "crash",
            severity="error",
            stage=beat.stage,
            index=beat.frame_index,
            message=f"PyAV itself fails on it, near frame {beat.frame_index or 0}: {text}",
        )
