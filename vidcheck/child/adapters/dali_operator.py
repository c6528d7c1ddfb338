"""What the three DALI adapters share, on the GPU and on the CPU."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, ClassVar, Iterable, Sequence

import numpy as np

from .contract import Adapter, BadOptionError, NotInstalledError, Setup

# These choose which frames come out, and vidcheck must do that itself.
_RESERVED_OPTIONS = ("frames", "start_frame", "end_frame", "uniform_sample", "device", "blocking", "no_copy")
_KERNEL_ROUNDS_SINCE = (1, 53)  # the older colour kernel cuts off the fraction, which no schema shows
_FLOAT_ERROR_LEVELS = 1e-3


class DaliOperator(Adapter):
    """One of DALI's video operators. Its features come from its schema, never from a version number."""

    # Where the operator lives under `fn`, the newest name first.
    operator_names: ClassVar[tuple[str, ...]]

    @classmethod
    def version(cls) -> str:
        import nvidia.dali

        cls.operator()
        return str(nvidia.dali.__version__)

    @classmethod
    def operator(cls) -> tuple[Callable[..., Any], frozenset[str]]:
        """Return the operator's function and the names of its arguments."""
        from nvidia.dali import backend, fn

        for name in cls.operator_names:
            *modules, last = name.split(".")
            schema = backend.TryGetSchema("__".join([*modules, last.capitalize()]))
            if schema is not None:
                return functools.reduce(getattr, name.split("."), fn), frozenset(schema.GetArgumentNames())
        raise NotInstalledError(f"this release of DALI has no fn.{cls.operator_names[0]}")

    @classmethod
    def has_argument(cls, name: str) -> bool:
        return name in cls.operator()[1]

    @classmethod
    def accepts(cls, option: str) -> bool:
        return option not in _RESERVED_OPTIONS and cls.has_argument(option)

    @classmethod
    def option_names(cls) -> Iterable[str]:
        return sorted(filter(cls.accepts, cls.operator()[1]))

    def user_arguments(self) -> dict[str, Any]:
        from nvidia.dali import types

        arguments, mistakes = dict(self.setup.options), []
        if str(arguments.pop("image_type", "RGB")).rpartition(".")[2] != "RGB":
            mistakes.append("only image_type=RGB can be compared with the reference")
        if "dtype" in arguments:
            name = str(arguments["dtype"]).rpartition(".")[2].upper()
            if name in ("UINT8", "FLOAT"):
                arguments["dtype"] = getattr(types.DALIDataType, name)
            else:
                mistakes.append(f"dtype must be UINT8 or FLOAT, not {arguments['dtype']}")
        if mistakes:
            raise BadOptionError(", and ".join(mistakes))
        return arguments


def define_pipeline(setup: Setup, graph: Callable[[], Sequence[Any]]) -> Any:
    """Return a pipeline that takes one sample at a time, so that a failure is that sample's."""
    from nvidia.dali import Pipeline

    pipeline = Pipeline(
        batch_size=1,
        num_threads=1,
        device_id=setup.gpu_index if setup.device == "gpu" else None,
        prefetch_queue_depth=1,
        exec_async=False,
        exec_pipelined=False,
    )
    with pipeline:
        pipeline.set_outputs(*graph())
    return pipeline


def run_once(setup: Setup, pipeline: Any) -> list[Any]:
    """Return one sample's outputs, frames first. They are valid until the pipeline runs again."""
    batches = [batch.as_cpu() if setup.device == "gpu" else batch for batch in pipeline.run()]
    frames, *others = (np.asarray(batch[0]) for batch in batches)
    if frames.dtype != np.uint8:
        frames = _as_bytes(frames * (255 if setup.options.get("normalized") else 1))
    return [frames, *others]


def _as_bytes(levels: Any) -> Any:
    """Return float pictures as this release gives them in UINT8, which is what the tolerances describe."""
    import nvidia.dali

    release = tuple(map(int, re.findall(r"\d+", nvidia.dali.__version__)[:2]))
    whole = np.rint(levels) if release >= _KERNEL_ROUNDS_SINCE else np.floor(levels + _FLOAT_ERROR_LEVELS)
    return whole.clip(0, 255).astype(np.uint8)
