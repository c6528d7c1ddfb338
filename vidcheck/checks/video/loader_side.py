"""One loader's part in a read that goes beside the reference: of every frame, or of a sample."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from vidcheck.checks.compare.comparison import Comparison, PictureSink
from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.checks.compare.pixels import checksum
from vidcheck.checks.video.loader_run import LoaderRun, ReadOptions, allowed_seconds, set_up_seconds
from vidcheck.loaders.client import LoaderClient
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.loaders.failures import Failure, LoaderFailedError, LoaderUnavailableError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import Picture
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.results.settings import Settings

NewSink = Callable[[LoaderFacts], PictureSink | None]


class InOrderRead(NamedTuple):
    """A finished in-order read, with the live parts that are needed to read again or to probe."""

    run: LoaderRun  # as yet without probes
    client: LoaderClient
    comparison: Comparison | None = None  # None unless the video opened


def close_video(client: LoaderClient, run: LoaderRun, has_hung: bool = False) -> list[Failure]:
    """Have the loader close the video, and return the failure of that call, if it fails."""
    try:
        client.close_video(lambda: allowed_seconds(run, run.settings.sequence_length, has_hung))
    except LoaderFailedError as error:
        return [client.classify(error, "close")]
    return []


class LoaderSide:
    """One loader's part in a read. It works ahead in its own process while the others are compared."""

    def __init__(
        self,
        supervisor: LoaderSupervisor,
        video: Video,
        settings: Settings,
        options: ReadOptions,
        reference: ReferenceFacts,
    ) -> None:
        frame_pixels = max(width * height for width, height in video.scan.sizes)
        self._client = supervisor.new_client(frame_pixels, set_up_seconds(video.scan), options.loader_options)
        self._video = video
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
            path=video.path,
            scan=video.scan,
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
        self._comparison = Comparison(self._video, run.loader, new_sink(run.loader), run.options.explanation)
        self._request_pictures()

    def _request_pictures(self) -> None:
        # A loader that never stops is cut off well past anything that the file could hold.
        limit = 4 * self._packets + 256
        self._pictures = self._client.read_in_order(limit, self._allowed_seconds, self._run.options.padded)

    def _take_remaining_pictures(self, comparison: Comparison) -> None:
        while (picture := self._next_picture()) is not None:
            comparison.add(None, picture)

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
        self._take_remaining_pictures(self._comparison)
        gave_nothing = not self._frames_delivered and not self._failures
        if gave_nothing and (refusal := client.silent_refusal(run.options.stage)):
            self._failures.append(refusal)
        run = replace(
            self._run,
            read_seconds=client.own_seconds,
            cpu_fallback=client.cpu_fallback,
            frames_declared=self._frames_declared,
            reached_end=run.options.padded and not self._failures,
            failures=(*self._failures, *close_video(client, run)),
            in_order=self._comparison.finish(run.settings.min_psnr_db),
        )
        return InOrderRead(run, client, self._comparison)

    def _next_picture(self) -> Picture | None:
        try:
            picture = next(self._pictures, None)
        except LoaderFailedError as error:
            self._failures.append(
                self._client.classify(error, self._run.options.stage, self._frames_delivered)
            )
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


class SamplerSide(LoaderSide):
    """The part of a loader that picks frames itself. Each picture is held to the frame that it names."""

    _pictures_due: Counter[int]  # by index

    def _request_pictures(self) -> None:
        assert self._run.options.sampling is not None
        self._pictures_due, self._index = Counter(), 0
        try:
            told, self._pictures = self._client.sample(self._run.options.sampling, self._allowed_seconds)
        except LoaderFailedError as error:
            self._failures.append(self._client.classify(error, "sample"))
            return
        self._run, self._frames_declared = replace(self._run, told=told), told.frames_declared
        self._pictures_due = Counter(told.indices)
        for _ in range(sum(index < 0 for index in told.indices)):
            self._next_picture()  # of no frame, which is judged from what it told

    def convert_ahead(self, frame: ReferenceFrame) -> None:
        """Convert nothing, since few frames are in a sample."""

    def compare_next(self, frame: ReferenceFrame) -> None:
        if self._comparison is None:
            return
        index, self._index = self._index, self._index + 1
        picture = self._next_picture() if self._pictures_due[index] else None
        if picture is None:
            self._comparison.pass_over()
            return
        self._comparison.add(frame, picture)
        first = checksum(picture)
        repeats = [self._next_checksum() for _ in range(self._pictures_due[index] - 1)]
        if {*repeats} - {first, None}:
            error = LoaderFailedError("error", "it gives different pictures for this one index")
            self._failures.append(self._client.classify(error, "sample", index))

    def _take_remaining_pictures(self, comparison: Comparison) -> None:
        while self._next_picture() is not None:
            pass  # of frames past the end, which are judged from what it told

    def _next_checksum(self) -> int | None:
        picture = self._next_picture()
        return None if picture is None else checksum(picture)

    def _allowed_seconds(self) -> float:
        return allowed_seconds(self._run, self._packets)
