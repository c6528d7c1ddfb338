"""Whether a video keeps its times or its indices, where the user has not said."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator

from vidcheck.checks.video.fix_planner import default_keep
from vidcheck.commands.fix.whole.lists import ListFinder, guessed_reading
from vidcheck.curation.lists import lists_of, rows_of
from vidcheck.curation.references import of_columns
from vidcheck.errors import UsageError
from vidcheck.results.manifests import manifest_of
from vidcheck.results.records import Record
from vidcheck.results.repairs import Kept
from vidcheck.results.run_folder import Run
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address
from vidcheck.sources.folders import walk
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.detection import LIST_ENDINGS
from vidcheck.sources.lists.rows import Row
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.storage.stored_files import StoredFile


class DefaultKeep:
    """Times where a row or a loader refers to time, and indices otherwise."""

    def __init__(self, run: Run, stored_file_at: Callable[[str], StoredFile]) -> None:
        self._run = run
        self._has_time_columns = functools.cache(lambda base: of_columns(stored_file_at(base)).to_times)
        self._manifest_of = functools.cache(functools.partial(manifest_of, run.path))

    def of(self, record: Record) -> Kept:
        address = Address.of_key(self._run.root, record.path)
        has_timed_labels = address in self._videos_of_timed_rows or (
            address.member is not None and self._has_time_columns(address.base)
        )
        return default_keep(self._manifest_of(record.fingerprint).environment.loaders, has_timed_labels)

    @functools.cached_property
    def _videos_of_timed_rows(self) -> set[Address]:
        with contextlib.ExitStack() as stack:
            runs = MergedRuns(stack, [str(self._run.path)])
            given = ((run_list.reading, row) for run_list, row in rows_of(runs, lists_of(runs)))
            return {
                Address.parse(path)
                for reading, row in itertools.chain(given, _rows_in_folders(runs))
                for path in row.paths
                if any(one.refers_to_time for one in reading.expectations_of(row, path))
            }


def _rows_in_folders(runs: MergedRuns) -> Iterator[tuple[ListReading, Row]]:
    """Yield the rows of the lists that lie in the run's local folders, as `--whole` will find them."""
    tops = {top for manifest in runs.manifests for top in manifest.folders if os.path.isdir(top)}
    if not tops:
        return
    videos = set(map(str, runs.addresses()))
    finder, sidecar_stems = ListFinder(videos), videos | {os.path.splitext(video)[0] for video in videos}
    for folder, names in itertools.chain.from_iterable(map(walk, tops)):
        for path in (
            os.path.join(folder, name) for name in names or () if name.lower().endswith(LIST_ENDINGS)
        ):
            if os.path.splitext(path)[0] in sidecar_stems or not os.path.isfile(path):
                continue
            with contextlib.suppress(UsageError, OSError):  # it is no list
                if (listed := finder.open(ListText(path, path), folder)) is not None:
                    reading = guessed_reading(listed)
                    yield from ((reading, row) for row in listed.rows())
