"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from vidcheck.loaders.registry import DEFAULTS, names_of
from vidcheck.results.settings import DEFAULT_SEQUENCE_LENGTH, Settings, parse_loader_options, settings_of

F = TypeVar("F", bound=Callable[..., Any])

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="How long a call may take, beyond what its decoding explains, before it counts as a hang.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Items at a time.  [default: the CPUs available]"
)
format_option = click.option(
    "--format", "output_format", type=click.Choice(["text", "jsonl"]), default="text", show_default=True
)
fail_on_option = click.option(
    "--fail-on", type=click.Choice(["error", "warning"]), default="error", show_default=True
)

_LOADER_OPTIONS = [
    click.option(
        "--loader",
        "loaders",
        multiple=True,
        metavar="SPEC",
        help=f"{', '.join(names_of('video'))}, or FILE.py:Class; add @VERSION or @PYTHON for another "
        f"environment. Repeatable.  [default: {' if installed, else '.join(DEFAULTS['video'])}]",
    ),
    click.option("--device", type=click.Choice(["auto", "cpu", "gpu"]), default="auto", show_default=True),
    click.option(
        "--loader-option",
        "loader_options",
        multiple=True,
        metavar="KEY=VALUE",
        help="An argument that you give the loader in training. Repeatable.",
    ),
    click.option(
        "--sequence-length",
        type=int,
        metavar="N",
        help=f"Frames in a clip; a shorter video is then a warning.  [default: {DEFAULT_SEQUENCE_LENGTH}]",
    ),
    click.option(
        "--stride", default=1, show_default=True, metavar="N", help="The step between a clip's frames."
    ),
    click.option(
        "--forecast-dali",
        metavar="VERSION",
        help="The DALI whose fn.readers.video is predicted; it need not be installed.  "
        "[default: the installed one]",
    ),
    timeout_option,
    click.option("--min-psnr", type=float, metavar="DB", help="Also fail right frames below this."),
]


def loader_options(command: F) -> F:
    """Their values go to `settings_from`."""
    for option in reversed(_LOADER_OPTIONS):
        command = option(command)
    return command


def settings_from(*, loader_options: tuple[str, ...], **values: Any) -> Settings:
    return settings_of(loader_options=parse_loader_options(loader_options), **values)
