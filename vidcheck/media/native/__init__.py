"""The fast path: C for the two steps that are taken for every pixel. It changes no number."""

import functools
from typing import TYPE_CHECKING, Any

from vidcheck.media.native.build import library_path

if TYPE_CHECKING:
    import ctypes

SLOW_PATH = (
    "vidcheck was installed without its C routines, so checking DALI takes more CPU time, with the same "
    "results. Install a C compiler, and then vidcheck again"
)


@functools.cache
def library() -> "ctypes.CDLL | None":
    """Return the compiled routines, or None if they were not built for this machine."""
    try:
        return load(str(library_path()))
    except (OSError, ImportError):  # a Python may be built without ctypes
        return None


def load(path: str) -> "ctypes.CDLL":
    """Load a build of pictures.c, and declare its functions. Raises OSError."""
    import ctypes

    loaded = ctypes.CDLL(path)
    address, count = ctypes.c_void_p, ctypes.c_ssize_t
    plane: list[Any] = [address, count]
    loaded.convert_yuv420.argtypes = [*plane, *plane, *plane, count, count, address, address]
    loaded.convert_yuv420.restype = None
    loaded.measure_gap.argtypes = [*plane, *plane, count, count, address]
    loaded.measure_gap.restype = ctypes.c_uint64
    return loaded
