"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from vidcheck.cli.settings_file import SettingsFile, read_settings
from vidcheck.loaders.registry import DEFAULTS, names_of
from vidcheck.results.catalogue import catalogue, meaning_of
from vidcheck.results.settings import DEFAULT_SEQUENCE_LENGTH, Settings, parse_loader_options, settings_of

F = TypeVar("F", bound=Callable[..., Any])

_SETTINGS_KEY = "settings_file"


def complete_path(_ctx: click.Context, _param: click.Parameter, start: str) -> list[CompletionItem]:
    return [CompletionItem(start, type="file")]


def complete_code(_ctx: click.Context, _param: click.Parameter, start: str) -> list[CompletionItem]:
    return [CompletionItem(code, help=meaning_of(code)) for code in catalogue() if code.startswith(start)]


def complete_loader(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
    """A name, or else the file of an adapter."""
    names = [CompletionItem(name) for name in names_of("video") if name.startswith(start)]
    return names or complete_path(ctx, param, start)


def _take_settings(ctx: click.Context, _param: click.Parameter, given: str | None) -> None:
    """The file's values become the command's defaults, so that flags win."""
    from vidcheck.cli.check import command as check

    found = SettingsFile() if ctx.resilient_parsing else read_settings(check, given)
    ctx.default_map, ctx.meta[_SETTINGS_KEY] = found.values, found


def settings_file() -> SettingsFile:
    """That of the running command, which has `config_option`."""
    found: SettingsFile = click.get_current_context().meta[_SETTINGS_KEY]
    return found


config_option = click.option(
    "--config",
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_take_settings,
    shell_complete=complete_path,
    help="The settings file; /dev/null for none.  [default: the nearest vidcheck.toml or pyproject.toml]",
)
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
        shell_complete=complete_loader,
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
