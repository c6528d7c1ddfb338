"""What DALI's two readers share: reading in order, and clips through a file list."""

from __future__ import annotations

import contextlib
import itertools
import os
from abc import abstractmethod
from collections import deque
from typing import Any, ClassVar, Iterable, Iterator, Sequence

from ..stopwatch import STOPWATCH
from .contract import Clip, Picture, Setup
from .dali_operator import DaliOperator, define_pipeline, run_once
from .links import plain_link

_READER_NAME = "reader"
_PADDING_TIMESTAMP = -1
_MAX_SKIPPED_SAMPLES = 1


class DaliReader(DaliOperator):
    # The argument that makes the reader pad its last clip, and its value.
    padding: ClassVar[tuple[str, Any]]
    # The arguments that make a file list count in frames.
    frame_list_arguments: ClassVar[dict[str, Any]]

    @classmethod
    @abstractmethod
    def clip_span_frames(cls, length: int, stride: int) -> int:
        """Return how long a range must be for the reader to take one clip from it."""

    @classmethod
    def padding_setting(cls, setup: Setup) -> str | None:
        name, value = cls.padding
        given = setup.options.get(name) not in (None, False, "none")
        return f"{name}={value!r}" if cls.has_argument(name) and not given else None

    def __init__(self, path: str, setup: Setup) -> None:
        super().__init__(path, setup)
        # File lists split on white space, and DALI caches its index by name, so each open gets a new one.
        self._link = plain_link(path, setup.scratch_dir)
        self._list_path = f"{self._link}.txt"
        self._frames_declared: int | None = None

    def frames_declared(self) -> int:
        if self._frames_declared is None:
            self._frames_declared = int(self._build(self.whole_file(1)).epoch_size(_READER_NAME))
        return self._frames_declared

    def read_in_order(self) -> Iterator[Picture]:
        name, value = self.padding
        if not self.has_argument(name):
            return self._read_epoch(self.whole_file(1))  # without padding, only this reaches the tail
        return self._read_epoch({**self.whole_file(self.setup.sequence_length), name: value})

    def read_without_padding(self) -> Iterator[Picture]:
        if self.frames_declared() < self.setup.sequence_length:
            return iter(())
        return self._read_epoch(self.whole_file(self.setup.sequence_length))

    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        return next(self.read_probes([indices]))

    def read_probes(self, probes: Sequence[Sequence[int]]) -> Iterator[Iterable[Picture]]:
        for (length, stride), clips in itertools.groupby(probes, key=_clip_shape):
            starts = [clip[0] for clip in clips]
            read = self._read_listed_clips if self.has_argument("file_list") else self._read_stepped_clips
            yield from read(starts, length, stride)

    @classmethod
    def read_together(
        cls, paths: Sequence[str], setup: Setup, length: int, step: int
    ) -> Iterator[Iterable[Picture]]:
        with contextlib.ExitStack() as stack:
            videos = [stack.enter_context(contextlib.closing(cls(path, setup))) for path in paths]
            files = {"filenames": [video._link for video in videos], "labels": list(range(len(videos)))}
            pipeline = videos[0]._build({**videos[0].whole_file(length, step=step), **files})
            label = 0
            clips: list[Clip] = []
            for _ in range(pipeline.epoch_size(_READER_NAME)):
                frames, its_label, *_timestamps = run_once(setup, pipeline)
                while label < its_label.item():  # a file that it skips gets no clips
                    yield clips
                    label, clips = label + 1, []
                clips.append(Clip(frames.copy()))
            yield from [clips] + [[]] * (len(paths) - label - 1)

    def close(self) -> None:
        for path in (self._link, self._list_path):
            if os.path.lexists(path):
                os.unlink(path)

    def whole_file(self, length: int, stride: int = 1, step: int | None = None) -> dict[str, Any]:
        """Return the arguments for clips taken from the whole video."""
        clip = {"sequence_length": length, "stride": stride, "step": step or length * stride}
        return {"filenames": [self._link], "labels": [0], **clip}

    def listed_clips(self, starts: Sequence[int], length: int, stride: int) -> dict[str, Any]:
        """Return the arguments for one clip at each start, in this order."""
        span_frames = self.clip_span_frames(length, stride)
        with open(self._list_path, "w") as lines:
            lines.writelines(
                f"{self._link} {label} {start} {start + span_frames}\n" for label, start in enumerate(starts)
            )
        known = {key: value for key, value in self.frame_list_arguments.items() if self.has_argument(key)}
        clip = {"sequence_length": length, "stride": stride, "step": span_frames}
        return {"file_list": self._list_path, **known, **clip}

    def define(self, arguments: dict[str, Any]) -> Any:
        """Return the pipeline, not yet built.

        Its outputs are frames, label and, where DALI has them, timestamps.
        """
        arguments = {**self.user_arguments(), **arguments}
        if self.has_argument("enable_timestamps"):
            arguments["enable_timestamps"] = True
        reader = self.operator()[0]
        return define_pipeline(
            self.setup, lambda: reader(device=self.setup.device, name=_READER_NAME, **arguments)
        )

    def _build(self, arguments: dict[str, Any]) -> Any:
        with STOPWATCH.paused():  # training builds its pipeline, and indexes its videos, once
            pipeline = self.define(arguments)
            pipeline.build()
        return pipeline

    def _read_epoch(self, arguments: dict[str, Any]) -> Iterator[Picture]:
        pipeline = self._build(arguments)
        for _ in range(pipeline.epoch_size(_READER_NAME)):  # a reader wraps round for ever
            frames, _label, *timestamps = run_once(self.setup, pipeline)
            is_padding = timestamps[0] == _PADDING_TIMESTAMP if timestamps else [False] * len(frames)
            yield Clip([frame for frame, is_pad in zip(frames, is_padding) if not is_pad])

    def _read_listed_clips(self, starts: list[int], length: int, stride: int) -> Iterator[Iterable[Picture]]:
        pipeline = self._build(self.listed_clips(starts, length, stride))
        for expected_label, start in enumerate(starts):
            frames, label, *_ = run_once(self.setup, pipeline)
            if label.item() != expected_label:
                raise RuntimeError(f"the reader left out the clip that starts at frame {start}")
            yield [Clip(frames)]

    def _read_stepped_clips(self, starts: list[int], length: int, stride: int) -> Iterator[Iterable[Picture]]:
        """Yield each clip from a reader whose step leads to it, where there is no file list."""
        pipeline = None
        upcoming: deque[int] = deque()  # where its next samples start; a reader wraps round
        for start in starts:
            if start not in itertools.islice(upcoming, _MAX_SKIPPED_SAMPLES + 1):
                step = start or self.frames_declared()
                pipeline = self._build(self.whole_file(length, stride, step))
                upcoming = deque(sample * step for sample in range(pipeline.epoch_size(_READER_NAME)))
                if start not in upcoming:
                    raise RuntimeError(f"the reader left out the clip that starts at frame {start}")
            while upcoming[0] != start:
                run_once(self.setup, pipeline)
                upcoming.rotate(-1)
            upcoming.rotate(-1)
            yield run_once(self.setup, pipeline)[0]


def _clip_shape(indices: Sequence[int]) -> tuple[int, int]:
    return len(indices), indices[1] - indices[0] if len(indices) > 1 else 1
