"""One loader reading one video: in order beside the reference, then out of order."""

import contextlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from vidcheck.checking.fitting import Fitter, ReferenceFrame
from vidcheck.checking.loader_session import LoaderSession
from vidcheck.judging import pixels
from vidcheck.judging.motion import judge_motion
from vidcheck.judging.observation import Look, Observation, ProbeFault
from vidcheck.judging.probes import Probe
from vidcheck.judging.verdicts import Difference, Fault, InOrder, Judge, closest
from vidcheck.media.conversion import Picture
from vidcheck.media.opening import Beat
from vidcheck.media.reference import ReferenceFacts, decode_reference
from vidcheck.media.scan import Scan
from vidcheck.results.settings import Settings
from vidcheck.workers.loader_process import Allowance, LoaderFailedError

# A call may take this many times what the reference needs for the frames that it may have to pass.
_PACE_MULTIPLE = 10
_HELD_PICTURE_BYTES = 128 << 20
_MAX_FAILED_PROBES = 3
_EXACT_CODECS = ("h264", "hevc", "vp8", "vp9", "av1")


class PictureSink(Protocol):
    """Is shown pictures side by side. `returned` is valid during the call only."""

    def __call__(
        self, stage: str, index: int, expected: Picture, returned: Picture, difference: Difference | None
    ) -> None: ...


@dataclass(frozen=True)
class Video:
    """What the trials of one reference decode share."""

    path: str
    scan: Scan
    settings: Settings
    beat: Beat
    reference: ReferenceFacts = field(default_factory=ReferenceFacts)


@dataclass
class _Suspect:
    """A probed picture that waits for the reference frame to be decoded again."""

    probe: Probe
    index: int
    checksum: int
    picture: Picture
    returned_index: int | None


class Trial:
    def __init__(
        self, session: LoaderSession, video: Video, sink: PictureSink | None, patience: float, padded: bool
    ) -> None:
        self.session = session
        self._process = session.process
        self._video = video
        self._sink = sink
        self._patience = patience
        self._padded = padded
        self._fitter = Fitter(
            video.scan, session.conversion, session.is_exact, lambda: video.beat("compare", None)
        )
        self._expected, self._delivered = array("Q"), array("Q")
        self._differences: dict[int, Difference] = {}
        self._signatures: dict[int, pixels.Grid] = {}
        self._is_reading = False
        self._suspects: list[_Suspect] = []
        self._shown_probe_fault = False
        self.seen = Observation(InOrder(self._expected, self._delivered, self._differences, self._signatures))
        self._process.request("open", path=video.path, asks_length=True)

    def begin(self) -> None:
        """Wait for the video to open, and let the loader start on its frames."""
        packets = len(self._video.scan.packets)
        with self._recording_failure("open"):
            self.seen.frames_declared = self._process.reply(self._allowance(packets))["frames_declared"]
            self.seen.opened = self._is_reading = True
            # A loader that never stops is cut off well past anything that the file could hold.
            self._process.request("read_in_order", limit=4 * packets + 256, padded=self._padded)

    def compare_next(self, frame: ReferenceFrame) -> None:
        if not self.seen.opened:
            return
        index = len(self._expected)
        picture = self._next_in_order()
        if picture is None:
            rendering = self._fitter.render(frame)
            self._signatures[index] = rendering.signature
        else:
            rendering, difference = self._fitter.follow(frame, picture, self._delivered[index])
            if difference is not None:
                self._differences[index] = difference
                self._signatures[index] = rendering.signature
            if self._sink:
                self._sink("order", index, rendering.picture, picture, difference)
        self._expected.append(rendering.checksum)

    def finish_reading(self) -> None:
        while self._next_in_order() is not None:
            pass
        self._close()
        scan = self._video.scan
        is_plain = (
            scan.bit_depth == 8
            and scan.chroma == "4:2:0"
            and scan.sizes[0][0] % 16 == scan.sizes[0][1] % 2 == 0
        )
        self._judge = Judge(
            self.seen.read,
            self.session.is_exact,
            is_plain,
            scan.codec in _EXACT_CODECS,
            self._video.settings.min_psnr_db,
        )
        for index in self._differences:
            self._video.beat("compare", index)
            if fault := self._judge.in_order_fault(index):
                self.seen.faults[index] = fault
        for index in range(len(self._expected), len(self._delivered)):
            self.seen.extra_frames[index] = self._judge.index_of(self._delivered[index], index)
        self._describe_pictures()
        if not self.seen.faults:
            judge_motion(self.seen, lambda index: self._video.beat("compare", index))

    def probe(self, probes: Sequence[Probe]) -> None:
        """On a newly opened video, as a training sample would be."""
        self._right_indices: dict[int, list[int]] = {}
        for index, checksum in enumerate(self._delivered[: len(self._expected)]):
            if index not in self.seen.faults:
                self._right_indices.setdefault(checksum, []).append(index)
        failures_before = len(self.seen.failures)
        while len(self.seen.probes) < len(probes) and self._process.alive:
            if len(self.seen.failures) - failures_before >= _MAX_FAILED_PROBES:
                break
            self._read_probes(probes[len(self.seen.probes) :])
            self._close()
        self._judge_suspects()

    def _next_in_order(self) -> Picture | None:
        if not self._is_reading:
            return None
        index = len(self._delivered)
        keyframes = self._video.reference.keyframe_indices
        if not index or self.session.features["rewinds"]:
            frames_to_pass = len(self._video.scan.packets)
        else:  # DALI's legacy reader goes back to a keyframe for each clip
            frames_to_pass = (
                index - (keyframes[-2] if len(keyframes) > 1 else 0) + self._video.settings.sequence_length
            )
        self._is_reading = False
        with self._recording_failure("order", lambda: index):
            picture = self._process.next_picture(self._allowance(frames_to_pass))
            if picture is None:
                self.seen.reached_end = self._padded
            else:
                self._is_reading = True
                self._delivered.append(pixels.checksum(picture))
            return picture
        return None

    def _read_probes(self, probes: Sequence[Probe]) -> None:
        """Until the first failure."""
        # A seek can rewind to the start, and some loaders read the file through to build their index.
        allowance = self._allowance(len(self._video.scan.packets))
        self.seen.probes.append(probe := probes[0])
        index = probe.indices[0]
        with self._recording_failure("probe", lambda: index, lambda: probe.setting):
            self._process.call("open", allowance, path=self._video.path)
            self._process.request("read_probes", probes=[probe.indices for probe in probes])
            for number, probe in enumerate(probes):
                if number:
                    self.seen.probes.append(probe)
                index, received = probe.indices[0], 0
                for received, picture in enumerate(self._process.pictures(allowance), 1):
                    if received <= len(probe.indices):
                        self._examine(probe, index, picture)
                        index = probe.indices[min(received, len(probe.indices) - 1)]
                if received != len(probe.indices):
                    self._record_miscount(probe, index, received)
            self._process.reply(allowance)

    def _record_miscount(self, probe: Probe, index: int, received: int) -> None:
        text = f"asked for {len(probe.indices)} frames ({probe}), it returned "
        error = LoaderFailedError(
            "error", text + (str(received) if received < len(probe.indices) else "more")
        )
        self.seen.failures.append(
            replace(self.session.classify(error, "probe", index), setting=probe.setting)
        )

    def _examine(self, probe: Probe, index: int, picture: Picture) -> None:
        if index >= len(self._expected):
            return  # the count is already a finding, and there is nothing to compare with
        self.seen.frames_probed += 1
        checksum = pixels.checksum(picture)
        is_as_in_order = index < len(self._delivered) and checksum == self._delivered[index]
        self.seen.probed_as_in_order[index] = is_as_in_order
        if is_as_in_order or checksum == self._expected[index]:
            return  # right, or wrong in a way that the in-order read has reported
        returned = None
        if index < len(self._delivered) and index not in self.seen.faults:
            returned = closest(self._right_indices.get(checksum, ()), index)
        if returned is not None and (self._shown_probe_fault or not self._sink):
            self.seen.probe_faults.append(ProbeFault(probe, index, Fault(returned)))
            return
        self._shown_probe_fault |= returned is not None
        self._suspects.append(_Suspect(probe, index, checksum, picture.copy(), returned))
        if len(self._suspects) * picture.nbytes > _HELD_PICTURE_BYTES:
            self._judge_suspects()

    def _judge_suspects(self) -> None:
        suspects, self._suspects = self._suspects, []
        if not suspects:
            return
        video, last_index = self._video, max(suspect.index for suspect in suspects)
        with contextlib.closing(
            decode_reference(video.path, video.scan, ReferenceFacts(), video.beat)
        ) as frames:
            for index, decoded in zip(range(last_index + 1), frames, strict=False):
                for suspect in (suspect for suspect in suspects if suspect.index == index):
                    self._judge_suspect(suspect, ReferenceFrame(decoded, video.scan.tags.orientation))
        order = {probe: number for number, probe in reversed(list(enumerate(self.seen.probes)))}
        self.seen.probe_faults.sort(key=lambda found: (order[found.probe], found.index))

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
            self.seen.probe_faults.append(ProbeFault(suspect.probe, suspect.index, fault))
            if self._sink:
                self._sink("probe", suspect.index, rendering.picture, suspect.picture, difference)

    def _describe_pictures(self) -> None:
        if not self._delivered:
            return
        self.seen.conversion = self._fitter.conversion.describe(self._video.scan.tags)
        self.seen.looks = self._fitter.looks()
        if self.seen.is_resized and (shape := self._fitter.shape):
            self.seen.conversion += f", resized to {shape[1]}x{shape[0]}"
        if self.seen.is_altered and all(look.code != "tone-mapped" for look in self.seen.looks):
            message = "it changes all of every picture, by no conversion that is known"
            self.seen.looks.append(
                Look("tone-mapped", message, "hdr" if self._video.scan.tags.is_hdr else None)
            )

    def _close(self) -> None:
        if self._process.alive:
            with self._recording_failure("close"):
                self._process.call("close", self._allowance(self._video.settings.sequence_length))

    def _allowance(self, frames_to_pass: int) -> Allowance:
        video = self._video
        return lambda: (
            self._patience
            * (
                video.settings.timeout_seconds
                + _PACE_MULTIPLE * frames_to_pass * video.reference.seconds_per_frame
            )
        )

    @contextlib.contextmanager
    def _recording_failure(
        self,
        stage: str,
        index: Callable[[], int | None] = lambda: None,
        setting: Callable[[], str | None] = lambda: None,
    ) -> Iterator[None]:
        try:
            yield
        except LoaderFailedError as error:
            self.seen.failures.append(
                replace(self.session.classify(error, stage, index()), setting=setting())
            )
