"""Run the work of `fix` or `encode`, and show its results as they come."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

from vidcheck.cli import terminal
from vidcheck.cli.progress import progress
from vidcheck.commands.fix.job import FixJob, Workplace
from vidcheck.commands.fix.text import RepairReport
from vidcheck.commands.fix.whole.job import WholeJob
from vidcheck.commands.fix.whole.outcome import Outcome
from vidcheck.results.repairs import Repair
from vidcheck.sources.partitions import parse_shard
from vidcheck.system.shell import shell_line, without_flags
from vidcheck.system.wording import count_of


def workplace_of(jobs: int | None, shard: str | None, ray: str | None) -> Workplace:
    return Workplace(jobs, None if shard is None else parse_shard(shard), ray)


def print_script(job: FixJob) -> None:
    sys.stdout.buffer.writelines(os.fsencode(line) + b"\n" for line in job.script())


def run_repairs(job: FixJob, corpus: WholeJob | None, report: RepairReport, output_format: str) -> None:
    """Make every copy, assemble the corpus if there is to be one, and print the report."""
    if job.is_one_shard:
        report.speak_of_one_shard(shell_line(["vidcheck", *without_flags(sys.argv[1:], ("--shard",))]))
        corpus = None
    with (
        _showing_repairs(report, job, prints_lines=output_format == "jsonl") as show,
        contextlib.closing(job.repairs(terminal.say)) as repairs,
    ):
        for repair in repairs:
            show(corpus.take(repair) if corpus else repair)
        if corpus:
            _add_outcome(report, corpus.assemble())
        job.finish()


@contextlib.contextmanager
def _showing_repairs(
    report: RepairReport, job: FixJob, *, prints_lines: bool
) -> Iterator[Callable[[Repair], None]]:
    """Give a function that shows one repair, and print the report when the block ends."""
    with (
        terminal.finally_printing(lambda: _print_report(report, prints_lines)) as has_result,
        progress(job.step, job.total, prints_results=prints_lines) as advance,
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
