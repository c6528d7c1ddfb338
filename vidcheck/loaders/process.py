"""The process in which a loader runs: starting it, exchanging messages with it, and ending it."""

import os
from collections.abc import Callable
from typing import Any, Literal

from vidcheck.loaders.arguments import SET_BY_VIDCHECK
from vidcheck.loaders.connection import LOSSES, Connection
from vidcheck.loaders.environments import isolated_variables
from vidcheck.loaders.failures import LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.gpu import MAX_KEPT_BYTES, SharedGpu
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.media.conversion import Picture
from vidcheck.media.opening import ReportProgress
from vidcheck.results.settings import Settings

# Of a call that passed its deadline, and was left to run while a fresh process tries the video.
StalledCall = Literal["running", "returned"]

_VIDEOS_PER_PROCESS = 1000  # libraries leak, and DALI keeps every index that it has built
_DRIVER_SECONDS = 120


class LoaderProcess:
    """The process of one loader, which can be launched again after it has ended or was lost."""

    _connection: Connection

    def __init__(
        self, spec: LoaderSpec, settings: Settings, scratch_dir: str, beat: ReportProgress, gpu: SharedGpu
    ) -> None:
        self.spec, self.scratch_dir, self.beat = spec, scratch_dir, beat
        self._settings, self._gpu = settings, gpu
        self.is_alive = False
        self.videos_read = 0
        self.kept_gpu_bytes = 0  # an estimate of what its old decoders take
        self._stalled: Connection | None = None
        self._has_stalled_call_returned = False

    @property
    def is_worn_out(self) -> bool:
        """Whether it has read so much that a new process should take over."""
        return self.videos_read >= _VIDEOS_PER_PROCESS or self.kept_gpu_bytes >= MAX_KEPT_BYTES

    def launch(self) -> None:
        """Start a new process without waiting for it, so that several loaders import at once."""
        self.end()
        spec, self.videos_read, self.kept_gpu_bytes = self.spec, 0, 0
        variables = isolated_variables() if spec.version_to_install else dict(os.environ)
        gpu_index = self._gpu.index
        if spec.uses_gpu:
            self._gpu.make_room(self.close)
            if spec.loader.library is None:
                variables |= self._gpu.as_only_device()
                gpu_index = 0
        try:
            self._connection = Connection(spec.python, variables)
        except OSError as error:
            raise LoaderUnavailableError(f"{spec.python} cannot be run: {error.strerror}") from None
        self.is_alive = True
        withheld = {*spec.loader.ignored_options, *SET_BY_VIDCHECK}
        self.request(
            "start",
            adapter=spec.loader.adapter,
            library=spec.loader.library and spec.loader.library.module,
            options={
                key: value for key, value in self._settings.loader_options.items() if key not in withheld
            },
            device=spec.device,
            gpu_index=gpu_index,
            sequence_length=self._settings.sequence_length,
            scratch_dir=self.scratch_dir,
            seeks=self._settings.seeks,
        )

    def request(self, operation: str, **arguments: object) -> None:
        self._connection.request(operation, **arguments)

    def next_event(self, is_overdue: Callable[[float], bool]) -> dict[str, Any]:
        """Wait for the next message. Raises LoaderFailedError if the process stalls or is lost."""
        try:
            return self._connection.next_event(is_overdue)
        except LOSSES as error:
            failure = LoaderFailedError.of_lost_process(error, self.take_output())
        if failure.how == "hang" and self._may_leave_call_running():
            self._stalled, self._has_stalled_call_returned = self._connection, False
            self.is_alive = False
        self.end()
        raise failure

    def gpu_name(self) -> str | None:
        """Return the GPU on which the process has decoded, or else the one that it was given.

        Raises LoaderUnavailableError if the driver does not answer.
        """
        if not self.spec.uses_gpu:
            return None

        def is_overdue(waited_seconds: float) -> bool:
            self.beat("loader", None)
            return waited_seconds > _DRIVER_SECONDS

        self.request("name_gpu")
        try:
            name: str | None = self.next_event(is_overdue).get("gpu")
        except LoaderFailedError as error:
            raise LoaderUnavailableError(f"the driver did not name the GPU: {error}") from None
        return name or self._gpu.name

    def picture_of(self, event: dict[str, Any]) -> Picture:
        return self._connection.picture_of(event)

    def take_output(self) -> str:
        """Return the end of what the process has printed since this was last called."""
        return self._connection.take_output_tail() if self.is_alive else ""

    def stalled_call(self) -> StalledCall | None:
        """Return how the call that was left to run is doing, if there is one."""
        if self._stalled is None:
            return None
        if not self._has_stalled_call_returned:
            self._has_stalled_call_returned = self._stalled.has_answered()
        return "returned" if self._has_stalled_call_returned else "running"

    def end_stalled_call(self) -> None:
        stalled, self._stalled = self._stalled, None
        if stalled is not None:
            stalled.close()

    def abandon_request(self) -> None:
        """End the process if it is still answering, since that answer would be taken for the next one's."""
        self.end_stalled_call()
        if self.is_alive and self._connection.is_answering:
            self.end()

    def end(self) -> None:
        """End the present process, but not a call that was left to run in an earlier one."""
        if self.is_alive:
            self.is_alive = False
            self._connection.close()

    def close(self) -> None:
        self.end_stalled_call()
        self.end()

    def _may_leave_call_running(self) -> bool:
        blocks_the_gpu = self.spec.uses_gpu and self._gpu.is_exclusive
        return self.videos_read > 0 and self._stalled is None and not blocks_the_gpu
