"""A worker's sign of life: where it is, written to shared memory at the cost of no system call."""

import mmap
import os
import struct
from typing import NamedTuple

from vidcheck.machine.shared_memory import anonymous_file

_LAYOUT = struct.Struct("Qq16s")


class Progress(NamedTuple):
    beats: int
    frame_index: int | None
    stage: str


class Heartbeat:
    def __init__(self, descriptor: int | None = None) -> None:
        """Without a descriptor, makes a new one for a worker to inherit."""
        if descriptor is None:
            descriptor = anonymous_file()
            os.ftruncate(descriptor, _LAYOUT.size)
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, _LAYOUT.size)
        self._beats = 0

    def beat(self, stage: str, frame_index: int | None) -> None:
        self._beats += 1
        index = -1 if frame_index is None else frame_index
        _LAYOUT.pack_into(self._memory, 0, self._beats, index, stage.encode())

    def read(self) -> Progress:
        beats, index, stage = _LAYOUT.unpack_from(self._memory)
        return Progress(beats, None if index < 0 else index, stage.rstrip(b"\0").decode(errors="replace"))

    def close(self) -> None:
        self._memory.close()
        os.close(self.descriptor)
