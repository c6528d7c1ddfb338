"""`vidcheck watch`."""

import contextlib
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from vidcheck.cli import options, terminal
from vidcheck.cli.answers import answers_for
from vidcheck.cli.conclusion import readiness_lines
from vidcheck.cli.running import new_run_dir, run_and_print
from vidcheck.commands.watch.command import Ending, run_watched
from vidcheck.commands.watch.habits import Habits
from vidcheck.commands.watch.judging import job_for_pipeline, job_for_reads, refuse_unless_new, unseen_lines
from vidcheck.commands.watch.recording import Recording
from vidcheck.errors import CannotCheckError, UsageError, told_plainly
from vidcheck.loaders.pipelines.stored import store_pipelines
from vidcheck.options import OPTIONS
from vidcheck.run.job import Job
from vidcheck.run.merged import MergedRuns
from vidcheck.run.request import Scope
from vidcheck.system.shell import path_argument, shell_line

_OF_CHECK = [
    OPTIONS[flag] for flag in ("timeout", "jobs", "format", "verbose", "fail-on", "exclude", "ignore")
]
_SAW_NOTHING = (
    "No picture was seen to come from decord, torchcodec, OpenCV or PyAV, and no DALI reader to be made. The "
    "recorder needs Python 3.8 or later on this machine, without -I, -E or -S, and a PYTHONPATH that is only "
    "added to."
)


@click.command("watch", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), metavar="RUN", help="A new run folder."
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Stop the command after N videos.")
@options.config_option_for(option for option in _OF_CHECK if option.flag != "format")
@options.flags(_OF_CHECK)
def command(
    words: tuple[str, ...], out: Path | None, limit: int | None, timeout: float, **flags: Any
) -> None:
    """Run your training command unchanged, and then judge the frames that it really got.

    It judges when the command ends, after --limit videos, or at Ctrl-C.

    Exit codes: the command's own if it failed, and otherwise those of `check`.
    """
    out = out or new_run_dir()
    refuse_unless_new(out)
    rules = options.settings_file().rules(flags["exclude"], flags["ignore"])
    with contextlib.closing(Recording(timeout, limit)) as recording:
        ending = run_watched(words, recording, timeout, terminal.say)
        terminal.say(_describe(ending))
        terminal.stop_on_sigterm()
        scope = Scope(sources=(), out=out, jobs=flags["jobs"], rules=rules)
        try:
            exit_code = _judge(recording, scope, timeout, flags)
        except (UsageError, CannotCheckError, OSError) as error:  # which must not hide the command's code
            terminal.say(f"vidcheck: {told_plainly(error)}")
            exit_code = 3
    if ending.exit_code and not ending.stopped_by:
        exit_code = ending.exit_code if ending.exit_code > 0 else 128 - ending.exit_code
    raise click.exceptions.Exit(exit_code)


def _describe(ending: Ending) -> str:
    code = ending.exit_code
    how = f"exited with {code}" if code >= 0 else f"ended on {signal.strsignal(-code)} (signal {-code})"
    stopped = f"was stopped by {ending.stopped_by}, and " if ending.stopped_by else ""
    return f"vidcheck: the command {stopped}{how}."


def _judge(recording: Recording, scope: Scope, timeout_seconds: float, flags: dict[str, Any]) -> int:
    """Judge the recording, print the report, and return the exit code."""
    assert scope.out is not None
    of_dali = f"vidcheck check --pipeline {shell_line([path_argument(str(scope.out))])}"
    if recording.videos:
        job = job_for_reads(recording, Habits(recording), scope, timeout_seconds, terminal.say)
        if recording.pipelines:
            store_pipelines(scope.out, recording.pipelines)
    elif recording.pipelines:
        try:
            job = job_for_pipeline(recording, scope, timeout_seconds, terminal.say)
        except UsageError as error:
            raise CannotCheckError(
                f"DALI's pictures cannot be seen. `{of_dali}` checks them, but {error}"
            ) from None
    else:
        raise CannotCheckError(" ".join([_SAW_NOTHING, *unseen_lines(recording)]))

    def conclusion(job: Job) -> Iterator[str]:
        if job.is_finished and job.total and job.scope.watched:
            with contextlib.ExitStack() as stack:
                runs = MergedRuns(stack, [str(scope.out)])
                yield from readiness_lines(runs, answers_for(job.corpus.root))[:-1]
        if recording.pipelines:
            yield f"To check DALI's pictures: {of_dali}" if recording.videos else f"Next: {of_dali}"
        if recording.videos:
            words = job.scope.full_command or ["check", "CORPUS", *Habits(recording).check_flags()]
            yield f"Next: {shell_line(['vidcheck', *words])}"

    exit_code = run_and_print(job, flags, conclusion).summary.exit_code(flags["fail_on"])
    return 3 if exit_code == 0 and any(unseen_lines(recording)) else exit_code
