"""The readers of a watched job's DALI pipelines, kept in its run folder to stand in for a factory."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.loaders.pipelines.graph import Factory, Graph
from vidcheck.loaders.specs import spec_in
from vidcheck.sources.storage.urls import holds_secret
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import write_atomically

_NAME = ".pipeline.json"  # hidden, so that a folder with only this still counts as new


class _Stored(msgspec.Struct):
    python: str
    graph: Graph


def store_pipelines(run_dir: Path, pipelines: Sequence[tuple[str, Graph]]) -> None:
    """Write the readers of some pipelines, each given with its interpreter, as those of one factory."""
    readers = [
        replace(one, pipeline=number) for number, (_, graph) in enumerate(pipelines) for one in graph.readers
    ]
    python, first = pipelines[0]
    data = to_json(_Stored(python, replace(first, readers=tuple(readers))))
    if holds_secret(data.decode()):
        raise UsageError("its reader names signed URLs, which are never stored; give --pipeline a factory")
    write_atomically(run_dir / _NAME, data)


def stored_pipeline(text: str, working_dir: str) -> tuple[Factory, Graph] | None:
    """Return what a run of `watch` has kept, or None if the text names no folder. Raises UsageError."""
    folder = os.path.normpath(os.path.join(working_dir, text))
    if not os.path.isdir(folder):
        return None
    try:
        stored = from_json(Path(folder, _NAME).read_bytes(), _Stored)
    except (OSError, ValueError):
        raise UsageError(f"{text} is no run of `vidcheck watch` that saw a DALI pipeline") from None
    environment = spec_in("", stored.python).removeprefix("@") or None
    return Factory(
        text, os.path.join(folder, _NAME), working_dir, environment, environment, True
    ), stored.graph
