"""`vidcheck dataset`."""

import contextlib
import math
from collections.abc import Iterable, Sequence

import click

from vidcheck.cli import options, terminal
from vidcheck.cli.progress import progress
from vidcheck.commands.dataset.against import compare
from vidcheck.commands.dataset.process import Target, parse_target
from vidcheck.commands.dataset.recording import Recording
from vidcheck.commands.dataset.sweep import Sweep
from vidcheck.commands.watch import recording as watch
from vidcheck.reports.text import TextReport
from vidcheck.results.records import Record

_COUNT = click.IntRange(min=1)


@click.command("dataset")
@click.argument("target", shell_complete=options.complete_path)
@click.option(
    "--against",
    metavar="TARGET",
    shell_complete=options.complete_path,
    help="Compare with this pipeline, sample by sample.",
)
@click.option(
    "--seeds",
    type=_COUNT,
    metavar="N",
    help="Tries for each sample.  [default: 1 to 16, by size, for one that draws random numbers]",
)
@click.option(
    "--limit", type=_COUNT, metavar="N", help="Stop after N samples, or N iterations of an iterator."
)
@options.flag("jobs")
@options.flag("timeout")
@options.format_option
@options.flag("fail-on")
def command(
    target: str,
    against: str | None,
    seeds: int | None,
    limit: int | None,
    jobs: int | None,
    timeout: float,
    output_format: str,
    fail_on: str,
) -> None:
    """Fetch every sample of your dataset, and say which fail and why.

    A TARGET is FILE.py:factory or module:factory, with @PYTHON for another environment. The factory takes no
    argument and returns a dataset, a DataLoader, a DALI pipeline or any iterable. The frames that a sample
    gets from decord, torchcodec or OpenCV are compared with the videos.
    """
    terminal.stop_on_sigterm()
    report = TextReport(shows_all_findings=True)
    limited = [f"With --limit, nothing past the first {limit:,} was looked at."] if limit else []

    def show(records: Iterable[Record], remarks: Sequence[str]) -> None:
        for record in records:
            report.add(record)
            if output_format == "jsonl":
                terminal.print_json(record)
        terminal.print_report(report, [*remarks, *limited], prints_lines=output_format == "jsonl")

    if against is not None:
        show(*_compared(parse_target(target), parse_target(against), timeout, limit))
    else:
        with contextlib.closing(watch.Recording(math.inf)) as recording:
            sweep = Sweep(parse_target(target), timeout, jobs, seeds, limit, recording)
            with (
                terminal.finally_printing(lambda: show(sweep.records(), sweep.remarks)) as has_result,
                progress("fetching", sweep.total and 2 * sweep.total) as advance,
                contextlib.closing(sweep.run()) as stages,
            ):
                for stage in stages:
                    has_result()
                    advance(stage, 0)
    raise click.exceptions.Exit(report.summary.exit_code(fail_on))


def _compared(
    first: Target, second: Target, timeout_seconds: float, limit: int | None
) -> tuple[list[Record], list[str]]:
    with contextlib.ExitStack() as stack, progress("iterating", None) as advance:
        sides = [Recording(stack, first), Recording(stack, second)]
        for side in sides:
            for _ in side.record(timeout_seconds, limit):
                advance("", 0)
        sizes = [
            f"{side.name}: {len(side.samples):,} samples in {len(side.batch_sizes):,} iterations."
            for side in sides
        ]
        return [compare(*sides)], [*dict.fromkeys(first.remarks + second.remarks), *sizes]
