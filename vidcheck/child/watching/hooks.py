"""Patch each decoding library once the job has imported it. Until then, nothing else of ours is imported."""

from __future__ import annotations

import importlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LIBRARIES = ("decord", "torchcodec.decoders", "cv2", "av", "nvidia.dali")
_REMEMBERED_FILES = 8

# The last files that Python opened, since bytes that a reader is given may be those of one.
recently_opened: list[str] = []


class _Finder:
    """Finds a library as the other finders do, and has its loader patch it afterwards."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _LIBRARIES:
            return None
        others = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module") and hasattr(loader, "__dict__") and not isinstance(loader, type):
            execute = loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    _patch(name)

            loader.exec_module = execute_and_patch
        return spec


def _patch(name: str) -> None:
    try:
        libraries = importlib.import_module(f"{__package__}.libraries")
    except Exception:  # as when a module of the user's hides one of Python's. The job goes unrecorded
        return
    libraries.patch(name)


def _note_opened(event: str, arguments: Any) -> None:
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
        path = os.fsdecode(arguments[0])
        if not path.endswith((".py", ".pyc")) and "-packages/" not in path and not path.startswith("/proc/"):
            recently_opened.append(path)
            del recently_opened[:-_REMEMBERED_FILES]


def install() -> None:
    sys.addaudithook(_note_opened)
    sys.meta_path.insert(0, _Finder())
    for name in filter(sys.modules.__contains__, _LIBRARIES):
        _patch(name)
