"""A call's arguments as JSON holds them, and the pictures in its result."""

from __future__ import annotations

import os
import pickle
import zlib
from typing import Any, Sequence

_LANES = 509  # a prime, so that no usual row of pixels is a multiple of them
_MAX_PICKLE_BYTES = 4096


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it. An iterator is left untouched, and becomes `{"opaque": TYPE}`."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, slice):
        return {"slice": plain([value.start, value.stop, value.step])}
    if isinstance(value, (list, tuple, range)):
        return [plain(part) for part in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if (
        type(value).__module__.startswith("torchcodec.transforms")
        and len(data := pickle.dumps(value)) < _MAX_PICKLE_BYTES
    ):
        return {"pickle": data.hex()}
    return os.fspath(value) if isinstance(value, os.PathLike) else {"opaque": type(value).__name__}


def restored(value: Any) -> Any:
    """Return what `plain` was given, in the job's own interpreter."""
    if isinstance(value, list):
        return [restored(part) for part in value]
    if isinstance(value, dict) and "slice" in value:
        return slice(*value["slice"])
    return (
        pickle.loads(bytes.fromhex(value["pickle"]))
        if isinstance(value, dict) and "pickle" in value
        else value
    )


def pictures_in(result: Any) -> Sequence[Any] | None:
    """Return each picture of a frame or a batch, with its channels last, or None if that cannot be done."""
    import numpy as np

    if hasattr(result, "pts_seconds"):
        result = result.data
    if hasattr(result, "asnumpy"):
        result = result.asnumpy()
    elif hasattr(result, "detach"):
        result = result.cpu().numpy()
    elif hasattr(result, "numpy"):
        result = result.numpy()
    if not isinstance(result, np.ndarray) or result.dtype != np.uint8 or result.ndim not in (3, 4):
        return None
    batch: Any = result if result.ndim == 4 else result[None]
    if batch.shape[3] != 3 or (batch.shape[1] == 3 and batch.strides[1] == 1):
        batch = batch.transpose(0, 2, 3, 1)
    return list(batch) if batch.shape[3] == 3 else None


def checksum(picture: Any) -> int:
    """Return a checksum of a picture's bytes. It must be cheap, and only NumPy and Python are at hand.

    Folding the picture with additions is many times quicker than a CRC of all of it.
    """
    import numpy as np

    data = np.ascontiguousarray(picture).reshape(-1)
    folded_bytes = len(data) - len(data) % (8 * _LANES)
    words = data[:folded_bytes].view(np.uint64).reshape(-1, _LANES)
    # The sums along one axis alone would miss a shape that moves on a plain ground.
    of_sums = zlib.crc32(
        np.add.reduce(words).data, zlib.crc32(np.add.reduce(words, 1).data, picture.shape[1])
    )
    return zlib.crc32(data[folded_bytes:].data, of_sums)
