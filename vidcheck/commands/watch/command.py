"""Run the user's command as a shell would, with their terminal, until it ends or is to be stopped."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from vidcheck.checks.watched.findings import describe_call
from vidcheck.commands.stuck.proc import descendants_of
from vidcheck.commands.watch.recording import Recording, is_running
from vidcheck.errors import UsageError
from vidcheck.sources.storage.urls import public

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 5.0  # between asking a job to end and killing it
_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_FOR_THE_JOB = {signal.SIGUSR1, signal.SIGUSR2}  # by which a scheduler asks for a checkpoint
_LINGER_SECONDS = 2.0  # in which helpers, such as the tracker of `multiprocessing`, follow the job
_SET_CHILD_SUBREAPER = 36
_FROM_KERNEL = 128  # as a terminal's signal is, which the job has had too


class Ending(NamedTuple):
    """How the command ended."""

    exit_code: int  # or minus its signal
    stopped_by: str | None = None  # what the user did to end it


def run_watched(
    command: Sequence[str], recording: Recording, timeout_seconds: float, say: Callable[[str], None]
) -> Ending:
    """Run the command to its end, and fill the recording. Raises UsageError if it cannot be started."""
    # The job's orphans then stay our descendants, and so are known to be its own.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    others = set(descendants_of(os.getpid()))  # as when a shell has replaced itself with vidcheck
    with _signals_held() as mask:
        try:
            job = subprocess.Popen(
                command,
                env=recording.variables(at_startup=True),
                close_fds=False,
                preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask),
            )
        except OSError as error:
            raise UsageError(f"{command[0]} cannot be run: {error.strerror}") from None
        stopped_by = _follow(job, recording, timeout_seconds, say)
        if stopped_by is None and _left_after(_LINGER_SECONDS, others):
            recording.unseen["what the command left running in the background"] += 1
        recording.end(was_stopped=stopped_by is not None)
        if stopped_by is not None:
            _end_all(others)
        return Ending(job.wait(), stopped_by)


def _follow(
    job: subprocess.Popen[bytes], recording: Recording, timeout_seconds: float, say: Callable[[str], None]
) -> str | None:
    """Read the events until the job has ended or must be ended, and return what stopped it, if anything."""
    stopped_by, unforwarded, told_of_cut = None, None, False
    while job.poll() is None:
        for session in recording.newly_overdue():
            *_, step = session.steps()
            video = public(session.opening.path or "a video without a path")
            say(f"vidcheck: {video}: {describe_call(step)} has not returned in {timeout_seconds:g} s.")
        if recording.why_cut and not told_of_cut:
            told_of_cut = True
            say(f"vidcheck: the recording has ended, since {recording.why_cut}. The job goes on.")
        if recording.is_at_limit:
            return "--limit"
        if stopped_by and recording.is_stalled:  # a call that hangs heeds no signal
            return stopped_by
        while passed_on := signal.sigtimedwait(_FOR_THE_JOB, 0):
            job.send_signal(passed_on.si_signo)
        received = signal.sigtimedwait(_STOPS, _POLL_SECONDS)
        if received and stopped_by:
            return stopped_by
        if received:
            # The job may want to save a checkpoint, so it gets the signal once, and its time.
            stopped_by = (
                "Ctrl-C" if received.si_signo == signal.SIGINT else signal.Signals(received.si_signo).name
            )
            unforwarded = (
                None if received.si_code == _FROM_KERNEL else (received.si_signo, time.monotonic() + 1)
            )
            say("vidcheck: waiting for the job to end. Ctrl-C again ends it at once.")
        if unforwarded and time.monotonic() > unforwarded[1]:  # its sender may have told the job as well
            job.send_signal(unforwarded[0])
            unforwarded = None
    received = signal.sigtimedwait(_STOPS, 0)
    return stopped_by or (received and "Ctrl-C") or None


def _end_all(others: set[int]) -> None:
    """End what is left of the command and of all that it has started."""
    left = _left_after(0, others)
    for number in (signal.SIGTERM, signal.SIGKILL):
        for pid in left:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        left = _left_after(_GRACE_SECONDS, others)


def _left_after(seconds: float, others: set[int]) -> list[int]:
    """Wait so long for the command's processes to end, and return the rest: our descendants, but `others`."""
    deadline = time.monotonic() + seconds
    while True:
        spared = others.union(*map(descendants_of, others))
        left = [pid for pid in descendants_of(os.getpid()) if pid not in spared and is_running(pid)]
        if not left or time.monotonic() >= deadline:
            return left
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def _signals_held() -> Iterator[set[int | signal.Signals]]:
    """Hold back the signals that would end us, so that they can be waited for. Gives the earlier mask."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS | _FOR_THE_JOB)
    try:
        yield mask
    finally:
        while signal.sigtimedwait(_STOPS | _FOR_THE_JOB, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
