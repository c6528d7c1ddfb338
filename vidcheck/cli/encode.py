"""`vidcheck encode`."""

import contextlib
import functools
import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from vidcheck.checks.traits.conforming import Recipe
from vidcheck.checks.traits.encoding import ENCODERS
from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.cli import options, terminal
from vidcheck.cli.answers import answer_flags, answers_for
from vidcheck.cli.repairs import print_script, run_repairs, workplace_of
from vidcheck.cli.sources import runs_for
from vidcheck.commands.encode.labels import expected_copy, new_names, refuse_labels_that_would_break
from vidcheck.commands.encode.text import EncodeReport
from vidcheck.commands.fix.job import FixJob
from vidcheck.commands.fix.tasks import FixRequest
from vidcheck.commands.fix.whole.job import WholeJob
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.curator import Curator
from vidcheck.curation.plan import CorpusPlan
from vidcheck.curation.protection import refuse_dest_in_corpus
from vidcheck.curation.verdicts import Policy
from vidcheck.errors import UsageError
from vidcheck.options import SOURCE_OPTIONS
from vidcheck.results.target import Fit, Target, parse_rate, parse_size
from vidcheck.run.merged import MergedRuns
from vidcheck.system.ffmpeg import require_ffmpeg

_MAX_SIDE = 8192


@click.command("encode")
@click.argument("sources", metavar="SOURCE...|RUN...", nargs=-1, shell_complete=options.complete_path)
@click.option(
    "--dest", required=True, type=click.Path(file_okay=False, path_type=Path), help="Where the corpus goes."
)
@click.option("--fps", metavar="N", help="Frames a second.  [default: each video's own]")
@click.option(
    "--short-side", type=click.IntRange(2, _MAX_SIDE), metavar="N", help="Scale the shorter side to this."
)
@click.option("--size", metavar="WxH", help="One size for all.  [default: each video's own]")
@click.option(
    "--fit", type=click.Choice(["crop", "pad"]), help="How another shape gets --size.  [default: crop]"
)
@click.option("--upscale", is_flag=True, help="Enlarge a smaller video, instead of leaving it out.")
@click.option(
    "--keyframe-interval",
    type=click.IntRange(min=1),
    metavar="FRAMES",
    help="[default: 15 for DALI on a GPU, else 2 seconds]",
)
@click.option(
    "--crf", type=click.FloatRange(1, 51), metavar="N", help="Quality; lower is larger.  [default: 18]"
)
@click.option(
    "--codec", type=click.Choice(list(ENCODERS)), help="[default: h264, or vp9 if a loader lacks it]"
)
@click.option("--no-sound", is_flag=True, help="Leave the sound out.")
@answer_flags
@click.option("--dry-run", is_flag=True, help="Print the commands as a shell script, and encode nothing.")
@options.source_config_option
@options.flags(SOURCE_OPTIONS)
@options.flag("jobs")
@options.flag("shard")
@options.flag("ray")
@options.format_option
def command(
    sources: tuple[str, ...],
    dest: Path,
    fps: str | None,
    short_side: int | None,
    size: str | None,
    fit: Fit | None,
    upscale: bool,
    keyframe_interval: int | None,
    crf: float | None,
    codec: str | None,
    no_sound: bool,
    by_name: tuple[str, ...],
    by_position: tuple[str, ...],
    dry_run: bool,
    output_format: str,
    **flags: Any,
) -> None:
    """Encode footage that has no labels in frames yet into a corpus that loaders read right.

    Each copy is kept only once it is proved. Originals never change, and the same command resumes.

    Exit codes: 0 all encoded, 1 some left out, 2 bad usage or a question, 3 a proof could not be made.
    """
    terminal.stop_on_sigterm()
    target = Target(
        fps=None if fps is None else parse_rate(fps),
        short_side=short_side,
        size=None if size is None else parse_size(size),
        keyframe_interval=keyframe_interval,
        codec=codec,
    )
    _refuse_contradictions(target, fit)
    if not dry_run:
        require_ffmpeg()
    workplace = workplace_of(flags["jobs"], flags["shard"], flags["ray"])
    run_dirs = runs_for(sources, dest, flags, is_quick=True)
    with contextlib.ExitStack() as stack:
        checked = CheckedCorpus(MergedRuns(stack, run_dirs), is_brief=dry_run)
        refuse_dest_in_corpus(dest, checked)
        target = _meeting_requirements(target, checked.manifests[-1].settings.target)
        _refuse_contradictions(target, fit)
        recipe = Recipe(target, fit or "crop", upscale, keeps_sound=not no_sound)
        fix_options = FixOptions(
            crf=crf, keyframe_interval=target.keyframe_interval, codec=target.codec, recipe=recipe
        )
        request = FixRequest(options=fix_options, keep="times")
        policy, foresee = Policy(takes_only_copies=True), functools.partial(expected_copy, recipe)
        answers = replace(answers_for(checked.runs.root, by_name, by_position), keep=None)
        if dry_run:
            plan = CorpusPlan(Curator(checked, policy, foresee), answers)
            refuse_labels_that_would_break(plan, recipe)
            print_script(FixJob(plan, dest, request, workplace))
            return
        vet = functools.partial(refuse_labels_that_would_break, recipe=recipe)
        corpus = WholeJob(
            stack, checked, dest, policy, False, answers, ["vidcheck", *sys.argv[1:]], workplace, foresee, vet
        )
        names = new_names(corpus.first_plan)
        if names:
            corpus.rename(names)
        job = FixJob(
            corpus.first_plan, corpus.layout.work_dir, replace(request, keeps_names=names is None), workplace
        )
        report = EncodeReport(checked.runs)
        run_repairs(job, corpus, report, output_format)
    raise click.exceptions.Exit(report.exit_code())


def _meeting_requirements(asked: Target, required: Target) -> Target:
    """Return the target of the flags, with what `--require` asks for wherever no flag was given."""
    has_size = asked.size or asked.short_side
    return asked._replace(
        fps=asked.fps or required.fps,
        size=asked.size if has_size else required.size,
        short_side=asked.short_side if has_size else required.short_side_to_encode,
        keyframe_interval=asked.keyframe_interval or required.keyframe_interval,
        codec=asked.codec or required.codec,
    )


def _refuse_contradictions(target: Target, fit: Fit | None) -> None:
    """Raise UsageError for a target that `encode` cannot meet, or flags that do not go together."""
    if target.size and target.short_side:
        raise UsageError("give --size or --short-side, not both")
    if fit and target.short_side:
        raise UsageError("--fit goes with --size, since --short-side keeps each video's shape")
    if any(side % 2 or side > _MAX_SIDE for side in target.size or [target.short_side or 0]):
        raise UsageError(f"a side must be even, since loaders differ on an odd edge, and at most {_MAX_SIDE}")
    if target.codec and target.codec not in ENCODERS:
        raise UsageError(f"encode writes {', '.join(ENCODERS)}, and not {target.codec}")
