"""One stall or crash may be the machine's doing. Only a second, in a fresh process, counts."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

SECOND_TRY_PATIENCE = 2  # times the usual deadline


def with_second_try(first: T, is_lost: Callable[[T], object], again: Callable[[int], T]) -> T:
    """The try that counts. `again` is told how many times as long to wait."""
    return again(SECOND_TRY_PATIENCE) if is_lost(first) else first
