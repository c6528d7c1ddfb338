"""Whether a video keeps its times or its indices, where the user has not said."""

import contextlib
import functools
from collections.abc import Callable

from vidcheck.curation.lists import lists_of, rows_of
from vidcheck.curation.references import of_columns
from vidcheck.results.manifests import manifest_of
from vidcheck.results.records import Record
from vidcheck.results.repairs import Kept
from vidcheck.results.run_folder import Run
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address
from vidcheck.sources.stored_files import StoredFile


class DefaultKeep:
    """Times where a row or a loader refers to time, and indices otherwise."""

    def __init__(self, run: Run, stored_file_at: Callable[[str], StoredFile]) -> None:
        self._run = run
        self._has_time_columns = functools.cache(lambda base: of_columns(stored_file_at(base)).to_times)
        self._tells_times = functools.cache(self._has_loader_that_tells_times)

    def of(self, record: Record) -> Kept:
        address = Address.of_key(self._run.root, record.path)
        if self._tells_times(record.fingerprint) or address in self._videos_of_timed_rows:
            return "times"
        return "times" if address.member is not None and self._has_time_columns(address.base) else "indices"

    def _has_loader_that_tells_times(self, fingerprint: str | None) -> bool:
        return any(info.tells_times for info in manifest_of(self._run.path, fingerprint).environment.loaders)

    @functools.cached_property
    def _videos_of_timed_rows(self) -> set[Address]:
        with contextlib.ExitStack() as stack:
            runs = MergedRuns(stack, [str(self._run.path)])
            return {
                Address.parse(path)
                for run_list, row in rows_of(runs, lists_of(runs))
                for path in row.paths
                if any(one.refers_to_time for one in run_list.reading.expectations_of(row, path))
            }
