"""All that vidcheck takes from the standard library is in this Python. `make test-pythons` asks conda's."""

import ast
import ctypes
import importlib
import mmap
import os
import sys
from pathlib import Path

import pytest

import vidcheck
from vidcheck.system.shared_memory import anonymous_file


def standard_names(tree):
    """Each module with a name that is taken from it, also on paths that no other test runs."""
    modules = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in modules:
            yield ast.unparse(node.value), node.attr


def exists(module, name):
    imported = importlib.import_module(module)
    return hasattr(imported, name) or (
        hasattr(imported, "__path__") and importlib.util.find_spec(f"{module}.{name}")
    )


def test_this_python_has_every_name_that_the_source_uses():
    trees = (ast.parse(path.read_bytes()) for path in Path(vidcheck.__file__).parent.rglob("*.py"))
    used = {pair for tree in trees for pair in standard_names(tree)}
    used = {pair for pair in used if pair[0].partition(".")[0] in sys.stdlib_module_names}
    assert ("fcntl", "F_SETSIG") in used
    assert [pair for pair in used if not exists(*pair)] == []


@pytest.mark.parametrize("lacking", ["nothing", "ctypes", "memfd_create"])
def test_memory_is_shared_in_any_build(lacking, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    if lacking == "ctypes":
        monkeypatch.setitem(sys.modules, "ctypes", None)
    elif lacking == "memfd_create":
        monkeypatch.setattr(ctypes, "CDLL", lambda _: object())
    with open(anonymous_file(), "rb+") as file:
        file.truncate(4)
        mmap.mmap(file.fileno(), 4)[:] = b"beat"
        assert (file.read(), os.get_inheritable(file.fileno())) == (b"beat", False)
        assert os.fstat(file.fileno()).st_nlink == 0
