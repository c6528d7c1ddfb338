"""Read a video from start to end through its loaders, beside one decode of the reference."""

import bisect
import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vidcheck.compare.comparison import Comparison, PictureSink
from vidcheck.compare.fitting import ReferenceFrame
from vidcheck.errors import BadFileError
from vidcheck.loaders.client import LoaderClient
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.loaders.failures import Failure, LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.machine.heartbeat import ShowStep
from vidcheck.media.conversion import Picture
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.results.settings import Settings
from vidcheck.video.loader_run import LoaderRun, ReadOptions, allowed_seconds
from vidcheck.video.read_ahead import read_ahead

NewSink = Callable[[LoaderFacts], PictureSink | None]

# Decoded before any loader is waited for, so that its first deadline rests on a known pace.
_PACE_FRAMES = 4


class InOrderRead(NamedTuple):
    run: LoaderRun  # as yet without probes
    client: LoaderClient  # with which to go on


class InOrderReads(NamedTuple):
    reference: ReferenceFacts
    by_loader: list[InOrderRead]


@dataclass(frozen=True)
class InOrderReader:
    settings: Settings
    new_sink: NewSink
    show_step: ShowStep
    has_spare_core: Callable[[], bool]

    def read_through(self, supervisor: LoaderSupervisor, video: Video, options: ReadOptions) -> InOrderRead:
        """Read a video through one loader. Raises BadFileError if no frame of the reference decodes."""
        return self.read_through_all([supervisor], video, options).by_loader[0]

    def read_through_all(
        self, supervisors: Sequence[LoaderSupervisor], video: Video, options: ReadOptions
    ) -> InOrderReads:
        """Read a video through several loaders at once. Raises BadFileError as `read_through` does."""
        decode = video.decode()
        first_frames = list(itertools.islice(decode.frames, _PACE_FRAMES))
        if not first_frames:
            reason = next(iter(decode.facts.damage.values()), "the decoder gives no picture")
            raise BadFileError("unreadable", f"not one frame decodes: {reason}")
        sides = [_LoaderSide(one, video, self.settings, options, decode.facts) for one in supervisors]
        for side in sides:
            side.begin(self.new_sink)

        def convert_ahead(frame: ReferenceFrame) -> None:
            for side in sides:
                side.convert_ahead(frame)

        decoded = itertools.chain(first_frames, decode.frames)
        frames = (ReferenceFrame(frame, video.scan.tags.orientation) for frame in decoded)
        with contextlib.closing(read_ahead(frames, self.has_spare_core, convert_ahead, video.beat)) as ahead:
            for index, frame in enumerate(ahead):
                self.show_step("reading in order, {} frames", index, len(video.scan.packets))
                for side in sides:
                    side.compare_next(frame)
        return InOrderReads(decode.facts, [side.finish() for side in sides])


def close_video(client: LoaderClient, run: LoaderRun, has_hung: bool = False) -> list[Failure]:
    """Have the loader close the video, and return the failure of that call, if it fails."""
    try:
        client.close_video(lambda: allowed_seconds(run, run.settings.sequence_length, has_hung))
    except LoaderFailedError as error:
        return [client.classify(error, "close")]
    return []


class _LoaderSide:
    """One loader's part in a read. It works ahead in its own process while the others are compared."""

    def __init__(
        self,
        supervisor: LoaderSupervisor,
        video: Video,
        settings: Settings,
        options: ReadOptions,
        reference: ReferenceFacts,
    ) -> None:
        self._client = supervisor.new_client(max(width * height for width, height in video.scan.sizes))
        self._packets = len(video.scan.packets)
        self._comparison: Comparison | None = None
        self._pictures: Iterator[Picture] = iter(())
        self._failures: list[Failure] = []
        self._frames_declared: int | None = None
        self._frames_delivered = 0
        unavailable = None
        try:
            supervisor.prepare(fresh=options.fresh)
            self._client.begin_opening(video.path)
        except LoaderUnavailableError as error:
            unavailable = str(error)
        self._run = LoaderRun(
            loader=supervisor.facts,
            video=video,
            settings=settings,
            options=options,
            reference=reference,
            unavailable=unavailable,
            was_fresh=unavailable is None and supervisor.process.videos_read == 1,
        )

    def begin(self, new_sink: NewSink) -> None:
        """Wait until the loader has opened the video, and ask it for all pictures."""
        run = self._run
        if run.unavailable:
            return
        try:
            self._frames_declared = self._client.frames_declared(self._allowed_seconds)
        except LoaderFailedError as error:
            self._failures.append(self._client.classify(error, "open"))
            return
        self._comparison = Comparison(run.video, run.loader, new_sink(run.loader), run.options.explanation)
        # A loader that never stops is cut off well past anything that the file could hold.
        limit = 4 * self._packets + 256
        self._pictures = self._client.read_in_order(limit, self._allowed_seconds, run.options.padded)

    def convert_ahead(self, frame: ReferenceFrame) -> None:
        if self._comparison:
            self._comparison.prepare(frame)

    def compare_next(self, frame: ReferenceFrame) -> None:
        if self._comparison:
            self._comparison.add(frame, self._next_picture())

    def finish(self) -> InOrderRead:
        """Take the pictures that the loader gives past the reference's last, and close the video."""
        run, client = self._run, self._client
        if run.unavailable:
            return InOrderRead(run, client)
        if self._comparison is None:
            return InOrderRead(replace(run, failures=(*self._failures, *close_video(client, run))), client)
        while (picture := self._next_picture()) is not None:
            self._comparison.add(None, picture)
        run = replace(
            run,
            comparison=self._comparison,
            cpu_fallback=client.cpu_fallback,
            frames_declared=self._frames_declared,
            reached_end=run.options.padded and not self._failures,
            failures=(*self._failures, *close_video(client, run)),
            in_order=self._comparison.verdict(run.settings.min_psnr_db),
        )
        return InOrderRead(run, client)

    def _next_picture(self) -> Picture | None:
        try:
            picture = next(self._pictures, None)
        except LoaderFailedError as error:
            self._failures.append(self._client.classify(error, "order", self._frames_delivered))
            return None
        if picture is not None:
            self._frames_delivered += 1
        return picture

    def _allowed_seconds(self) -> float:
        run, frames_to_pass = self._run, self._packets
        if self._frames_delivered and not run.loader.spec.loader.rewinds:
            # DALI's legacy reader goes back to a keyframe for each clip.
            keyframes = run.reference.keyframe_indices
            passed = bisect.bisect_right(keyframes, self._frames_delivered)
            keyframe = keyframes[passed - 2] if passed > 1 else 0
            frames_to_pass = self._frames_delivered - keyframe + run.settings.sequence_length
        return allowed_seconds(run, frames_to_pass)
