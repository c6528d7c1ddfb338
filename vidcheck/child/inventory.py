"""What an interpreter has installed. It also runs as a script, in one that has nothing else of vidcheck."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import sys
from typing import Any, Iterable


def is_installed(module: str) -> bool:
    """Say whether a module can be found, without importing it."""
    try:
        return importlib.util.find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def list_installed(modules: Iterable[str], distributions: Iterable[str]) -> dict[str, Any]:
    versions = {}
    for name in distributions:
        from importlib import metadata  # slow to import, and seldom needed

        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return {"modules": list(filter(is_installed, modules)), "versions": versions}


if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # a folder in the working directory is not an installed library
    print(json.dumps(list_installed(*(filter(None, names.split(",")) for names in sys.argv[1:]))))
