"""`vidcheck inspect`."""

import contextlib
import itertools
import os
from typing import Any

import click
from msgspec.structs import replace

from vidcheck.checks.video.inspection import Inspection, inspect_video
from vidcheck.cli import options, terminal
from vidcheck.errors import UsageError
from vidcheck.options import READING_OPTIONS, values_for
from vidcheck.reports.inspection import inspection_lines
from vidcheck.reports.summary import Summary
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.settings import Settings, settings_of
from vidcheck.run.plan import make_plan
from vidcheck.run.request import Scope, corpus_of, without_list_options
from vidcheck.run.tasks import CheckTask
from vidcheck.run.worker import CheckWorker, WorkerLostError
from vidcheck.sources.items import Item
from vidcheck.sources.storage.urls import public
from vidcheck.system.shell import printable


@click.command("inspect")
@click.argument("video", shell_complete=options.complete_path)
@options.config_option
@click.option("--all", "shows_all", is_flag=True, help="Show every index, and not only the faulty ones.")
@options.flags(READING_OPTIONS)
@click.option(
    "--dump",
    metavar="DIR",
    shell_complete=options.complete_path,
    help="Write each picture as PNG; where it differs, also what was expected.",
)
def command(video: str, dump: str | None, shows_all: bool, **flags: Any) -> None:
    """Give one video's verdict, and for each faulty index the frame that really came back."""
    file, taken = options.settings_file(), options.with_pipeline_taken(flags, None)
    settings = settings_of(**values_for("settings", taken.values))
    found = one_video(video, settings)
    if dump:
        os.makedirs(dump, exist_ok=True)
    item = replace(found, key=public(video))
    with contextlib.closing(CheckWorker(make_plan(without_list_options(settings), terminal.say))) as worker:
        try:
            inspection = worker.call(inspect_video, item, dump and os.path.abspath(dump))
        except WorkerLostError as error:
            inspection = Inspection(CheckTask(item).record_of(error.finding), {})
    rules = file.rules((), tuple(file.values.get("ignore", ())))
    ignored_codes = rules.ignored_codes(found.key, found.address)
    inspection = inspection._replace(record=with_ignored(inspection.record, ignored_codes))
    terminal.print_lines(
        [*inspection_lines(inspection, shows_all), *map(printable, [*taken.remarks, *file.remarks()])]
    )
    summary = Summary()
    summary.add(inspection.record)
    raise click.exceptions.Exit(summary.exit_code())


def one_video(video: str, settings: Settings) -> Item:
    """Return the one video that an argument names. Raises UsageError."""
    if os.path.isdir(video):
        raise UsageError(f"{video} is a folder; give one video")
    list_format = options.settings_file().values.get("list_format")
    corpus = corpus_of(Scope(sources=[video], list_format=list_format), settings)
    items = list(itertools.islice(corpus.items(), 2))
    if len(items) != 1 or corpus.archives:
        example = f", such as {items[0].address}" if items else ""
        raise UsageError(f"{public(video)} is not one video; give one{example}")
    return items[0]
