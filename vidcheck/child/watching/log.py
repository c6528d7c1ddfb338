"""The one file to which all processes of a job append their events.

Whoever removes it ends the recording for all of them. That needs no room, so it works on a full disk too.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import traceback
from typing import Any

FOLDER_VARIABLE = "VIDCHECK_WATCH_FOLDER"
EVENTS_NAME = "events.jsonl"
MAX_EVENTS_BYTES = 512 << 20

_FIRST_DESCRIPTOR = 200  # so that the job's own files get the numbers that they would have had


class Log:
    def __init__(self) -> None:
        self.folder = os.environ.get(FOLDER_VARIABLE, "")
        self.is_on = bool(self.folder)
        self.sample: int | None = None  # which the process is fetching, if `vidcheck dataset` runs it
        self._path = os.path.join(self.folder, EVENTS_NAME)
        self._descriptor = -1
        self._identity = (0, 0)
        self._encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

    def write(self, event: dict[str, Any]) -> None:
        """Append an event in one write, which no other process's can split. Raises OSError."""
        if not self.is_on:
            return
        status, line = self._status(), (self._encode(event) + "\n").encode("ascii")
        if (
            not status.st_nlink
            or status.st_size > MAX_EVENTS_BYTES
            or os.write(self._descriptor, line) < len(line)
        ):
            self.end()

    def end(self) -> None:
        self.is_on = False
        with contextlib.suppress(OSError):
            os.unlink(self._path)

    def end_for(self, error: Exception) -> None:
        """End the recording, since the recorder has failed. An error of a signal handler is the job's own."""
        handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
        if any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise error
        with contextlib.suppress(OSError):
            self.write({"event": "fault", "text": f"{type(error).__name__}: {error}"})
        self.end()

    def _status(self) -> os.stat_result:
        """Return the file's status, after opening it if need be. The job may have closed any descriptor."""
        try:
            status = os.fstat(self._descriptor)
            if (status.st_dev, status.st_ino) == self._identity:
                return status
        except OSError:
            pass
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        try:
            self._descriptor = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _FIRST_DESCRIPTOR)
        finally:
            os.close(descriptor)
        status = os.fstat(self._descriptor)
        self._identity = status.st_dev, status.st_ino
        return status


LOG = Log()
