"""Describe the video operators in a DALI pipeline's graph, with the arguments that they were given."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

# By the name of the schema. The old names are aliases.
OPERATORS = {
    "readers__Video": "fn.readers.video",
    "VideoReader": "fn.readers.video",
    "readers__VideoResize": "fn.readers.video_resize",
    "VideoReaderResize": "fn.readers.video_resize",
    "experimental__readers__Video": "fn.experimental.readers.video",
    "decoders__Video": "fn.decoders.video",
    "experimental__decoders__Video": "fn.decoders.video",
    "experimental__inputs__Video": "fn.experimental.inputs.video",
}
_CLOCK_TICK_SECONDS = 0.02  # by which a file's time may lag
_FED = object()  # in place of the value of an argument that another operator gives


class GraphNotes:
    """The arguments that DALI's operators are given. Creating one patches DALI to note them."""

    def __init__(self) -> None:
        # DALI cannot read an argument back from a spec. Each spec is kept, so that its id stays its own.
        self._specs: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._began_at = time.time()
        self._temporary_lists: dict[str, str] = {}  # the content of each, by its path
        self._note_arguments()

    def arguments_of(self, spec: Any) -> dict[str, Any]:
        return self._specs.setdefault(id(spec), (spec, {}))[1]

    def readers_of(self, pipeline: Any) -> list[dict[str, Any]]:
        """Describe the video operators of a pipeline whose graph is defined, in the order of their making."""
        operators = sorted(
            pipeline._ops, key=lambda one: one.id
        )  # the graph's order differs between releases
        return [
            self._describe(one) for one in operators if getattr(one._op, "schema_name", None) in OPERATORS
        ]

    def _describe(self, operator: Any) -> dict[str, Any]:
        arguments = self.arguments_of(operator.spec)
        given = {key: value for key, value in arguments.items() if key[0] != "_" and key != "preserve_name"}
        self._keep_if_temporary(given.get("file_list"))
        return {
            "operator": OPERATORS[operator._op.schema_name],
            "name": None if operator.name.startswith("__") else operator.name,  # DALI makes up such names
            "device": given.pop("device"),
            "arguments": {key: _plain(value) for key, value in given.items() if value is not _FED},
            "fed_arguments": [key for key, value in given.items() if value is _FED],
            "temporary_list": self._temporary_lists.get(given.get("file_list", "")),
        }

    def _keep_if_temporary(self, file_list: object) -> None:
        """Read a list that was written just now, since it may be gone at any moment."""
        if not isinstance(file_list, str):
            return
        with contextlib.suppress(OSError):
            is_new = os.stat(file_list).st_mtime > self._began_at - _CLOCK_TICK_SECONDS
            if is_new:
                with open(file_list, "rb") as file:
                    self._temporary_lists[file_list] = os.fsdecode(file.read())

    def _note_arguments(self) -> None:
        from nvidia.dali.backend import OpSpec

        def note(method: str, value_of: Any) -> None:
            original = getattr(OpSpec, method)

            def add(spec: Any, name: str, *values: Any, **keywords: Any) -> Any:
                self.arguments_of(spec)[name] = value_of(values)
                if name == "file_list":
                    self._keep_if_temporary(value_of(values))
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


def _plain(value: Any) -> Any:
    """Return a value that JSON can hold. One of DALI's enumerations becomes its name."""
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return value if type(value) in (bool, int, float, str) else str(getattr(value, "name", value))
