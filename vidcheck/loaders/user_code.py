"""What a user's adapter or dataset imports. It is read, not run, so imports inside functions count too."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vidcheck.child.user import is_library

_STACK_LINE = re.compile(r'^  File "(.*)", line (\d+) in ', re.MULTILINE)


class UserCode(NamedTuple):
    files: list[Path]  # the user's own modules
    libraries: set[str]  # what those import from elsewhere, the standard library aside


def read_user_code(target: str, working_dir: str) -> UserCode:
    """Return the user's files and the libraries that `FILE.py:name` or `module:name` imports."""
    location = target.rpartition(":")[0]
    folders = [Path(working_dir, folder) for folder in ["", *os.environ.get("PYTHONPATH", "").split(":")]]
    code = UserCode([], set())

    def follow(module: str, bases: Sequence[Path]) -> None:
        top = module.partition(".")[0]
        if found := _find_module_files(module, bases):
            code.files.extend(file for file in found if file not in code.files)
        elif bases is folders and top not in sys.stdlib_module_names:
            code.libraries.add("nvidia.dali" if module.startswith("nvidia.dali") else top)

    if location.endswith(".py"):
        code.files.append(Path(location))
        folders.insert(0, Path(location).parent)
    else:
        follow(location, folders)
    for file in code.files:  # the list grows on the way
        for module, levels_up in _read_imports(file):
            follow(module, file.parents[levels_up - 1 : levels_up] if levels_up else folders)
    return code


def own_line_in_stack(printed: str) -> str | None:
    """Return the innermost FILE:LINE of the user's code in a stack that faulthandler printed."""
    return next(
        (f"{file}:{line}" for file, line in _STACK_LINE.findall(printed) if not is_library(file)), None
    )


def _find_module_files(module: str, bases: Sequence[Path]) -> list[Path]:
    """Return a module's own file, and those of the packages on the way to it."""
    parts = module.split(".")
    places = (base.joinpath(*parts[: depth + 1]) for base in bases for depth in range(len(parts)))
    files = (file for place in places for file in (place / "__init__.py", Path(f"{place}.py")))
    return list(filter(os.path.isfile, files))


def _read_imports(file: Path) -> Iterator[tuple[str, int]]:
    """Yield each name that a file imports and that may be a module, with the number of dots before it."""
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # importing it will say what is wrong
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((f"{node.module or ''}.{alias.name}".lstrip("."), node.level) for alias in node.names)
