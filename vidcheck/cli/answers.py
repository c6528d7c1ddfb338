"""The flags and the settings that say how a corpus's other files go with its videos."""

import glob
import os
from collections.abc import Callable, Sequence
from typing import Any

import click
from msgspec.structs import replace

from vidcheck.cli import options
from vidcheck.errors import UsageError
from vidcheck.results.journal import Answers
from vidcheck.sources.addresses import is_inside, located
from vidcheck.sources.storage.urls import is_url


def answer_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--by-name` and `--by-position` to a command."""
    by_name = "Files, or folders of videos, that do not go by position and stay as they are. Repeatable."
    by_position = (
        "A file, folder or glob that follows the videos' order, and loses the same entries. Repeatable."
    )
    for flag, metavar, text in (("--by-position", "PATH", by_position), ("--by-name", "GLOB", by_name)):
        add = click.option(
            flag, multiple=True, metavar=metavar, help=text, shell_complete=options.complete_path
        )
        command = add(command)
    return command


def answers_for(root: str, by_name: Sequence[str] = (), by_position: Sequence[str] = ()) -> Answers:
    """Return the answers of these flags and of the settings file, for the corpus with this root."""
    settings, here = options.settings_file().answers, os.getcwd()
    # A project's settings may serve several corpora.
    own = [path for path in settings.by_position if _is_near(path, root) and _matches(path)]
    return replace(
        settings,
        by_name=(*settings.by_name, *by_name),
        base_dirs=(*settings.base_dirs, *([here] if by_name else [])),
        by_position=tuple(dict.fromkeys([*own, *(_found(path, here, root) for path in by_position)])),
    )


def _found(path: str, here: str, root: str) -> str:
    for choice in (located(here, path), located(root, path)):
        if is_url(choice) or _matches(choice):
            return choice
    raise UsageError(f"--by-position {path} names no file, from here or from {root}")


def _matches(path: str) -> bool:
    return os.path.exists(path) or bool(glob.glob(path, recursive=True))


def _is_near(path: str, root: str) -> bool:
    return is_inside(path, root) or is_inside(root, os.path.dirname(path))
