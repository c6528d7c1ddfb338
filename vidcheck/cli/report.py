"""`vidcheck report`."""

import contextlib
import functools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import click
from msgspec.structs import replace

from vidcheck.cli import options, terminal
from vidcheck.cli.answers import answer_flags, answers_for
from vidcheck.cli.conclusion import readiness_lines
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.mended import no_repair, repair_in
from vidcheck.curation.mixing import (
    codec_rule,
    formats_by_reader,
    names_legacy_reader,
    with_mixed_codecs,
)
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.protection import refuse_to_replace_source
from vidcheck.curation.verdicts import Policy
from vidcheck.errors import UsageError
from vidcheck.reports.clean_lists import CleanList, good_episodes
from vidcheck.reports.github import Annotations
from vidcheck.reports.junit import junit_lines
from vidcheck.reports.remarks import remarks
from vidcheck.reports.text import TextReport
from vidcheck.results.journal import Answers
from vidcheck.results.manifests import extent_of, gaps_in
from vidcheck.results.records import Record
from vidcheck.results.repairs import Repair
from vidcheck.run.merged import MergedRuns
from vidcheck.system.encoding import to_json
from vidcheck.system.files import atomic_file
from vidcheck.system.wording import count_of, first_few

_FORMATS = ["text", "jsonl", "csv", "parquet", "junit", "github", "html", "good", "bad", "episodes"]
_LIST_FORMATS = ("good", "bad")


@click.command("report")
@click.argument("run_dirs", metavar="RUN...", nargs=-1, required=True, shell_complete=options.complete_path)
@click.option("--format", "output_format", type=click.Choice(_FORMATS), default="text", show_default=True)
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]")
@click.option(
    "--loader", metavar="ID", shell_complete=options.complete_loader, help="Judge by this loader alone."
)
@click.option(
    "--keep",
    multiple=True,
    type=click.Choice(["unchecked", "predicted"]),
    help="Count these as good: unchecked videos, or predicted failures. Repeatable.",
)
@click.option(
    "--fixed",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Swap in the files that `fix` wrote to this folder.",
)
@click.option(
    "--list",
    "source",
    metavar="FILE",
    shell_complete=options.complete_path,
    help="Which list to write back, if the run had several.",
)
@options.flag("verbose")
@answer_flags
@options.answers_config_option
def command(
    run_dirs: tuple[str, ...],
    output_format: str,
    output: Path | None,
    loader: str | None,
    keep: tuple[str, ...],
    fixed: Path | None,
    source: str | None,
    verbose: bool,
    by_name: tuple[str, ...],
    by_position: tuple[str, ...],
) -> None:
    """Show one or more runs. `good` and `bad` write your own list back, with only those rows.

    `episodes` writes the good episodes of a LeRobot dataset, as a JSON list.

    Exits with 3 if the run has not finished or lacks a shard, and otherwise with 0.
    """
    _refuse_misplaced_flags(output_format, keep, fixed, source)
    with contextlib.ExitStack() as stack:
        runs = MergedRuns(stack, run_dirs, loader)
        gaps = [f"The run is not whole: {gap}." for gap in gaps_in(runs.manifests)]
        answers = answers_for(runs.root, by_name, by_position)
        file = stack.enter_context(_opened(output, runs))
        if output_format in _LIST_FORMATS:
            repair_of = functools.partial(_repair_under_any_name, runs, fixed) if fixed else no_repair
            checked = CheckedCorpus(runs)
            formats = formats_by_reader(checked) if names_legacy_reader(runs.manifests) else []
            policy = Policy(keep, codec_rule(with_mixed_codecs(formats)))
            plan = CorpusPlan(Curator(checked, policy, repair_of), answers)
            _write_list(plan, file, output_format == "good", fixed, source)
        elif output_format == "episodes":
            _write_episodes(runs, file, Policy(keep))
        elif output_format in ("csv", "parquet"):
            _write_table(runs, answers, file, output_format)
        elif output_format == "jsonl":
            file.writelines(to_json(record) + b"\n" for record in runs.items_and_mixes())
        else:
            is_coloured = output is None and sys.stdout.isatty()
            file.writelines(
                piece.encode() for piece in _pieces(runs, output_format, gaps, is_coloured, verbose, answers)
            )
    has_shown_gaps = output is None and output_format == "text"
    if not has_shown_gaps:
        for gap in gaps:
            terminal.say(gap)
    raise click.exceptions.Exit(3 if gaps else 0)


def _refuse_misplaced_flags(
    output_format: str, keep: tuple[str, ...], fixed: Path | None, source: str | None
) -> None:
    if output_format in _LIST_FORMATS:
        return
    if fixed or source or (keep and output_format != "episodes"):
        raise UsageError("--keep, --fixed and --list go with --format good or bad")


def _repair_under_any_name(runs: MergedRuns, fixed: Path, record: Record) -> Repair | None:
    """Return a video's repair, whether `fix` was given all of these runs or only its own."""
    repairs = (repair_in(fixed, replace(record, path=name)) for name in runs.names_of(record.path))
    return next(filter(None, repairs), None)


def _write_list(
    plan: CorpusPlan, file: BinaryIO, wants_good: bool, fixed: Path | None, source: str | None
) -> None:
    curator, runs = plan.curator, plan.curator.checked.runs
    clean = CleanList(curator, wants_good)
    clean.write(file, source)
    for remark in clean.remarks():
        terminal.say(remark)
    if wants_good and clean.has_dropped and (names := plan.left_behind_by_a_list()):
        terminal.say(
            f"Warning: whatever goes with these videos by position no longer fits, which may be "
            f"{first_few(names, 3)}. `vidcheck fix --whole` keeps them in step."
        )
    if fixed and not clean.has_swapped:
        terminal.say(f"No fixed file in {fixed} matches a video of this run, so none is used.")
    if wants_good and (extent := extent_of(curator.checked.manifests)):
        terminal.say(f"These are good only for {extent}.")
    _say_what_is_unconfirmed(curator)
    if runs.together and any(record.status == "error" for record in runs.together.records):
        terminal.say("Some of the good videos fail together; `vidcheck report RUN` says which.")


def _write_table(runs: MergedRuns, answers: Answers, file: BinaryIO, output_format: str) -> None:
    from vidcheck.reports.spreadsheet import csv_lines, rows_of, write_parquet  # which brings in PyAV

    if output_format == "csv":
        file.writelines(line.encode() for line in csv_lines(rows_of(runs, answers)))
    elif file.isatty():
        raise UsageError("Parquet is not for a terminal; give --output FILE")
    else:
        write_parquet(rows_of(runs, answers), file)


def _write_episodes(runs: MergedRuns, file: BinaryIO, policy: Policy) -> None:
    curator = Curator(CheckedCorpus(runs), policy)
    episodes, said = good_episodes(curator)
    file.write(f"{episodes}\n".encode())
    terminal.say(said)
    _say_what_is_unconfirmed(curator)


def _say_what_is_unconfirmed(curator: Curator) -> None:
    if not curator.checked.is_on_this_machine:
        root = curator.checked.runs.root
        terminal.say(f"{root} is not on this machine, so its videos are taken to be unchanged.")
    elif curator.unconfirmed:
        videos = count_of(curator.unconfirmed, "video")
        terminal.say(f"Taken to be unchanged, since the storage did not say: {videos}.")


def _opened(output: Path | None, runs: MergedRuns) -> contextlib.AbstractContextManager[BinaryIO]:
    if output is None:
        return contextlib.nullcontext(sys.stdout.buffer)
    if output.exists() and not output.is_file():  # /dev/stdout or a pipe, which a rename would replace
        return open(output, "wb")
    refuse_to_replace_source(output, runs)
    return atomic_file(output.resolve())


def _pieces(
    runs: MergedRuns,
    output_format: str,
    gaps: list[str],
    is_coloured: bool,
    is_verbose: bool,
    answers: Answers,
) -> Iterable[str]:
    if output_format == "github":
        annotations = Annotations(runs.root)
        return (f"{line}\n" for record in runs.items_and_mixes() for line in annotations.of(record))
    newest = runs.manifests[-1] if runs.manifests else None
    report = TextReport(newest.sample_cutoff if newest else None, is_verbose=is_verbose)
    for record in runs.items_and_mixes():
        report.add(record)
    says_all = is_verbose or output_format == "html"
    said = [*(remarks(report.summary, newest, runs.together, says_all) if newest else ()), *gaps]
    if output_format == "junit":
        return junit_lines(runs.items_and_mixes(), report.summary, gaps)
    if output_format == "html":
        from vidcheck.reports.page import page_pieces

        return page_pieces(runs, report.summary, said, answers)
    conclusion = []
    if report.summary.total and report.summary.kind == "video":
        conclusion = readiness_lines(runs, answers)
    return (f"{line if is_coloured else click.unstyle(line)}\n" for line in report.lines(said, conclusion))
