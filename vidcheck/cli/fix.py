"""`vidcheck fix`."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.cli import options, terminal
from vidcheck.cli.answers import answer_flags, answers_for
from vidcheck.cli.repairs import print_script, run_repairs, workplace_of
from vidcheck.cli.sources import runs_for
from vidcheck.commands.fix.job import FixJob
from vidcheck.commands.fix.tasks import FixRequest
from vidcheck.commands.fix.text import RepairReport
from vidcheck.commands.fix.whole.job import WholeJob
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.mixing import (
    Formats,
    codec_rule,
    formats_by_reader,
    mixed_once_mended,
    names_legacy_reader,
)
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.protection import refuse_dest_in_corpus
from vidcheck.curation.verdicts import Policy
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.options import SOURCE_OPTIONS
from vidcheck.reports.next_check import check_again, lacked_gpu
from vidcheck.reports.remarks import remark_on_unchecked_loaders
from vidcheck.results.aspects import GUARDED, Aspect
from vidcheck.results.journal import Answers
from vidcheck.results.repairs import Kept
from vidcheck.run.merged import MergedRuns


def _parse_losses(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> frozenset[Aspect]:
    names = {name.strip() for text in given for name in text.split(",")}
    if unknown := names - GUARDED:
        raise click.BadParameter(f"{min(unknown)!r} is not one of {', '.join(sorted(GUARDED))}")
    return frozenset(map(Aspect, names))


@click.command("fix")
@click.argument("sources", metavar="RUN...|SOURCE...", nargs=-1, shell_complete=options.complete_path)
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
@click.option(
    "--uniform/--no-uniform",
    default=None,
    help="Also re-encode healthy videos that lack the commonest codec.  "
    "[default: with --whole, if dali-reader needs it]",
)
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
@options.source_config_option
@options.flags(SOURCE_OPTIONS)
@options.flag("jobs")
@options.flag("shard")
@options.flag("ray")
@options.format_option
def command(
    sources: tuple[str, ...],
    dest: Path,
    salvage: bool,
    whole: bool,
    copy: bool | None,
    by_name: tuple[str, ...],
    by_position: tuple[str, ...],
    uniform: bool | None,
    keep: Kept | None,
    allowed_losses: frozenset[Aspect],
    crf: float | None,
    keyframe_interval: int | None,
    dry_run: bool,
    output_format: str,
    **flags: Any,
) -> None:
    """Mend the faulty videos of some runs. An output is kept only once it is proved. Originals never change.

    Videos, folders and lists are checked first, as by `check`.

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
    workplace = workplace_of(flags["jobs"], flags["shard"], flags["ray"])
    run_dirs = runs_for(sources, dest, flags, is_quick=False)
    with contextlib.ExitStack() as stack:
        # Only a whole corpus needs its remote folders listed again.
        checked = CheckedCorpus(MergedRuns(stack, run_dirs), is_brief=not whole)
        refuse_dest_in_corpus(dest, checked)
        if whole:
            _refuse_if_no_loader_ran(checked, run_dirs[-1])
        readers = _uniform_readers(checked, uniform, whole)
        codec_of = codec_rule(readers)
        fix_options = FixOptions(crf=crf, keyframe_interval=keyframe_interval)
        answers = answers_for(checked.runs.root, by_name, by_position)
        answers = replace(answers, keep=keep or answers.keep, makes_copies=copy)
        request = FixRequest(
            salvage=salvage, options=fix_options, keep=answers.keep, allowed_losses=allowed_losses
        )
        corpus = None
        if whole:
            typed = ["vidcheck", *sys.argv[1:]]
            corpus = WholeJob(
                stack, checked, dest, Policy(codec_of=codec_of), salvage, answers, typed, workplace
            )
            request = replace(request, keep=corpus.answers.keep, keeps_names=True)
            job = FixJob(corpus.first_plan, corpus.layout.work_dir, request, workplace, codec_of)
        else:
            plan = CorpusPlan(Curator(checked, Policy()), Answers())
            job = FixJob(plan, dest, request, workplace, codec_of)
        if dry_run:
            print_script(job)
            return
        report = RepairReport(
            checked.runs, is_uniform=bool(readers) or any(one.pipeline.by_reader for one in checked.manifests)
        )
        if not any(one.settings.loaders for one in checked.manifests):
            report.remarks += remark_on_unchecked_loaders(
                {info.name for one in checked.manifests for info in one.environment.loaders}
            )
        run_repairs(job, corpus, report, output_format)
    raise click.exceptions.Exit(report.exit_code())


def _refuse_if_no_loader_ran(checked: CheckedCorpus, run_dir: str) -> None:
    if checked.manifests and all(map(lacked_gpu, checked.manifests)):
        raise CannotCheckError(
            "no loader ran for want of a GPU, so the corpus would be empty. Without one, first: "
            + check_again(checked.manifests[-1], run_dir)
        )


def _uniform_readers(checked: CheckedCorpus, is_asked: bool | None, is_whole: bool) -> list[Formats]:
    """Return the readers whose videos are each to have one codec, because the user or the reader asks."""
    if is_asked is False or not (is_asked or (is_whole and names_legacy_reader(checked.manifests))):
        return []
    formats = formats_by_reader(checked)
    return formats if is_asked and len(formats) == 1 else mixed_once_mended(formats)
