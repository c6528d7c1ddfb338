"""A diagnosis as text: the video, the process, the finding and the next step."""

import os
from collections.abc import Iterator, Sequence

import click

from vidcheck.commands.stuck.activity import State
from vidcheck.commands.stuck.results import Diagnosis, Hang, ProcessSummary, Verdict
from vidcheck.reports.item_text import describe_finding
from vidcheck.system.shell import printable, shell_line
from vidcheck.system.wording import count_of, first_few

_MAX_LINES = 8  # of one kind
_STATES: dict[State, str] = {
    "advances": "is reading",
    "spins": "spins",
    "waits": "waits",
    "waits-for-device": "waits for storage or a device (state D)",
    "stopped": "is stopped",
}
_VERDICTS: dict[Verdict, str] = {
    "possible": "The job was not seen inside its loader, so it may only compute or wait while it holds that "
    "video.\n`vidcheck watch -- COMMAND` settles that.",
    "predicted": "No hang was seen, since the job's loader did not run here. The above is a prediction.",
    "unchecked": "No video was found to hang the job, but not everything could be checked.",
    "stopped": "A process of the job is stopped, by a signal or a debugger. Let it go on, and look again.",
    "no-hang": "The job stands still in a video, but none that was checked hangs its loader with these "
    "options.\nIt seems to be busy with something else, or to wait for it.",
    "advancing": "The job is advancing through its videos.",
    "elsewhere": "This process only starts the job, which runs elsewhere. On the node or in the container, "
    "find its ranks\nwith `scontrol listpids JOB`, `docker top NAME` or `pgrep -af python`, "
    "and give one of those.",
    "no-video": "The job holds no video open. One that it reads from memory or a URL cannot be seen.",
}


def describe(diagnosis: Diagnosis, flags: Sequence[str]) -> Iterator[str]:
    """Yield the lines to print. `flags` are the user's options, for the commands that come next."""
    for hang in diagnosis.hangs:
        yield from _describe_hang(hang, diagnosis.processes)
        yield from _next_steps(hang, flags)
        yield ""
    if diagnosis.verdict in _VERDICTS:
        yield _VERDICTS[diagnosis.verdict]
    if not diagnosis.hangs:
        ranked = sorted(diagnosis.processes, key=lambda one: (one.state == "waits", not one.open_videos))
        yield from _limited([f"    {_describe_process(one)}" for one in ranked])
    yield from _limited([printable(f"Not checked: {reason}") for reason in diagnosis.not_checked])
    yield from _limited(list(map(printable, diagnosis.remarks)))
    processes = count_of(len(diagnosis.processes), "process", "processes")
    videos = count_of(diagnosis.videos_checked, "video")
    yield f"Looked at {processes} and checked {videos}. The job was left as it is."


def _limited(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:_MAX_LINES]
    if len(lines) > _MAX_LINES:
        yield f"    and {len(lines) - _MAX_LINES:,} more"


def _describe_process(process: ProcessSummary) -> str:
    held = count_of(process.open_videos, "video") if process.open_videos else "no video"
    return f"process {process.pid} ({printable(process.name)}) {_STATES[process.state]}, with {held} open"


def _describe_hang(hang: Hang, processes: Sequence[ProcessSummary]) -> Iterator[str]:
    if hang.basis == "predicted":
        title, colour = "predicted to hang", "yellow"
    elif hang.is_only_held:
        title, colour = "holds a video that can hang its loader", "yellow"
    else:
        title, colour = "stuck on", "red"
    yield f"{click.style(title, fg=colour, bold=True)}  {printable(_with_member(hang.path, hang))}"
    yield from _limited([f"    {_describe_process(one)}" for one in processes if one.pid in hang.pids])
    finding, *causes = hang.findings
    yield f"    {describe_finding(finding)}"
    for cause in causes:
        yield f"    cause: {cause.code}: {printable(cause.message)}"
    if hang.held_at:
        why = "It was deleted or replaced" if hang.is_deleted else "That path does not lead to it from here"
        yield f"    {why}. The job's own copy was checked, and is at {hang.held_at} while it runs."


def _next_steps(hang: Hang, flags: Sequence[str]) -> Iterator[str]:
    yield "Next:"
    if hang.member:
        yield printable(f"    Take {hang.member} out of the shard, or mend it with `vidcheck fix`.")
    elif hang.is_deleted:
        yield "    Start the job again, since it holds a file that is no longer at that path."
    else:
        for listed in hang.lists:
            lines = f"line{'s' if len(listed.lines) > 1 else ''} {first_few(listed.lines)}"
            yield printable(f"    Take it out of {listed.path}, {lines}.")
        if not hang.lists:
            yield "    Take it out of the job's list or folder."
    rest = [hang.lists[0].path if hang.lists else os.path.dirname(hang.path)]
    if hang.class_root and not hang.lists:
        rest = [hang.class_root, "--loader-option", f"file_root={hang.class_root}"]
    yield "    Check the rest:"
    yield f"      {shell_line(['vidcheck', 'check', *rest, '--loader', hang.loader, *flags])}"
    if hang.basis == "observed" and not hang.held_at and hang.findings[0].code == "hang":
        yield "    Write a report for the loader's maintainers:"
        video = _with_member(hang.path, hang)
        yield f"      {shell_line(['vidcheck', 'repro', video, '--loader', hang.loader, '--dest', 'report'])}"


def _with_member(path: str, hang: Hang) -> str:
    return path if hang.member is None else f"{path}#{hang.member}"
