"""Whether a thread of a job is inside a decoding library, by the return addresses on its stack.

It only reads the job's memory, which the kernel may allow to root alone.
"""

import contextlib
import os
import time
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

from vidcheck.commands.stuck.proc import Process
from vidcheck.loaders.registry import LOADERS

_STACK_BYTES = 1 << 18  # that are looked at
_MIN_ADDRESSES = 2  # a single one may be left over from an earlier call
_SAMPLING_SECONDS, _PAUSE_SECONDS = 0.3, 0.0002
_MAX_SAMPLING_SECONDS = 5.0  # a tight loop, or one on a busy machine, is seldom seen to change a word

_Mapping = tuple[range, str, str]  # its addresses, its permissions and its file


def is_inside_loader(process: Process) -> bool:
    """Return whether some thread is known to be in a call that Python has made into a decoding library."""
    modules = {
        f"/{one.library.module.replace('.', '/')}/" for one in LOADERS["video"].values() if one.library
    }
    with contextlib.suppress(OSError), open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        mappings = list(_mappings_of(process.pid))
        code = [(addresses, file) for addresses, permissions, file in mappings if "x" in permissions]
        of_loaders = [addresses for addresses, file in code if any(module in file for module in modules)]
        of_python = [
            addresses
            for addresses, file in code
            if os.path.basename(file).startswith(("python", "libpython"))
        ]
        for thread in process.threads:
            with contextlib.suppress(OSError):
                words = set(_live_stack(process.pid, thread, memory.fileno(), mappings))
                # A library's own threads are always inside it.
                if min(_count_within(words, of_loaders), _count_within(words, of_python)) >= _MIN_ADDRESSES:
                    return True
    return False


def _mappings_of(pid: int) -> Iterator[_Mapping]:
    for line in os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()).splitlines():
        span, permissions, _, _, _, *file = line.split(maxsplit=5)
        yield range(*(int(end, 16) for end in span.split("-"))), permissions, "".join(file)


def _count_within(words: set[int], ranges: Sequence[range]) -> int:
    return sum(any(word in addresses for addresses in ranges) for word in words)


def _live_stack(pid: int, thread: int, memory: int, mappings: Sequence[_Mapping]) -> Sequence[int]:
    """Return words of a thread's stack that belong to calls which have not returned."""
    *call, pointer, _ = ["", *Path(f"/proc/{pid}/task/{thread}/syscall").read_text().split()]
    if call:  # it waits, so the kernel tells where its stack ends
        start = int(pointer, 16)
        end = next((addresses.stop for addresses, *_ in mappings if start in addresses), start)
        return array("Q", os.pread(memory, min(_STACK_BYTES, end - start) // 8 * 8, start))
    stack = next((addresses for addresses, _, file in mappings if file == "[stack]"), None)
    if thread != pid or stack is None:
        return ()
    # It runs. What lies above the highest word that changes belongs to calls that go on.
    start = max(stack.start, stack.stop - _STACK_BYTES)
    content, highest, began = os.pread(memory, stack.stop - start, start), -1, time.monotonic()
    first = array("Q", content)
    while time.monotonic() - began < (_SAMPLING_SECONDS if highest >= 0 else _MAX_SAMPLING_SECONDS):
        time.sleep(_PAUSE_SECONDS)
        later, above = os.pread(memory, stack.stop - start, start), 8 * (highest + 1)
        if later[above:] != content[above:]:
            highest = max(place for place, word in enumerate(array("Q", later)) if word != first[place])
    return first[highest + 1 :] if highest >= 0 else ()
