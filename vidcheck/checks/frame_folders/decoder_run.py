"""One image decoder on the files of one folder."""

import os

import numpy as np
from msgspec.structs import replace

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.checks.frame_folders.series import FrameFault, Series, fault_findings
from vidcheck.loaders.failures import FAILURE_CODES, Failure, LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.frame_files import ImageShape
from vidcheck.results.records import Finding, LoaderResult, Outcome, not_checked, result_of
from vidcheck.results.settings import Settings
from vidcheck.system.process import try_twice

_MAX_LOST_PROCESSES = 3
_OUTCOMES: dict[str, Outcome] = {
    "hang": "hang",
    "crash": "crash",
    "loader-error": "error",
    "pixels-diverge": "differs",
}

_CONVERSION = Conversion("accurate-bilinear")  # the nearest to libjpeg's


class DecoderRun:
    def __init__(self, supervisor: LoaderSupervisor, settings: Settings) -> None:
        self._supervisor, self._timeout_seconds = supervisor, settings.timeout_seconds
        self._faults: list[FrameFault] = []
        self._checksums: list[int] = []
        self._decoded = self._identical = self._lost = 0
        self._worst_error = 0.0
        self._stop_reason: str | None = None

    def compare(
        self, path: str, reference: ReferenceFrame | None, shape: ImageShape | None, damage: str | None
    ) -> None:
        if self._stop_reason:
            return
        picture = self._decode(path, damage)
        if picture is None:
            return
        self._decoded += 1
        if reference is None or shape is None:
            return
        size, name = (shape[1], shape[0]), os.path.basename(path)
        if picture.shape[:2] != size:
            self._faults.append(FrameFault("pixels-diverge", name, "it gives {1}x{0}".format(*picture.shape)))
            return
        error, max_error = pixels.errors(reference.render(_CONVERSION)[0], picture)
        if error == 0:
            self._identical += 1
        self._worst_error = max(self._worst_error, error)
        if _is_same_image(reference, picture, max_error):
            self._checksums.append(pixels.checksum(picture))
        else:
            text = f"its picture is {pixels.psnr_db(error):.1f} dB from the reference's"
            self._faults.append(FrameFault("pixels-diverge", name, text))

    def findings(self, numbers: Series) -> list[Finding]:
        loader_id = self._supervisor.facts.info.id
        findings = list(fault_findings(self._faults, numbers, loader_id))
        if self._stop_reason:
            findings.append(not_checked(self._stop_reason, loader=loader_id))
        return findings

    def result(self) -> LoaderResult:
        info, codes = self._supervisor.facts.info, {fault.code for fault in self._faults}
        otherwise: Outcome = "unavailable" if self._stop_reason else "agrees"
        outcome = next((outcome for code, outcome in _OUTCOMES.items() if code in codes), otherwise)
        return replace(
            result_of(info, outcome),
            frames_decoded=self._decoded,
            frames_identical=self._identical,
            min_psnr_db=pixels.recorded_psnr_db(self._worst_error),
            pixels_digest=None if self._faults else pixels.digest_of(self._checksums),
        )

    def _try_decoding(self, path: str, timeout_factor: int) -> Picture | Failure | None:
        client = self._supervisor.new_client()
        try:
            self._supervisor.prepare(counts=False)
            return client.first_picture(path, timeout_factor * self._timeout_seconds)
        except LoaderUnavailableError as error:
            return Failure(how="machine", stage="open", text=str(error))
        except LoaderFailedError as error:
            return client.classify(error, "open")

    def _decode(self, path: str, damage: str | None) -> Picture | None:
        """Return the decoder's picture, or note why it gave none. A hang or crash gets a second try."""
        answer = try_twice(lambda factor: self._try_decoding(path, factor), _is_hang_or_crash).last
        if isinstance(answer, Failure):
            self._note_failure(answer, os.path.basename(path), damage)
            return None
        return answer

    def _note_failure(self, failure: Failure, name: str, damage: str | None) -> None:
        if failure.how == "machine":
            self._stop_reason = failure.text
            return
        fault = FrameFault(FAILURE_CODES[failure.how], name, failure.text, damage)
        if not _is_hang_or_crash(failure):
            self._faults.append(fault)
            return
        self._faults.append(fault._replace(repeats=True))
        self._lost += 1
        if self._lost == _MAX_LOST_PROCESSES:
            self._stop_reason = (
                f"after {self._lost} hangs or crashes, the folder's other frames were not tried"
            )


def _is_hang_or_crash(answer: Picture | Failure | None) -> bool:
    return isinstance(answer, Failure) and answer.how in ("hang", "crash")


def _is_same_image(reference: ReferenceFrame, decoded: Picture, max_error: int) -> bool:
    """Return whether a decoded PNG or JPEG is the reference's picture."""
    if max_error <= tolerances.ONE_LEVEL.reach:
        return True
    expected = reference.render(_CONVERSION)[0]
    gaps = pixels.block_errors(reference.render(Conversion("nearest"))[0], expected)
    # An edge's chroma reaches into the blocks beside it.
    gaps = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 1, mode="edge"), (3, 3)).max(axis=(2, 3))
    excess = pixels.block_errors(expected, decoded) - tolerances.IMAGE_UPSAMPLING_GAPS * gaps
    return bool(excess.max() <= tolerances.IMAGE_BLOCK_LEVELS)
