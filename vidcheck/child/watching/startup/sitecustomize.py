"""Python runs this as it starts, since `vidcheck watch` has put this folder on PYTHONPATH."""

import importlib
import os
import sys
import types


def _start_recorder() -> None:
    package = sys.modules["vidcheck_child"] = types.ModuleType("vidcheck_child")
    package.__path__ = [os.path.dirname(os.path.dirname(_HERE))]
    importlib.import_module("vidcheck_child.watching.hooks").install()


_HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
if sys.version_info >= (3, 8):  # noqa: UP036 (a job may start any Python)
    _start_recorder()

# The user's own takes this one's place.
_ours = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError as _error:
    if _error.name != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _ours)
