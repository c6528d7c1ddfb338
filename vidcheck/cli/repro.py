"""`vidcheck repro`."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import click

from vidcheck.cli import options, terminal
from vidcheck.cli.inspect import one_video
from vidcheck.commands.repro.faults import CODES
from vidcheck.commands.repro.report import refuse_unless_empty, write_folder
from vidcheck.commands.repro.task import Reproduction, reproduce
from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, UsageError
from vidcheck.loaders.specs import split_spec
from vidcheck.options import READING_OPTIONS, values_for
from vidcheck.results.records import COULD_NOT_CHECK, Record
from vidcheck.results.settings import settings_of
from vidcheck.run.plan import make_plan
from vidcheck.run.request import without_list_options
from vidcheck.run.worker import CheckWorker, WorkerLostError
from vidcheck.system.scratch_folders import ScratchFolder
from vidcheck.system.shell import printable, shell_line
from vidcheck.system.wording import count_of


@click.command("repro")
@click.argument("video", shell_complete=options.complete_path)
@click.option(
    "--dest",
    required=True,
    metavar="DIR",
    shell_complete=options.complete_path,
    help="A new or empty folder.",
)
@click.option(
    "--finding",
    "code",
    type=click.Choice(CODES),
    metavar="CODE",
    help="The finding to reproduce, such as frame-count.  [default: the worst]",
)
@options.config_option
@options.flags(READING_OPTIONS)
def command(video: str, dest: str, code: str | None, **flags: Any) -> None:
    """Write a bug report that anyone can run: a script, and a twin of the video without its content.

    Nothing is sent anywhere. Exits with 0 if the script was seen to show a fault, and else with 1.
    """
    refuse_unless_empty(dest)
    settings = settings_of(**values_for("settings", options.with_pipeline_taken(flags, None).values))
    for name, _ in map(split_spec, settings.loaders):
        if ":" in name:
            raise UsageError(
                f"{name} is your own code, which a library's maintainers cannot run; give --loader "
                "the library that it wraps, and its arguments as --loader-option"
            )
    item = one_video(video, settings)
    plan = make_plan(without_list_options(settings), terminal.say)
    with contextlib.closing(ScratchFolder()) as scratch, contextlib.closing(CheckWorker(plan)) as worker:
        environment = worker.environment()
        terminal.say("Checking the video, and then twins of it. A hang takes several timeouts.")
        try:
            record, found = worker.call(reproduce, item, scratch.path, code)
        except (WorkerLostError, BadFileError, OverLimitError) as error:
            raise CannotCheckError(f"nothing was written: {error}") from None
        if found is None:
            terminal.print_lines(map(printable, _why_nothing(record, code)))
            raise click.exceptions.Exit(1)
        names = write_folder(dest, found, record, environment)
        terminal.print_lines(map(printable, _summary(found, names, video, dest)))
    raise click.exceptions.Exit(0 if found.is_proved else 1)


def _why_nothing(record: Record, code: str | None) -> Iterator[str]:
    """Yield why nothing was written. Raises CannotCheckError if the video was not checked."""
    for finding in record.findings:
        if finding.code == COULD_NOT_CHECK:
            raise CannotCheckError(f"nothing was written, as the video was not checked: {finding.message}")
    others = [finding for finding in record.findings if finding.severity != "note"]
    if not others:
        loaders = ", ".join(result.id for result in record.loaders)
        yield f"Every frame is right through {loaders}. With nothing to reproduce, nothing was written."
        return
    yield f"No {code or 'fault that a script can show'} was seen in a loader, so nothing was written. Found:"
    yield from (f"  {finding.code}: {finding.message}" for finding in others)


def _summary(found: Reproduction, names: list[str], video: str, dest: str) -> Iterator[str]:
    finding, twin = found.finding, found.twin
    yield f"{finding.loader}: {finding.code}: {finding.message}"
    if twin:
        width, height = twin.blueprint.size
        packets = count_of(len(twin.blueprint.slots), "packet")
        yield f"A twin with {packets} of {width}x{height} fails in the same way."
    else:
        yield f"There is no twin: {found.why_no_twin}. The script takes the original's path."
    if not found.is_proved:
        yield "The script did NOT show the fault when it was run."
    elif found.on_clean and found.on_clean.status == 0:
        yield "The script was run: it shows the fault, and passes on a clean video."
    else:
        yield "The script was run: it shows the fault, but was not seen to pass on a clean video."
    yield f"Wrote {', '.join(names)} to {dest}. To run it, with the loader and PyAV installed:"
    command = ["python", os.path.join(dest, "repro.py")]
    if twin:
        yield f"  {shell_line(command)}"
    elif os.path.isfile(video):
        yield f"  {shell_line([*command, video])}"
    else:
        yield f"  {shell_line([*command, 'FILE'])}"
        yield "The script reads only local files, so first extract or download the video as FILE."
