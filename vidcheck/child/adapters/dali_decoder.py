"""`fn.decoders.video`, mixed or on the CPU: the file goes in as bytes."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

import numpy as np

from ..stopwatch import STOPWATCH
from .contract import Picture, Setup
from .dali_operator import DaliOperator, define_pipeline, run_once

# Each call decodes from the first frame, so few large parts are quicker than many small ones.
_PART_BYTES = 512 << 20


class Decoder(DaliOperator):
    operator_names = ("decoders.video", "experimental.decoders.video")

    def __init__(self, path: str, setup: Setup) -> None:
        super().__init__(path, setup)
        self._encoded = np.fromfile(path, np.uint8)

    def frames_declared(self) -> None:
        return None  # training code learns the length only from what comes out

    def read_in_order(self) -> Iterator[Picture]:
        if not self.has_argument("start_frame"):
            yield from self._decode()
            return
        start, length, has_failed = 0, self.setup.sequence_length, False
        while True:
            # A start past the end is an error, so each part repeats the last frame of the one before.
            overlap = min(start, 1)
            try:
                frames = self._decode(
                    start_frame=start - overlap, sequence_length=length + overlap, pad_mode="none"
                )[overlap:]
            except RuntimeError:
                if length == 1:
                    raise
                # A part fails whole, so ever smaller ones are taken, to find the frame that it fails at.
                length, has_failed = length // 2, True
                continue
            yield from frames
            if len(frames) < length:
                return
            start, length = start + length, length if has_failed else max(1, _PART_BYTES // frames[0].nbytes)

    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        if self.has_argument("frames"):
            return list(self._decode(frames=list(indices)))
        frames = self._decode()
        return (frames[index] for index in indices)

    def define(self, arguments: dict[str, Any]) -> Any:
        """Return the pipeline, not yet built."""
        from nvidia.dali import fn

        decoder = self.operator()[0]
        device = "mixed" if self.setup.device == "gpu" else "cpu"
        arguments = {**self.user_arguments(), **arguments}
        return define_pipeline(
            self.setup, lambda: [decoder(fn.external_source(name="encoded"), device=device, **arguments)]
        )

    def _decode(self, **arguments: Any) -> Any:
        with STOPWATCH.paused():  # training builds its pipeline once
            # Kept, since the frames are a view of its memory.
            self._pipeline = self.define(arguments)
            self._pipeline.build()
        self._pipeline.feed_input("encoded", [self._encoded])
        return run_once(self.setup, self._pipeline)[0]
