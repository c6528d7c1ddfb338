"""Run a job of `check` or `watch`, and print its records and its report."""

import contextlib
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from vidcheck.cli import options, terminal
from vidcheck.cli.conclusion import upgrade_lines
from vidcheck.cli.progress import progress
from vidcheck.cli.suspects import SuspectsEstimate
from vidcheck.commands.diff.upgrade import Upgrades
from vidcheck.media import native
from vidcheck.reports.github import Annotations
from vidcheck.reports.remarks import remark_on_unchecked_loaders, remarks
from vidcheck.reports.text import TextReport
from vidcheck.results.records import Record
from vidcheck.run.job import Job
from vidcheck.system.shell import shell_line
from vidcheck.system.wording import count_of

_LONG_RUN_NS = 60 * 10**9  # after which it is worth saying that vidcheck could be faster


def run_and_print(
    job: Job, flags: Mapping[str, Any], conclusion: Callable[[Job], Iterable[str]]
) -> TextReport:
    """Run the job, print its records as the flags ask, and then the report, and return the report."""
    report = TextReport(job.selection.sample_cutoff, is_verbose=flags["verbose"])
    output_format = flags["output_format"]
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
        terminal.finally_printing(
            lambda: _print_report(job, report, upgrades, conclusion(job), prints_lines)
        ) as has_result,
        progress("checking", job.total, prints_results=prints_lines, activity=job.activity) as advance,
        contextlib.redirect_stdout(sys.stderr),  # Ray reports a lost node there
        contextlib.closing(job.records()) as records,
    ):
        for record in _with_advice_on_suspects(job, records):
            has_result()
            show(record)
            advance(f"{report.summary.statuses['error']:,} with errors", job.counts.without_work)
        for mix in job.mixes:
            show(mix)
    return report


def _with_advice_on_suspects(job: Job, records: Iterator[Record]) -> Iterator[Record]:
    """Pass the records on, and say once what `--suspects` would take, if the check is a long and full one."""
    estimate, scope, without_work = SuspectsEstimate(), job.scope, 0
    is_full = job.corpus.kind == "video" and not (scope.suspects or scope.sample or scope.watched)
    worked_seconds, last_seconds = 0.0, time.monotonic()
    for record in records:
        now_seconds = time.monotonic()
        if (
            job.counts.without_work == without_work
            and is_full
            and job.total
            and not job.manifest.settings.quick
        ):
            worked_seconds += now_seconds - last_seconds
            if advice := estimate.advice_after(record, job.total - job.counts.seen, worked_seconds):
                terminal.say(advice)
        without_work, last_seconds = job.counts.without_work, now_seconds
        yield record


def new_run_dir() -> Path:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    return platformdirs.user_state_path("vidcheck") / "runs" / name


def _print_report(
    job: Job, report: TextReport, upgrades: Upgrades, conclusion: Iterable[str], prints_lines: bool
) -> None:
    said = [
        *upgrade_lines(upgrades, job.scope.out if job.is_finished else None),
        *remarks(report.summary, job.manifest, job.together, report.is_verbose),
        *_own_remarks(job, report),
    ]
    # The conclusion takes a while on a large corpus, so it is worked out only once the rest is printed.
    terminal.print_report(report, said, conclusion, prints_lines=prints_lines)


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
    if report.is_verbose or job.scope.watched:  # or else the next command names it
        yield f"Run folder: {run}"
    has_named_loaders = bool(job.manifest.settings.loaders)
    if job.corpus.kind == "video" and not job.scope.watched and (report.is_verbose or not has_named_loaders):
        yield from remark_on_unchecked_loaders(job.loader_names)
