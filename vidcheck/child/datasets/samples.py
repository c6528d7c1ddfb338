"""Look into whatever a dataset returns, and into its failures, without importing torch."""

from __future__ import annotations

import contextlib
import os
import random
import sys
import traceback
import zlib
from typing import Any, Iterator, Mapping

import numpy as np

from ..user import CHILD_DIR, is_library

_MAX_LEAVES = 2000
_MAX_TEXT_CHARACTERS = 2000


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def random_state() -> object:
    """Return a value that changes when Python's, NumPy's or torch's generator is drawn from."""
    torch = sys.modules.get("torch")
    keys: Any = np.random.get_state()
    torch_state = torch.get_rng_state().numpy().tobytes() if torch else None
    return random.getstate(), keys[1].tobytes(), keys[2:], torch_state


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each tensor, array or plain value inside a value, with the subscripts that lead to it."""
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(value[key], f"{path}[{key!r}]")
    elif isinstance(value, (list, tuple)) and not (
        value and all(isinstance(part, (int, float, str)) for part in value)
    ):
        for place, part in enumerate(value[:_MAX_LEAVES]):
            yield from leaves(part, f"{path}[{place}]")
    elif hasattr(value, "__dataclass_fields__"):
        yield from leaves({name: getattr(value, name) for name in value.__dataclass_fields__}, path)
    else:
        yield path, value


def as_array(value: Any) -> Any:
    """Return the value as a NumPy array, or None if it holds no numbers."""
    if hasattr(value, "as_cpu"):  # DALI
        value = value.as_cpu()
    if hasattr(value, "as_array"):
        value = value.as_array()
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if value.is_sparse:
            value = value.to_dense()
        if "bfloat" in str(value.dtype):
            value = value.float()
    array = _view_as_array(value)
    return array if array.dtype.kind in "biuf" else None


def _view_as_array(value: Any) -> Any:
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError):  # as for a nested tensor
        return np.asarray(None)


def as_text(value: Any) -> Any:
    """Return the value as an array of strings, or None if it is no text."""
    array = _view_as_array(str(value) if value is None or isinstance(value, os.PathLike) else value)
    if array.dtype.kind == "S":  # as an array, bytes lose their trailing zeros
        return np.asarray(repr(value) if isinstance(value, bytes) else [*map(repr, array.flat)])
    return array if array.dtype.kind == "U" else None


def summarise(sample: Any, has_own_collate: bool) -> dict[str, Any]:
    shapes, not_finite, empty, empty_lists, checksum = [], [], [], [], 0
    for path, value in leaves(sample):
        array = as_array(value)
        if array is None:
            shapes.append(
                [
                    path,
                    f"a list of {len(value)}" if isinstance(value, (list, tuple)) else type(value).__name__,
                ]
            )
            if isinstance(value, str):
                checksum = zlib.crc32(ascii(value).encode(), checksum)
            continue
        shape = str(tuple(array.shape))
        shapes.append([path, _describe_shape(array)])
        checksum = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, checksum)
        if not array.size and has_own_collate and array.ndim <= 2 and not len(array):
            empty_lists.append([path, shape])  # such as the boxes of a picture without objects
        elif not array.size:
            empty.append([path, shape])
        elif array.dtype.kind == "f" and not np.isfinite(array).all() and not _is_attention_mask(array):
            not_finite.append([path, int(np.isnan(array).sum()), int(np.isinf(array).sum())])
    return {
        "shapes": shapes,
        "not_finite": not_finite,
        "empty": empty,
        "empty_lists": empty_lists,
        "checksum": checksum,
    }


def _describe_shape(array: Any) -> str:
    shape = str(tuple(array.shape))
    # torch refuses a view that runs backwards, as a flip leaves it.
    if any(step < 0 for step in array.strides):
        return f"{shape} with a negative stride"
    return shape


def _is_attention_mask(array: Any) -> bool:
    return bool((array == 0).any() and ((array == 0) | (array == -np.inf)).all())


def describe_exception(error: BaseException) -> dict[str, Any]:
    """Describe the first exception of a chain, and where in the user's code it was raised.

    The first is the cause; the last is often only a wrapper's complaint.
    """
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) is not None and earlier not in chain:
        chain.append(earlier)
    first = chain[-1]
    frames = [
        frame
        for frame in traceback.extract_tb(first.__traceback__)
        if not frame.filename.startswith(CHILD_DIR)
    ]
    own = [frame for frame in frames if not is_library(frame.filename)] or frames
    return {
        "exception": _format_exception(first),
        "raised_as": _format_exception(error) if error is not first else None,
        "line": f"{own[-1].filename}:{own[-1].lineno}" if own else None,
        "source": own[-1].line if own else None,
        "files": [path for link in reversed(chain) for path in _find_named_files(link)],
        "is_memory": isinstance(first, MemoryError),
    }


def _format_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MAX_TEXT_CHARACTERS]


def _find_named_files(error: BaseException) -> Iterator[str]:
    """Yield the files that local variables of the user's code name along a traceback.

    Native code opens files unseen, but their names are usually still in the caller's variables.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if not is_library(frame.f_code.co_filename) and frame.f_locals is not frame.f_globals:
            for value in frame.f_locals.values():
                with contextlib.suppress(ValueError):
                    if isinstance(value, (str, os.PathLike)) and os.path.isfile(value):
                        yield os.fsdecode(value)
