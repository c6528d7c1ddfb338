"""Calls that may never return, because they touch the storage or the memory of a job that hangs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

ANSWER_SECONDS = 10.0


def with_deadline(call: Callable[[], T], seconds: float | None = None) -> T:
    """Return what the call returns. Raises TimeoutError, and leaves the call behind, if it takes too long."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    # An executor's threads would be waited for at exit.
    threading.Thread(target=run, daemon=True).start()
    return result.result(seconds or ANSWER_SECONDS)
