"""`vidcheck diff`."""

from collections.abc import Iterator

import click

from vidcheck.cli import options, terminal
from vidcheck.diff.changes import Change, Differ
from vidcheck.diff.pixel_gap import with_pixel_gap
from vidcheck.errors import CannotCheckError
from vidcheck.reports.diff import DiffReport
from vidcheck.results.run_folder import Run


@click.command("diff")
@click.argument("run_a", shell_complete=options.complete_path)
@click.argument("run_b", shell_complete=options.complete_path)
@options.format_option
def command(run_a: str, run_b: str, output_format: str) -> None:
    """Say what changed from RUN_A to RUN_B. Exits with 1 on a regression."""
    before, after = Run(run_a), Run(run_b)

    def changes() -> Iterator[Change]:
        for change in Differ(before, after).changes():
            if change.change == "different-pixels":
                change = with_pixel_gap(change, before, after, terminal.say)
            if output_format == "jsonl":
                terminal.print_json(change)
            yield change

    report = DiffReport(changes())
    if output_format == "text":
        terminal.print_lines(report.lines())
    if not report.regressions and not any(record.path in after for record in before):
        raise CannotCheckError(
            "the runs have no path in common, so nothing was compared; give both the same --root"
        )
    raise click.exceptions.Exit(int(report.regressions > 0))
