"""Flags that several commands share. Those of a check are made from the table in `vidcheck.options`."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from vidcheck.cli.settings_file import SettingsFile, click_type_of, read_settings
from vidcheck.loaders.pipelines.taking import Taken, take_pipeline
from vidcheck.loaders.registry import DEFAULTS, names_of
from vidcheck.options import KEYWORD_OPTIONS, OPTIONS, SOURCE_OPTIONS, Option
from vidcheck.results.catalogue import catalogue, meaning_of
from vidcheck.results.settings import parse_loader_options

F = TypeVar("F", bound=Callable[..., Any])

_SETTINGS_KEY = "settings_file"


def complete_path(_ctx: click.Context, _param: click.Parameter, start: str) -> list[CompletionItem]:
    return [CompletionItem(start, type="file")]


def complete_code(_ctx: click.Context, _param: click.Parameter, start: str) -> list[CompletionItem]:
    return [CompletionItem(code, help=meaning_of(code)) for code in catalogue() if code.startswith(start)]


def complete_loader(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
    """Offer the loaders' names that fit, or else files, since an adapter is one."""
    names = [CompletionItem(name) for name in names_of("video") if name.startswith(start)]
    return names or complete_path(ctx, param, start)


def _take_settings(ctx: click.Context, _param: click.Parameter, given: str | None) -> None:
    """Make the settings file's values the command's defaults, so that flags win."""
    found = SettingsFile() if ctx.resilient_parsing else read_settings(given)
    ctx.default_map, ctx.meta[_SETTINGS_KEY] = found.values, found


def config_option_for(table: Iterable[Option]) -> Callable[[F], F]:
    """Return a decorator that gives a command `--config`, and takes only these options from the file."""
    names = {option.name for option in table}

    def take_some(ctx: click.Context, param: click.Parameter, given: str | None) -> None:
        _take_settings(ctx, param, given)
        ctx.default_map = {
            name: value for name, value in ctx.meta[_SETTINGS_KEY].values.items() if name in names
        }

    return _config_flag(callback=take_some)


def settings_file() -> SettingsFile:
    """Return the settings file of the running command, which must have `config_option`."""
    found: SettingsFile = click.get_current_context().meta[_SETTINGS_KEY]
    return found


def _read_answers(ctx: click.Context, _param: click.Parameter, given: str | None) -> None:
    ctx.meta[_SETTINGS_KEY] = SettingsFile() if ctx.resilient_parsing else read_settings(given)


_config_flag = functools.partial(
    click.option,
    "--config",
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    shell_complete=complete_path,
    help="The settings file; /dev/null for none.  [default: the nearest vidcheck.toml or pyproject.toml]",
)
config_option = _config_flag(callback=_take_settings)
source_config_option = config_option_for(SOURCE_OPTIONS)
# For the commands that heed only what the file says of labels, since its other keys are those of `check`.
answers_config_option = _config_flag(callback=_read_answers)
format_option = click.option(
    "--format", "output_format", type=click.Choice(["text", "jsonl"]), default="text", show_default=True
)

_COMPLETERS = {"path": complete_path, "code": complete_code, "loader": complete_loader, None: None}


def flags(table: Iterable[Option]) -> Callable[[F], F]:
    """Return a decorator that gives a command a flag for each of these options, in their order."""
    decorators = [_flag_for(option) for option in table]

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def flag(name: str) -> Callable[[F], F]:
    """Return a decorator that gives a command this one flag of `check`."""
    return _flag_for(OPTIONS[name])


def _flag_for(option: Option) -> Callable[[F], F]:
    if option.value_type is bool:
        return click.option(
            f"--{option.flag}/--no-{option.flag}", option.name, default=option.default, help=option.help
        )
    help_text = option.help and option.help.format(
        loaders=", ".join(names_of("video")),
        default_loaders="; else ".join(map(", ".join, DEFAULTS["video"])),
    )
    return click.option(
        f"--{option.flag}",
        option.name,
        type=click_type_of(option),
        multiple=option.is_repeatable,
        default=() if option.is_repeatable else option.default,
        show_default=option.shows_default,
        metavar=option.metavar,
        shell_complete=_COMPLETERS[option.completes],
        help=help_text,
    )


def with_pipeline_taken(values: Mapping[str, Any], sources: Sequence[str] | None) -> Taken:
    """Return a command's options as the API takes them, with its pipeline's filled in if it has one."""
    context = click.get_current_context()
    given = {name for name in values if context.get_parameter_source(name) is ParameterSource.COMMANDLINE}
    parsed = {**values, **{name: parse_loader_options(values[name]) for name in KEYWORD_OPTIONS}}
    return take_pipeline(parsed, given, sources, os.getcwd(), settings_file().folder)
