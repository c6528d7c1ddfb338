"""A user's own adapter: a plain class in a file or a module."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
from typing import Any, Iterable, Sequence

from .adapters.contract import Adapter, BadOptionError, Picture, Sample, Setup, keywords_of, takes_keyword

CHILD_DIR = os.path.dirname(__file__)


def is_library(path: str) -> bool:
    prefixes = (os.path.dirname(os.__file__), CHILD_DIR, "/proc/", "/sys/", "/dev/", "<")
    return path.startswith(prefixes) or "-packages/" in path


def imported_user_files() -> list[str]:
    """Return the files of the user's own imported modules, editable installs among them."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [file for file in files if isinstance(file, str) and not is_library(file) and os.path.isfile(file)]


def import_target(target: str) -> tuple[Any, Any]:
    """Import `FILE.py:name` or `module:name`, and return the module and the named object."""
    location, _, name = target.rpartition(":")
    sys.dont_write_bytecode = True  # the user's folders are never written to
    if location.endswith(".py"):
        sys.path.insert(0, os.path.dirname(os.path.abspath(location)))
        stem = os.path.splitext(os.path.basename(location))[0]
        module_name = f"{stem}_" if stem in sys.modules else stem
        spec = importlib.util.spec_from_file_location(module_name, location)
        assert spec is not None and spec.loader is not None
        module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        sys.path.append(os.getcwd())
        module = importlib.import_module(location)
    if not hasattr(module, name):
        raise BadOptionError(f"{location} defines nothing named {name}")
    return module, getattr(module, name)


def _takes_sampling(method: Any) -> bool:
    return callable(method) and {"fps", "nframes"} <= inspect.signature(method).parameters.keys()


def load_user_adapter(target: str) -> type[Adapter]:
    module, user_class = import_target(target)
    missing = [name for name in ("__len__", "__iter__", "read") if not hasattr(user_class, name)]
    # A class may have a `sample` for purposes of its own, which these keywords tell apart.
    has_sample = _takes_sampling(getattr(user_class, "sample", None))
    if missing and (not has_sample or "read" not in missing):
        other_way = ", and has no sample(self, fps=None, nframes=None)" if "read" in missing else ""
        raise BadOptionError(f"{target} lacks {' and '.join(missing)}{other_way}")

    class UserAdapter(Adapter):
        reads_by_index, samples = not missing, has_sample

        @classmethod
        def version(cls) -> str | None:
            version = getattr(module, "__version__", None)
            return None if version is None else str(version)

        @classmethod
        def accepts(cls, option: str) -> bool:
            return takes_keyword(user_class, option)

        @classmethod
        def option_names(cls) -> Iterable[str]:
            return keywords_of(user_class)

        def __init__(self, path: str, setup: Setup) -> None:
            super().__init__(path, setup)
            self._loader = user_class(path, **setup.options)

        def frames_declared(self) -> int | None:
            if not self.reads_by_index:
                return None
            return int(self._loader.__len__())  # `len` would hide a negative count behind an error

        def read_in_order(self) -> Iterable[Picture]:
            yield from self._loader

        def read(self, indices: Sequence[int]) -> Iterable[Picture]:
            yield from self._loader.read(list(indices))

        def sample(self, sampling: dict[str, float]) -> Sample:
            frames, indices, seconds = self._loader.sample(**sampling)
            return Sample(list(frames), list(indices), list(seconds))

        def close(self) -> None:
            if hasattr(self._loader, "close"):
                self._loader.close()

    return UserAdapter
