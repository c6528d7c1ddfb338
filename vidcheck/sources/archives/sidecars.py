"""Whether webdataset and Hugging Face's datasets can decode a sidecar, which they do by its ending."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable

# Pillow goes by the content, so any of these may stand under any picture's ending.
_PICTURE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|BM|II\*\0|MM\0\*|P[1-6]|....ftyp", re.DOTALL
)


def _load_array(content: bytes) -> object:
    import numpy as np

    return np.lib.format.read_array(io.BytesIO(content))


def starts_like_a_picture(content: bytes) -> bool:
    return _PICTURE_START.match(content) is not None


def _identify_picture(content: bytes) -> None:
    if not starts_like_a_picture(content):
        raise ValueError("it is no picture")


_DECODERS: dict[str, Callable[[bytes], object]] = {
    **dict.fromkeys(("json", "jsn"), json.loads),
    **dict.fromkeys(("cls", "cls2", "index", "inx", "id"), int),
    **dict.fromkeys(("txt", "text", "transcript"), bytes.decode),
    **dict.fromkeys(("jpg", "jpeg", "png", "webp"), _identify_picture),
    "npy": _load_array,
}


def format_of_sidecar(name: str) -> str:
    """Return the ending by which a sidecar is decoded, once any gzip is undone."""
    return name.lower().removesuffix(".gz").rpartition(".")[2]


def is_decoded(name: str) -> bool:
    """Return whether vidcheck knows how the readers decode a sidecar of this name."""
    return format_of_sidecar(name) in _DECODERS


def decodes(name: str, content: bytes, most_bytes: int) -> bool:
    """Return whether the readers can decode a sidecar. One that unpacks to more than `most_bytes` passes."""
    try:
        if name.lower().endswith(".gz"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(most_bytes + 1)
        if len(content) <= most_bytes:
            _DECODERS[format_of_sidecar(name)](content)
    except (ValueError, RecursionError, EOFError, MemoryError, gzip.BadGzipFile, zlib.error):
        return False
    return True
