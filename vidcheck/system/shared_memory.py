"""Memory that a child process can map too."""

import contextlib
import os
import tempfile


def anonymous_file() -> int:
    """Return the descriptor of an empty file without a name, so that no kill leaves it behind.

    The C library is asked directly, since conda's Python has no `os.memfd_create`. Where the library is too
    old as well, or Python was built without ctypes, the page cache of a deleted file serves as the memory.
    """
    with contextlib.suppress(ImportError, AttributeError):
        import ctypes

        descriptor: int = ctypes.CDLL(None).memfd_create(b"vidcheck", 0)
        if descriptor >= 0:
            os.set_inheritable(descriptor, False)
            return descriptor
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
