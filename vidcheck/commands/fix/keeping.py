"""Whether a video keeps its times or its indices, where the user has not said."""

import functools
import itertools
from typing import NamedTuple

from vidcheck.curation.labels.roles import Role
from vidcheck.curation.mended import References
from vidcheck.curation.plan import CorpusPlan
from vidcheck.results.records import Record
from vidcheck.sources.addresses import Address, AddressIndex
from vidcheck.sources.storage.urls import name_of

_TIMED_ENDINGS = (
    *(".srt", ".vtt", ".ass", ".ssa", ".sub", ".sbv", ".ttml", ".lrc", ".textgrid"),
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".opus", ".mka"),
)


class Reliance(NamedTuple):
    """What the things outside a video's file rely on in it."""

    labels_need_times: bool = False
    labels_need_indices: bool = False
    has_timed_sidecar: bool = False  # sound or subtitles


class Reliances:
    """Finds what rows, tables and sidecars rely on in each video."""

    def __init__(self, plan: CorpusPlan) -> None:
        self._plan, self._checked = plan, plan.curator.checked
        checked = self._checked
        self._columns_of = functools.cache(lambda base: References.of_columns(checked.storage.file_at(base)))
        self._timed_members_of = functools.lru_cache(maxsize=1)(self._members_with_timed_sidecars)

    def of(self, record: Record) -> Reliance:
        address = Address.of_key(self._checked.runs.root, record.path)
        found = [
            *self._of_rows_and_sidecars.values_of(address),
            Reliance(labels_need_indices=bool(record.episodes)),
        ]
        if address.member is not None:
            columns = self._columns_of(address.base)
            found.append(
                Reliance(
                    columns.to_times, columns.to_indices, address in self._timed_members_of(address.base)
                )
            )
        return Reliance(*map(any, zip(*found, strict=True)))

    @functools.cached_property
    def _of_rows_and_sidecars(self) -> AddressIndex[Reliance]:
        found: AddressIndex[Reliance] = AddressIndex()
        roles = self._plan.roles
        of_tables = (unit for table in roles.tables.values() for unit in table.units())
        for unit in itertools.chain(self._checked.corpus.units(), of_tables):
            for address, expected in unit.videos:
                reliance = Reliance(
                    any(one.refers_to_time for one in expected), References.of_row(expected).to_indices
                )
                if any(reliance):
                    found.add(address, reliance)
        for file, (*_, sidecar) in roles.files.as_added():
            for address in sidecar.owners if sidecar.role == Role.SIDECAR and _is_timed(file) else ():
                found.add(address, Reliance(has_timed_sidecar=True))
        return found

    def _members_with_timed_sidecars(self, archive: str) -> set[Address]:
        samples = self._plan.curator.archive(archive).samples
        return {
            address for unit, names in samples if any(map(_is_timed, names)) for address, _ in unit.videos
        }


def _is_timed(file: str) -> bool:
    return name_of(file).lower().endswith(_TIMED_ENDINGS)
