"""`vidcheck inspect`."""

import contextlib
import os
from typing import Any

import click

from vidcheck.cli import options, terminal
from vidcheck.errors import UsageError
from vidcheck.reports.inspection import inspection_lines
from vidcheck.reports.summary import Summary
from vidcheck.run.plan import make_plan
from vidcheck.run.tasks import CheckTask
from vidcheck.run.worker import CheckWorker, WorkerLostError
from vidcheck.sources.items import VideoFile
from vidcheck.video.inspection import Inspection, inspect_video


@click.command("inspect")
@click.argument("video")
@options.loader_options
@click.option(
    "--dump", metavar="DIR", help="Write each picture as PNG; where it differs, also what was expected."
)
def command(video: str, dump: str | None, **settings: Any) -> None:
    """Show, for each index of one video, both checksums, the PSNR and the frame that really came back."""
    if not os.path.lexists(video) or os.path.isdir(video):
        raise UsageError(
            f"{video} is a folder; give one video" if os.path.isdir(video) else f"{video} does not exist"
        )
    if dump:
        os.makedirs(dump, exist_ok=True)
    item = VideoFile(key=video, location=os.path.abspath(video))
    with contextlib.closing(
        CheckWorker(make_plan(options.settings_from(**settings), terminal.say))
    ) as worker:
        try:
            inspection = worker.call(inspect_video, item, dump and os.path.abspath(dump))
        except WorkerLostError as error:
            inspection = Inspection(CheckTask(item).record_of(error.finding), {})
    terminal.print_lines(inspection_lines(inspection))
    summary = Summary()
    summary.add(inspection.record)
    raise click.exceptions.Exit(summary.exit_code())
