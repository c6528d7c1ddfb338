"""`vidcheck check`."""

import contextlib
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import platformdirs

from vidcheck.checking.job import Job, Scope
from vidcheck.cli import options, terminal
from vidcheck.errors import CannotCheckError
from vidcheck.reports.text import TextReport, totals
from vidcheck.results.shell import shell_line
from vidcheck.results.wording import count_of


@click.command("check")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@options.loader_options
@click.option("--quick", is_flag=True, help="Scan the packets and forecast; decode through no loader.")
@options.jobs_option
@click.option("--out", metavar="RUN", help="The run folder.  [default: a new one in your state folder]")
@options.format_option
@click.option("--fail-on", type=click.Choice(["error", "warning"]), default="error", show_default=True)
@click.option("--root", metavar="DIR", help="The folder that recorded paths are relative to.")
def command(
    sources: tuple[str, ...],
    jobs: int | None,
    out: str | None,
    output_format: str,
    fail_on: str,
    root: str | None,
    **settings: Any,
) -> None:
    """Decode each video through the loader and through PyAV, and compare every index.

    A SOURCE is a video or a folder.

    Exit codes: 0 nothing found, 1 findings, 2 bad usage, 3 something could not be checked.
    """
    terminal.stop_on_sigterm()
    scope = Scope(sources=sources, root=root, out=Path(out) if out else _new_run_dir(), jobs=jobs)
    job = Job(scope, options.settings_from(**settings), terminal.say)
    if not job.total:
        raise CannotCheckError(f"no video was found in {', '.join(sources)}")
    report = TextReport()
    try:
        with (
            terminal.progress("checking", job.total, prints_results=output_format == "jsonl") as advance,
            contextlib.closing(job.records()) as records,
        ):
            for record in records:
                report.add(record)
                if output_format == "jsonl":
                    terminal.print_json(record)
                advance(f"{report.summary.statuses['error']:,} with errors")
    except (KeyboardInterrupt, CannotCheckError):
        if report.summary.total:
            _print_report(job, report, output_format)
        raise
    _print_report(job, report, output_format)
    raise click.exceptions.Exit(report.summary.exit_code(fail_on))


def _new_run_dir() -> Path:
    return (
        platformdirs.user_state_path("vidcheck")
        / "runs"
        / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    )


def _print_report(job: Job, report: TextReport, output_format: str) -> None:
    remarks = list(_remarks(job, report))
    if output_format == "text":
        terminal.print_lines(report.lines(job.environment, remarks))
    else:
        for line in [*remarks, click.unstyle(totals(report.summary))]:
            terminal.say(line)


def _remarks(job: Job, report: TextReport) -> Iterator[str]:
    settings, specs = job.plan.settings, job.plan.specs
    if settings.quick:
        yield "With --quick no loader ran, so no video counts as checked."
    elif not settings.loaders and specs[0].name == "pyav":
        yield "DALI is not installed, so only PyAV's own seeking was checked. Choose a loader with --loader."
    elif any(spec.cpu_stands_in for spec in specs):
        yield "No GPU is visible, so DALI decoded on the CPU. Its GPU decoders can behave differently."
    if passed_over := job.corpus.other_endings:
        endings = ", ".join(ending or "no ending" for ending, _ in passed_over.most_common(4))
        yield f"Passed over {count_of(passed_over.total(), 'file')} without a video's ending ({endings})."
    if report.summary.total < job.total:
        yield f"Stopped with {job.total - report.summary.total:,} of {job.total:,} still to check."
    yield f"Run folder: {shell_line([str(job.scope.out)])}"
    if report.summary.causes:
        yield "Next: `vidcheck explain CODE`, or `vidcheck inspect VIDEO`."
