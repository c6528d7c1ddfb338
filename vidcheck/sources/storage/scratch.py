"""Local copies of items, which last only as long as their check."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from vidcheck.errors import OverLimitError
from vidcheck.sources.storage.endings import VIDEO_ENDINGS

_BLOCK_BYTES = 1 << 20


def refuse_if_no_room(size_bytes: int | None, folder: str | None = None) -> None:
    free_bytes = shutil.disk_usage(folder or tempfile.gettempdir()).free
    if size_bytes is not None and size_bytes > free_bytes:
        raise OverLimitError(
            f"its {size_bytes / 1e6:,.0f} MB do not fit in the {free_bytes / 1e6:,.0f} MB of scratch space "
            f"in {tempfile.gettempdir()}; set TMPDIR to a larger folder"
        )


@contextlib.contextmanager
def local_copy(
    source: IO[bytes], name: str, size_bytes: int | None, folder: str | None, on_progress: Callable[[], None]
) -> Iterator[str]:
    """Give the path of a temporary copy."""
    refuse_if_no_room(size_bytes, folder)
    with tempfile.NamedTemporaryFile(prefix="vidcheck-", suffix=ending_of_copy(name), dir=folder) as copy:
        with source:
            while block := source.read(_BLOCK_BYTES):
                copy.write(block)
                on_progress()
        copy.flush()
        yield copy.name


def ending_of_copy(name: str) -> str:
    """Return the ending for a copy of a video. It keeps a known one, which some demuxers go by."""
    ending = os.path.splitext(name)[1].lower()
    return ending if ending in VIDEO_ENDINGS else ""
