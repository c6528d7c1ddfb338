"""The run that `fix` and `encode` work from: a given one, or their own check of their sources."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import platformdirs
import xxhash
from click.core import ParameterSource

from vidcheck.cli import options, terminal
from vidcheck.cli.progress import progress
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.options import SOURCE_OPTIONS, values_for
from vidcheck.reports.summary import Summary
from vidcheck.reports.text import totals
from vidcheck.results.settings import settings_of
from vidcheck.run.job import Job
from vidcheck.run.request import scope_from, with_pipeline
from vidcheck.system.shell import shell_line


def runs_for(sources: Sequence[str], dest: Path, flags: Mapping[str, Any], *, is_quick: bool) -> list[str]:
    """Return the run folders of these sources. Unless they are such folders, they are checked into one."""
    if not sources and not flags["pipeline"]:
        raise click.UsageError("Missing argument 'SOURCE...'.")
    are_runs = [Path(source, "run.json").is_file() for source in sources]
    if not any(are_runs):
        return [_check(sources, {**flags, "out": _run_dir_for(sources, dest), "quick": is_quick})]
    if not all(are_runs):
        raise UsageError("give only run folders, or only videos, folders and lists")
    context = click.get_current_context()
    for option in SOURCE_OPTIONS:
        if context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise UsageError(f"--{option.flag} goes with sources, since a run folder has its own")
    return list(sources)


def _run_dir_for(sources: Sequence[str], dest: Path) -> Path:
    """Return a folder that is the same whenever this command is given again, so that it resumes."""
    command = "\0".join([click.get_current_context().info_name or "", os.getcwd(), str(dest), *sources])
    return platformdirs.user_state_path("vidcheck") / "runs" / xxhash.xxh3_64_hexdigest(os.fsencode(command))


def _check(sources: Sequence[str], flags: Mapping[str, Any]) -> str:
    rules = options.settings_file().rules(flags["exclude"], flags["ignore"])
    taken = options.with_pipeline_taken(flags, sources)
    scope = with_pipeline(scope_from(sources, taken.values, rules), taken)
    job, summary = Job(scope, settings_of(**values_for("settings", taken.values)), terminal.say), Summary()
    if job.corpus.is_empty or (job.total == 0 and scope.shard is None):
        raise CannotCheckError(job.nothing_found())
    step = "scanning" if flags["quick"] else "checking"
    with (
        progress(step, job.total, prints_results=False, activity=job.activity) as advance,
        contextlib.closing(job.records()) as records,
    ):
        for record in records:
            summary.add(record)
            advance("", job.counts.without_work)
    if not summary.total and scope.shard is None:
        raise CannotCheckError(job.nothing_found())
    if not flags["quick"]:
        loaders = ", ".join(key.id for key in summary.outcomes) or "no loader"
        report = shell_line(["vidcheck", "report", str(scope.out)])
        terminal.say(
            f"Checked through {loaders}. {click.unstyle(totals(summary))}. For the findings: {report}"
        )
    return str(scope.out)
