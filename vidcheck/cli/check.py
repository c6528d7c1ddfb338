"""`vidcheck check`."""

import contextlib
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import click
import platformdirs

from vidcheck.cli import options, terminal
from vidcheck.cli.progress import progress
from vidcheck.errors import CannotCheckError
from vidcheck.plumbing.shell import shell_line
from vidcheck.plumbing.wording import count_of
from vidcheck.reports.github import annotations
from vidcheck.reports.remarks import remarks
from vidcheck.reports.text import TextReport
from vidcheck.results.records import MIX
from vidcheck.run.job import Job, Scope
from vidcheck.sources import expectations
from vidcheck.sources.selection import parse_shard


@click.command("check")
@click.argument("sources", metavar="SOURCE...", nargs=-1, shell_complete=options.complete_path)
@options.config_option
@options.loader_options
@click.option("--quick/--no-quick", help="Scan the packets and forecast; decode through no loader.")
@click.option("--suspects/--no-suspects", help="Scan everything, and decode the videos with a risky trait.")
@click.option("--sample", type=int, metavar="N", help="Check a seeded sample, and estimate the fault rate.")
@click.option("--together/--no-together", help="Then put examples of each stream format through one reader.")
@click.option(
    "--tolerance",
    type=float,
    metavar="SECONDS",
    help="How far a LeRobot row may be from its frame.  [default: 0.0001]",
)
@click.option(
    "--frame-folders/--no-frame-folders", help="The items are folders of numbered PNG or JPEG frames."
)
@click.option("--reads", default=1, metavar="N", help="With --frame-folders, read each file N times.")
@options.jobs_option
@click.option(
    "--out",
    metavar="RUN",
    shell_complete=options.complete_path,
    help="The run folder; an existing one is resumed.  [default: a new one]",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "jsonl", "github"]),
    default="text",
    show_default=True,
)
@options.fail_on_option
@click.option(
    "--exclude",
    multiple=True,
    metavar="GLOB",
    shell_complete=options.complete_path,
    help="Leave these files out. Repeatable.",
)
@click.option(
    "--ignore",
    multiple=True,
    metavar="CODE",
    shell_complete=options.complete_code,
    help="Accept findings with this code or cause. Repeatable.",
)
@click.option("--allow-empty/--no-allow-empty", help="Pass if there is no video to check.")
@click.option(
    "--root",
    metavar="DIR|URL",
    shell_complete=options.complete_path,
    help="Where a list's relative paths, and the recorded ones, start.",
)
@click.option(
    "--list-format",
    type=click.Choice([expectations.SECONDS, expectations.FRAMES, expectations.LABELS]),
    help="What follows a list's paths: a label and a range in seconds or in frames, or labels only.  "
    "[default: guessed]",
)
@click.option("--shard", metavar="I/N", help="Check part I of N, counting from 0.")
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster; `local` starts one here.")
def command(
    sources: tuple[str, ...],
    out: str | None,
    output_format: str,
    fail_on: str,
    shard: str | None,
    list_format: str | None,
    exclude: tuple[str, ...],
    ignore: tuple[str, ...],
    allow_empty: bool,
    **flags: Any,
) -> None:
    """Decode each video through the loader and through PyAV, and compare every index.

    A SOURCE is a video, a folder, a glob, a dataset list, or - for a list on standard input. It may also
    be tar shards such as shard-{000..146}.tar, Parquet with videos, a LeRobot dataset, or the URL
    of any of these.

    Exit codes: 0 nothing found, 1 findings, 2 bad usage, 3 something could not be checked.
    """
    if not sources and not allow_empty:
        raise click.UsageError("Missing argument 'SOURCE...'.")
    terminal.stop_on_sigterm()
    scope = Scope(
        sources=sources,
        out=Path(out) if out else _new_run_dir(),
        shard=None if shard is None else parse_shard(shard),
        list_format=list_format,
        allow_empty=allow_empty,
        rules=options.settings_file().rules(exclude, ignore),
        **{name: flags.pop(name) for name in ("root", "jobs", "suspects", "sample", "ray", "together")},
    )
    job = Job(scope, options.settings_from(**flags), terminal.say)
    if job.corpus.is_empty or (job.total == 0 and scope.shard is None):
        _stop_without_videos(job, allow_empty)
    report = TextReport(job.sample_cutoff)
    prints_lines = output_format != "text"
    with (
        terminal.finally_printing(lambda: _print_report(job, report, prints_lines)) as has_result,
        progress("checking", job.total, prints_results=prints_lines, activity=job.activity) as advance,
        contextlib.redirect_stdout(sys.stderr),  # Ray reports a lost node there
        contextlib.closing(job.records()) as records,
    ):
        for record in records:
            has_result()
            report.add(record)
            if output_format == "jsonl":
                terminal.print_json(record)
            elif output_format == "github":
                for line in annotations(record, job.corpus.root):
                    terminal.print_result(line.encode())
            if record.kind != MIX:
                advance(f"{report.summary.statuses['error']:,} with errors", job.without_work)
    if not job.total and scope.shard is None:
        _stop_without_videos(job, allow_empty)
    exit_code = report.summary.exit_code(fail_on) if job.total else 0  # a shard may be empty
    raise click.exceptions.Exit(exit_code or (3 if job.corpus.unread_rows else 0))


def _stop_without_videos(job: Job, is_allowed: bool) -> NoReturn:
    if not is_allowed or job.corpus.unread_rows:
        raise CannotCheckError(job.nothing_found())
    terminal.say("There is no video to check, which --allow-empty allows.")
    raise click.exceptions.Exit(0)


def _new_run_dir() -> Path:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return platformdirs.user_state_path("vidcheck") / "runs" / name


def _print_report(job: Job, report: TextReport, prints_lines: bool) -> None:
    said = [
        *remarks(report.summary, job.manifest, job.together),
        *_own_remarks(job, report),
    ]
    terminal.print_report(report, said, prints_lines=prints_lines)


def _own_remarks(job: Job, report: TextReport) -> Iterator[str]:
    run = shell_line([str(job.scope.out)])
    yield from options.settings_file().remarks()
    if job.excluded:
        yield f"Excluded: {count_of(job.excluded, 'file')}."
    if job.resumed:
        yield f"Resumed: {job.resumed:,} unchanged, whose earlier records stand."
    if job.forgotten:
        yield f"Forgotten: {job.forgotten:,} that the sources no longer hold."
    if not job.is_finished:
        left = (
            f"with {job.total - report.summary.total:,} of {job.total:,} still to check"
            if job.total
            else "early"
        )
        yield f"Stopped {left}. To go on, run again with --out {run}"
    yield f"Run folder: {run}"
    if report.summary.causes:
        mend = "`vidcheck fix RUN --dest DIR`, " * (report.summary.kind == "video")
        yield f"Next: {mend}`vidcheck report RUN --format good`, `vidcheck explain CODE`."
