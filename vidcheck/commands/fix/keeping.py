"""Whether a video keeps its times or its indices, where the user has not said."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator

from vidcheck.checks.video.fix_planner import default_keep
from vidcheck.commands.fix.whole.found_lists import ListFinder
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.mended import References
from vidcheck.errors import UsageError
from vidcheck.results.manifests import manifest_of
from vidcheck.results.records import Record
from vidcheck.results.repairs import Kept
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address, AddressIndex
from vidcheck.sources.folders import walk
from vidcheck.sources.lists.detection import LIST_ENDINGS
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.units import Unit


class DefaultKeep:
    """Chooses times for a video where a row or a loader refers to time, and indices otherwise."""

    def __init__(self, checked: CheckedCorpus) -> None:
        self._checked = checked
        self._columns_of = functools.cache(lambda base: References.of_columns(checked.storage.file_at(base)))
        self._manifest_of = functools.cache(functools.partial(manifest_of, checked.runs.runs[0].path))

    def of(self, record: Record) -> Kept:
        address = Address.of_key(self._checked.runs.root, record.path)
        has_timed_labels = address in self._videos_of_timed_rows or (
            address.member is not None and self._columns_of(address.base).to_times
        )
        return default_keep(self._manifest_of(record.fingerprint).environment.loaders, has_timed_labels)

    @functools.cached_property
    def _videos_of_timed_rows(self) -> AddressIndex[None]:
        timed: AddressIndex[None] = AddressIndex()
        for unit in itertools.chain(self._checked.corpus.units(), _rows_in_folders(self._checked.runs)):
            for address, expected in unit.videos:
                if any(one.refers_to_time for one in expected):
                    timed.add(address, None)
        return timed


def _rows_in_folders(runs: MergedRuns) -> Iterator[Unit]:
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
                    yield from listed.units()
