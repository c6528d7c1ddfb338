"""A worker's sign of life: where it is, written to shared memory at the cost of no system call."""

import mmap
import os
import struct
from collections.abc import Callable
from typing import NamedTuple

from vidcheck.system.shared_memory import anonymous_file

_LAYOUT = struct.Struct("Qq16s")
_STEP_LAYOUT = struct.Struct("QQ64s")  # after that, what a progress line says
_BYTES = _LAYOUT.size + _STEP_LAYOUT.size + 1  # the last byte alone goes from the supervisor to the worker

ShowStep = Callable[[str, int, int], None]


class Progress(NamedTuple):
    beats: int
    frame_index: int | None
    stage: str


class Heartbeat:
    def __init__(self, descriptor: int | None = None) -> None:
        """Map the heartbeat behind a descriptor or, without one, make a new one for a worker to inherit."""
        if descriptor is None:
            descriptor = anonymous_file()
            os.ftruncate(descriptor, _BYTES)
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, _BYTES)
        self._beats = 0

    def beat(self, stage: str, frame_index: int | None) -> None:
        self._beats += 1
        index = -1 if frame_index is None else frame_index
        _LAYOUT.pack_into(self._memory, 0, self._beats, index, stage.encode())

    def read(self) -> Progress:
        beats, index, stage = _LAYOUT.unpack_from(self._memory)
        return Progress(beats, None if index < 0 else index, stage.rstrip(b"\0").decode(errors="replace"))

    def show_step(self, wording: str, done: int, total: int) -> None:
        """Set what the progress line says. The wording has a {} where the count is to go."""
        _STEP_LAYOUT.pack_into(self._memory, _LAYOUT.size, done, total, wording.encode())

    def step(self) -> str:
        done, total, wording = _STEP_LAYOUT.unpack_from(self._memory, _LAYOUT.size)
        return str(wording.rstrip(b"\0").decode().replace("{}", f"{done:,} of {total:,}"))

    def set_spare_core(self, is_spare: bool) -> None:
        self._memory[-1] = is_spare

    def has_spare_core(self) -> bool:
        return bool(self._memory[-1])

    def close(self) -> None:
        self._memory.close()
        os.close(self.descriptor)
