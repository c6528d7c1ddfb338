"""What `fix --dry-run` prints: a shell script with the likeliest command for each video."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from vidcheck.checks.traits.fix_plans import suggest
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.fix_planner import FixTarget, plans_for
from vidcheck.commands.fix.tasks import SOURCE_CHANGED, FixTask
from vidcheck.errors import BadFileError
from vidcheck.media.scan import scan_video
from vidcheck.results.manifests import manifest_of
from vidcheck.results.repairs import Repair
from vidcheck.results.run_folder import Run
from vidcheck.system.shell import printable, script_word


def script_lines(run: Run, tasks: Iterable[FixTask | Repair]) -> Iterator[str]:
    """Yield the lines of a POSIX shell script."""
    yield "#!/bin/sh"
    yield "# The first plan for each video. None is proved: that takes a run without --dry-run."
    for task in tasks:
        if isinstance(task, Repair):
            if task.outcome not in ("not-needed", "unchecked"):
                yield _comment(task.path, task.reason)
        elif task.record.fix is None:
            yield _comment(task.record.path, "it has no command, so vidcheck must decode it")
        elif not task.record.fix.command:
            yield _comment(task.record.path, "it is no local file, so vidcheck must fetch it")
        elif _has_changed(task):
            yield _comment(task.record.path, SOURCE_CHANGED)
        elif command := _likeliest_command(run, task):
            yield _line_for(task, command)
        else:
            yield _comment(task.record.path, f"no command keeps its {task.keep}")


def _comment(path: str, text: str) -> str:
    return "# " + printable(f"{path}: {text}")


def _line_for(task: FixTask, command: Sequence[str]) -> str:
    output = Path(task.dest_dir) / task.output_name
    words = [*command[:-1], str(output)]
    return f"mkdir -p {script_word(str(output.parent))} && {' '.join(map(script_word, words))}"


def _likeliest_command(run: Run, task: FixTask) -> Sequence[str] | None:
    """Return the command of the likeliest plan for a task, from the video's packets alone."""
    record, source = task.record, task.item.address.base
    try:
        timeline = Timeline(scan_video(source, lambda *_: None))
    except (BadFileError, OSError):
        return None
    manifest = manifest_of(run.path, record.fingerprint)
    found = manifest.environment
    target = FixTarget(found.loaders, found.forecasts, manifest.settings.device, task.options, task.keep)
    fix = suggest(plans_for(target, timeline, record.findings, None), record.findings, source, record.path)
    return fix.command if fix else None


def _has_changed(task: FixTask) -> bool:
    try:
        return not task.item.is_unchanged_since(task.record)
    except OSError:
        return True
