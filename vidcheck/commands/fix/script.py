"""What `fix --dry-run` prints: a shell script with the likeliest command for each video."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from vidcheck.checks.traits.encoding import encoder_of
from vidcheck.checks.traits.encoding_choice import Readers, installed_ffmpeg
from vidcheck.checks.traits.fix_plans import plan_fixes, suggest
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.times import frame_seconds
from vidcheck.commands.fix.tasks import SOURCE_CHANGED, FixTask
from vidcheck.errors import BadFileError
from vidcheck.loaders.needs import needs_of
from vidcheck.media.scan import scan_video
from vidcheck.results.manifests import manifest_of
from vidcheck.results.repairs import Repair
from vidcheck.results.run_folder import Run
from vidcheck.sources.addresses import address_under
from vidcheck.system.ffmpeg import has_fps_mode
from vidcheck.system.shell import printable, script_word


def script_lines(run: Run, tasks: Iterable[FixTask | Repair], *, is_keep_given: bool) -> Iterator[str]:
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
        elif not is_keep_given and task.keep == "indices":
            yield _line_for(task, task.record.fix.command)
        elif command := _plan_again(run, task, task.record.fix.command):
            yield _line_for(task, command)
        else:
            yield _comment(task.record.path, f"no command keeps its {task.keep}")


def _comment(path: str, text: str) -> str:
    return "# " + printable(f"{path}: {text}")


def _line_for(task: FixTask, command: Sequence[str]) -> str:
    output = Path(task.dest_dir) / task.output_name
    sync_flag = "-fps_mode" if has_fps_mode() else "-vsync"
    words = (sync_flag if word in ("-fps_mode", "-vsync") else word for word in command[:-1])
    return (
        f"mkdir -p {script_word(str(output.parent))} && {' '.join(map(script_word, [*words, str(output)]))}"
    )


def _plan_again(run: Run, task: FixTask, suggested: Sequence[str]) -> Sequence[str] | None:
    """Return the command that keeps what the task does, since the suggested one may keep the other."""
    record, source = task.record, address_under(str(run.root), task.record.path)
    try:
        timeline = Timeline(scan_video(source, lambda *_: None))
    except (BadFileError, OSError):
        return None
    environment = manifest_of(run.path, record.fingerprint).environment
    # No loader is started, so the codec that the check chose stands for what they lack.
    readers = Readers(
        needs_of(environment.loaders, environment.forecasts).uses_nvdec, encoder_of("vp9") in suggested
    )
    seconds = frame_seconds(timeline, None)
    plans = plan_fixes(
        timeline, record.findings, readers, task.options, installed_ffmpeg(), task.keep, seconds
    )
    fix = suggest(plans, record.findings, source, record.path)
    return fix.command if fix else None


def _has_changed(task: FixTask) -> bool:
    try:
        return not task.item.is_unchanged_since(task.record)
    except OSError:
        return True
