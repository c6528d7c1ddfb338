"""One epoch of a DALI pipeline that comes without an iterator."""

from __future__ import annotations

import sys
from typing import Any, Iterator

import numpy as np

from ..adapters.contract import BadOptionError


def is_pipeline(made: Any) -> bool:
    return "nvidia.dali" in sys.modules and isinstance(made, sys.modules["nvidia.dali"].Pipeline)


class Epoch:
    """The batches of a pipeline, up to where its reader would wrap round."""

    def __init__(self, pipeline: Any) -> None:
        pipeline.build()
        self._pipeline = pipeline
        shares = [
            -(-meta["epoch_size"] // meta["number_of_shards"]) for meta in pipeline.reader_meta().values()
        ]
        if not shares:
            raise BadOptionError("its pipeline has no reader, so no epoch is known; return an iterator of it")
        self._samples = min(shares)

    def __iter__(self) -> Iterator[list[Any]]:
        left = self._samples
        while left > 0:
            outputs = [
                batch.as_cpu() if hasattr(batch, "as_cpu") else batch for batch in self._pipeline.run()
            ]
            size = min(left, len(outputs[0]))
            yield [_as_batch([np.array(batch[place]) for place in range(size)]) for batch in outputs]
            left -= size


def _as_batch(samples: list[Any]) -> Any:
    return np.stack(samples) if len({sample.shape for sample in samples}) == 1 else samples
