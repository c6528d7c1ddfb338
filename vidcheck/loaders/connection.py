"""One process of a loader: requests go in, and events and pictures come out."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from vidcheck.child.wire import GROUPS, SLOTS_PER_GROUP, PictureSlots
from vidcheck.media.conversion import Picture
from vidcheck.system.process import (
    ChildProcess,
    ProcessDiedError,
    ProcessOverdueError,
    ProcessTooLargeError,
    child_command,
)
from vidcheck.system.shared_memory import anonymous_file

LOSSES = (ProcessOverdueError, ProcessDiedError, ProcessTooLargeError)


class Connection:
    def __init__(self, python: str | None, variables: Mapping[str, str]) -> None:
        """Start a loader's process in this Python, or in vidcheck's own for None. Raises OSError."""
        self._slots = PictureSlots([anonymous_file() for _ in range(GROUPS * SLOTS_PER_GROUP)])
        try:
            self._process = ChildProcess(child_command("server", python), self._slots.descriptors, variables)
        except OSError:
            self._close_slots()
            raise
        self.take_output_tail = self._process.take_output_tail
        self.is_answering = self._owes_release = False

    def request(self, operation: str, **arguments: object) -> None:
        self.is_answering = True
        self._process.send({"op": operation, **arguments})

    def next_event(self, is_overdue: Callable[[float], bool]) -> dict[str, Any]:
        """Wait for the next event, or raise one of LOSSES.

        The picture of the event before is no longer valid afterwards.
        """
        if self._owes_release:
            self._owes_release = False
            self._process.send({"op": "release"})
        event = self._process.receive(is_overdue)
        self.is_answering = event["event"] not in ("done", "error")
        self._owes_release = event.get("ends_group", False)
        return event

    def picture_of(self, event: dict[str, Any]) -> Picture:
        picture: Picture = self._slots.view(*event["place"])
        return picture

    def has_answered(self) -> bool:
        """Take the next event if it has already come, and say whether it had."""
        try:
            return bool(self.next_event(lambda _: True))
        except LOSSES:
            return False

    def close(self) -> None:
        self._process.close()
        self._close_slots()

    def _close_slots(self) -> None:
        for descriptor in self._slots.descriptors:
            os.close(descriptor)
