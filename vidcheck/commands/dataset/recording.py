"""One pass over a pipeline, kept so that its samples can be looked at in any order."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from vidcheck.commands.dataset.process import DatasetProcess, Fetch, Target

# Samples past this are compared by checksum alone.
SPOOL_BYTES = 1 << 30


class Field(msgspec.Struct, frozen=True, gc=False):
    """A field describes one array of one sample."""

    path: str
    shape: tuple[int, ...]
    dtype: str
    low: float
    high: float
    checksum: str
    offset: int | None


class Words(msgspec.Struct, frozen=True, gc=False):
    """A description of the strings in one sample."""

    start: str
    checksum: str
    sorted_checksum: str


class Recording:
    def __init__(self, stack: contextlib.ExitStack, target: Target) -> None:
        self.name = target.text
        self._spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = stack.enter_context(contextlib.closing(DatasetProcess(target, self._spool.fileno())))
        self._process.start()
        self.is_batched: bool = self._process.features["is_batched"]
        self.batch_sizes: list[int] = []
        self.samples: list[list[Field]] = []
        self.words: list[Words | None] = []
        self.opaque_types: set[str] = set()  # of the parts that are neither numbers nor text
        self.failure: Fetch | None = None

    def record(self, timeout_seconds: float, limit: int | None) -> Iterator[None]:
        """Run the pipeline once and keep its samples, yielding after each iteration."""
        arguments = {"descriptor": self._spool.fileno(), "limit": limit, "budget_bytes": SPOOL_BYTES}
        for event in self._process.request("spool", 2 * timeout_seconds, **arguments):
            if isinstance(event, Fetch):
                self.failure = event
            else:
                self.batch_sizes.append(len(event["samples"]))
                self.samples += msgspec.convert(event["samples"], list[list[Field]])
                self.words += msgspec.convert(event["words"], list[Words | None])
                self.opaque_types.update(event["opaque"])
                yield
        self._process.close()

    def read_array(self, field: Field) -> NDArray[Any]:
        assert field.offset is not None
        size_bytes = int(np.prod(field.shape)) * np.dtype(field.dtype).itemsize
        return np.frombuffer(os.pread(self._spool.fileno(), size_bytes, field.offset), field.dtype).reshape(
            field.shape
        )
