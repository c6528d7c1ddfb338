"""The last lines of `check` and `report`: how much of the corpus is ready, and the command to run next."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from vidcheck.cli import terminal
from vidcheck.cli.answers import answers_for
from vidcheck.commands.diff.upgrade import Upgrades
from vidcheck.reports.next_check import NOT_KNOWN_YET, check_again
from vidcheck.results.journal import Answers
from vidcheck.results.run_folder import Run
from vidcheck.run.job import Job
from vidcheck.run.merged import MergedRuns
from vidcheck.system.shell import path_argument, shell_line


def conclusion_of(job: Job) -> Iterator[str]:
    """Yield the last lines on a job. One that was stopped gets none, since its remarks say how to go on."""
    run_dir, settings = path_argument(str(job.scope.out)), job.manifest.settings
    if not job.is_finished or not job.total:
        return
    if job.scope.shard is not None:
        yield f"Next, when every shard has finished: {shell_line(['vidcheck', 'report', run_dir])}"
        return
    if settings.kind != "video":
        yield f"Next: {shell_line(['vidcheck', 'report', run_dir, '--format', 'good'])}"
        return
    if settings.quick:
        lines = [NOT_KNOWN_YET, ""]
    else:
        with contextlib.ExitStack() as stack:
            lines = readiness_lines(MergedRuns(stack, [run_dir]), answers_for(job.corpus.root))
    *counts, next_line = lines
    if settings.quick or job.scope.suspects or job.selection.sample_cutoff is not None:
        next_line = f"Next: {check_again(job.manifest, run_dir)}"
    if settings.quick and settings.require and job.selection.sample_cutoff is None:
        next_line = _line_to_meet_requirements(run_dir) or next_line
    yield from (*counts, next_line)


def upgrade_lines(upgrades: Upgrades, run_dir: Path | None) -> list[str]:
    """Return the summary of each upgrade within one run. Its pixels are measured if the folder is given."""
    for upgrade in (one for one in upgrades if one.with_other_pixels.count):
        if run_dir is None:
            upgrade.why_unmeasured = "the check was stopped"
        else:
            from vidcheck.commands.diff.pixel_gap import measure_pixels

            run = Run(run_dir)
            measure_pixels(upgrade, run, run, terminal.say)
    return list(upgrades.lines())


def _line_to_meet_requirements(run_dir: str) -> str | None:
    from vidcheck.curation.checked import CheckedCorpus
    from vidcheck.reports.readiness import encode_command

    with contextlib.ExitStack() as stack:
        runs = MergedRuns(stack, [run_dir])
        command = encode_command(runs, CheckedCorpus(runs, is_brief=True))
    return command and f"Next: {command}"


def readiness_lines(runs: MergedRuns, answers: Answers) -> list[str]:
    """Return the lines on what is ready, and last the line that says what to do next."""
    # These bring in PyAV and NumPy, which a scan and a list need not wait for.
    from vidcheck.curation.readiness import Readiness
    from vidcheck.reports.readiness import mixing_lines, next_command, readiness_line

    readiness = Readiness(runs, answers)
    step = next_command(readiness) or check_again(None, str(runs.runs[0].path))
    return [*mixing_lines(readiness), readiness_line(readiness), f"Next: {step}"]
