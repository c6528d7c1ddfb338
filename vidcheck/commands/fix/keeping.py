"""Whether a video keeps its times or its indices, where the user has not said."""

import functools
import itertools

from vidcheck.checks.video.fix_planner import default_keep
from vidcheck.curation.mended import References
from vidcheck.curation.plan import CorpusPlan
from vidcheck.results.manifests import manifest_of
from vidcheck.results.records import Record
from vidcheck.results.repairs import Kept
from vidcheck.sources.addresses import Address, AddressIndex


class DefaultKeep:
    """Chooses times for a video where a row or a loader refers to time, and indices otherwise."""

    def __init__(self, plan: CorpusPlan) -> None:
        self._plan, self._checked = plan, plan.curator.checked
        checked = self._checked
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
        found = (unit for table in self._plan.roles.tables.values() for unit in table.units())
        for unit in itertools.chain(self._checked.corpus.units(), found):
            for address, expected in unit.videos:
                if any(one.refers_to_time for one in expected):
                    timed.add(address, None)
        return timed
