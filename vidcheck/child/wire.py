"""The link between a worker and its supervisor: JSON lines on a socket, pictures in shared memory."""

from __future__ import annotations

import json
import mmap
import os
import socket
from typing import TYPE_CHECKING, Any, Sequence

if TYPE_CHECKING:
    from numpy import uint8
    from numpy.typing import NDArray

# Pictures are released a group at a time, since waking the other side costs as much as comparing a small one.
# The loader works ahead by the other groups while one is compared.
GROUPS = 3
SLOTS_PER_GROUP = 8
GROUP_BYTES = 2 << 20


class Channel:
    """A channel carries messages in both directions. It raises EOFError once the other side has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._received = bytearray()
        self._unsent = b""

    def send(self, message: dict[str, Any], *, more_follows: bool = False) -> None:
        """Send a message. With `more_follows` it is kept back, to share the next one's system call."""
        self._unsent += json.dumps(message).encode("ascii") + b"\n"
        if more_follows:
            return
        data, self._unsent = self._unsent, b""
        try:
            self.connection.sendall(data)
        except (BrokenPipeError, ConnectionResetError):
            raise EOFError from None

    def fill(self) -> None:
        """Wait for more bytes."""
        try:
            data = self.connection.recv(1 << 16)
        except ConnectionResetError:
            data = b""
        if not data:
            raise EOFError
        self._received += data

    def take(self) -> dict[str, Any] | None:
        """Return the next message if all of it has arrived, and None otherwise."""
        end = self._received.find(b"\n")
        if end < 0:
            return None
        message: dict[str, Any] = json.loads(self._received[:end])
        del self._received[: end + 1]
        return message

    def receive(self) -> dict[str, Any]:
        while True:
            message = self.take()
            if message is not None:
                return message
            self.fill()


class PictureSlots:
    """The slots are a ring of anonymous files, which need no room in /dev/shm and leave nothing behind."""

    def __init__(self, descriptors: Sequence[int]) -> None:
        self.descriptors = list(descriptors)
        self._maps: dict[int, mmap.mmap] = {}
        self._views: dict[int, NDArray[uint8]] = {}  # the latest of each slot, since sizes seldom change

    def view(self, slot: int, height: int, width: int) -> NDArray[uint8]:
        if slot not in self._views or self._views[slot].shape != (height, width, 3):
            self._views[slot] = self._new_view(slot, height, width)
        return self._views[slot]

    def _new_view(self, slot: int, height: int, width: int) -> NDArray[uint8]:
        import numpy as np

        size_bytes = height * width * 3
        if len(self._maps.get(slot, b"")) < size_bytes:
            if os.fstat(self.descriptors[slot]).st_size < size_bytes:
                os.ftruncate(self.descriptors[slot], size_bytes)
            self._maps[slot] = mmap.mmap(self.descriptors[slot], size_bytes)
        return np.frombuffer(self._maps[slot], np.uint8, size_bytes).reshape(height, width, 3)


def connect(descriptor: int) -> Channel:
    """Return the worker's end of the channel, which programs that the worker starts do not inherit."""
    os.set_inheritable(descriptor, False)
    return Channel(socket.socket(fileno=descriptor))
