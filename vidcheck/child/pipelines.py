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
from .datasets.samples import describe_exception
from .user import import_target
from .wire import connect

# By the name of the schema. The old names are aliases.
_READERS = {
    "readers__Video": "fn.readers.video",
    "VideoReader": "fn.readers.video",
    "readers__VideoResize": "fn.readers.video_resize",
    "VideoReaderResize": "fn.readers.video_resize",
    "experimental__readers__Video": "fn.experimental.readers.video",
}
_DECODERS = ("decoders__Video", "experimental__decoders__Video", "experimental__inputs__Video")
_MAX_WRAPPERS = 4  # such as a list, in an iterator, in the user's class, in a tuple
_FED = object()  # in place of the value of an argument that another operator gives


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


class _Recorder:
    """A record of the arguments that DALI is given. Creating one patches DALI to build nothing."""

    def __init__(self) -> None:
        self.built: list[Any] = []
        # DALI cannot read an argument back from a spec. Each spec is kept, so that its id stays its own.
        self._specs: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._note_arguments()
        self._prevent_building()

    def arguments_of(self, spec: Any) -> dict[str, Any]:
        return self._specs.setdefault(id(spec), (spec, {}))[1]

    def _note_arguments(self) -> None:
        from nvidia.dali.backend import OpSpec

        def note(method: str, value_of: Any) -> None:
            original = getattr(OpSpec, method)

            def add(spec: Any, name: str, *values: Any, **keywords: Any) -> Any:
                self.arguments_of(spec)[name] = value_of(values)
                return original(spec, name, *values, **keywords)

            setattr(OpSpec, method, add)

        note("AddArg", lambda values: values[0])
        note("AddArgEmptyList", lambda _: [])
        note("AddArgumentInput", lambda _: _FED)
        original_copy = OpSpec.copy

        def copy(spec: Any) -> Any:
            new = original_copy(spec)
            self.arguments_of(new).update(self.arguments_of(spec))
            return new

        OpSpec.copy = copy

    def _prevent_building(self) -> None:
        from nvidia.dali import Pipeline
        from nvidia.dali.plugin.base_iterator import _DaliBaseIterator

        def build(pipeline: Any) -> None:
            if not pipeline._built:
                _define_graph(pipeline)
                pipeline._pipe, pipeline._built = _NoBackend(), True
                self.built.append(pipeline)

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
    elif depth < _MAX_WRAPPERS and not inspect.ismodule(made):
        fields = made if isinstance(made, dict) else getattr(made, "__dict__", {})
        for part in made if isinstance(made, (list, tuple)) else list(fields.values()):
            yield from _pipelines_in(part, depth + 1)


def _make_pipelines(target: str, recorder: _Recorder) -> tuple[list[Any], bool]:
    """Return the factory's pipelines, and whether it was stopped because it began to run one."""
    try:
        factory = import_target(target)[1]
    except _PipelineRan:
        raise BadOptionError(
            'importing it runs a pipeline; put that under `if __name__ == "__main__":`'
        ) from None
    try:
        made = _call(factory) if callable(factory) else factory
    except _PipelineRan:
        return recorder.built, True
    pipelines = list({id(pipeline): pipeline for pipeline in _pipelines_in(made)}.values())
    if not pipelines:
        raise BadOptionError(f"it gives {type(made).__name__}, and not a DALI pipeline or iterator")
    return pipelines, False


def _call(factory: Any) -> Any:
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise BadOptionError(f"a factory is called without arguments, and this one is {error}") from None
    return factory()


def _plain(value: Any) -> Any:
    """Return a value that JSON can hold. One of DALI's enumerations becomes its name."""
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return value if type(value) in (bool, int, float, str) else str(getattr(value, "name", value))


def _describe_reader(operator: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in arguments.items() if key[0] != "_" and key != "preserve_name"}
    return {
        "operator": _READERS[operator._op.schema_name],
        "name": None if operator.name.startswith("__") else operator.name,  # DALI makes up such names
        "device": given.pop("device"),
        "arguments": {key: _plain(value) for key, value in given.items() if value is not _FED},
        "fed_arguments": [key for key, value in given.items() if value is _FED],
    }


def _describe(target: str) -> dict[str, Any]:
    import nvidia.dali

    recorder = _Recorder()
    pipelines, was_stopped = _make_pipelines(target, recorder)
    for pipeline in pipelines:
        _define_graph(pipeline)
    # In the order of their definition, since the graph's own differs between releases.
    operators = [
        (number, getattr(operator._op, "schema_name", None), operator)
        for number, pipeline in enumerate(pipelines)
        for operator in sorted(pipeline._ops, key=lambda one: one.id)
    ]
    return {
        "dali_version": str(nvidia.dali.__version__),
        "working_dir": os.getcwd(),
        "was_stopped": was_stopped,
        "has_decoder": any(schema in _DECODERS for _, schema, _ in operators),
        "readers": [
            {**_describe_reader(operator, recorder.arguments_of(operator.spec)), "pipeline": number}
            for number, schema, operator in operators
            if schema in _READERS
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
        reply = {"event": "done", **_describe(request["target"])}
    except (Exception, SystemExit) as error:
        usage_error = str(error) if isinstance(error, BadOptionError) else None
        reply = {"event": "error", "usage_error": usage_error, **describe_exception(error)}
    channel.send(reply)
    os._exit(0)  # DALI's exit handlers would shut down pipelines that have no native side
