"""Take a pipeline's batches apart into samples, and write the first of them where the supervisor can read."""

from __future__ import annotations

import hashlib
from typing import Any, Callable, Iterable

import numpy as np

from .samples import as_array, as_text, leaves

_MAX_SHOWN_CHARACTERS = 80


def spool_batches(
    items: Iterable[Any],
    is_batched: bool,
    descriptor: int,
    budget_bytes: int,
    send: Callable[[dict[str, Any]], None],
) -> None:
    """Write each item's samples to the spool, and send an event that describes them.

    Past the budget a sample has its checksums, but no offsets.
    """
    with open(descriptor, "wb", closefd=False) as spool:
        for item in items:
            arrays, texts, opaque = _split_by_kind(item)
            sizes = {array.shape[0] if array.ndim else None for array in arrays.values()}
            size = sizes.pop() if is_batched and len(sizes) == 1 else None
            samples = []
            for place in range(1 if size is None else size):
                parts = {path: array if size is None else array[place] for path, array in arrays.items()}
                has_room = spool.tell() < budget_bytes
                samples.append(
                    [
                        _spool_array(path, np.asarray(part), spool if has_room else None)
                        for path, part in parts.items()
                    ]
                )
            spool.flush()
            words = [_describe_words(texts, size, place) for place in range(len(samples))]
            send({"event": "batch", "samples": samples, "words": words, "opaque": opaque})


def _split_by_kind(item: Any) -> tuple[dict[str, Any], list[Any], list[str]]:
    """Return an item's arrays of numbers by path, its texts, and the types of what is neither."""
    arrays, texts, opaque = {}, [], []
    for path, value in leaves(item):
        if (array := as_array(value)) is not None:
            arrays[path] = array
        elif (text := as_text(value)) is not None:
            texts.append(text)
        else:
            opaque.append(str(getattr(value, "dtype", type(value).__name__)))
    return arrays, texts, opaque


def _describe_words(texts: list[Any], size: int | None, place: int) -> dict[str, Any] | None:
    """Return the start and the checksums of one sample's strings, or None if it has none.

    Paths are left out, since collating moves strings about.
    """
    own = (text[place] if text.shape[:1] == (size,) else text for text in texts)
    words = [str(word) for text in own for word in np.ravel(text)]
    if not words:
        return None
    return {
        "start": ", ".join(map(repr, words))[:_MAX_SHOWN_CHARACTERS],
        "checksum": _checksum(ascii(words).encode()),
        "sorted_checksum": _checksum(ascii(sorted(words)).encode()),
    }


def _checksum(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def _spool_array(path: str, array: Any, spool: Any) -> dict[str, Any]:
    data = array.tobytes()
    finite = array[np.isfinite(array)] if array.dtype.kind == "f" else array
    field = {
        "path": path,
        "shape": array.shape,
        "dtype": array.dtype.name,
        "low": float(finite.min()) if finite.size else 0.0,
        "high": float(finite.max()) if finite.size else 0.0,
        "checksum": _checksum(data),
        "offset": spool.tell() if spool else None,
    }
    if spool:
        spool.write(data)
    return field
