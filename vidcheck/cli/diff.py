"""`vidcheck diff`."""

from collections.abc import Iterator

import click

from vidcheck.cli import options, terminal
from vidcheck.commands.diff.changes import Change, Differ
from vidcheck.commands.diff.pixel_gap import with_distance
from vidcheck.commands.diff.text import DiffReport
from vidcheck.errors import CannotCheckError
from vidcheck.reports.loader_names import release_names
from vidcheck.results.manifests import read_manifests
from vidcheck.results.run_folder import Run
from vidcheck.system.wording import count_of


@click.command("diff")
@click.argument("run_a", shell_complete=options.complete_path)
@click.argument("run_b", shell_complete=options.complete_path)
@click.option(
    "--fail-on",
    type=click.Choice(["regression", "added"]),
    default="regression",
    show_default=True,
    help="With `added`, a bad video that only RUN_B has is a regression too.",
)
@options.format_option
def command(run_a: str, run_b: str, fail_on: str, output_format: str) -> None:
    """Say what changed from RUN_A to RUN_B. Exits with 1 on a regression."""
    before, after = Run(run_a), Run(run_b)
    differ = Differ(before, after, fails_on_added=fail_on == "added")

    def changes() -> Iterator[Change]:
        for change in differ.changes():
            if change.change == "different-pixels":
                change = with_distance(change, differ.upgrades, before, after, terminal.say)
            if output_format == "jsonl":
                terminal.print_json(change)
            yield change

    loaders = [info for one in read_manifests(before.path, after.path) for info in one.environment.loaders]
    report = DiffReport(changes(), release_names(loaders))
    if output_format == "text":
        terminal.print_lines(report.lines(differ.added_bad, differ.upgrades))
    if not report.regressions and not any(record.path in after for record in before):
        raise CannotCheckError(
            "the runs have no path in common, so nothing was compared; give both the same --root"
        )
    if not report.regressions and fail_on == "added" and differ.added_unchecked:
        raise CannotCheckError(
            f"{count_of(differ.added_unchecked, 'added video was', 'added videos were')} not checked"
        )
    raise click.exceptions.Exit(int(report.regressions > 0))
