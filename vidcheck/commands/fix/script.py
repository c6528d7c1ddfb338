"""What `fix --dry-run` prints: a shell script with the likeliest command for each video."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from vidcheck.checks.traits.fix_plans import suggest
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.fix_planner import FixTarget, plans_for
from vidcheck.commands.fix.provers import Provers
from vidcheck.commands.fix.tasks import SOURCE_CHANGED, FixTask
from vidcheck.errors import BadFileError, NoPlanError
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.media.stock import take_stock
from vidcheck.results.repairs import Repair
from vidcheck.system.shell import printable, script_word


def script_lines(provers: Provers, tasks: Iterable[FixTask | Repair]) -> Iterator[str]:
    """Yield the lines of a POSIX shell script."""
    yield "#!/bin/sh"
    yield "# The first plan for each video. None is proved: that takes a run without --dry-run."
    for task in tasks:
        if isinstance(task, Repair):
            if task.outcome not in ("not-needed", "unchecked"):
                yield _comment(task.path, task.reason)
        elif task.request.options.recipe and task.item.address.is_local_file and not _has_changed(task):
            yield _line_for(provers, task)
        elif task.record.fix is None:
            yield _comment(task.record.path, "it has no command, so vidcheck must decode it")
        elif not task.record.fix.command:
            yield _comment(task.record.path, "it is no local file, so vidcheck must fetch it")
        elif _has_changed(task):
            yield _comment(task.record.path, SOURCE_CHANGED)
        else:
            yield _line_for(provers, task)


def _comment(path: str, text: str) -> str:
    return "# " + printable(f"{path}: {text}")


def _line_for(provers: Provers, task: FixTask) -> str:
    """Return the line with the command of the likeliest plan for a task, or a comment on why it has none."""
    record, source = task.record, task.item.address.base
    try:
        video = Video(source, scan_video(source, lambda *_: None), lambda *_: None)
        stock = take_stock(video)
    except (BadFileError, OSError) as error:
        return _comment(record.path, str(error))
    manifest = provers.manifest_of(record.fingerprint)
    found, request = manifest.environment, task.request
    keep = task.keep_for(found.loaders, stock.refers_to_time)
    target = FixTarget(found.loaders, found.forecasts, manifest.settings.device, request.options, keep)
    try:
        plans = plans_for(target, Timeline(video.scan), stock, record.findings, None)
    except NoPlanError as error:
        return _comment(record.path, str(error))
    if request.options.recipe and plans[0].is_fed:
        return _comment(record.path, "vidcheck maps its tones itself, and pipes the frames to ffmpeg")
    if request.options.recipe:
        return _line_to_run(task, plans[0].command(source, ""))
    if task.must_keep_both(stock.refers_to_time):
        plans = [plan for plan in plans if not plan.repeats or plan.repeats.keeps_indices]
    allowed = [plan for plan in plans if plan.costs <= request.allowed_losses]
    if fix := suggest(allowed, record.findings, source, record.path):
        return _line_to_run(task, fix.command)
    if plans and not allowed:
        return _comment(record.path, f"it needs --allow-loss {','.join(sorted(plans[0].costs))}")
    return _comment(record.path, f"no command keeps its {keep}; see --keep")


def _line_to_run(task: FixTask, command: Sequence[str]) -> str:
    output = Path(task.dest_dir) / task.output_name
    words = [*command[:-1], str(output)]
    return f"mkdir -p {script_word(str(output.parent))} && {' '.join(map(script_word, words))}"


def _has_changed(task: FixTask) -> bool:
    try:
        return not task.item.is_unchanged_since(task.record)
    except OSError:
        return True
