"""`vidcheck doctor`."""

import click

from vidcheck.cli import options, terminal
from vidcheck.commands.doctor.facts import gather
from vidcheck.commands.doctor.rules import judge
from vidcheck.reports.item_text import describe_topic
from vidcheck.reports.summary import Summary
from vidcheck.results.settings import Device


@click.command("doctor")
@click.option(
    "--extension",
    multiple=True,
    shell_complete=options.complete_path,
    metavar="FILE.so",
    help="A compiled CUDA extension to look into. Repeatable.",
)
@click.option(
    "--arch", multiple=True, metavar="8.6", help="A GPU that the code must also run on. Repeatable."
)
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "gpu"]),
    default="auto",
    help="With cpu, only what decoding on the CPU needs is checked.",
)
@options.format_option
@options.flag("fail-on")
def command(
    extension: tuple[str, ...], arch: tuple[str, ...], device: Device, output_format: str, fail_on: str
) -> None:
    """Say whether this machine can decode and train, with the command that mends each fault."""
    summary = Summary()
    for record in judge(gather(extension, arch, device)):
        summary.add(record)
        if output_format == "jsonl":
            terminal.print_json(record)
        else:
            terminal.print_lines(describe_topic(record))
    raise click.exceptions.Exit(summary.exit_code(fail_on))
