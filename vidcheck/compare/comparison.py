"""One loader's pictures of one video beside the reference: those read in order, then those after seeks."""

import contextlib
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from vidcheck.compare import pixels
from vidcheck.compare.fitting import AppearanceWarning, Fitter, ReferenceFrame
from vidcheck.compare.motion import judge_motion
from vidcheck.compare.probes import Probe
from vidcheck.compare.verdicts import Difference, Fault, InOrder, Judge, closest
from vidcheck.loaders.client import Calibration
from vidcheck.media.conversion import Picture
from vidcheck.media.reference import Video

_HELD_PICTURE_BYTES = 128 << 20
_EXACT_CODECS = ("h264", "hevc", "vp8", "vp9", "av1")


class PictureSink(Protocol):
    """Is shown pictures side by side. `returned` is valid during the call only."""

    def __call__(
        self, stage: str, index: int, expected: Picture, returned: Picture, difference: Difference | None
    ) -> None: ...


@dataclass(frozen=True)
class InOrderVerdict:
    expected: Sequence[int] = ()  # checksums of the reference, converted as the loader converts
    delivered: Sequence[int] = ()
    errors: Mapping[int, float] = field(default_factory=dict)  # mean squared, where the two differ
    faults: Mapping[int, Fault] = field(default_factory=dict)
    unconfirmed: Sequence[int] = ()  # indices too altered to be called right or wrong
    extra_frames: Mapping[int, int | None] = field(default_factory=dict)  # past the end: which frame each is
    conversion: str | None = None
    warnings: Sequence[AppearanceWarning] = ()


class ProbeFault(NamedTuple):
    probe: Probe
    frame_index: int
    fault: Fault


@dataclass(frozen=True)
class SeekVerdict:
    frames: int = 0
    faults: Sequence[ProbeFault] = ()
    # For each index, whether the latest probe of it gave the same picture as the in-order read.
    as_in_order: Mapping[int, bool] = field(default_factory=dict)


@dataclass
class _Suspect:
    """A probed picture that waits for the reference frame to be decoded again."""

    probe: Probe
    index: int
    checksum: int
    picture: Picture
    returned_index: int | None


class Comparison:
    def __init__(
        self, video: Video, usual: Calibration, min_psnr_db: float | None, sink: PictureSink | None
    ) -> None:
        self._video, self._sink, scan = video, sink, video.scan
        self._fitter = Fitter(scan, usual.conversion, usual.is_exact, lambda: video.beat("compare", None))
        self._expected, self._delivered = array("Q"), array("Q")
        self._differences: dict[int, Difference] = {}
        self._signatures: dict[int, pixels.Grid] = {}
        self._read = InOrder(self._expected, self._delivered, self._differences, self._signatures)
        (width, height), is_420 = scan.sizes[0], (scan.bit_depth, scan.chroma) == (8, "4:2:0")
        is_plain = is_420 and width % 16 == height % 2 == 0
        self._judge = Judge(self._read, usual.is_exact, is_plain, scan.codec in _EXACT_CODECS, min_psnr_db)
        self._right_indices: dict[int, list[int]] = {}
        self._suspects: list[_Suspect] = []
        self._probe_faults: list[ProbeFault] = []
        self._as_in_order: dict[int, bool] = {}
        self._frames_probed, self._shown_probe_fault = 0, False

    def add(self, frame: ReferenceFrame | None, picture: Picture | None) -> None:
        """The next of the in-order read. Whichever side ends first gives None from then on."""
        if picture is not None:
            self._delivered.append(pixels.checksum(picture))
        if frame is None:
            return
        index = len(self._expected)
        if picture is None:
            rendering = self._fitter.render(frame)
            self._signatures[index] = rendering.signature
        else:
            rendering, difference = self._fitter.follow(frame, picture, self._delivered[index])
            if difference is not None:
                self._differences[index], self._signatures[index] = difference, rendering.signature
            if self._sink:
                self._sink("order", index, rendering.picture, picture, difference)
        self._expected.append(rendering.checksum)

    def in_order_verdict(self) -> InOrderVerdict:
        tags, faults = self._video.scan.tags, {}
        for index in self._differences:
            self._video.beat("compare", index)
            if fault := self._judge.in_order_fault(index):
                faults[index] = fault
        warnings = self._fitter.looks() if self._delivered else []
        conversion, codes = self._fitter.conversion.describe(tags), {warning.code for warning in warnings}
        if "resized" in codes and (shape := self._fitter.shape):
            conversion += f", resized to {shape[1]}x{shape[0]}"
        is_altered = any(not entry.is_small and i not in faults for i, entry in self._differences.items())
        if is_altered and "tone-mapped" not in codes:
            message = "it changes all of every picture, by no conversion that is known"
            warnings.append(AppearanceWarning("tone-mapped", message, "hdr" if tags.is_hdr else None))
        unconfirmed: list[int] = []
        if not faults:
            faults, unconfirmed = judge_motion(self._read, is_altered or "resized" in codes, self._video.beat)
        self._faults = faults
        for index, checksum in enumerate(self._delivered[: len(self._expected)]):
            if index not in faults:
                self._right_indices.setdefault(checksum, []).append(index)
        extra = range(len(self._expected), len(self._delivered))
        return InOrderVerdict(
            self._expected,
            self._delivered,
            {index: entry.mean_squared_error for index, entry in self._differences.items()},
            faults,
            unconfirmed,
            {index: self._judge.index_of(self._delivered[index], index) for index in extra},
            conversion if self._delivered else None,
            warnings,
        )

    def add_probed(self, probe: Probe, index: int, picture: Picture) -> None:
        if index >= len(self._expected):
            return  # the count is already a finding, and there is nothing to compare with
        self._frames_probed += 1
        checksum = pixels.checksum(picture)
        self._as_in_order[index] = index < len(self._delivered) and checksum == self._delivered[index]
        if self._as_in_order[index] or checksum == self._expected[index]:
            return  # right, or wrong in a way that the in-order read has reported
        returned = None
        if index < len(self._delivered) and index not in self._faults:
            returned = closest(self._right_indices.get(checksum, ()), index)
        if returned is not None and (self._shown_probe_fault or not self._sink):
            self._probe_faults.append(ProbeFault(probe, index, Fault(returned)))
            return
        self._shown_probe_fault |= returned is not None
        self._suspects.append(_Suspect(probe, index, checksum, picture.copy(), returned))
        if len(self._suspects) * picture.nbytes > _HELD_PICTURE_BYTES:
            self._judge_suspects()

    def seek_verdict(self, probes: Sequence[Probe]) -> SeekVerdict:
        self._judge_suspects()
        faults = sorted(self._probe_faults, key=lambda found: (probes.index(found.probe), found.frame_index))
        return SeekVerdict(self._frames_probed, faults, self._as_in_order)

    def _judge_suspects(self) -> None:
        suspects, self._suspects = self._suspects, []
        indices = range(max((suspect.index + 1 for suspect in suspects), default=0))
        with contextlib.closing(self._video.decode().frames) as frames:
            for index, decoded in zip(indices, frames, strict=False):
                for suspect in (suspect for suspect in suspects if suspect.index == index):
                    self._judge_suspect(suspect, ReferenceFrame(decoded, self._video.scan.tags.orientation))

    def _judge_suspect(self, suspect: _Suspect, frame: ReferenceFrame) -> None:
        rendering, difference = self._fitter.measure(frame, suspect.picture, suspect.checksum)
        if difference is None:
            return
        fault: Fault | None
        if suspect.returned_index is not None:
            fault = Fault(suspect.returned_index, psnr_db=pixels.psnr_db(difference.mean_squared_error))
        else:
            fault = self._judge.probe_fault(suspect.index, suspect.checksum, difference, rendering.signature)
        if fault is not None:
            self._probe_faults.append(ProbeFault(suspect.probe, suspect.index, fault))
            if self._sink:
                self._sink("probe", suspect.index, rendering.picture, suspect.picture, difference)
