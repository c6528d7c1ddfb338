"""`vidcheck check`."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

import click

from vidcheck.cli import options, terminal
from vidcheck.cli.conclusion import conclusion_of
from vidcheck.cli.running import new_run_dir, run_and_print
from vidcheck.errors import CannotCheckError
from vidcheck.options import OPTIONS, values_for
from vidcheck.reports.remarks import refuses_its_codecs
from vidcheck.results.settings import settings_of
from vidcheck.run.job import Job
from vidcheck.run.request import scope_from, with_pipeline
from vidcheck.system.shell import without_flags

_SECTIONS = {
    "Most used": "loader sequence-length stride out quick pipeline jobs",
    "How each video is read": "device loader-option seeks pipeline-arg reader forecast-dali timeout together",
    "What counts as a fault": "require min-psnr tolerance ignore fail-on",
    "Which videos": "exclude root list-format allow-empty frame-folders reads",
    "A large corpus": "suspects sample shard ray",
    "Output and settings": "format verbose config help",
}


class _WithSections(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        by_flag = {flag: param for param in self.get_params(ctx) for flag in param.opts}
        for title, flags in _SECTIONS.items():
            records = (by_flag[f"--{flag}"].get_help_record(ctx) for flag in flags.split())
            with formatter.section(title):
                formatter.write_dl(list(filter(None, records)))


@click.command("check", cls=_WithSections)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, shell_complete=options.complete_path)
@options.config_option
@options.flags(OPTIONS.values())
def command(sources: tuple[str, ...], fail_on: str, **flags: Any) -> None:
    """Decode each video through the loader and through PyAV, and compare every index.

    A SOURCE is a video, a folder, a glob, a dataset list, or - for a list on standard input. It may also
    be tar shards such as shard-{000..146}.tar, Parquet with videos, a LeRobot dataset, or the URL
    of any of these. With --pipeline, sources replace the videos that its reader names.

    Exit codes: 0 nothing found, 1 findings, 2 bad usage, 3 something could not be checked.
    """
    if not (sources or flags["allow_empty"] or flags["pipeline"]):
        raise click.UsageError("Missing argument 'SOURCE...'.")
    terminal.stop_on_sigterm()
    flags["out"] = flags["out"] or new_run_dir()
    rules = options.settings_file().rules(flags["exclude"], flags["ignore"])
    taken = options.with_pipeline_taken(flags, sources)
    if taken.remarks and sys.stderr.isatty():
        terminal.say(taken.remarks[0])  # the report says it too, but that may be hours away
    scope = with_pipeline(scope_from(sources, taken.values, rules), taken)
    scope = dataclasses.replace(scope, full_command=_full_command(sys.argv[1:]))
    job = Job(scope, settings_of(**values_for("settings", taken.values)), terminal.say)
    _stop_if_without_videos(job)
    report = run_and_print(job, flags, conclusion_of)
    _stop_if_without_videos(job)  # what archives hold is known only now
    exit_code = report.summary.exit_code(fail_on) if job.total else 0
    if job.total and refuses_its_codecs(report.summary.codecs, job.manifest, is_strict=fail_on == "warning"):
        exit_code = 1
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


def _stop_if_without_videos(job: Job) -> None:
    """End the command if the job is known to have no item. One partition of a corpus may be empty."""
    has_none = job.corpus.is_empty or (job.total == 0 and job.scope.shard is None)
    if not has_none:
        return
    if not job.scope.allow_empty or job.corpus.unread_rows:
        raise CannotCheckError(job.nothing_found())
    terminal.say("There is no video to check, which --allow-empty allows.")
    raise click.exceptions.Exit(0)
