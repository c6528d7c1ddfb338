"""`vidcheck fix`."""

import contextlib
import os
import sys
from pathlib import Path

import click

from vidcheck.cli import options, terminal
from vidcheck.cli.progress import progress
from vidcheck.errors import UsageError
from vidcheck.repair.job import FixJob
from vidcheck.repair.placing import work_dir_of
from vidcheck.repair.tasks import commonest_codec
from vidcheck.repair.whole import WholeCorpus
from vidcheck.reports.repairs import RepairReport
from vidcheck.results.run_folder import Run
from vidcheck.traits.fix_plans import FixOptions


@click.command("fix")
@click.argument("run_dir", metavar="RUN", shell_complete=options.complete_path)
@click.option(
    "--dest", required=True, type=click.Path(file_okay=False, path_type=Path), help="Where the new files go."
)
@click.option("--salvage", is_flag=True, help="Also keep the readable frames of videos that have lost some.")
@click.option(
    "--whole", is_flag=True, help="Make --dest a complete corpus: good videos linked, mended ones in place."
)
@click.option("--uniform", is_flag=True, help="Also re-encode healthy videos that lack the commonest codec.")
@click.option(
    "--crf",
    type=click.FloatRange(0, 51),
    metavar="N",
    help="Quality; lower is larger.  [default: 20, finer if need be]",
)
@click.option(
    "--keyframe-interval",
    type=click.IntRange(min=1),
    metavar="FRAMES",
    help="[default: 15 for DALI on a GPU, else 2 seconds]",
)
@click.option("--dry-run", is_flag=True, help="Print the commands as a shell script, and write nothing.")
@options.jobs_option
@options.format_option
def command(
    run_dir: str,
    dest: Path,
    salvage: bool,
    whole: bool,
    uniform: bool,
    crf: float | None,
    keyframe_interval: int | None,
    dry_run: bool,
    jobs: int | None,
    output_format: str,
) -> None:
    """Mend the faulty videos of a run. An output is kept only once it is proved. Originals never change.

    Exit codes: 0 all mended, 1 some remain, 2 bad usage, 3 a check or a proof could not be made here.
    """
    terminal.stop_on_sigterm()
    run = Run(run_dir)
    if dry_run and (whole or uniform or crf is not None or keyframe_interval):
        raise UsageError(
            "--dry-run prints the commands that `check` suggested, and takes no option that changes them"
        )
    codec = commonest_codec(run) if uniform else None
    job = FixJob(
        run,
        work_dir_of(dest) if whole else dest,
        salvage,
        FixOptions(crf=crf, keyframe_interval=keyframe_interval, codec=codec),
    )
    if dry_run:
        sys.stdout.buffer.writelines(os.fsencode(line) + b"\n" for line in job.script())
        return
    report = RepairReport(run, codec)
    prints_lines = output_format == "jsonl"
    with (
        contextlib.ExitStack() as stack,
        terminal.finally_printing(lambda: _print_report(report, prints_lines)) as has_result,
        progress("mending", len(run), prints_results=prints_lines) as advance,
        contextlib.closing(job.repairs(jobs, terminal.say)) as repairs,
    ):
        corpus = WholeCorpus(stack, run_dir, dest) if whole else None
        for repair in map(corpus.located, repairs) if corpus else repairs:
            has_result()
            report.add(repair)
            if prints_lines:
                terminal.print_json(repair)
            advance("", job.without_work)
        report.remarks += corpus.assemble() if corpus else []
    raise click.exceptions.Exit(report.exit_code())


def _print_report(report: RepairReport, prints_lines: bool) -> None:
    if prints_lines:
        for line in report.totals():
            terminal.say(line)
    else:
        terminal.print_lines([*report.lines(), *report.totals()])
