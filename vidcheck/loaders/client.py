"""The calls with which a loader reads an item once, and what is observed of them on the way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from vidcheck.errors import UsageError
from vidcheck.loaders.facts import ToldSample
from vidcheck.loaders.failures import (
    Failure,
    LoaderFailedError,
    StatedReason,
    classify,
    is_cuda_error,
    stated_reason,
)
from vidcheck.loaders.gpu import decoder_bytes
from vidcheck.loaders.process import LoaderProcess
from vidcheck.media.conversion import Picture
from vidcheck.results.records import Sampling
from vidcheck.system.encoding import from_builtins

KNOWN_CLIP_SAMPLING = Sampling(nframes=4)  # in place of the user's, which may need a longer video

Allowance = Callable[[], float]  # seconds; a function, since the reference's pace is learnt on the way


class LoaderClient:
    """A call that fails raises LoaderFailedError. A picture is valid only until the next is taken."""

    def __init__(
        self,
        process: LoaderProcess,
        frame_pixels: int = 0,
        set_up_seconds: float = 0.0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """`set_up_seconds` is added to the deadline of the first picture after each opening.

        `options` are given to the loader in place of the run's.
        """
        self._options = options
        self._process, self._spec = process, process.spec
        self._set_up_seconds, self._is_set_up = set_up_seconds, False
        self.longest_wait_seconds = 0.0
        self.cpu_fallback: str | None = None  # why it decoded on the CPU, if the loader says so
        # The loader's own time for the latest opening, and for the latest read that it finished.
        self._opening_seconds = self._reading_seconds = 0.0
        self._path, self._printed = "", ""
        keeps_decoders = self._spec.uses_gpu and self._spec.loader.keeps_decoders
        self._decoder_bytes = decoder_bytes(frame_pixels) if keeps_decoders else 0

    def begin_opening(self, path: str) -> None:
        """Start to open a video, so that several loaders do so at once. `frames_declared` waits for it."""
        self._path, self._is_set_up = path, False
        self._process.request("open", path=path, options=self._options, asks_length=True)

    def frames_declared(self, allowance: Allowance) -> int | None:
        """Wait until the video is open, and return how many frames the loader says that it has."""
        reply = self.await_reply(allowance)
        self._opening_seconds = reply["own_seconds"]
        declared: int | None = reply["frames_declared"]
        return declared

    def open(self, path: str, allowance: Allowance) -> None:
        self._path, self._is_set_up = path, False
        self._process.request("open", path=path, options=self._options)
        self._opening_seconds = self.await_reply(allowance)["own_seconds"]

    @property
    def own_seconds(self) -> float:
        """The loader's own time for its latest read, with that for the opening, as each sample pays both."""
        return self._opening_seconds + self._reading_seconds

    def read_in_order(self, limit: int, allowance: Allowance, padded: bool = True) -> Iterator[Picture]:
        """Return the open video's pictures from the first on, but no more than `limit`."""
        self._request_pictures("read_in_order", decoders=1, limit=limit, padded=padded)
        return self._pictures(allowance)

    def read_probes(
        self, probes: Sequence[Sequence[int]], allowance: Allowance
    ) -> Iterator[Iterator[Picture]]:
        """Return, for each list of indices in turn, the pictures that the loader gives for it."""
        # A reader is built for each length of clip, and a loader that rewinds starts anew for each probe.
        decoders = len(probes) if self._spec.loader.rewinds else len(set(map(len, probes)))
        self._request_pictures("read_probes", decoders=decoders, probes=probes)
        return self._groups_of_pictures(len(probes), allowance)

    def repeat_calls(
        self, calls: Sequence[tuple[str, Sequence[Any]]], allowance: Allowance
    ) -> Iterator[Iterator[Picture]]:
        """Return, for each of a job's methods and its arguments in turn, the pictures that it gives now."""
        self._request_pictures("repeat_calls", decoders=1, calls=calls)
        return self._groups_of_pictures(len(calls), allowance)

    def read_times(
        self, probes: Sequence[Sequence[float]], by_rate: bool, allowance: Allowance
    ) -> Iterator[Iterator[Picture]]:
        """Return, for each list of times in turn, the pictures that the loader gives for it."""
        self._request_pictures("read_times", decoders=1, probes=probes, by_rate=by_rate)
        return self._groups_of_pictures(len(probes), allowance)

    def sample(self, sampling: Sampling, allowance: Allowance) -> tuple[ToldSample, Iterator[Picture]]:
        """Have the loader sample the open video, and return what it tells and its pictures."""
        self._request_pictures("sample", decoders=1, sampling=sampling.arguments())
        return from_builtins(self.await_reply(allowance), ToldSample), self._pictures(allowance)

    def read_together(
        self, paths: Sequence[str], length: int, step: int, allowance: Allowance
    ) -> Iterator[Iterator[Picture]]:
        """Return, for each video in turn, the pictures of its clips that start at a multiple of `step`."""
        self._request_pictures("read_together", decoders=len(paths), paths=paths, length=length, step=step)
        return self._groups_of_pictures(len(paths), allowance)

    def close_video(self, allowance: Allowance) -> None:
        if self._process.is_alive:
            self._process.request("close")
            self.await_reply(allowance)

    def first_picture(self, path: str, allowance_seconds: float, by_sampling: bool = False) -> Picture | None:
        """Open a file, and return a copy of its first picture, if it gives one."""
        self.open(path, lambda: allowance_seconds)
        if by_sampling:
            _, given = self.sample(KNOWN_CLIP_SAMPLING, lambda: allowance_seconds)
        else:
            given = self.read_in_order(1, lambda: allowance_seconds)
        pictures = [picture.copy() for picture in given]
        return pictures[0] if pictures else None

    def classify(self, error: LoaderFailedError, stage: str, index: int | None = None) -> Failure:
        """Return a failed call as a failure, which says whose fault it is."""
        unsupported_texts = self._spec.loader.unsupported_texts
        return classify(error, stage, index, unsupported_texts, self._path, self._process.scratch_dir)

    def silent_refusal(self, stage: str) -> Failure | None:
        """Return a failure for a read that gave nothing, if the loader printed that it lacks the codec."""
        self._printed += self._process.take_output()
        failure = self.classify(LoaderFailedError("error", "it gave no frame", self._printed), stage)
        return failure if failure.how == "unsupported" else None

    def stated_reason(self) -> StatedReason | None:
        """Return what the loader itself has said is wrong with the video, if it has named a known cause."""
        self._printed += self._process.take_output()
        return stated_reason(self._printed, self._spec.loader.cause_texts, self._process.scratch_dir)

    def await_reply(self, allowance: Allowance) -> dict[str, Any]:
        """Return the loader's next message. Raises UsageError if it refuses one of the user's options."""

        def is_overdue(waited_seconds: float) -> bool:
            self._process.beat("loader", None)
            self.longest_wait_seconds = max(self.longest_wait_seconds, waited_seconds)
            return waited_seconds > allowance() + (0 if self._is_set_up else self._set_up_seconds)

        event = self._process.next_event(is_overdue)
        self._process.beat("loader", None)
        if event["event"] == "error":
            raise self._error_of(event)
        return event

    def _error_of(self, event: dict[str, Any]) -> Exception:
        """Return the exception for an error in the loader. A process that CUDA has spoiled is ended."""
        if event["kind"] == "bad-option":
            return UsageError(f"{self._spec.id}: {event['text']}")
        text = event["text"] if event["kind"] == "not-installed" else f"{event['type']}: {event['text']}"
        output_tail = self._process.take_output()
        self._printed += f"{text}\n{output_tail}\n"
        if is_cuda_error(text, self._path):
            self._process.end()
        return LoaderFailedError("error", text, output_tail, event["kind"], event["errno"])

    def _request_pictures(self, operation: str, *, decoders: int, **arguments: object) -> None:
        """Send a request for which the loader may make this many decoders, and keep them on the GPU."""
        self._process.kept_gpu_bytes += decoders * self._decoder_bytes
        self._process.request(operation, **arguments)

    def _groups_of_pictures(self, count: int, allowance: Allowance) -> Iterator[Iterator[Picture]]:
        yield from (self._pictures(allowance) for _ in range(count))
        self.await_reply(allowance)  # the end of the request

    def _pictures(self, allowance: Allowance) -> Iterator[Picture]:
        while (event := self.await_reply(allowance))["event"] == "picture":
            self._is_set_up = True
            yield self._process.picture_of(event)
        self._reading_seconds = event["own_seconds"]
        self.cpu_fallback = self.cpu_fallback or event.get("cpu_fallback")
