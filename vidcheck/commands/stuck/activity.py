"""What a process did between two looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vidcheck.commands.stuck.proc import OpenFile, Process, Thread
from vidcheck.commands.stuck.program import DALI_THREADS

State = Literal["advances", "spins", "waits", "waits-for-device", "stopped"]

_SPINNING_SHARE_OF_A_CORE = 0.5
# Less than one buffer of a video is a heartbeat, or a word from another process.
_MIN_READ_BYTES = 4096


@dataclass(frozen=True)
class Activity:
    process: Process
    state: State
    held: tuple[OpenFile, ...]  # its videos and shards
    suspects: tuple[OpenFile, ...] = ()  # those that it may hang on, most likely first
    is_reading: bool = False  # it may have suspects even so, if one of its threads is caught in a loop
    is_outside_loader: bool = False  # it was seen to wait for a timer or the like, so it is tried last


def activity_of(before: Process | None, after: Process, held: Sequence[OpenFile]) -> Activity:
    """Say what a process did, given the videos and shards that it holds at the second look."""
    states = {thread.state for thread in after.threads.values()}
    if states & {"T", "t"}:
        return Activity(after, "stopped", tuple(held))
    if before is None or before.start_ticks != after.start_ticks:
        return Activity(after, "advances", tuple(held), is_reading=True)

    earlier_files = set(before.files)
    still = [file for file in held if file in earlier_files]
    pairs = [(before.threads[tid], now) for tid, now in after.threads.items() if tid in before.threads]
    # Offsets alone would not do: a loop over one file can be at the same place twice.
    is_reading = len(still) < len(held) or _loader_read_bytes(before, after) >= _MIN_READ_BYTES
    has_caught_thread = any(_is_caught(*pair) for pair in pairs)
    if is_reading and not (has_caught_thread and still):
        return Activity(after, "advances", tuple(held), is_reading=True)

    running_seconds = sum(now.running_seconds - then.running_seconds for then, now in pairs)
    state: State = "waits"
    if any(then.state == now.state == "D" for then, now in pairs):
        state = "waits-for-device"
    elif has_caught_thread or running_seconds > _SPINNING_SHARE_OF_A_CORE * (
        after.seen_at_seconds - before.seen_at_seconds
    ):
        state = "spins"
    # A file that was never read from is the least likely, and a higher descriptor is usually a later one.
    still.reverse()
    suspects = sorted(still, key=lambda file: file.offset == 0)
    is_outside = state == "waits" and any(map(_sleeps_on_no_lock, (before, after)))
    return Activity(after, state, tuple(held), tuple(suspects), is_reading, is_outside)


def _sleeps_on_no_lock(process: Process) -> bool:
    """Return whether the main thread is known to sleep on no lock. In a hung loader it would wait on one."""
    main = process.threads.get(process.pid)
    return main is not None and main.state == "S" and main.waits_in != "" and "futex" not in main.waits_in


def _loader_read_bytes(before: Process, after: Process) -> int:
    """Return how much was read between the looks. With DALI, whose threads have names, only those count."""
    of_dali = {tid: thread for tid, thread in after.threads.items() if thread.name.startswith(DALI_THREADS)}
    if not of_dali or not of_dali.keys() <= before.threads.keys():
        return after.read_bytes - before.read_bytes
    return sum(thread.read_bytes - before.threads[tid].read_bytes for tid, thread in of_dali.items())


def _is_caught(then: Thread, now: Thread) -> bool:
    """Return whether a thread ran all the time, and neither read nor waited for anything."""
    return then.state == now.state == "R" and (then.read_bytes, then.sleeps) == (now.read_bytes, now.sleeps)
