"""One image decoder on the files of one folder."""

import os

import msgspec

from vidcheck.checking.fitting import ReferenceFrame
from vidcheck.checking.loader_session import LoaderSession, LoaderUnavailableError
from vidcheck.judging import pixels
from vidcheck.judging.frame_series import FrameFault, Series, fault_findings
from vidcheck.judging.loader_findings import FAILURE_CODES, result_of
from vidcheck.judging.verdicts import is_same_image
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.frame_files import Shape
from vidcheck.results.records import Finding, LoaderResult, Outcome, not_checked
from vidcheck.results.settings import Settings
from vidcheck.workers.loader_process import LoaderFailedError

_MAX_LOST_PROCESSES = 3
_CONVERSION = Conversion("accurate-bilinear")  # the nearest to libjpeg's
_OUTCOMES: dict[str, Outcome] = {
    "hang": "hang",
    "crash": "crash",
    "loader-error": "error",
    "pixels-diverge": "differs",
}


class FrameTrial:
    def __init__(self, session: LoaderSession, settings: Settings) -> None:
        self._session, self._timeout_seconds = session, settings.timeout_seconds
        self._faults: list[FrameFault] = []
        self._checksums: list[int] = []
        self._decoded = self._identical = self._lost = 0
        self._worst_error = 0.0
        self._gave_up: str | None = None

    def compare(
        self, path: str, reference: ReferenceFrame | None, shape: Shape | None, damage: str | None
    ) -> None:
        if self._gave_up or (picture := self._decode(path, damage)) is None:
            return
        self._decoded += 1
        if reference is None or shape is None:
            return
        size, name = (shape[1], shape[0]), os.path.basename(path)
        if picture.shape[:2] != size:
            self._faults.append(FrameFault("pixels-diverge", name, "it gives {1}x{0}".format(*picture.shape)))
            return
        expected = reference.render(_CONVERSION, size).picture
        error, max_error = pixels.errors(expected, picture)
        self._identical += not error
        self._worst_error = max(self._worst_error, error)
        if is_same_image(expected, picture, max_error, lambda: reference.upsampling_gap(_CONVERSION, size)):
            self._checksums.append(pixels.checksum(picture))
        else:
            text = f"its picture is {pixels.psnr_db(error):.1f} dB from the reference's"
            self._faults.append(FrameFault("pixels-diverge", name, text))

    def result(self, findings: list[Finding], numbers: Series) -> LoaderResult:
        """Adds its own to the findings."""
        info, codes = self._session.info, {fault.code for fault in self._faults}
        findings += fault_findings(self._faults, numbers, info.id)
        findings += [not_checked(self._gave_up, loader=info.id)] if self._gave_up else []
        otherwise: Outcome = "unavailable" if self._gave_up else "agrees"
        return msgspec.structs.replace(
            result_of(
                info, next((outcome for code, outcome in _OUTCOMES.items() if code in codes), otherwise)
            ),
            frames_decoded=self._decoded,
            frames_identical=self._identical,
            min_psnr_db=pixels.recorded_psnr_db(self._worst_error),
            pixels_digest=None if self._faults else pixels.digest_of(self._checksums),
        )

    def _decode(self, path: str, damage: str | None) -> Picture | None:
        """A hang or a crash is tried again in a fresh process, with twice the time."""
        for patience in (1, 2):
            try:
                self._session.prepare_for_video(fresh=False, counts=False)
                return self._session.first_picture(path, patience * self._timeout_seconds)
            except LoaderUnavailableError as error:
                self._gave_up = str(error)
                return None
            except LoaderFailedError as error:
                failure = self._session.classify(error, "open", None)
            if failure.how not in ("hang", "crash"):
                break
        if failure.how == "machine":
            self._gave_up = failure.text
            return None
        is_lost = failure.how in ("hang", "crash")
        self._faults.append(
            FrameFault(
                FAILURE_CODES[failure.how], os.path.basename(path), failure.text, damage, is_lost or None
            )
        )
        self._lost += is_lost
        if self._lost == _MAX_LOST_PROCESSES:
            self._gave_up = f"after {self._lost} hangs or crashes, the folder's other frames were not tried"
        return None
