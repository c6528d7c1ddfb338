"""Make one call into a library, with an event before it and one after. The job gets what it would have."""

from __future__ import annotations

import ctypes
import functools
import gc
import itertools
import linecache
import os
import sys
import threading
import time
from typing import Any, Callable

from ..user import CHILD_DIR, is_library
from .log import LOG

# Given a call's positional and keyword arguments, returns its event, or None if it is not to be recorded.
Before = Callable[[Any, Any], Any]
# Given those and the result, returns what the event of its return says.
After = Callable[[Any, Any, Any], Any]

_MAX_TEXT_CHARACTERS = 2000

_thread = threading.local()  # `is_inside` a recorded call, since a library also calls itself
_readers: dict[int, str] = {}  # by the object's id. A later reader at that address takes the entry over
_numbers = itertools.count()


def new_reader_name() -> str:
    return f"{os.getpid()}.{time.monotonic_ns()}.{next(_numbers)}"


def name_reader(reader: object, name: str | None) -> None:
    """Note which events are of this object or, with None, that its calls are not recorded."""
    if name is None:
        _readers.pop(id(reader), None)
    else:
        _readers[id(reader)] = name


def name_of(reader: object) -> str | None:
    return _readers.get(id(reader))


def recorded(function: Callable[..., Any], before: Before, after: After) -> Callable[..., Any]:
    """Return a function that does just what this one does, and writes the events."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not LOG.is_on or getattr(_thread, "is_inside", False):
            return function(*arguments, **keywords)
        _thread.is_inside, caller, outcome = True, None, {}
        try:
            try:
                if event := before(arguments, keywords):
                    caller = [os.getpid(), threading.get_ident()]
                    LOG.write(
                        {**event, "event": "call", "by": caller, "at": time.monotonic(), "sample": LOG.sample}
                    )
            except Exception as fault:
                LOG.end_for(fault)
            try:
                result = function(*arguments, **keywords)
            except Exception as error:
                outcome = {"error": describe_error(error), **place_in_job()}
                if error.__traceback__ is not None:
                    error.__traceback__ = error.__traceback__.tb_next  # without this frame
                raise
            try:
                outcome = after(arguments, keywords, result) if caller else {}
            except Exception as fault:
                LOG.end_for(fault)
            return result
        finally:
            _thread.is_inside = False
            if caller:
                note({**outcome, "event": "return", "by": caller, "at": time.monotonic()})

    return call


def note(event: dict[str, Any]) -> None:
    """Write an event, or else end the recording."""
    try:
        LOG.write(event)
    except Exception as fault:
        LOG.end_for(fault)


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MAX_TEXT_CHARACTERS]


def place_in_job() -> dict[str, Any]:
    """Return the line of the user's code that is running or, if there is none, that of a library."""
    frames, frame = [], sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        if not frame.f_code.co_filename.startswith(CHILD_DIR):
            frames.append(frame)
    for frame in [one for one in frames if not is_library(one.f_code.co_filename)][:1] or frames[:1]:
        file, line = frame.f_code.co_filename, frame.f_lineno
        return {"line": f"{file}:{line}", "source": linecache.getline(file, line).strip()}
    return {}


def replace_method(kind: type, name: str, method: Callable[..., Any]) -> None:
    """Replace a method in its class, so that the job's objects keep their types."""
    try:
        setattr(kind, name, method)
    except TypeError:
        if name.startswith("__"):  # Python would not look it up there
            raise
        gc.get_referents(kind.__dict__)[0][name] = method  # PyAV's compiled classes refuse `setattr`
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
