"""Keep a working process of one loader ready. Each new process must first decode a known clip."""

import contextlib
import dataclasses
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import xxhash
from msgspec.structs import replace

from vidcheck.errors import CannotCheckError
from vidcheck.loaders.client import LoaderClient
from vidcheck.loaders.facts import Calibration, Features, LoaderFacts, Symptom
from vidcheck.loaders.failures import LoaderFailedError, LoaderUnavailableError, explain_failed_start
from vidcheck.loaders.gpu import SharedGpu
from vidcheck.loaders.process import LoaderProcess
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.opening import ReportProgress
from vidcheck.results.settings import Settings
from vidcheck.system.encoding import from_builtins
from vidcheck.system.files import file_digest
from vidcheck.system.interpreters import active_python

_KNOWN_CLIPS = {"video": ("h264.mp4", "vp9.mp4"), "frame-folder": ("frame.png",)}
_IMPORT_SECONDS = 300  # torch on a cold network file system
_SHORTAGE_SECONDS = 5  # for other jobs to give memory back


class LoaderSupervisor:
    def __init__(
        self,
        spec: LoaderSpec,
        settings: Settings,
        scratch_dir: str,
        calibrate: Callable[[str, Picture, Conversion], Calibration],
        beat: ReportProgress = lambda *_: None,
        gpu: SharedGpu | None = None,
    ) -> None:
        self.spec, self._settings, self._calibrate = spec, settings, calibrate
        self.process = LoaderProcess(spec, settings, scratch_dir, beat, gpu or SharedGpu())
        self.facts = LoaderFacts.before_start(spec)
        self.known_clip: str | None = None  # the one that it decoded
        self.own_symptoms: frozenset[Symptom] | None = None  # its faults on that clip, once they are known

    def new_client(
        self, frame_pixels: int = 0, set_up_seconds: float = 0.0, options: Mapping[str, Any] | None = None
    ) -> LoaderClient:
        """Return a client for one reading of an item, whose frames have at most this many pixels."""
        return LoaderClient(self.process, frame_pixels, set_up_seconds, options)

    def prepare(self, *, fresh: bool = False, counts: bool = True) -> None:
        """Have a process ready for the next item. One that `counts` brings it nearer to its replacement.

        Raises LoaderUnavailableError.
        """
        if fresh or self.process.is_worn_out:
            self.process.end()
        self.revive()
        if counts:
            self.process.videos_read += 1
        self.process.take_output()  # it is about earlier items

    def revive(self) -> None:
        """Replace the process if it has ended or was lost. Raises LoaderUnavailableError."""
        if self.facts.info.unavailable:
            raise LoaderUnavailableError(self.facts.info.unavailable)
        if not self.process.is_alive:
            try:
                self.prove()
            except CannotCheckError as error:
                raise LoaderUnavailableError(str(error)) from None

    def prove(self) -> None:
        """Wait for the process, which is launched if need be, and have it decode a known clip.

        Raises LoaderUnavailableError, or CannotCheckError if it fails on a GPU that is visible.
        """
        try:
            self._prove_once()
        except LoaderUnavailableError as error:
            if not error.may_pass:
                raise
            self.wait_out_shortage()
            self._prove_once()

    def wait_out_shortage(self) -> None:
        """End the process, and give other jobs some seconds to free the GPU's memory."""
        self.process.end()
        for _ in range(_SHORTAGE_SECONDS):
            self.process.beat("loader", None)
            time.sleep(1)

    def give_up(self, reason: str) -> None:
        """Mark the loader as unavailable for the rest of the run."""
        self._update_info(unavailable=reason)

    def close(self) -> None:
        self.process.close()

    def _update_info(self, **changes: object) -> None:
        self.facts = dataclasses.replace(self.facts, info=replace(self.facts.info, **changes))

    def _prove_once(self) -> None:
        try:
            if not self.process.is_alive:
                self.process.launch()
            self._await_import()
            problem = self._problem_with_known_clips()
            if problem is None:
                self._update_info(gpu=self.process.gpu_name())
        except BaseException:
            self.process.end()
            raise
        if problem is None:
            return
        self.process.end()
        reason = f"it cannot decode a known-good clip: {problem}"
        if self.spec.device == "gpu":
            raise CannotCheckError(f"a GPU is visible, but {self.spec.id} fails on it, as {reason}")
        raise LoaderUnavailableError(reason)

    def _await_import(self) -> None:
        """Wait until the library is imported, and note what it says of itself."""
        try:
            reply = self.new_client().await_reply(
                lambda: max(_IMPORT_SECONDS, self._settings.timeout_seconds)
            )
        except LoaderFailedError as error:
            raise self._failed_import(error) from None
        features = from_builtins(reply, Features)
        self.facts = dataclasses.replace(self.facts, is_imported=True, features=features)
        source_digest = _digest_of_files([*features.source_files, *self.spec.source_files])
        self._update_info(
            version=features.version,
            device=self.spec.device,
            source_digest=source_digest,
            tells_times=features.samples,
            backend=features.backend,
        )

    def _failed_import(self, error: LoaderFailedError) -> LoaderUnavailableError:
        is_absent = error.kind == "not-installed"
        python = self.spec.python
        if python is None and is_absent:
            python = active_python()  # where the user would install it
        library, scratch_dir = self.spec.loader.library, self.process.scratch_dir
        reason = explain_failed_start(error, library, python or sys.executable, scratch_dir)
        return LoaderUnavailableError(reason, is_absent=is_absent)

    def _problem_with_known_clips(self) -> str | None:
        """Calibrate the loader on the first known clip that it decodes, or return why that fails.

        Only the first picture is judged: a fault further on is a finding, and no broken machine.
        """
        errors: list[str] = []
        for name in _KNOWN_CLIPS[self._settings.kind]:
            clip, client = str(Path(__file__).with_name("known_clips") / name), self.new_client()
            try:
                picture = self._first_picture(client, clip)
            except LoaderFailedError as error:
                failure = client.classify(error, "open")
                if failure.is_shortage:
                    raise LoaderUnavailableError(failure.text, may_pass=True) from None
                errors.append(failure.text)
                if self.process.is_alive and self.spec.device == "cpu":
                    continue  # it may have the other codec
                break
            self._update_info(lacks_h264=bool(errors))
            problem = self._calibrate_on(clip, picture)
            if problem is None:
                self.known_clip = clip
                return None
            errors.append(problem)
            break
        return errors[0]

    def _calibrate_on(self, clip: str, picture: Picture | None) -> str | None:
        """Note how the loader converts pictures, and return what is wrong with this one, if anything."""
        if picture is None:
            return "no picture came back"
        calibration = self._calibrate(clip, picture, Conversion(self.spec.loader.upsampling))
        self.facts = dataclasses.replace(self.facts, calibration=calibration)
        is_users_own = self.spec.loader.library is None  # whose wrong pictures are what is being tested
        return None if calibration.is_right or is_users_own else "the picture was wrong"

    def _first_picture(self, client: LoaderClient, clip: str) -> Picture | None:
        seconds = 2 * self._settings.timeout_seconds + (120 if self.spec.device == "gpu" else 10)
        picture = client.first_picture(clip, seconds, by_sampling=not self.facts.features.reads_by_index)
        with contextlib.suppress(LoaderFailedError):
            client.close_video(lambda: seconds)
        if not self.process.is_alive:  # closing took it down
            self.process.launch()
            self._await_import()
        return picture


def _digest_of_files(paths: list[str]) -> str | None:
    files = sorted(set(map(os.path.realpath, paths)))
    digests = "".join(map(file_digest, files))
    return xxhash.xxh3_128_hexdigest(digests.encode()) if files else None
