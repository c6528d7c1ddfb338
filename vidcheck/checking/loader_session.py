"""One loader's long-lived process: started, proved on a known-good clip, and replaced when lost."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import msgspec

from vidcheck.checking.failures import classify, reason_of
from vidcheck.checking.fitting import Fitter, ReferenceFrame
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.judging import pixels
from vidcheck.judging.diagnoses import import_failure, in_one_line
from vidcheck.judging.observation import Failure
from vidcheck.loaders.registry import ADAPTERS
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.opening import file_digest
from vidcheck.media.reference import ReferenceFacts, decode_reference
from vidcheck.media.scan import scan_video
from vidcheck.results.settings import LoaderInfo, Settings
from vidcheck.workers.environments import isolated_variables
from vidcheck.workers.interpreters import active_python
from vidcheck.workers.loader_process import LoaderFailedError, LoaderProcess
from vidcheck.workers.pulse import Pulse
from vidcheck.workers.specs import LoaderSpec

_KNOWN_CLIPS = [Path(__file__).with_name("known_clips") / name for name in ("h264.mp4", "vp9.mp4")]
_KNOWN_IMAGE = Path(__file__).with_name("known_clips") / "frame.png"

_IMPORT_SECONDS = 300  # torch on a cold network file system
_VIDEOS_PER_PROCESS = 1000  # libraries leak, and DALI keeps every index that it has built


class LoaderUnavailableError(Exception):
    def __init__(self, reason: str, *, is_absent: bool = False) -> None:
        super().__init__(reason)
        self.is_absent = is_absent


class LoaderSession:
    process: LoaderProcess

    def __init__(
        self, spec: LoaderSpec, settings: Settings, gpu_index: int, scratch_dir: str, pulse: Pulse
    ) -> None:
        self.spec = spec
        self._settings = settings
        self._gpu_index = gpu_index
        self._scratch_dir = scratch_dir
        self._pulse = pulse
        self._videos_read = 0
        self._is_proved = False
        self.info = LoaderInfo(
            id=spec.id,
            name=spec.name,
            python=None if spec.environment else spec.python,
            unavailable=spec.unavailable,
        )
        self.features: dict[str, Any] = {}
        self.conversion = Conversion()
        self.is_exact = False

    def launch(self) -> None:
        """Start the process without waiting, so that several loaders import at once."""
        self.close()
        self._videos_read = 0
        variables = isolated_variables() if self.spec.version_to_install else None
        self.process = LoaderProcess(self.spec.python, variables, self._pulse)
        self.process.request(
            "start",
            name=self.spec.target,
            options=self._settings.loader_options,
            device=self.spec.device,
            gpu_index=self._gpu_index,
            sequence_length=self._settings.sequence_length,
            scratch_dir=self._scratch_dir,
        )

    def prove(self) -> None:
        """Wait for a launched process and try it. Raises LoaderUnavailableError."""
        try:
            self._await_import()
            self._read_known_clip()
        except BaseException:
            self.close()
            raise
        self._is_proved = True

    def prepare_for_video(self, fresh: bool, counts: bool = True) -> None:
        """Raises LoaderUnavailableError. `counts` brings the process nearer to its replacement."""
        if self.info.unavailable:
            raise LoaderUnavailableError(self.info.unavailable)
        if fresh or not self._is_proved or not self.process.alive or self._videos_read >= _VIDEOS_PER_PROCESS:
            try:
                self.launch()
                self.prove()
            except (LoaderFailedError, CannotCheckError) as error:
                raise LoaderUnavailableError(getattr(error, "text", str(error))) from None
        self._videos_read += counts
        self.process.take_chatter()
        self.process.longest_wait_seconds = 0.0

    def first_picture(self, path: str, allowance_seconds: float) -> Picture | None:
        """Raises LoaderFailedError."""
        self.process.call("open", lambda: allowance_seconds, path=path)
        self.process.request("read_in_order", limit=1, padded=True)
        pictures = [picture.copy() for picture in self.process.pictures(lambda: allowance_seconds)]
        return pictures[0] if pictures else None

    def classify(self, error: LoaderFailedError, stage: str, index: int | None) -> Failure:
        return classify(error, stage, index, self.features["unsupported_texts"], self._scratch_dir)

    def close(self) -> None:
        self._is_proved = False
        if hasattr(self, "process"):
            self.process.close()

    def _await_import(self) -> None:
        try:
            self.features = self.process.reply(lambda: max(_IMPORT_SECONDS, self._settings.timeout_seconds))
        except LoaderFailedError as error:
            if error.kind == "bad-option":
                raise UsageError(f"{self.spec.id}: {error.text}") from None
            printed = error.chatter.strip().splitlines()[-1:] if error.how == "crash" else []
            reason = reason_of("; ".join([error.text, *printed]), self._scratch_dir)
            is_absent = error.kind == "not-installed"
            if builtin := ADAPTERS.get(self.spec.target):
                python, text = (
                    self.spec.python or (is_absent and active_python()) or sys.executable,
                    f"{reason}\n{error.text}\n{error.chatter}",
                )
                reason = in_one_line(
                    import_failure(builtin.library, builtin.distribution, python, text, is_absent)
                )
            raise LoaderUnavailableError(reason, is_absent=is_absent) from None
        source = self.features["source_file"]
        self.info = msgspec.structs.replace(
            self.info,
            version=self.features["version"],
            device=self.spec.device,
            source_digest=source and file_digest(source, self._pulse.beat),
        )

    def _read_known_clip(self) -> None:
        """Only the first picture is judged: a fault further on is a finding, not a broken machine."""
        problems = []
        for clip in map(str, [_KNOWN_IMAGE] if self._settings.frame_folders else _KNOWN_CLIPS):
            try:
                picture = self._known_picture(clip)
            except LoaderFailedError as error:
                if error.kind == "bad-option":
                    raise UsageError(f"{self.spec.id}: {error.text}") from None
                failure = self.classify(error, "open", None)
                problems.append(failure.text)
                if self.process.alive and self.spec.device == "cpu":
                    continue  # it may have the other codec
                break
            self.info = msgspec.structs.replace(self.info, lacks_h264=bool(problems))
            if picture is not None and self._fit(clip, picture):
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
            self.process.call("close", lambda: seconds)
        if not self.process.alive:
            self.launch()
            self._await_import()
        return picture

    def _fit(self, clip: str, picture: Picture) -> bool:
        """Learn the loader's usual conversion. False if a built-in loader's picture is wrong."""
        scan = scan_video(clip, self._pulse.beat)
        with contextlib.closing(decode_reference(clip, scan, ReferenceFacts(), self._pulse.beat)) as frames:
            frame = ReferenceFrame(next(frames), scan.tags.orientation)
        fitter = Fitter(scan, Conversion(), True, lambda: self._pulse.beat("compare"))
        _, difference = fitter.follow(frame, picture, pixels.checksum(picture))
        self.conversion, self.is_exact = fitter.conversion, difference is None
        return difference is None or difference.is_small or self.spec.target not in ADAPTERS
