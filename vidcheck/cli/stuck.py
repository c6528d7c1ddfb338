"""`vidcheck stuck`."""

from collections.abc import Iterator, Mapping
from typing import Any

import click
from click.core import ParameterSource

from vidcheck.cli import options, terminal
from vidcheck.commands.stuck.search import diagnose
from vidcheck.commands.stuck.text import describe
from vidcheck.commands.stuck.trial import Trial
from vidcheck.options import OPTIONS, READING_OPTIONS, values_for
from vidcheck.results.settings import settings_of

# Shorter than that of `check`, since someone is waiting and a hang is waited out at least twice.
_TIMEOUT_SECONDS = 3.0
_OF_CHECK = [
    *(one._replace(default=_TIMEOUT_SECONDS) if one.flag == "timeout" else one for one in READING_OPTIONS),
    *(OPTIONS[flag] for flag in ("quick", "jobs", "exclude", "ignore")),
]
_LOADER_HELP = "As for `check`. Repeatable.  [default: those that the job has loaded, in its own Python]"


@click.command("stuck")
@click.argument("pid", type=click.IntRange(min=1))
@click.option(
    "--interval",
    type=click.FloatRange(0, 3600, min_open=True),
    default=3.0,
    show_default=True,
    metavar="SECONDS",
    help="The time between the two looks. Make it longer than a training step.",
)
@click.option(
    "--max-videos",
    type=click.IntRange(min=1),
    default=64,
    show_default=True,
    metavar="N",
    help="Check at most this many videos.",
)
@options.config_option
@options.flags(one._replace(help=_LOADER_HELP) if one.flag == "loader" else one for one in _OF_CHECK)
@options.format_option
def command(pid: int, interval: float, max_videos: int, output_format: str, **flags: Any) -> None:
    """Name the video that a running job hangs on.

    It looks at the process and its descendants twice, through /proc, and checks the videos in which they
    no longer advance through their own loader. The job is never signalled or attached to.

    Exit codes: 0 no video hangs it, 1 one does, 2 bad usage, 3 something could not be checked, or a hang is
    only predicted.
    """
    if not interval > 0:  # a range lets nan through
        raise click.BadParameter("it must be a number above 0", param_hint="--interval")
    terminal.stop_on_sigterm()
    rules = options.settings_file().rules(flags["exclude"], flags["ignore"])
    settings = settings_of(**values_for("settings", options.with_pipeline_taken(flags, None).values))
    diagnosis = diagnose(pid, interval, settings, Trial(max_videos, flags["jobs"], rules, terminal.say))
    if output_format == "jsonl":
        terminal.print_json(diagnosis)
    else:
        terminal.print_lines(describe(diagnosis, list(_flags_to_repeat(flags))))
    raise click.exceptions.Exit(diagnosis.exit_code)


def _flags_to_repeat(values: Mapping[str, Any]) -> Iterator[str]:
    """Yield the words of the flags that the user gave to say how training reads a video."""
    context = click.get_current_context()
    for option in READING_OPTIONS:
        is_given = context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE
        if is_given and option.value_type is bool:
            yield f"--{'' if values[option.name] else 'no-'}{option.flag}"
        elif is_given and option.flag not in ("loader", "timeout"):
            for value in values[option.name] if option.is_repeatable else [values[option.name]]:
                yield from (f"--{option.flag}", str(value))
