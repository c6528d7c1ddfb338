"""What every kind of archive gives."""

from collections.abc import Callable
from typing import IO, NamedTuple


class Entry(NamedTuple):
    """A video in an archive. It can be opened only until the next is taken."""

    name: str
    size_bytes: int | None
    open: Callable[[], IO[bytes]]  # this, and reading, raise BadFileError or OSError
