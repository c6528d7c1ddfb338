"""`vidcheck fix`."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.cli import options, terminal
from vidcheck.cli.answers import answer_flags, answers_for
from vidcheck.cli.progress import progress
from vidcheck.commands.fix.job import FixJob
from vidcheck.commands.fix.tasks import FixRequest, commonest_codec
from vidcheck.commands.fix.text import RepairReport
from vidcheck.commands.fix.whole.job import WholeJob
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.protection import refuse_dest_in_corpus
from vidcheck.curation.verdicts import Policy
from vidcheck.errors import UsageError
from vidcheck.reports.remarks import remark_on_unchecked_loaders
from vidcheck.results.aspects import GUARDED, Aspect
from vidcheck.results.journal import Answers
from vidcheck.results.repairs import Kept, Repair
from vidcheck.run.merged import MergedRuns
from vidcheck.system.wording import count_of


def _parse_losses(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> frozenset[Aspect]:
    names = {name.strip() for text in given for name in text.split(",")}
    if unknown := names - GUARDED:
        raise click.BadParameter(f"{min(unknown)!r} is not one of {', '.join(sorted(GUARDED))}")
    return frozenset(map(Aspect, names))


@click.command("fix")
@click.argument("run_dir", metavar="RUN", shell_complete=options.complete_path)
@click.option(
    "--dest", required=True, type=click.Path(file_okay=False, path_type=Path), help="Where the new files go."
)
@click.option("--salvage", is_flag=True, help="Also keep the readable frames of videos that have lost some.")
@click.option(
    "--whole", is_flag=True, help="Make --dest a complete corpus: good videos linked, mended ones in place."
)
@click.option(
    "--copy/--no-copy", default=None, help="With --whole: real files instead of links to the originals."
)
@answer_flags
@click.option("--uniform", is_flag=True, help="Also re-encode healthy videos that lack the commonest codec.")
@click.option(
    "--keep",
    type=click.Choice(["indices", "times"]),
    help="What stays as it is where a video needs a constant rate.  "
    "[default: times if sound, subtitles, a row or a loader refer to time, else indices]",
)
@click.option(
    "--allow-loss",
    "allowed_losses",
    multiple=True,
    metavar="NAMES",
    callback=_parse_losses,
    help=f"What a copy may lose, if the loaders read none that keeps it: {', '.join(sorted(GUARDED))}.",
)
@click.option(
    "--crf",
    type=click.FloatRange(0, 51),
    metavar="N",
    help="Quality; lower is larger.  [default: finer than the source's]",
)
@click.option(
    "--keyframe-interval",
    type=click.IntRange(min=1),
    metavar="FRAMES",
    help="[default: 15 for DALI on a GPU, else 2 seconds]",
)
@click.option("--dry-run", is_flag=True, help="Print the commands as a shell script, and write nothing.")
@options.answers_config_option
@options.flag("jobs")
@options.format_option
def command(
    run_dir: str,
    dest: Path,
    salvage: bool,
    whole: bool,
    copy: bool | None,
    by_name: tuple[str, ...],
    by_position: tuple[str, ...],
    uniform: bool,
    keep: Kept | None,
    allowed_losses: frozenset[Aspect],
    crf: float | None,
    keyframe_interval: int | None,
    dry_run: bool,
    jobs: int | None,
    output_format: str,
) -> None:
    """Mend the faulty videos of a run. An output is kept only once it is proved. Originals never change.

    Exit codes: 0 all mended, 1 some remain, 2 bad usage or a question, 3 the run or a proof is incomplete.
    """
    terminal.stop_on_sigterm()
    changes_commands = any([whole, uniform, crf is not None, keyframe_interval])
    if dry_run and changes_commands:
        raise UsageError(
            "--dry-run prints the commands that `check` suggested, "
            "and only --keep and --allow-loss can change them"
        )
    if (copy or by_name or by_position) and not whole:
        raise UsageError("--copy, --by-name and --by-position go with --whole")
    with contextlib.ExitStack() as stack:
        # Only a whole corpus needs its remote folders listed again.
        checked = CheckedCorpus(MergedRuns(stack, [run_dir]), is_brief=not whole)
        (run,) = checked.runs.runs
        refuse_dest_in_corpus(dest, checked)
        codec = commonest_codec(run) if uniform else None
        fix_options = FixOptions(crf=crf, keyframe_interval=keyframe_interval, codec=codec)
        answers = answers_for(checked.runs.root, by_name, by_position)
        answers = replace(answers, keep=keep or answers.keep, makes_copies=copy)
        request = FixRequest(
            salvage=salvage, options=fix_options, keep=answers.keep, allowed_losses=allowed_losses
        )
        corpus = None
        if whole:
            typed = ["vidcheck", *sys.argv[1:]]
            corpus = WholeJob(stack, checked, dest, Policy(codec=codec), salvage, answers, typed)
            request = replace(request, keep=corpus.answers.keep, keeps_names=True)
            job = FixJob(corpus.first_plan, corpus.layout.work_dir, request)
        else:
            plan = CorpusPlan(Curator(checked, Policy()), Answers())
            job = FixJob(plan, dest, request)
        if dry_run:
            sys.stdout.buffer.writelines(os.fsencode(line) + b"\n" for line in job.script())
            return
        report = RepairReport(run, codec)
        report.remarks += remark_on_unchecked_loaders({one.name for record in run for one in record.loaders})
        with (
            _showing_repairs(report, job, len(run), prints_lines=output_format == "jsonl") as show,
            contextlib.closing(job.repairs(jobs, terminal.say)) as repairs,
        ):
            for repair in repairs:
                show(corpus.take(repair) if corpus else repair)
            if corpus:
                _add_outcome(report, corpus.assemble())
    raise click.exceptions.Exit(report.exit_code())


@contextlib.contextmanager
def _showing_repairs(
    report: RepairReport, job: FixJob, total: int, *, prints_lines: bool
) -> Iterator[Callable[[Repair], None]]:
    """Give a function that shows one repair, and print the report when the block ends."""
    with (
        terminal.finally_printing(lambda: _print_report(report, prints_lines)) as has_result,
        progress("mending", total, prints_results=prints_lines) as advance,
    ):

        def show(repair: Repair) -> None:
            has_result()
            report.add(repair)
            if prints_lines:
                terminal.print_json(repair)
            advance("", job.without_work)

        yield show


def _add_outcome(report: RepairReport, outcome: Outcome) -> None:
    report.remarks += [f"Warning: {warning}" for warning in outcome.warnings] + outcome.remarks
    report.has_other_faults = outcome.has_faults
    if outcome.without_verdict:
        lines = count_of(outcome.without_verdict, "item")
        report.gaps.append(f"it has no verdict on {lines} left out, which may be healthy")


def _print_report(report: RepairReport, prints_lines: bool) -> None:
    if prints_lines:
        for line in report.totals():
            terminal.say(line)
    else:
        terminal.print_lines([*report.lines(), *report.totals()])
