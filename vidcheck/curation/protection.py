"""Where a command may write. No output takes the place of a source, under whichever name it is reached."""

import os
from collections.abc import Iterator
from pathlib import Path

from vidcheck.errors import UsageError
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import is_inside
from vidcheck.sources.folders import is_video_name, walk


def refuse_to_replace_source(output: Path, runs: MergedRuns) -> None:
    """Raise UsageError if a file exists at `output`, and is a video or a part of the runs or their corpus."""
    if not output.exists():
        return
    if any(is_inside(output, run.path / part) for run in runs.runs for part in _RUN_PARTS):
        raise UsageError(f"{output} is a part of the run folder, and is never overwritten")
    if is_video_name(str(output.resolve())) or any(_is_same(output, file) for file in _files_of(runs)):
        raise UsageError(f"{output} is a source of the run, and is never overwritten")


_RUN_PARTS = ("run.json", "records", "writers", "lists", "forgotten", "evidence", "archives")


def _files_of(runs: MergedRuns) -> Iterator[str]:
    yield from (address.base for address in runs.addresses())
    for manifest in runs.manifests:
        yield from (os.path.join(manifest.working_dir, source) for source in manifest.sources)
        for top in manifest.folders:
            yield from (f"{folder}/{name}" for folder, names in walk(top) for name in names or ())


def _is_same(output: Path, file: str) -> bool:
    return os.path.exists(file) and output.samefile(file)
