"""The supervisor's side of a loader worker."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vidcheck.loaders.wire import GROUPS, SLOTS_PER_GROUP, PictureSlots
from vidcheck.workers.process import (
    Worker,
    WorkerDiedError,
    WorkerOverdueError,
    WorkerTooLargeError,
    loaders_command,
)
from vidcheck.workers.pulse import Pulse
from vidcheck.workers.shared_memory import anonymous_file

Allowance = Callable[[], float]  # seconds; a function, since the reference's pace is learnt on the way


@dataclass
class LoaderFailedError(Exception):
    """A call into the loader did not return what it should."""

    how: Literal["hang", "crash", "error"]
    text: str
    chatter: str = ""
    kind: str | None = None
    errno: int | None = None
    exit_code: int | None = None


class LoaderProcess:
    """After a hang or a crash, `alive` is false and the process is gone."""

    def __init__(self, python: str | None, env: dict[str, str] | None, pulse: Pulse) -> None:
        self._slots = PictureSlots([anonymous_file() for _ in range(GROUPS * SLOTS_PER_GROUP)])
        self._pulse = pulse
        self._owes_release = False
        self.longest_wait_seconds = 0.0
        self.alive = True
        try:
            self._worker = Worker(loaders_command("server", python), self._slots.descriptors, env)
        except OSError as error:
            self._close_slots()
            raise LoaderFailedError("error", f"{python} cannot be run: {error.strerror}") from None

    def request(self, operation: str, **arguments: Any) -> None:
        self._worker.send({"op": operation, **arguments})

    def call(self, operation: str, allowance: Allowance, **arguments: Any) -> dict[str, Any]:
        self.request(operation, **arguments)
        return self.reply(allowance)

    def reply(self, allowance: Allowance) -> dict[str, Any]:
        """The next event. The picture before it is no longer valid."""
        if self._owes_release:
            self._owes_release = False
            self.request("release")

        def is_overdue(waited_seconds: float) -> bool:
            self._pulse.beat("loader")
            self.longest_wait_seconds = max(self.longest_wait_seconds, waited_seconds)
            return waited_seconds > allowance()

        try:
            event = self._worker.receive(is_overdue)
        except WorkerOverdueError as error:
            raise self._lost(LoaderFailedError("hang", str(error))) from None
        except WorkerDiedError as error:
            raise self._lost(LoaderFailedError("crash", str(error), exit_code=error.exit_code)) from None
        except WorkerTooLargeError as error:
            raise self._lost(LoaderFailedError("error", str(error), kind="memory")) from None
        self._pulse.beat("loader")
        if event["event"] == "error":
            text = event["text"] if event["kind"] in ("bad-option", "not-installed") else None
            text = text or f"{event['type']}: {event['text']}"
            raise LoaderFailedError("error", text, self.take_chatter(), event["kind"], event["errno"])
        return event

    def next_picture(self, allowance: Allowance) -> NDArray[np.uint8] | None:
        """A view that is valid until the next event, or None at the end of a read or a probe."""
        event = self.reply(allowance)
        if event["event"] != "picture":
            return None
        self._owes_release = event["ends_group"]
        return self._slots.view(*event["place"])

    def pictures(self, allowance: Allowance) -> Iterator[NDArray[np.uint8]]:
        while (picture := self.next_picture(allowance)) is not None:
            yield picture

    def take_chatter(self) -> str:
        return self._worker.take_chatter()

    def close(self) -> None:
        if self.alive:
            self.alive = False
            self._worker.close()
            self._close_slots()

    def _lost(self, failure: LoaderFailedError) -> LoaderFailedError:
        failure.chatter = self.take_chatter()
        self.close()
        return failure

    def _close_slots(self) -> None:
        for descriptor in self._slots.descriptors:
            os.close(descriptor)
