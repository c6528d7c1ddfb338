"""Take a pipeline's batches apart into samples, and write the first of them where the supervisor can read."""

from __future__ import annotations

import hashlib
from typing import Any, Callable, Iterable

import numpy as np

from .samples import as_array, leaves


def spool_batches(
    items: Iterable[Any],
    is_batched: bool,
    descriptor: int,
    budget_bytes: int,
    send: Callable[[dict[str, Any]], None],
) -> None:
    """Sends an event for each item. Past the budget a sample has its checksums, but no offsets."""
    with open(descriptor, "wb", closefd=False) as spool:
        for item in items:
            found = ((path, as_array(value)) for path, value in leaves(item))
            arrays = {path: array for path, array in found if array is not None}
            sizes = {array.shape[0] if array.ndim else None for array in arrays.values()}
            size = sizes.pop() if is_batched and len(sizes) == 1 else None
            samples = []
            for place in range(1 if size is None else size):
                parts = {path: array if size is None else array[place] for path, array in arrays.items()}
                has_room = spool.tell() < budget_bytes
                samples.append(
                    [
                        _field(path, np.asarray(part), spool if has_room else None)
                        for path, part in parts.items()
                    ]
                )
            spool.flush()
            send({"event": "batch", "samples": samples})


def _field(path: str, array: Any, spool: Any) -> dict[str, Any]:
    data = array.tobytes()
    finite = array[np.isfinite(array)] if array.dtype.kind == "f" else array
    field = {
        "path": path,
        "shape": array.shape,
        "dtype": array.dtype.name,
        "low": float(finite.min()) if finite.size else 0.0,
        "high": float(finite.max()) if finite.size else 0.0,
        "checksum": hashlib.blake2b(data, digest_size=8).hexdigest(),
        "offset": spool and spool.tell(),
    }
    if spool:
        spool.write(data)
    return field
