"""`vidcheck inspect`."""

import contextlib
import os
from typing import Any

import click

from vidcheck.checking.lane import Lane, LaneLostError
from vidcheck.checking.plan import make_plan
from vidcheck.cli import options, terminal
from vidcheck.errors import UsageError
from vidcheck.reports.inspection import inspection_lines
from vidcheck.reports.summary import Summary
from vidcheck.results.inspection import Inspection
from vidcheck.results.records import Record, with_findings
from vidcheck.sources.items import Item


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
    item = Item(path=os.path.abspath(video), name=video)
    with contextlib.closing(Lane(make_plan(options.settings_from(**settings), terminal.say))) as lane:
        try:
            task = "vidcheck.checking.inspection:inspect_video"
            inspection = lane.run(task, item, Inspection, dump_dir=dump and os.path.abspath(dump))
        except LaneLostError as error:
            inspection = Inspection(with_findings(Record(path=video, status="error"), [error.finding]), [])
    terminal.print_lines(inspection_lines(inspection))
    summary = Summary()
    summary.add(inspection.record)
    raise click.exceptions.Exit(summary.exit_code())
