"""Which Python runs a loader: vidcheck's own, or that of the environment which the user has activated.

vidcheck is best installed apart from the training environment, so the loaders are often not beside it.
"""

import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

from vidcheck.child import inventory
from vidcheck.system.encoding import from_json
from vidcheck.system.process import output_of

_ANSWER_SECONDS = 60


class _Inventory(msgspec.Struct, frozen=True):
    modules: frozenset[str] = frozenset()
    versions: dict[str, str] = {}


def active_environment() -> str | None:
    """Return the folder of the environment that the user has activated, if any."""
    # A virtual environment that is activated inside a conda one comes first on PATH, and so does here.
    return os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or None


def advice_on_environment() -> str:
    """Return the start of a sentence on how to let vidcheck see a loader that it lacks."""
    if home := active_environment():
        return f"Install your loader in the active environment, {home}"
    return "Activate the environment that you train in"


def active_python() -> str | None:
    """Return the active environment's Python, or None if there is none or it is vidcheck's own."""
    home = active_environment()
    if not home or os.path.realpath(home) == os.path.realpath(sys.prefix):
        return None
    python = Path(home, "bin", "python").absolute()
    return str(python) if python.exists() else None


def python_for(modules: Iterable[str], other_python: str | None) -> str | None:
    """Return `other_python` if it has more of these modules than vidcheck's own Python, else None."""
    wanted = frozenset(modules)
    own = modules_in(None, wanted)
    if other_python is None or own == wanted:
        return None
    return other_python if len(modules_in(other_python, wanted)) > len(own) else None


def modules_in(python: str | None, modules: Iterable[str]) -> frozenset[str]:
    """Return those of the modules that this Python can find, without importing any."""
    return _take_inventory(python, tuple(sorted(modules)), ()).modules


def versions_in(python: str | None, distributions: Iterable[str]) -> dict[str, str]:
    """Return the version of each of these distributions that is installed, in the order asked for."""
    return _take_inventory(python, (), tuple(distributions)).versions


@functools.cache
def _take_inventory(
    python: str | None, modules: tuple[str, ...], distributions: tuple[str, ...]
) -> _Inventory:
    if python is None:
        return msgspec.convert(inventory.list_installed(modules, distributions), _Inventory)
    command = [python, "-c", Path(inventory.__file__).read_text(), ",".join(modules), ",".join(distributions)]
    printed, failure = output_of(*command, timeout_seconds=_ANSWER_SECONDS)
    if failure or not printed:
        return _Inventory()  # an interpreter that does not work has nothing to offer
    return from_json(printed.splitlines()[-1].encode(), _Inventory)
