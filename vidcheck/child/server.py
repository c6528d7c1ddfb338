"""The loader worker: takes requests from its supervisor and streams pictures back."""

from __future__ import annotations

import dataclasses
import faulthandler
import importlib
import itertools
import math
import sys
from typing import Any, Iterable, Iterator

from .adapters.contract import Adapter, BadOptionError, Clip, NotInstalledError, Picture, Setup
from .gpu_in_use import name_of_gpu_in_use
from .inventory import is_installed
from .stopwatch import STOPWATCH
from .user import imported_user_files, load_user_adapter
from .watching.values import restored
from .wire import GROUP_BYTES, GROUPS, SLOTS_PER_GROUP, Channel, PictureSlots, connect

MAX_ERROR_CHARACTERS = 8000
_MAX_CLIPS_TOGETHER = 3  # of each video
_ABILITIES = (
    "reads_by_index",
    "reads_by_time",
    "samples",
    "always_resizes",
    "sampling_keys",
    "times_by_rate",
)


def _load_adapter(target: str, library: str | None) -> type[Adapter]:
    if library is None:
        return load_user_adapter(target)
    if not is_installed(library):
        raise NotInstalledError(f"{library} is not installed")
    module, _, class_name = target.partition(":")
    adapter: type[Adapter] = getattr(importlib.import_module(f".adapters.{module}", __package__), class_name)
    return adapter


class Server:
    """A loader's server. It answers each request by any number of events, then by `done` or `error`."""

    adapter: type[Adapter]
    setup: Setup
    video: Adapter

    def __init__(self, channel: Channel, slots: PictureSlots) -> None:
        self._channel = channel
        self._slots = slots
        self._groups_sent = self._groups_released = 0
        self._place_in_group = 0

    def serve(self) -> None:
        while True:
            request = self._channel.receive()
            operation = request.pop("op")
            if operation == "release":
                self._groups_released += 1
                continue
            STOPWATCH.restart()
            try:
                reply = {"event": "done", **(getattr(self, operation)(**request) or {})}
                reply["own_seconds"] = STOPWATCH.lap_seconds()
            except (Exception, SystemExit) as error:
                reply = describe_error(error)
            self._channel.send(reply)

    def start(
        self, adapter: str, library: str | None, options: dict[str, Any], **setup: Any
    ) -> dict[str, Any]:
        self.adapter = _load_adapter(adapter, library)
        version = self.adapter.version()
        accepted = {key: value for key, value in options.items() if self.adapter.accepts(key)}
        self.setup = Setup(options=accepted, **setup)
        return {
            "version": version,
            "source_files": [] if library else imported_user_files(),
            "backend": self.adapter.backend(self.setup),
            "options": list(accepted),
            "option_names": list(self.adapter.option_names()),
            "padding_setting": self.adapter.padding_setting(self.setup),
            **{ability: getattr(self.adapter, ability) for ability in _ABILITIES},
        }

    def name_gpu(self) -> dict[str, Any]:
        return {"gpu": name_of_gpu_in_use(self.setup.gpu_index)}

    def open(self, path: str, options: dict[str, Any] | None, asks_length: bool = False) -> dict[str, Any]:
        """Open a video. `options` are those that a job gave this one reader, in place of the run's."""
        setup = self.setup
        if options is not None:
            setup = dataclasses.replace(setup, options={key: restored(options[key]) for key in options})
        self.video = self.adapter(path, setup)
        declared = self.video.frames_declared() if asks_length else None  # DALI builds a pipeline for it
        return {"frames_declared": None if declared is None else int(declared)}

    def read_in_order(self, limit: int, padded: bool) -> dict[str, Any]:
        pictures = self.video.read_in_order() if padded else self.video.read_without_padding()
        self._send_pictures(pictures, limit)
        return {"cpu_fallback": self.video.cpu_fallback()}

    def read_probes(self, probes: list[list[int]]) -> None:
        for indices, pictures in zip(probes, self.video.read_probes(probes)):
            self._send_pictures(pictures, len(indices) + 1)
            self._end_part()

    def repeat_calls(self, calls: list[tuple[str, list[Any]]]) -> None:
        for method, arguments in calls:
            try:
                pictures = list(self.video.repeat(method, restored(arguments)))
            except Exception:  # the job went on after it too
                pictures = []
            self._send_pictures(pictures, len(pictures))
            self._end_part()

    def read_times(self, probes: list[list[float]], by_rate: bool) -> None:
        for seconds in probes:
            self._send_pictures(self.video.read_at(seconds, by_rate), len(seconds) + 1)
            self._end_part()

    def sample(self, sampling: dict[str, float]) -> dict[str, Any]:
        """Send what the loader tells of its sample, and then the pictures in the order of their indices."""
        sample = self.video.sample(sampling)
        indices, seconds = [int(index) for index in sample.indices], [float(time) for time in sample.seconds]
        if len(seconds) != len(indices):
            raise ValueError(f"it tells {len(indices)} indices and {len(seconds)} times")
        if not all(map(math.isfinite, seconds)):
            raise ValueError("it tells a time that is not a finite number")
        places = sorted(range(min(len(indices), len(sample.pictures))), key=indices.__getitem__)
        self._channel.send(
            {
                "event": "sampled",
                "indices": [indices[place] for place in places],
                "seconds": [seconds[place] for place in places],
                "frames_named": len(indices),
                "frames_given": len(sample.pictures),
                "frames_declared": None if sample.frames_declared is None else int(sample.frames_declared),
            }
        )
        self._send_pictures((sample.pictures[place] for place in places), len(places))
        return {"cpu_fallback": self.video.cpu_fallback()}

    def read_together(self, paths: list[str], length: int, step: int) -> None:
        for pictures in self.adapter.read_together(paths, self.setup, length, step):
            self._send_pictures(pictures, _MAX_CLIPS_TOGETHER * length)
            self._end_part()

    def close(self) -> None:
        if hasattr(self, "video"):
            try:
                self.video.close()
            finally:
                del self.video  # destructors can hang too, so they run inside this request

    def _end_part(self) -> None:
        self._channel.send({"event": "part-done", "own_seconds": STOPWATCH.lap_seconds()})

    def _send_pictures(self, pictures: Iterable[Picture], limit: int) -> None:
        for picture, next_is_ready in itertools.islice(_unpacked(pictures), limit):
            STOPWATCH.pause()
            self._send_picture(picture, next_is_ready)
            STOPWATCH.resume()

    def _send_picture(self, picture: Picture, next_is_ready: bool) -> None:
        import numpy as np

        array = np.asarray(picture)
        if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
            raise TypeError(
                f"a frame must be RGB uint8 of shape (height, width, 3), not {array.dtype} {array.shape}"
            )
        while self._groups_sent - self._groups_released >= GROUPS:
            self._channel.receive()  # nothing but releases arrives during a request
            self._groups_released += 1
        slot = self._groups_sent % GROUPS * SLOTS_PER_GROUP + self._place_in_group
        height, width = array.shape[:2]
        self._slots.view(slot, height, width)[...] = array
        self._place_in_group += 1
        ends_group = self._place_in_group >= min(SLOTS_PER_GROUP, GROUP_BYTES / array.size)
        if ends_group:
            self._groups_sent, self._place_in_group = self._groups_sent + 1, 0
        self._channel.send(
            {"event": "picture", "place": [slot, height, width], "ends_group": ends_group},
            more_follows=next_is_ready and not ends_group,
        )


def _unpacked(pictures: Iterable[Picture]) -> Iterator[tuple[Picture, bool]]:
    for entry in pictures:
        ready = entry.pictures if isinstance(entry, Clip) else [entry]
        yield from ((picture, place < len(ready)) for place, picture in enumerate(ready, 1))


def describe_error(error: BaseException) -> dict[str, Any]:
    """Return the `error` event for an exception."""
    kinds = {NotInstalledError: "not-installed", BadOptionError: "bad-option", MemoryError: "memory"}
    # FFmpeg reuses errno values for damaged data, so only the system's own errors count.
    from_system = isinstance(error, OSError) and type(error).__module__ == "builtins"
    cause = f"\nIt came of {type(error.__cause__).__name__}: {error.__cause__}" if error.__cause__ else ""
    return {
        "event": "error",
        "type": type(error).__name__,
        "text": str(error)[:MAX_ERROR_CHARACTERS] + cause[:MAX_ERROR_CHARACTERS],
        "kind": next((kind for family, kind in kinds.items() if isinstance(error, family)), None),
        "errno": getattr(error, "errno", None) if from_system else None,
    }


def main() -> None:
    faulthandler.enable()
    channel, *slots = map(int, sys.argv[1:])
    del sys.argv[1:]  # a user's module may parse arguments as it is imported
    try:
        Server(connect(channel), PictureSlots(slots)).serve()
    except EOFError:
        return
