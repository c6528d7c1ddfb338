"""`fn.experimental.inputs.video`, mixed or on the CPU: the file is fed as bytes, and comes out in order."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

import numpy as np

from ..stopwatch import STOPWATCH
from .contract import Clip, Picture
from .dali_operator import DaliOperator, define_pipeline, run_once

_DEPLETED = "No data was provided to the InputOperator"  # Python has no other way to learn of the end


class VideoInput(DaliOperator):
    operator_names = ("experimental.inputs.video",)

    def frames_declared(self) -> None:
        return None

    def read_in_order(self) -> Iterator[Picture]:
        arguments, operator = self.user_arguments(), self.operator()[0]
        # Padding cannot be told from black frames, and a clip of one frame has none.
        length = 1 if arguments.get("last_sequence_policy") == "pad" else self.setup.sequence_length
        arguments.update(sequence_length=length, device="mixed" if self.setup.device == "gpu" else "cpu")
        with STOPWATCH.paused():  # training builds its pipeline once
            pipeline = define_pipeline(
                self.setup, lambda: [operator(name="video", blocking=False, **arguments)]
            )
            pipeline.build()
        pipeline.feed_input("video", [np.fromfile(self.path, np.uint8)])
        while True:
            try:
                frames = run_once(self.setup, pipeline)[0]
            except RuntimeError as error:
                if _DEPLETED in str(error):
                    return
                raise
            yield Clip(frames)

    def read(self, indices: Sequence[int]) -> Iterable[Picture]:
        raise NotImplementedError("this operator cannot seek")
