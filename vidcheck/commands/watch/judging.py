"""From a finished recording to a run folder."""

import dataclasses
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from vidcheck.commands.watch.habits import Habits
from vidcheck.commands.watch.recording import Recording
from vidcheck.errors import UsageError
from vidcheck.loaders.pipelines.stored import store_pipelines
from vidcheck.loaders.pipelines.taking import Taken, take_pipeline
from vidcheck.loaders.pipelines.videos import ReaderVideos
from vidcheck.options import values_for
from vidcheck.results.manifests import read_manifests
from vidcheck.results.run_folder import create_run, is_run
from vidcheck.results.settings import settings_of
from vidcheck.run.job import Job
from vidcheck.run.plan import Say
from vidcheck.run.request import Scope, with_pipeline
from vidcheck.sources.addresses import common_root, folder_of
from vidcheck.sources.storage.urls import is_url, public
from vidcheck.system.shell import path_argument
from vidcheck.system.wording import count_of

_KEPT_FOLDER = "videos"
_MAX_SOURCES_SHOWN = 4


def refuse_unless_new(run_dir: Path) -> None:
    """Raise UsageError for a folder that cannot take the results, which must be known before the job runs."""
    if is_run(run_dir) and read_manifests(run_dir):
        raise UsageError(f"{run_dir} already holds a run, and each watched job needs a new folder")
    try:
        run_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"the run folder {run_dir} cannot be made: {error.strerror}") from None
    if not os.access(run_dir, os.W_OK):
        raise UsageError(f"the run folder {run_dir} cannot be written to")


def job_for_reads(
    recording: Recording, habits: Habits, scope: Scope, timeout_seconds: float, say: Say
) -> Job:
    """Return the job that judges the recorded reads. Videos that came as bytes move into the run folder."""
    assert scope.out is not None
    kept_dir = scope.out.absolute() / _KEPT_FOLDER
    paths = {public(path) if _is_placed(path) else str(kept_dir / path): path for path in recording.paths()}
    folders = {folder_of(address) for address, path in paths.items() if _is_placed(path)}
    root = common_root(folders) or str(kept_dir)
    create_run(scope.out, root)
    for name in (path for path in paths.values() if not _is_placed(path)):
        kept_dir.mkdir(exist_ok=True)
        shutil.move(recording.kept_dir / name, kept_dir / name)
    sources = [path if _is_placed(path) else address for address, path in paths.items()]
    remarks = [*habits.lines(), *unseen_lines(recording)]
    words = _check_words(habits, sorted(folders))
    scope = dataclasses.replace(
        scope,
        sources=sources,
        root=root if is_url(root) or os.path.isdir(root) else None,
        taken=Taken({}, remarks, ReaderVideos(os.getcwd(), files=set(sources))),
        watched=lambda address: recording.watched(paths[str(address)]),
        full_command=words,
        has_unseen_reads=any(unseen_lines(recording)),
    )
    return Job(scope, habits.settings(timeout_seconds), say)


def job_for_pipeline(recording: Recording, scope: Scope, timeout_seconds: float, say: Say) -> Job:
    """Return the job that scans the videos of a job's DALI readers, whose pictures cannot be seen."""
    assert scope.out is not None
    run_dir = path_argument(str(scope.out))
    store_pipelines(scope.out, recording.pipelines)
    values = {"pipeline": run_dir, "timeout": timeout_seconds, "quick": True}
    taken = take_pipeline(values, ["pipeline"], (), os.getcwd())
    taken.remarks.extend(unseen_lines(recording))
    scope = dataclasses.replace(with_pipeline(scope, taken), full_command=["check", "--pipeline", run_dir])
    return Job(scope, settings_of(**values_for("settings", taken.values)), say)


def unseen_lines(recording: Recording) -> Iterator[str]:
    """Yield what the job did that was not judged."""
    if recording.pipelines:
        yield "Not seen: DALI's pictures, which never pass through Python."
    yield from (
        f"Not seen, {count_of(count, 'time')}: {what}." for what, count in recording.unseen.most_common(8)
    )
    if recording.why_cut:
        yield f"Not seen: what the job did after the recording ended, since {recording.why_cut}."


def _is_placed(path: str) -> bool:
    return path.startswith("/") or is_url(path)


def _check_words(habits: Habits, folders: list[str]) -> list[str]:
    """Return the words of the check of all the folders from which the job read, if it read from any."""
    if not folders or any(map(is_url, folders)):
        return []
    top = os.path.commonpath(folders)
    # Far above the videos, a folder may hold anything.
    is_near = all(folder.removeprefix(top).count("/") <= 2 for folder in folders) and top.count("/") > 1
    if not is_near and len(folders) > _MAX_SOURCES_SHOWN:
        return []
    sources = [_as_typed(folder) for folder in ([top] if is_near else folders)]
    return ["check", *sources, *habits.check_flags()]


def _as_typed(folder: str) -> str:
    relative = os.path.relpath(folder)
    return folder if relative.startswith("..") else path_argument(relative)
