"""One supervised child process: its messages, what it prints, and its end."""

import contextlib
import fcntl
import math
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from vidcheck.child.wire import Channel
from vidcheck.system.resources import MEMORY_VARIABLE, resident_bytes, worker_memory_limit_bytes

MAX_OUTPUT_TAIL_BYTES = 16 << 10
_POLL_SECONDS = 0.1
_MAX_PAUSE_SECONDS = 0.02
_STACK_SECONDS = 0.3  # for a process to print its stack
_CHILD_DIR = Path(__file__).parent.parent / "child"

# Each worker is one of `--jobs`, so a thread pool of its own would only fight the others.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# One stall or crash may be the machine's doing, so only a second counts. That one waits this much longer.
RETRY_TIMEOUT_FACTOR = 2

T = TypeVar("T")


class Tries(NamedTuple, Generic[T]):
    """What one call gave, and what it gave again if the first answer left doubt."""

    first: T
    last: T  # the first, if there was no second
    was_retried: bool


def try_twice(attempt: Callable[[int], T], is_doubtful: Callable[[T], bool]) -> Tries[T]:
    """Make an attempt, and a longer one if its failure may be the machine's. It takes a timeout's factor."""
    first = attempt(1)
    if not is_doubtful(first):
        return Tries(first, first, was_retried=False)
    return Tries(first, attempt(RETRY_TIMEOUT_FACTOR), was_retried=True)


class ProcessDiedError(Exception):
    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code
        try:
            how = f"was killed by {signal.Signals(-exit_code).name}"
        except ValueError:
            how = f"exited with status {exit_code}"
        super().__init__(f"the process {how}")


class ProcessOverdueError(Exception):
    def __init__(self, waited_seconds: float) -> None:
        self.waited_seconds = waited_seconds
        super().__init__(f"no answer in {waited_seconds:.0f} s")


class ProcessTooLargeError(Exception):
    def __init__(self, limit_bytes: int) -> None:
        super().__init__(f"a worker passed its limit of {limit_bytes >> 20:,} MB ({MEMORY_VARIABLE})")


class TiedProcess:
    """A process group that cannot outlive this process.

    The child holds the reading end of a pipe that only we can write to. The kernel is told to send SIGKILL
    to the child's group when the pipe closes, which it does however we end.

    Only `close` reaps the child. Until then its number cannot pass to another process, so the group is ours
    to signal even after the child has ended. Hence wait with `wait`, and not through `popen`.
    """

    def __init__(self, command: Sequence[str], *, pass_fds: Sequence[int] = (), **popen: Any) -> None:
        self._lock = threading.Lock()
        child_end, self._lifeline = os.pipe()
        try:
            self.popen: subprocess.Popen[bytes] = subprocess.Popen(
                command,
                pass_fds=[child_end, *pass_fds],
                start_new_session=True,
                **{"stdin": subprocess.DEVNULL, **popen},
            )
            fcntl.fcntl(child_end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(child_end, fcntl.F_SETOWN, -self.popen.pid)
            fcntl.fcntl(child_end, fcntl.F_SETFL, os.O_ASYNC)
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(child_end)

    def wait(self, timeout_seconds: float = math.inf) -> int | None:
        """Return the child's exit code, or minus its signal, or None if it is still running by then."""
        deadline, pause_seconds = time.monotonic() + timeout_seconds, 0.001
        while True:
            try:
                ended = self._peek()
            except ChildProcessError:  # it was reaped: by `close`, or by the kernel if SIGCHLD is ignored
                return self.popen.wait()
            if ended is not None:
                return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
            if time.monotonic() >= deadline:
                return None
            time.sleep(pause_seconds)
            pause_seconds = min(2 * pause_seconds, _MAX_PAUSE_SECONDS)

    def _peek(self) -> os.waitid_result | None:
        """Return how the child ended, if it has, without reaping it. Raises ChildProcessError once it was."""
        if self.popen.returncode is not None:
            raise ChildProcessError
        return os.waitid(os.P_PID, self.popen.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def kill(self) -> None:
        """Kill the process group, unless its number may be another's by now. Any thread may call this."""
        with self._lock, contextlib.suppress(ChildProcessError, ProcessLookupError):
            if self._lifeline >= 0:
                self._peek()
                os.killpg(self.popen.pid, signal.SIGKILL)

    def close(self) -> None:
        """Kill the process group, and reap the child."""
        self.kill()
        with self._lock:
            lifeline, self._lifeline = self._lifeline, -1
        if lifeline >= 0:
            os.close(lifeline)
        # A process stuck in a driver or on dead storage cannot be reaped, and must not stop the run.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(1)


class ChildProcess:
    """A tied process that exchanges messages with us. Only the end of what it prints is kept."""

    def __init__(
        self, command: Sequence[str], shared_fds: Sequence[int] = (), env: Mapping[str, str] | None = None
    ) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            descriptors = [theirs.fileno(), *shared_fds]
            try:
                self._process = TiedProcess(
                    [*command, *map(str, descriptors)],
                    pass_fds=descriptors,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env={**_ONE_THREAD, **(os.environ if env is None else env), "PYTHONUNBUFFERED": "1"},
                )
            except OSError:
                ours.close()
                raise
        assert self._process.popen.stdout is not None
        self._output = self._process.popen.stdout
        os.set_blocking(self._output.fileno(), False)
        self._channel = Channel(ours)
        self._output_tail = b""
        self._memory_limit_bytes = worker_memory_limit_bytes()
        self._memory_checked_at = 0.0
        self._poll = select.poll()
        self._poll.register(ours, select.POLLIN)
        self._poll.register(self._output, select.POLLIN)

    @property
    def pid(self) -> int:
        return self._process.popen.pid

    def send(self, message: dict[str, Any]) -> None:
        with contextlib.suppress(EOFError):  # `receive` reports the death
            self._channel.send(message)

    def receive(self, is_overdue: Callable[[float], bool]) -> dict[str, Any]:
        """Wait for the next message. `is_overdue` is asked now and then, with the seconds waited so far."""
        waited_seconds = 0.0
        while True:
            message = self._channel.take()
            if message is not None:
                return message
            started = time.monotonic()
            ready = dict(self._poll.poll(_POLL_SECONDS * 1000))
            # Time in which we were suspended ourselves is not the worker's.
            waited_seconds += min(time.monotonic() - started, 5 * _POLL_SECONDS)
            if started - self._memory_checked_at > _POLL_SECONDS:
                self._memory_checked_at = started
                if resident_bytes(self.pid) > self._memory_limit_bytes:
                    raise ProcessTooLargeError(self._memory_limit_bytes)
            if self._output.fileno() in ready:
                is_open = self._read_output()
                if not is_open:
                    self._poll.unregister(self._output)
            if self._channel.connection.fileno() in ready:
                try:
                    self._channel.fill()
                except EOFError:
                    raise self._wait_for_death() from None
            elif self._process.wait(0) is not None:
                raise self._wait_for_death()  # a child of its own still holds the socket
            elif is_overdue(waited_seconds):
                raise ProcessOverdueError(waited_seconds)

    def take_output_tail(self) -> str:
        """Return the end of what the process has printed since the last call."""
        if not self._output.closed:
            self._read_output()
        output_tail, self._output_tail = self._output_tail, b""
        return output_tail.decode(errors="replace")

    def ask_for_stack(self, pid: int) -> None:
        """Have the child, or a process that it started, print its stack. Any other process is left alone."""
        with contextlib.suppress(ProcessLookupError):
            if os.getpgid(pid) == self.pid:
                os.kill(pid, signal.SIGUSR1)
                time.sleep(_STACK_SECONDS)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.close()
        self._channel.connection.close()
        self._output.close()

    def _read_output(self) -> bool:
        """Add what the process has printed to the tail, and return False once its output has ended."""
        try:
            data = os.read(self._output.fileno(), 1 << 16)
        except BlockingIOError:
            return True
        self._output_tail = (self._output_tail + data)[-MAX_OUTPUT_TAIL_BYTES:]
        return bool(data)

    def _wait_for_death(self) -> ProcessDiedError:
        exit_code = self._process.wait(5)
        return ProcessDiedError(1 if exit_code is None else exit_code)


def vidcheck_command(module: str) -> list[str]:
    """Return the command that runs `main` of a vidcheck module, with the imports that this process sees."""
    return [sys.executable, "-c", f"{_script_for_our_import_path()}\nfrom {module} import main\nmain()"]


def child_command(module: str, python: str | None) -> list[str]:
    """Return the command that runs `main` of a module in `child/`, in a Python that may lack vidcheck."""
    script = (
        f"{_script_for_our_import_path() if python is None else _script_without_working_dir()}\n"
        "import importlib, types\n"
        "package = sys.modules['vidcheck_child'] = types.ModuleType('vidcheck_child')\n"
        f"package.__path__ = [{str(_CHILD_DIR)!a}]\n"
        f"importlib.import_module('vidcheck_child.{module}').main()"
    )
    return [python or sys.executable, "-c", script]


def _script_for_our_import_path() -> str:
    return f"import sys\nsys.path[:] = {[os.path.abspath(entry) for entry in sys.path]!a}"


def _script_without_working_dir() -> str:
    return "import sys\nsys.path[:] = [entry for entry in sys.path if entry]"


def output_of(*command: str, timeout_seconds: float) -> tuple[str, str | None]:
    """Run a short command, and return what it printed and, if it failed, why."""
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=timeout_seconds)
    except subprocess.TimeoutExpired as error:
        return os.fsdecode(error.stdout or b""), f"gave no answer in {timeout_seconds} s"
    except OSError as error:
        return "", str(error)
    complaint = os.fsdecode(done.stderr).strip().splitlines() or [f"crashed with status {done.returncode}"]
    return os.fsdecode(done.stdout), complaint[-1] if done.returncode else None
