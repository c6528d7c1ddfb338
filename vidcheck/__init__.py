"""Check that a training loader returns the right frame at every index of every video."""

TYPE_CHECKING = False  # `typing` is not imported, so that `--help` and the pytest plugin start quickly
if TYPE_CHECKING:
    from vidcheck.results.records import Finding, LoaderResult, Record
    from vidcheck.results.run_folder import open_run
    from vidcheck.run.api import check
    from vidcheck.run.checker import Checker

__version__ = "0.4.0"
__all__ = ["Checker", "Finding", "LoaderResult", "Record", "check", "open_run"]

_HOMES = {
    "check": "run.api",
    "Checker": "run.checker",
    "open_run": "results.run_folder",
    "Finding": "results.records",
    "LoaderResult": "results.records",
    "Record": "results.records",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'vidcheck' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"vidcheck.{_HOMES[name]}"), name)
