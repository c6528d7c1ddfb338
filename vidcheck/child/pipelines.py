"""Run the user's factory, and describe the video readers of the DALI pipelines that it makes.

DALI's Python side defines the graph as usual. Its native side is never built, since that needs the GPU and
opens every video, and so would hang or crash on the very files that are to be found.
"""

from __future__ import annotations

import faulthandler
import functools
import inspect
import os
import signal
import sys
from typing import Any, Iterator

from .adapters.contract import BadOptionError
from .dali_graphs import OPERATORS, GraphNotes
from .datasets.samples import describe_exception
from .user import import_target
from .wire import connect

_DYNAMIC_MODE = "nvidia.dali.experimental.dynamic"
_MAX_WRAPPERS = 4  # such as a list, in an iterator, in the user's class, in a tuple


class _PipelineRan(BaseException):
    """The user's code wants data from a pipeline. As a BaseException, it passes their own handlers."""


class _NoBackend:
    """A stand-in for a pipeline's native side, which answers what an iterator asks while it is made."""

    def reader_meta(self, name: str | None = None) -> dict[str, Any]:
        sizes = {"epoch_size": 1 << 20, "epoch_size_padded": 1 << 20, "number_of_shards": 1, "shard_id": 0}
        meta = {**sizes, "pad_last_batch": False, "stick_to_shard": False}
        return meta if name else _ForAnyReader(meta)

    def __getattr__(self, name: str) -> Any:
        raise _PipelineRan


class _ForAnyReader(dict):  # type: ignore[type-arg]
    def __init__(self, meta: dict[str, Any]) -> None:
        super().__init__(Reader=meta)
        self._meta = meta

    def __missing__(self, _name: str) -> dict[str, Any]:
        return self._meta


class _Recorder(GraphNotes):
    """The pipelines that the user's code builds. Creating one patches DALI to build nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.built: list[Any] = []
        self.readers_at_build: dict[int, list[dict[str, Any]]] = {}
        self._prevent_building()

    def _prevent_building(self) -> None:
        from nvidia.dali import Pipeline
        from nvidia.dali.plugin.base_iterator import _DaliBaseIterator

        def build(pipeline: Any) -> None:
            if not pipeline._built:
                _define_graph(pipeline)
                pipeline._pipe, pipeline._built = _NoBackend(), True
                self.built.append(pipeline)
                self.readers_at_build[id(pipeline)] = self.readers_of(pipeline)  # with their lists as of now

        original_init = _DaliBaseIterator.__init__

        @functools.wraps(original_init)
        def init(iterator: Any, *arguments: Any, **keywords: Any) -> None:
            original_init(iterator, *arguments, **keywords)
            iterator._prepare_first_batch = False  # each framework's iterator looks at this next

        Pipeline.build = build
        Pipeline._start_py_workers = lambda _: None
        _DaliBaseIterator.__init__ = init


def _define_graph(pipeline: Any) -> None:
    if getattr(pipeline, "_deserialized", False) or getattr(pipeline, "_debug_on", False):
        raise BadOptionError("a pipeline that is deserialized, or in debug mode, has no graph to read")
    if not pipeline._py_graph_built:
        pipeline._build_graph()


def _pipelines_in(made: Any, depth: int = 0) -> Iterator[Any]:
    """Yield the pipelines in what a factory returned: itself, an iterator's, or those of a wrapper."""
    from nvidia.dali import Pipeline

    if isinstance(made, Pipeline):
        yield made
    elif type(made).__module__.startswith(_DYNAMIC_MODE) and getattr(made, "_schema_name", None) in OPERATORS:
        raise _dynamic_mode_error(made._schema_name)
    elif depth < _MAX_WRAPPERS and not inspect.ismodule(made):
        fields = made if isinstance(made, dict) else getattr(made, "__dict__", {})
        for part in made if isinstance(made, (list, tuple)) else list(fields.values()):
            yield from _pipelines_in(part, depth + 1)


def _dynamic_mode_error(schema: str | None) -> BadOptionError:
    loaders = {
        "fn.readers.video": "dali-reader",
        "fn.readers.video_resize": "dali-reader",
        "fn.experimental.readers.video": "dali-experimental",
    }
    if schema is None:
        choice = (
            "dali-reader for readers.Video, dali-experimental for experimental.readers.Video, or dali-decoder"
        )
    else:
        choice = loaders.get(OPERATORS[schema], "dali-decoder")
    return BadOptionError(
        f"it uses DALI's dynamic mode, which has no graph. Give its videos as sources, with --loader {choice}"
    )


def _make_pipelines(target: str, arguments: dict[str, Any], recorder: _Recorder) -> tuple[list[Any], bool]:
    """Return the factory's pipelines, and whether it was stopped because it began to run one."""
    try:
        factory = import_target(target)[1]
    except _PipelineRan:
        raise BadOptionError(
            'importing it runs a pipeline; put that under `if __name__ == "__main__":`'
        ) from None
    try:
        made = _call(factory, arguments) if callable(factory) or arguments else factory
    except _PipelineRan:
        return recorder.built, True
    pipelines = list({id(pipeline): pipeline for pipeline in _pipelines_in(made)}.values())
    if not pipelines and _DYNAMIC_MODE in sys.modules:
        raise _dynamic_mode_error(None)
    if not pipelines:
        raise BadOptionError(f"it gives {type(made).__name__}, and not a DALI pipeline or iterator")
    return pipelines, False


def _call(factory: Any, arguments: dict[str, Any]) -> Any:
    # What `pipeline_def` makes also takes the pipeline's own arguments, such as `batch_size`.
    from nvidia.dali import Pipeline

    own = inspect.signature(Pipeline).parameters if getattr(factory, "_is_pipeline_def", False) else ()
    try:
        signature = inspect.signature(factory)
        signature.bind(
            **{
                key: value
                for key, value in arguments.items()
                if key in signature.parameters or key not in own
            }
        )
    except TypeError as error:
        raise BadOptionError(f"{error}; each argument is given as --pipeline-arg KEY=VALUE") from None
    return factory(**arguments)


def _describe(target: str, arguments: dict[str, Any]) -> dict[str, Any]:
    import nvidia.dali

    recorder = _Recorder()
    pipelines, was_stopped = _make_pipelines(target, arguments, recorder)
    for pipeline in pipelines:
        _define_graph(pipeline)
    return {
        "dali_version": str(nvidia.dali.__version__),
        "working_dir": os.getcwd(),
        "was_stopped": was_stopped,
        "readers": [
            {**reader, "pipeline": number}
            for number, pipeline in enumerate(pipelines)
            for reader in recorder.readers_at_build.get(id(pipeline)) or recorder.readers_of(pipeline)
        ],
    }


def main() -> None:
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    channel = connect(int(sys.argv[1]))
    del sys.argv[1:]  # a user's module may parse arguments as it is imported
    request = channel.receive()
    try:
        os.chdir(request["working_dir"])
        reply = {"event": "done", **_describe(request["target"], request["arguments"])}
    except (Exception, SystemExit) as error:
        usage_error = str(error) if isinstance(error, BadOptionError) else None
        reply = {"event": "error", "usage_error": usage_error, **describe_exception(error)}
    channel.send(reply)
    os._exit(0)  # DALI's exit handlers would shut down pipelines that have no native side
