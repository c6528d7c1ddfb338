"""Write a file so that a reader sees all of it or none of it, and know a file again by its digest."""

import contextlib
import os
import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, BinaryIO

import xxhash


def partial_beside(path: Path) -> Path:
    """Return a new name under which a file can be written before it takes the place of `path`."""
    return path.with_name(f".{uuid.uuid4().hex}.partial")


def is_partial_name(name: str) -> bool:
    return re.fullmatch(r"\.[0-9a-f]{32}\.partial", name) is not None


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_beside(path)
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


def file_digest(path: str | Path, on_progress: Callable[[], None] = lambda: None) -> str:
    """Return the digest that records and receipts hold of a file."""
    with open(path, "rb", buffering=0) as file:
        return stream_digest(file, on_progress)


def stream_digest(file: IO[bytes], on_progress: Callable[[], None] = lambda: None) -> str:
    """Return the digest of what is left to read of an open file."""
    digest = xxhash.xxh3_128()
    while block := file.read(1 << 20):
        digest.update(block)
        on_progress()
    return digest.hexdigest()
