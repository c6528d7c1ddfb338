"""Have a supervised process run the user's factory, and say what the pipeline's graph holds."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.loaders.registry import DALI
from vidcheck.loaders.specs import absolute_target, find_interpreter, split_target
from vidcheck.loaders.user_code import own_line_in_stack, read_user_code
from vidcheck.system.encoding import from_builtins
from vidcheck.system.interpreters import active_python, advice_on_environment, modules_in, python_for
from vidcheck.system.process import (
    ChildProcess,
    ProcessDiedError,
    ProcessOverdueError,
    ProcessTooLargeError,
    child_command,
)

_TIMEOUTS_FOR_FACTORY = 10  # it imports a framework, and may search a corpus


class Reader(msgspec.Struct, frozen=True):
    """A video reader or decoder, as the user's code made it."""

    operator: str
    device: Literal["cpu", "gpu", "mixed"]
    arguments: dict[str, Any]  # those that were given a constant
    name: str | None = None
    fed_arguments: tuple[str, ...] = ()  # those that other operators give
    pipeline: int = 0  # which of the factory's it is in
    temporary_list: str | None = None  # the content of its `file_list`, if the user's code wrote that itself

    @property
    def is_legacy(self) -> bool:
        return self.operator in ("fn.readers.video", "fn.readers.video_resize")

    @property
    def opens_files(self) -> bool:
        """Whether it names its videos itself. A decoder is handed their bytes."""
        return "readers" in self.operator


class Graph(msgspec.Struct, frozen=True):
    readers: tuple[Reader, ...]
    dali_version: str
    working_dir: str  # as the factory left it
    was_stopped: bool = False  # the factory began to run a pipeline


class Factory(NamedTuple):
    text: str  # as the user wrote it
    target: str  # FILE.py:name with an absolute path, or module:name
    working_dir: str
    python: str | None  # None for vidcheck's own
    environment: str | None  # what must follow a loader's @ for it to run in the same Python
    is_watched: bool = False  # it is no code, but what `watch` saw of a job


def find_factory(text: str, working_dir: str, start_dir: str | None = None) -> Factory:
    """Return the factory that the text names from `working_dir`. It will run there, or in `start_dir`."""
    target, environment = split_target(text, "pipeline")
    target = os.path.normpath(absolute_target(target, working_dir))  # the same from any folder
    python = active_python()
    if environment:
        python = find_interpreter(environment, working_dir)
        if not os.path.exists(python):
            raise UsageError(
                f"{environment} is no interpreter; for another release, add --loader dali@VERSION"
            )
    elif python is None or not modules_in(python, [DALI.module]):
        python = python_for({DALI.module, *read_user_code(target, working_dir).libraries}, python)
    elif modules_in(None, [DALI.module]):
        environment = python  # or the loader would take vidcheck's own DALI
    return Factory(text, target, start_dir or working_dir, python, environment)


def graph_of(factory: Factory, timeout_seconds: float, arguments: Mapping[str, Any] | None = None) -> Graph:
    """Run the factory, and return what its pipelines hold. Raises UsageError or CannotCheckError."""
    failed = f"the pipeline {factory.text} cannot be made"
    if not modules_in(factory.python, [DALI.module]):
        raise CannotCheckError(f"{failed}: DALI is not installed. {advice_on_environment()}, or add @PYTHON")
    with contextlib.closing(ChildProcess(child_command("pipelines", factory.python))) as process:
        request = {"target": factory.target, "working_dir": factory.working_dir}
        process.send({**request, "arguments": dict(arguments or {})})
        try:
            reply = process.receive(lambda waited: waited > _TIMEOUTS_FOR_FACTORY * timeout_seconds)
        except (ProcessDiedError, ProcessOverdueError, ProcessTooLargeError) as error:
            raise CannotCheckError(f"{failed}: {_explain_loss(process, error)}") from None
    if reply["event"] == "done":
        return from_builtins(reply, Graph)
    if reply["usage_error"] is not None:
        raise UsageError(f"{failed}: {reply['usage_error']}")
    raise CannotCheckError(f"{failed}: {reply['exception']}{_in_brackets(reply['line'])}")


def _explain_loss(process: ChildProcess, error: Exception) -> str:
    """Return how the process was lost, and at which line of the user's code."""
    advice = ""
    if isinstance(error, ProcessOverdueError):
        advice = "; a longer --timeout gives it more time"
        process.ask_for_stack(process.pid)
    return f"{error}{_in_brackets(own_line_in_stack(process.take_output_tail()))}{advice}"


def _in_brackets(line: str | None) -> str:
    return f" ({line})" if line else ""
