"""The one way to talk to a loader. Its process is proved on a known clip, and replaced when lost."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.connection import LOSSES, Connection
from vidcheck.loaders.environments import isolated_variables
from vidcheck.loaders.failures import (
    Failure,
    LoaderFailedError,
    StatedReason,
    classify,
    explain_failed_start,
    is_cuda_error,
    stated_reason,
)
from vidcheck.loaders.gpu import MAX_KEPT_BYTES, SharedGpu, decoder_bytes
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.machine.interpreters import active_python
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.opening import ReportProgress
from vidcheck.plumbing.encoding import from_builtins
from vidcheck.plumbing.files import file_digest
from vidcheck.results.settings import LoaderInfo, Settings

Allowance = Callable[[], float]  # seconds; a function, since the reference's pace is learnt on the way

_KNOWN_CLIPS = {"video": ("h264.mp4", "vp9.mp4"), "frame-folder": ("frame.png",)}
_IMPORT_SECONDS = 300  # torch on a cold network file system
_VIDEOS_PER_PROCESS = 1000  # libraries leak, and DALI keeps every index that it has built
_SHORTAGE_SECONDS = 5  # for other jobs to give memory back


class LoaderUnavailableError(Exception):
    def __init__(self, reason: str, *, is_absent: bool = False, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.is_absent, self.may_pass = is_absent, may_pass


class Features(msgspec.Struct, frozen=True):
    """What only the imported library can say."""

    version: str | None
    source_files: list[str]  # the user's own modules that it has imported
    options: list[str]  # those of the run that it takes
    padding_setting: str | None  # what reading the tail needs, if the user did not give it
    reads_by_time: bool = False


class Calibration(NamedTuple):
    """How a loader converted the first picture of a known clip."""

    conversion: Conversion = Conversion()
    band: str | None = None  # the name of the narrowest that holds, if any does
    is_right: bool = True


class LoaderClient:
    """Calls into the loader raise LoaderFailedError. A picture is valid only until the next is taken."""

    _connection: Connection

    def __init__(
        self,
        spec: LoaderSpec,
        settings: Settings,
        scratch_dir: str,
        calibrate: Callable[[str, Picture, Conversion], Calibration],
        beat: ReportProgress = lambda *_: None,
        gpu: SharedGpu | None = None,
    ) -> None:
        self.spec, self._settings, self._scratch_dir = spec, settings, scratch_dir
        self._calibrate, self._beat, self._gpu = calibrate, beat, gpu or SharedGpu()
        python = None if spec.environment else spec.python
        self.info = LoaderInfo(id=spec.id, name=spec.name, python=python, unavailable=spec.unavailable)
        self.features: Features | None = None
        self.calibration = Calibration()
        self.is_alive = False
        self.items_read = self._kept_bytes = 0  # by the present process
        self._stalled: Connection | None = None
        # Of the present video:
        self.longest_wait_seconds = 0.0
        self.cpu_fallback: str | None = None  # why it was decoded on the CPU, if the loader says so
        self._path, self._said, self._decoder_bytes = "", "", 0

    def launch(self) -> None:
        """Start the process without waiting, so that several loaders import at once."""
        self._end_process()
        spec, self.items_read, self._kept_bytes = self.spec, 0, 0
        variables = isolated_variables() if spec.version_to_install else dict(os.environ)
        if spec.uses_gpu:
            self._gpu.make_room(self.close)
            variables |= {} if spec.loader.library else self._gpu.as_only_device()
        try:
            self._connection = Connection(spec.python, variables)
        except OSError as error:
            raise LoaderUnavailableError(f"{spec.python} cannot be run: {error.strerror}") from None
        self.is_alive = True
        self._connection.request(
            "start",
            adapter=spec.loader.adapter,
            library=spec.loader.library and spec.loader.library.module,
            options=self._settings.loader_options,
            device=spec.device,
            gpu_index=self._gpu.index,
            sequence_length=self._settings.sequence_length,
            scratch_dir=self._scratch_dir,
        )

    def prove(self) -> None:
        """Wait for the process, which is launched if need be, and try it. Raises LoaderUnavailableError."""
        try:
            self._prove_once()
        except LoaderUnavailableError as error:
            if not error.may_pass:
                raise
            self.wait_out_shortage()
            self._prove_once()

    def prepare(self, *, fresh: bool = False, counts: bool = True, frame_pixels: int = 0) -> None:
        """Before each item. `counts` brings the process nearer to its replacement."""
        if fresh or self.items_read >= _VIDEOS_PER_PROCESS or self._kept_bytes >= MAX_KEPT_BYTES:
            self._end_process()
        self.revive()
        self.items_read += counts
        self._connection.take_output_tail()
        self.longest_wait_seconds, self._said, self.cpu_fallback = 0.0, "", None
        keeps_decoders = self.spec.uses_gpu and self.spec.loader.keeps_decoders
        self._decoder_bytes = decoder_bytes(frame_pixels) if keeps_decoders else 0

    def revive(self) -> None:
        """Replace the process if it was lost. Raises LoaderUnavailableError."""
        if self.info.unavailable:
            raise LoaderUnavailableError(self.info.unavailable)
        if not self.is_alive:
            try:
                self.prove()
            except CannotCheckError as error:
                raise LoaderUnavailableError(str(error)) from None

    def wait_out_shortage(self) -> None:
        self._end_process()
        for _ in range(_SHORTAGE_SECONDS):
            self._beat("loader", None)
            time.sleep(1)

    @property
    def has_stalled_call(self) -> bool:
        """The first call to pass its deadline is left to run, while a fresh process tries the video."""
        return self._stalled is not None

    def end_stalled_call(self) -> bool:
        """Whether it had returned after all."""
        stalled, self._stalled = self._stalled, None
        if stalled is None:
            return False
        with contextlib.closing(stalled):
            return stalled.has_answered()

    def begin_opening(self, path: str) -> None:
        """Returns at once, so that several loaders open it together. `frames_declared` waits for it."""
        self._path = path
        self._request("open", 0, path=path, asks_length=True)

    def frames_declared(self, allowance: Allowance) -> int | None:
        declared: int | None = self._reply(allowance)["frames_declared"]
        return declared

    def open(self, path: str, allowance: Allowance) -> None:
        self._path = path
        self._request("open", 0, path=path)
        self._reply(allowance)

    def read_in_order(self, limit: int, allowance: Allowance, padded: bool = True) -> Iterator[Picture]:
        self._request("read_in_order", limit=limit, padded=padded)
        return self._pictures(allowance)

    def read_probes(
        self, probes: Sequence[Sequence[int]], allowance: Allowance
    ) -> Iterator[Iterator[Picture]]:
        # A reader is built for each length of clip, and a loader that rewinds starts anew for each probe.
        decoders = len(probes) if self.spec.loader.rewinds else len(set(map(len, probes)))
        self._request("read_probes", decoders, probes=probes)
        return self._parts(len(probes), allowance)

    def read_times(
        self, probes: Sequence[Sequence[float]], by_rate: bool, allowance: Allowance
    ) -> Iterator[Iterator[Picture]]:
        self._request("read_times", probes=probes, by_rate=by_rate)
        return self._parts(len(probes), allowance)

    def read_together(
        self, paths: Sequence[str], length: int, step: int, allowance: Allowance
    ) -> Iterator[Iterator[Picture]]:
        """For each video in turn, its clips that start at a multiple of `step`."""
        self._request("read_together", len(paths), paths=paths, length=length, step=step)
        return self._parts(len(paths), allowance)

    def close_video(self, allowance: Allowance) -> None:
        if self.is_alive:
            self._request("close", 0)
            self._reply(allowance)

    def first_picture(self, path: str, allowance_seconds: float) -> Picture | None:
        """A copy, which stays valid."""
        self.open(path, lambda: allowance_seconds)
        pictures = [picture.copy() for picture in self.read_in_order(1, lambda: allowance_seconds)]
        return pictures[0] if pictures else None

    def classify(self, error: LoaderFailedError, stage: str, index: int | None = None) -> Failure:
        return classify(
            error, stage, index, self.spec.loader.unsupported_texts, self._path, self._scratch_dir
        )

    def stated_reason(self) -> StatedReason | None:
        """If the loader has said, on the present video, what is wrong with it."""
        self._said += self._connection.take_output_tail() if self.is_alive else ""
        return stated_reason(self._said, self.spec.loader.cause_texts, self._scratch_dir)

    def abandon_request(self) -> None:
        """Its answer must not be taken for that of the next."""
        self.end_stalled_call()
        if self.is_alive and self._connection.is_answering:
            self._end_process()

    def close(self) -> None:
        self.end_stalled_call()
        self._end_process()

    def _end_process(self) -> None:
        if self.is_alive:
            self.is_alive = False
            self._connection.close()

    def _request(self, operation: str, decoders: int = 1, **arguments: object) -> None:
        """`decoders` is how many the loader may make for it."""
        self._kept_bytes += decoders * self._decoder_bytes
        self._connection.request(operation, **arguments)

    def _parts(self, count: int, allowance: Allowance) -> Iterator[Iterator[Picture]]:
        yield from (self._pictures(allowance) for _ in range(count))
        self._reply(allowance)

    def _pictures(self, allowance: Allowance) -> Iterator[Picture]:
        while (event := self._reply(allowance))["event"] == "picture":
            yield self._connection.picture_of(event)
        self.cpu_fallback = self.cpu_fallback or event.get("cpu_fallback")

    def _reply(self, allowance: Allowance) -> dict[str, Any]:
        def is_overdue(waited_seconds: float) -> bool:
            self._beat("loader", None)
            self.longest_wait_seconds = max(self.longest_wait_seconds, waited_seconds)
            return waited_seconds > allowance()

        try:
            event = self._connection.next_event(is_overdue)
        except LOSSES as error:
            failure = LoaderFailedError.of_lost_process(error, self._connection.take_output_tail())
            blocks_the_gpu = self.spec.uses_gpu and self._gpu.is_exclusive
            if failure.how == "hang" and self.items_read and not (self._stalled or blocks_the_gpu):
                self._stalled, self.is_alive = self._connection, False
            self._end_process()
            raise failure from None
        self._beat("loader", None)
        if event["event"] != "error":
            return event
        if event["kind"] == "bad-option":
            raise UsageError(f"{self.spec.id}: {event['text']}")
        text = event["text"] if event["kind"] == "not-installed" else f"{event['type']}: {event['text']}"
        output_tail = self._connection.take_output_tail()
        self._said += f"{text}\n{output_tail}\n"
        if is_cuda_error(text, self._path):
            self._end_process()
        raise LoaderFailedError("error", text, output_tail, event["kind"], event["errno"])

    def _prove_once(self) -> None:
        try:
            if not self.is_alive:
                self.launch()
            self._await_import()
            self._read_known_clip()
        except BaseException:
            self._end_process()
            raise

    def _await_import(self) -> None:
        try:
            reply = self._reply(lambda: max(_IMPORT_SECONDS, self._settings.timeout_seconds))
        except LoaderFailedError as error:
            is_absent = error.kind == "not-installed"
            python = self.spec.python or (is_absent and active_python()) or sys.executable
            reason = explain_failed_start(error, self.spec.loader.library, python, self._scratch_dir)
            raise LoaderUnavailableError(reason, is_absent=is_absent) from None
        self.features = features = from_builtins(reply, Features)
        files = sorted({*map(os.path.realpath, [*features.source_files, *self.spec.source_files])})
        digests = "".join(file_digest(file) for file in files)
        digest = xxhash.xxh3_128_hexdigest(digests.encode()) if files else None
        self.info = replace(
            self.info, version=features.version, device=self.spec.device, source_digest=digest
        )

    def _read_known_clip(self) -> None:
        """Only the first picture is judged: a fault further on is a finding, not a broken machine."""
        problems = []
        for name in _KNOWN_CLIPS[self._settings.kind]:
            clip = str(Path(__file__).with_name("known_clips") / name)
            try:
                picture = self._known_picture(clip)
            except LoaderFailedError as error:
                failure = self.classify(error, "open")
                if failure.is_shortage:
                    raise LoaderUnavailableError(failure.text, may_pass=True) from None
                problems.append(failure.text)
                if self.is_alive and self.spec.device == "cpu":
                    continue  # it may have the other codec
                break
            self.info = replace(self.info, lacks_h264=bool(problems))
            if picture is not None:
                self.calibration = self._calibrate(clip, picture, Conversion(self.spec.loader.upsampling))
                if self.calibration.is_right or self.spec.loader.library is None:
                    return
            problems.append("no picture came back" if picture is None else "the picture was wrong")
            break
        reason = f"it cannot decode a known-good clip: {problems[0]}"
        if self.spec.device == "gpu":
            raise CannotCheckError(f"a GPU is visible, but {self.spec.id} fails on it, as {reason}")
        raise LoaderUnavailableError(reason)

    def _known_picture(self, clip: str) -> Picture | None:
        seconds = 2 * self._settings.timeout_seconds + (120 if self.spec.device == "gpu" else 10)
        picture = self.first_picture(clip, seconds)
        with contextlib.suppress(LoaderFailedError):
            self.close_video(lambda: seconds)
        if not self.is_alive:
            self.launch()
            self._await_import()
        return picture
