"""Read a video from start to end through its loaders, beside one decode of the reference."""

import bisect
import contextlib
import itertools
from collections.abc import Iterator, Sequence

from vidcheck.compare.comparison import Comparison
from vidcheck.compare.fitting import ReferenceFrame
from vidcheck.errors import BadFileError
from vidcheck.loaders.client import LoaderClient, LoaderUnavailableError
from vidcheck.loaders.failures import Failure, LoaderFailedError
from vidcheck.media.conversion import Picture
from vidcheck.media.reference import ReferenceFacts
from vidcheck.video.loader_run import LoaderRun, Reading, close_video
from vidcheck.video.read_ahead import read_ahead

# Decoded before any loader is waited for, so that its first deadline rests on a known pace.
_PACE_FRAMES = 4


def read_in_order(
    reading: Reading, clients: Sequence[LoaderClient]
) -> tuple[ReferenceFacts, list[LoaderRun]]:
    """Raises BadFileError if no frame decodes."""
    decode = reading.video.decode()
    first_frames = list(itertools.islice(decode.frames, _PACE_FRAMES))
    if not first_frames:
        reason = next(iter(decode.facts.damage.values()), "the decoder gives no picture")
        raise BadFileError("unreadable", f"not one frame decodes: {reason}")
    readers = [_Reader(client, reading, decode.facts) for client in clients]
    for reader in readers:
        reader.begin()

    def render(frame: ReferenceFrame) -> None:
        for reader in readers:
            reader.prepare(frame)

    video = reading.video
    frames = (
        ReferenceFrame(one, video.scan.tags.orientation)
        for one in itertools.chain(first_frames, decode.frames)
    )
    with contextlib.closing(read_ahead(frames, reading.has_spare_core, render, video.beat)) as ahead:
        for index, frame in enumerate(ahead):
            reading.show_step("reading in order, {} frames", index, len(video.scan.packets))
            for reader in readers:
                reader.compare_next(frame)
    return decode.facts, [reader.finish() for reader in readers]


class _Reader:
    """One loader's side. It works ahead in its own process while the others are compared."""

    def __init__(self, client: LoaderClient, reading: Reading, reference: ReferenceFacts) -> None:
        self._client, self._reading, self._reference = client, reading, reference
        self._packets = len(reading.video.scan.packets)
        self._comparison: Comparison | None = None
        self._pictures: Iterator[Picture] = iter(())
        self._failures: list[Failure] = []
        self._frames_declared: int | None = None
        self._frames_delivered, self._unavailable = 0, None
        self._was_fresh = False
        try:
            frame_pixels = max(width * height for width, height in reading.video.scan.sizes)
            client.prepare(fresh=reading.fresh, frame_pixels=frame_pixels)
            self._was_fresh = client.items_read == 1
            client.begin_opening(reading.video.path)
        except LoaderUnavailableError as error:
            self._unavailable = str(error)

    def begin(self) -> None:
        if self._unavailable:
            return
        client, reading = self._client, self._reading
        try:
            self._frames_declared = client.frames_declared(self._allowed_seconds)
        except LoaderFailedError as error:
            self._failures.append(client.classify(error, "open"))
            return
        self._comparison = Comparison(
            reading.video, client.calibration, reading.new_sink(client), reading.explanation
        )
        # A loader that never stops is cut off well past anything that the file could hold.
        self._pictures = client.read_in_order(4 * self._packets + 256, self._allowed_seconds, reading.padded)

    def prepare(self, frame: ReferenceFrame) -> None:
        if self._comparison:
            self._comparison.prepare(frame)

    def compare_next(self, frame: ReferenceFrame) -> None:
        if self._comparison:
            self._comparison.add(frame, self._next_picture())

    def finish(self) -> LoaderRun:
        parts = self._client, self._reading, self._reference
        if self._comparison is None:
            closing = [] if self._unavailable else close_video(*parts)
            return LoaderRun(
                *parts, self._unavailable, failures=(*self._failures, *closing), was_fresh=self._was_fresh
            )
        while (picture := self._next_picture()) is not None:
            self._comparison.add(None, picture)
        return LoaderRun(
            *parts,
            comparison=self._comparison,
            was_fresh=self._was_fresh,
            cpu_fallback=self._client.cpu_fallback,
            frames_declared=self._frames_declared,
            reached_end=self._reading.padded and not self._failures,
            failures=(*self._failures, *close_video(*parts)),
            in_order=self._comparison.verdict(self._reading.settings.min_psnr_db),
        )

    def _next_picture(self) -> Picture | None:
        try:
            picture = next(self._pictures, None)
        except LoaderFailedError as error:
            self._failures.append(self._client.classify(error, "order", self._frames_delivered))
            return None
        self._frames_delivered += picture is not None
        return picture

    def _allowed_seconds(self) -> float:
        frames_to_pass = self._packets
        if self._frames_delivered and not self._client.spec.loader.rewinds:
            # DALI's legacy reader goes back to a keyframe for each clip.
            keyframes = self._reference.keyframe_indices
            passed = bisect.bisect_right(keyframes, self._frames_delivered)
            keyframe = keyframes[passed - 2] if passed > 1 else 0
            frames_to_pass = self._frames_delivered - keyframe + self._reading.settings.sequence_length
        return self._reading.allowed_seconds(frames_to_pass, self._reference)
