"""The command line: arguments in, output out. A command's module is imported only when it runs."""

import importlib
import os
import sys

import click

import vidcheck
from vidcheck.errors import CannotCheckError, QuestionError, UsageError, told_plainly

_COMMANDS = {
    "check": "Check videos through a loader, against PyAV.",
    "watch": "Run a training command, and check the frames that it gets.",
    "inspect": "Show one video index by index.",
    "stuck": "Name the video that a running job hangs on.",
    "report": "Show runs as text, CSV, JUnit or a page, or write a clean list.",
    "fix": "Mend faulty videos, and prove each one mended.",
    "encode": "Bring raw footage to one rate and size, and prove each copy.",
    "repro": "Write a bug report: a script, and a twin of the video.",
    "diff": "Say what changed between two runs.",
    "explain": "Say what a finding means and what to do.",
    "dataset": "Sweep your own torch dataset, or compare two pipelines.",
    "doctor": "Say whether this machine can decode and train.",
}
_EXAMPLES = {
    "check": "videos/ --loader decord --sequence-length 16 --out run",
    "watch": "--out run --limit 200 -- python train.py",
    "inspect": "clip.mp4 --loader dali --dump pictures",
    "stuck": "13060",
    "report": "run --format html --output report.html",
    "fix": "run --dest ready --whole",
    "encode": "raw/ --dest clips --fps 25 --short-side 256",
    "repro": "clip.mp4 --loader decord --dest bug",
    "diff": "old-run new-run",
    "explain": '"moov atom not found"',
    "dataset": "my_data.py:train --limit 1000",
    "doctor": "--device cpu",
}


def _reopen_closed_streams() -> None:
    """Point a stream that was closed, as by `>&-`, at /dev/null, lest the next file take its place."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, stream := open(os.devnull, mode))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"vidcheck.cli.{cmd_name}").command
        command.epilog = f"\b\nExample:\n  vidcheck {cmd_name} {_EXAMPLES[cmd_name]}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        _reopen_closed_streams()
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            click.echo("vidcheck: interrupted", err=True)
            ctx.exit(130)
        except BrokenPipeError:  # as in `vidcheck ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except (UsageError, CannotCheckError, OSError) as error:
            from vidcheck.system.shell import printable

            lines = error.args if isinstance(error, QuestionError) else [told_plainly(error)]
            click.echo("vidcheck: " + "\n".join(map(printable, lines)), err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 3)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(vidcheck.__version__, prog_name="vidcheck")
def main() -> None:
    """When your loader is asked for frame i of a video, does it come back, and is it frame i?"""
