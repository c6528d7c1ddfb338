"""What every kind of archive gives."""

from collections.abc import Callable
from typing import IO, NamedTuple


class Entry(NamedTuple):
    """A member of an archive. It can be opened only until the next is taken."""

    name: str
    size_bytes: int | None  # None if the archive only points to its bytes
    open: Callable[[], IO[bytes]]  # this, and reading, raise BadFileError or OSError
    is_video: bool = True
    stored_name: str | None = None  # of a regular file in a shard, as a reader of shards sees it
