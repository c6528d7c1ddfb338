"""The lists among a run's sources, as they were when it was checked."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from vidcheck.results.manifests import StoredList, copy_name, read_manifests
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import ListFormat, Resolver, Row
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.storage import urls


class RunList(NamedTuple):
    stored: StoredList
    original: str  # where the user has it
    path: str | None  # where it can be read. One with signed URLs is not copied, and may be gone

    @property
    def has_secrets(self) -> bool:
        return self.path == self.original

    @property
    def has_changed(self) -> bool:
        """Whether the user's own list is there, and now has other bytes than those that were checked."""
        return os.path.isfile(self.original) and copy_name(self.original) != self.stored.copy

    @property
    def reading(self) -> ListReading:
        """How its rows were read when it was checked."""
        return ListReading(self.stored.meaning, self.stored.is_guess, self.stored.dali)


def lists_of(runs: MergedRuns) -> list[RunList]:
    """Return the newest version of each list."""
    found = [(manifest, run.path) for run in runs.runs for manifest in read_manifests(run.path)]
    newest = {}
    for manifest, run_dir in sorted(found, key=lambda pair: pair[0].started_at_ns):
        for stored in manifest.lists:
            original = stored.source
            if not urls.is_url(original):
                original = os.path.normpath(os.path.join(manifest.working_dir, original))
            newest[original] = stored, str(run_dir / stored.copy)
    return [
        RunList(stored, original, _readable_path(stored, original, copy))
        for original, (stored, copy) in newest.items()
    ]


def _readable_path(stored: StoredList, original: str, copy: str) -> str | None:
    if os.path.exists(copy):
        return copy
    if os.path.isfile(original) and copy_name(original) == stored.copy:
        return original
    return None


def open_run_list(runs: MergedRuns, run_list: RunList) -> ListFormat:
    """Open a list so that its rows name the run's records, wherever this is run."""
    shared_formers = functools.cache(lambda: _shared_former_addresses(runs))

    def address_of(url: str) -> str:
        address, former = urls.public(url), urls.former_address(url)
        if former is None or runs.has(address) or not runs.has(former):
            return address
        return address if former in shared_formers() else former

    return _open_with(runs, run_list, address_of)


def rows_of(runs: MergedRuns, run_lists: Iterable[RunList]) -> Iterator[tuple[RunList, Row]]:
    """Yield each row of those lists that can still be read, with its list."""
    for run_list in run_lists:
        if run_list.path is not None:
            yield from ((run_list, row) for row in open_run_list(runs, run_list).rows())


def _shared_former_addresses(runs: MergedRuns) -> set[str]:
    """Return the keys that an earlier release gave to several videos. Their records speak for none."""
    videos: dict[str, set[str]] = defaultdict(set)

    def note(url: str) -> str:
        address = urls.public(url)
        videos[urls.former_address(url) or address].add(address)
        return address

    for run_list in lists_of(runs):
        if run_list.path is not None:
            for _ in _open_with(runs, run_list, note).rows():
                pass
    return {former for former, addresses in videos.items() if len(addresses) > 1}


def _open_with(runs: MergedRuns, run_list: RunList, address_of: Callable[[str], str]) -> ListFormat:
    assert run_list.path is not None
    stored = run_list.stored
    resolver = Resolver(stored.base_dir, runs.has, lambda _: runs.paths(), address_of=address_of)
    listed = open_list(ListText(run_list.path, stored.source), resolver)
    run_list.reading.apply_to(listed)
    return listed
