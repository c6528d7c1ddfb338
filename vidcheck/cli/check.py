"""`vidcheck check`."""

import contextlib
import dataclasses
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import platformdirs

from vidcheck.cli import options, terminal
from vidcheck.cli.conclusion import conclusion_of, upgrade_lines
from vidcheck.cli.progress import progress
from vidcheck.commands.diff.upgrade import Upgrades
from vidcheck.errors import CannotCheckError
from vidcheck.media import native
from vidcheck.options import OPTIONS, values_for
from vidcheck.reports.github import Annotations
from vidcheck.reports.remarks import remark_on_unchecked_loaders, remarks
from vidcheck.reports.text import TextReport
from vidcheck.results.records import Record
from vidcheck.results.settings import settings_of
from vidcheck.run.job import Job
from vidcheck.run.request import scope_from, with_pipeline
from vidcheck.system.shell import shell_line, without_flags
from vidcheck.system.wording import count_of

_LONG_RUN_NS = 60 * 10**9  # after which it is worth saying that vidcheck could be faster


@click.command("check")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, shell_complete=options.complete_path)
@options.config_option
@options.flags(OPTIONS.values())
def command(sources: tuple[str, ...], output_format: str, fail_on: str, **flags: Any) -> None:
    """Decode each video through the loader and through PyAV, and compare every index.

    A SOURCE is a video, a folder, a glob, a dataset list, or - for a list on standard input. It may also
    be tar shards such as shard-{000..146}.tar, Parquet with videos, a LeRobot dataset, or the URL
    of any of these. With --pipeline, sources replace the videos that its reader names.

    Exit codes: 0 nothing found, 1 findings, 2 bad usage, 3 something could not be checked.
    """
    if not (sources or flags["allow_empty"] or flags["pipeline"]):
        raise click.UsageError("Missing argument 'SOURCE...'.")
    terminal.stop_on_sigterm()
    flags["out"] = flags["out"] or _new_run_dir()
    rules = options.settings_file().rules(flags["exclude"], flags["ignore"])
    taken = options.with_pipeline_taken(flags, sources)
    if taken.remarks and sys.stderr.isatty():
        terminal.say(taken.remarks[0])  # the report says it too, but that may be hours away
    scope = with_pipeline(scope_from(sources, taken.values, rules), taken)
    scope = dataclasses.replace(scope, full_command=_full_command(sys.argv[1:]))
    job = Job(scope, settings_of(**values_for("settings", taken.values)), terminal.say)
    _stop_if_without_videos(job)
    report = _run_and_print(job, output_format)
    _stop_if_without_videos(job)  # what archives hold is known only now
    exit_code = report.summary.exit_code(fail_on) if job.total else 0
    if exit_code == 0 and job.corpus.unread_rows:
        exit_code = 3
    raise click.exceptions.Exit(exit_code)


def _full_command(arguments: Sequence[str]) -> list[str]:
    """Return this command's words without --out and the flags that check less, if there are such words."""
    from_file = options.settings_file().values
    if from_file.get("sample"):  # which no flag turns off
        return []
    name, *words = without_flags(arguments, ("--sample", "--out"), ("--quick", "--suspects"))
    return [name, *(f"--no-{flag}" for flag in ("quick", "suspects") if from_file.get(flag)), *words]


def _run_and_print(job: Job, output_format: str) -> TextReport:
    """Run the job, print its records in this format and then the report, and return the report."""
    report = TextReport(job.selection.sample_cutoff)
    prints_lines = output_format != "text"
    annotations, upgrades = Annotations(job.corpus.root), Upgrades()

    def show(record: Record) -> None:
        report.add(record)
        upgrades.add_releases_in(record)
        if output_format == "jsonl":
            terminal.print_json(record)
        elif output_format == "github":
            for line in annotations.of(record):
                terminal.print_result(line.encode())

    with (
        terminal.finally_printing(lambda: _print_report(job, report, upgrades, prints_lines)) as has_result,
        progress("checking", job.total, prints_results=prints_lines, activity=job.activity) as advance,
        contextlib.redirect_stdout(sys.stderr),  # Ray reports a lost node there
        contextlib.closing(job.records()) as records,
    ):
        for record in records:
            has_result()
            show(record)
            advance(f"{report.summary.statuses['error']:,} with errors", job.counts.without_work)
        for mix in job.mixes:
            show(mix)
    return report


def _stop_if_without_videos(job: Job) -> None:
    """End the command if the job is known to have no item. One partition of a corpus may be empty."""
    has_none = job.corpus.is_empty or (job.total == 0 and job.scope.shard is None)
    if not has_none:
        return
    if not job.scope.allow_empty or job.corpus.unread_rows:
        raise CannotCheckError(job.nothing_found())
    terminal.say("There is no video to check, which --allow-empty allows.")
    raise click.exceptions.Exit(0)


def _new_run_dir() -> Path:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return platformdirs.user_state_path("vidcheck") / "runs" / name


def _print_report(job: Job, report: TextReport, upgrades: Upgrades, prints_lines: bool) -> None:
    said = [
        *upgrade_lines(upgrades, job.scope.out if job.is_finished else None),
        *remarks(report.summary, job.manifest, job.together),
        *_own_remarks(job, report),
    ]
    # The conclusion takes a while on a large corpus, so it is worked out only once the rest is printed.
    terminal.print_report(report, said, conclusion_of(job), prints_lines=prints_lines)


def _own_remarks(job: Job, report: TextReport) -> Iterator[str]:
    run = shell_line([str(job.scope.out)])
    yield from options.settings_file().remarks()
    yield from job.corpus.listings.remarks()
    if job.selection.excluded:
        yield f"Excluded: {count_of(job.selection.excluded, 'file')}."
    if job.counts.resumed:
        yield f"Resumed: {job.counts.resumed:,} unchanged, whose earlier records stand."
    if job.counts.forgotten:
        yield f"Forgotten: {job.counts.forgotten:,} that the sources no longer hold."
    if not job.is_finished:
        left = (
            f"with {job.total - report.summary.total:,} of {job.total:,} still to check"
            if job.total
            else "early"
        )
        yield f"Stopped {left}. To go on, run again with --out {run}"
    is_long = time.time_ns() - job.manifest.started_at_ns > _LONG_RUN_NS
    if is_long and report.summary.outcomes and native.library() is None:
        yield f"{native.SLOW_PATH}."
    yield f"Run folder: {run}"
    if job.corpus.kind == "video":
        yield from remark_on_unchecked_loaders(job.loader_names)
