"""What labels and sidecars rely on in a video, by which it keeps its times or its indices."""

import functools
import glob
import itertools
import os
from typing import NamedTuple

from vidcheck.curation.labels.names import plain_path
from vidcheck.curation.labels.roles import stems_of
from vidcheck.curation.mended import References
from vidcheck.curation.plan import CorpusPlan
from vidcheck.results.records import Record
from vidcheck.sources.addresses import Address, AddressIndex
from vidcheck.sources.lists.reliance import is_timed_file
from vidcheck.system.index import Index

_FOLDERS_OF_TIMED_FILES = ("audio", "audios", "sound", "wav", "wavs", "subs", "subtitles", "srt", "vtt")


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
        """Return all that the rows, columns and sidecars of a record's video rely on, taken together."""
        address = Address.of_key(self._checked.runs.root, record.path)
        found = [
            *self._of_rows.values_of(address),
            Reliance(labels_need_indices=bool(record.episodes)),
        ]
        folder, name = os.path.split(plain_path(address))
        stem = os.path.splitext(name)[0]
        if stem in self._stems_in_reach or any(
            stem in _stems_near(one) for one in (folder, self._checked.runs.root)
        ):
            found.append(Reliance(has_timed_sidecar=True))
        if address.member is not None:
            columns = self._columns_of(address.base)
            found.append(
                Reliance(
                    columns.to_times, columns.to_indices, address in self._timed_members_of(address.base)
                )
            )
        return Reliance(*map(any, zip(*found, strict=True)))

    @functools.cached_property
    def _of_rows(self) -> AddressIndex[Reliance]:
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
        return found

    @functools.cached_property
    def _stems_in_reach(self) -> Index[str, None]:
        """The stems of the videos that the files of sound and subtitles may go with, whatever their roles."""
        stems: Index[str, None] = Index()
        for file, _ in self._plan.roles.files.as_added():
            for stem in stems_of(file) if is_timed_file(file) else ():
                stems.add(stem, None)
        return stems

    def _members_with_timed_sidecars(self, archive: str) -> set[Address]:
        samples = self._plan.curator.archive(archive).samples
        return {
            address for unit, names in samples if any(map(is_timed_file, names)) for address, _ in unit.videos
        }


@functools.lru_cache(maxsize=16)
def _stems_near(folder: str) -> set[str]:
    """Return the stems of sound and subtitles in a subfolder such as `subs`, which may be out of reach."""
    files = (
        file for name in _FOLDERS_OF_TIMED_FILES for file in glob.iglob(f"{glob.escape(folder)}/{name}/*")
    )
    return {stem for file in filter(is_timed_file, files) for stem in stems_of(file)}
