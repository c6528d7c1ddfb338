"""`vidcheck fix`."""

import contextlib
import os
import sys
from pathlib import Path

import click

from vidcheck.cli import options, terminal
from vidcheck.repair.job import FixJob
from vidcheck.reports.repairs import RepairReport
from vidcheck.results.run_folder import Run


@click.command("fix")
@click.argument("run_dir", metavar="RUN")
@click.option(
    "--dest", required=True, type=click.Path(file_okay=False, path_type=Path), help="Where the new files go."
)
@click.option("--salvage", is_flag=True, help="Also keep the readable frames of videos that have lost some.")
@click.option("--dry-run", is_flag=True, help="Print the commands as a shell script, and write nothing.")
@options.jobs_option
@options.format_option
def command(
    run_dir: str, dest: Path, salvage: bool, dry_run: bool, jobs: int | None, output_format: str
) -> None:
    """Mend the faulty videos of a run. An output is kept only once it is proved. Originals never change.

    Exit codes: 0 all mended, 1 some remain, 2 bad usage, 3 a check or a proof could not be made here.
    """
    terminal.stop_on_sigterm()
    run = Run(run_dir)
    job = FixJob(run, dest, salvage)
    if dry_run:
        sys.stdout.buffer.writelines(os.fsencode(line) + b"\n" for line in job.script())
        return
    report = RepairReport(run)
    prints_lines = output_format == "jsonl"
    with (
        terminal.finally_printing(lambda: _print_report(report, prints_lines)) as has_result,
        terminal.progress("mending", len(run), prints_results=prints_lines) as advance,
        contextlib.closing(job.repairs(jobs, terminal.say)) as repairs,
    ):
        for repair in repairs:
            has_result()
            report.add(repair)
            if prints_lines:
                terminal.print_json(repair)
            advance("", job.without_work)
    raise click.exceptions.Exit(report.exit_code())


def _print_report(report: RepairReport, prints_lines: bool) -> None:
    if prints_lines:
        for line in report.totals():
            terminal.say(line)
    else:
        terminal.print_lines([*report.lines(), *report.totals()])
