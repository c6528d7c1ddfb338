"""A worker checks one item at a time, in a supervised process of its own."""

import pickle
import signal
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from vidcheck.errors import CannotCheckError
from vidcheck.results.records import Finding, Record, not_checked, unchecked_mix
from vidcheck.results.settings import Environment
from vidcheck.run.plan import Plan
from vidcheck.run.tasks import CheckTask, MixTask
from vidcheck.system.heartbeat import Heartbeat
from vidcheck.system.process import (
    ChildProcess,
    ProcessDiedError,
    ProcessOverdueError,
    ProcessTooLargeError,
    try_twice,
    vidcheck_command,
)
from vidcheck.system.scratch_folders import ScratchFolder

if TYPE_CHECKING:
    from vidcheck.loaders.context import CheckContext

P = ParamSpec("P")
T = TypeVar("T")

# The worker beats for every packet, but one large picture on a busy machine can take a while.
_MIN_SILENCE_SECONDS = 15.0
_IMPORT_SECONDS = 300.0


class WorkerLostError(Exception):
    """The worker's process hung, died or failed. The next call starts a new one."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return self.finding.message


def packed(value: object) -> dict[str, str]:
    """Return a message that holds the object pickled, which is safe since both ends are this vidcheck."""
    return {"pickle": pickle.dumps(value).hex()}


def unpacked(message: dict[str, str]) -> Any:
    return pickle.loads(bytes.fromhex(message["pickle"]))


class CheckWorker:
    def __init__(self, plan: Plan, number: int = 0) -> None:
        self._plan = plan
        self._number = number
        self._heartbeat = Heartbeat()
        self._scratch: ScratchFolder | None = None
        self._process: ChildProcess | None = None
        self._environment: Environment | None = None
        self._lock = threading.Lock()
        self._is_stopped = False
        self._current: tuple[float, str] | None = None  # since when, and the key

    def launch(self) -> ChildProcess:
        """Start the process, if there is none, without waiting for it."""
        with self._lock:
            if self._is_stopped:
                raise CannotCheckError("the run was stopped")
            if self._process is None:
                self._scratch = ScratchFolder()
                command = vidcheck_command("vidcheck.run.worker_main")
                self._process = ChildProcess(command, [self._heartbeat.descriptor])
                self._process.send(packed((self._plan, self._number, self._scratch.path)))
            return self._process

    def environment(self) -> Environment:
        """Wait for the loaders' proof, and return what was found. Raises UsageError or CannotCheckError."""
        process = self.launch()
        try:
            self._environment = self._environment or self._answer(process, _IMPORT_SECONDS)
        except WorkerLostError as error:
            raise CannotCheckError(f"a worker could not start: {error}") from None
        assert self._environment is not None
        return self._environment

    def call(
        self, task: Callable[Concatenate["CheckContext", P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> T:
        """Run a function in the worker's process. Raises WorkerLostError."""
        answer: T = self._call((task, arguments, keywords), timeout_factor=1)
        return answer

    def check(self, task: CheckTask) -> Record:
        """Return the item's record, whatever it does to the process. A lost process gets a second try."""

        def attempt(timeout_factor: int) -> Record | Finding:
            if timeout_factor > 1:  # with two threads at work, the heartbeat cannot say which of them crashed
                self._heartbeat.set_spare_core(False)
            try:
                record: Record = self._call((task.run, (), {}), timeout_factor)
            except WorkerLostError as error:
                return error.finding
            return record

        self._current = time.monotonic(), task.item.key
        first, last, _ = try_twice(attempt, lambda one: isinstance(one, Finding))
        self._current = None
        if isinstance(last, Record):
            return last
        if isinstance(first, Finding) and last.severity == "error":
            last = replace(last, repeats=last.code == first.code)
        return task.record_of(last)

    def allow_second_thread(self) -> None:
        """Let the worker decode ahead on a second thread, since another has no more to do."""
        self._heartbeat.set_spare_core(True)

    def activity(self) -> tuple[float, str]:
        """Return for how many seconds the worker has had its item, and how far it is. Any thread may ask."""
        with self._lock:
            if self._is_stopped or (current := self._current) is None:
                return 0, ""
            return time.monotonic() - current[0], f"{current[1]}: {self._heartbeat.step() or 'reading'}"

    def check_together(self, task: MixTask) -> list[Record]:
        try:
            return self.call(task.run)
        except WorkerLostError as error:
            return [unchecked_mix(str(error))]

    def stop(self) -> None:
        """End the process now, and start no other. Any thread may call this."""
        with self._lock:
            self._is_stopped = True
            if self._process is not None:
                self._process.kill()

    def close(self) -> None:
        self.stop()
        self._discard_process()
        self._heartbeat.close()

    def _call(self, request: object, timeout_factor: int) -> Any:
        self.environment()
        process = self.launch()
        process.send(packed(request))
        return self._answer(
            process, timeout_factor * max(_MIN_SILENCE_SECONDS, self._plan.settings.timeout_seconds)
        )

    def _discard_process(self) -> None:
        with self._lock:
            process, self._process, self._environment = self._process, None, None
        if process is not None:
            process.close()
        if self._scratch is not None:
            self._scratch.close()

    def _answer(self, process: ChildProcess, silence_seconds: float) -> Any:
        """Wait for the process's answer for as long as its heart beats, and raise it if it is an error."""
        last_progress, heard_at_seconds = self._heartbeat.read(), 0.0

        def is_overdue(waited_seconds: float) -> bool:
            nonlocal last_progress, heard_at_seconds
            if (progress := self._heartbeat.read()) != last_progress:
                last_progress, heard_at_seconds = progress, waited_seconds
            return waited_seconds - heard_at_seconds > silence_seconds

        try:
            answer = unpacked(process.receive(is_overdue))
        except (ProcessOverdueError, ProcessDiedError, ProcessTooLargeError) as error:
            answer = WorkerLostError(self._explain_loss(error, silence_seconds, process.take_output_tail()))
        if isinstance(answer, Exception):
            self._discard_process()
            raise answer
        return answer

    def _explain_loss(self, error: Exception, silence_seconds: float, output_tail: str) -> Finding:
        """Return the finding for a lost process. It blames the video only if PyAV was at work on it."""
        progress = self._heartbeat.read()
        if isinstance(error, ProcessTooLargeError):
            return not_checked(str(error))
        if isinstance(error, ProcessDiedError) and error.exit_code == -signal.SIGKILL:
            return not_checked("the worker was killed from outside, as happens when memory runs out")
        is_hang = isinstance(error, ProcessOverdueError)
        text = f"no progress in {silence_seconds:.0f} s" if is_hang else str(error)
        if progress.stage == "read":
            return not_checked(f"the storage failed, not the video: {text}")
        if progress.stage not in ("scan", "reference"):
            return not_checked(
                "; ".join([f"the worker failed: {text}", *output_tail.strip().splitlines()[-1:]])
            )
        return Finding(
            code="hang" if is_hang else "crash",
            severity="error",
            stage=progress.stage,
            index=progress.frame_index,
            message=f"PyAV itself fails on it, near frame {progress.frame_index or 0}: {text}",
        )
