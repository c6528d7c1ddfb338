"""A run of units in the order that a reader takes them, which can be paired with another by position."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from vidcheck.curation.curator import Curator
from vidcheck.curation.labels.names import natural_key
from vidcheck.curation.mended import moves_of
from vidcheck.results.decisions import SHIFTED, Drop, Reason
from vidcheck.sources.addresses import Address
from vidcheck.sources.units import Unit, UnitKind, VideoRef


@dataclass(frozen=True)
class Column:
    """The rows of a list, the videos of a folder, the samples of a shard, or the entries of a label file."""

    name: str  # its path or its pattern
    units: Callable[[], Iterator[Unit]]
    sorted_paths: Sequence[str] = ()  # if it is files, whose order is only that of their names

    def __len__(self) -> int:
        return sum(1 for _ in self.units())

    @property
    def has_videos(self) -> bool:
        return any(unit.videos for unit in self.units())

    def changes(self, curator: Curator) -> dict[int, object]:
        """Return the positions that are left out, with None, and those whose frames move, with how."""
        changes: dict[int, object] = {}
        for position, unit in enumerate(self.units()):
            if isinstance(decision := curator.decide(unit), Drop):
                changes[position] = None
            elif moves := moves_of(decision):
                changes[position] = moves
        return changes

    def positions_by_number(self, positions: Iterable[int]) -> list[int]:
        """Return where these units would stand if `2.mp4` came before `10.mp4`."""
        if not self.sorted_paths:
            return list(positions)
        ranks = {path: rank for rank, path in enumerate(sorted(self.sorted_paths, key=natural_key))}
        return [ranks[self.sorted_paths[position]] for position in positions]


def column_of_files(
    name: str, paths: Iterable[str], curator: Curator, is_video: Callable[[str], bool]
) -> Column:
    """Return these files as a column, in the order given. An archive of the corpus stands for its samples."""
    paths = list(paths)

    def units() -> Iterator[Unit]:
        for path in paths:
            if path in curator.corpus.archives and (samples := curator.archive(path).samples):
                yield from (unit for unit, _ in samples)
            elif is_video(path):
                yield Unit(UnitKind.VIDEO, (VideoRef(Address(path)),))
            else:
                yield entry_for(path)

    has_archives = any(path in curator.corpus.archives for path in paths)
    return Column(name, units, () if has_archives else paths)


def entry_for(path: str) -> Unit:
    """Return the unit for a file or a folder that is one entry of a column."""
    return Unit(UnitKind.ENTRY, (), path)


def chained(name: str, columns: Sequence[Column]) -> Column:
    return Column(name, lambda: itertools.chain.from_iterable(column.units() for column in columns))


def keep_in_step(columns: Sequence[Column], curator: Curator) -> bool:
    """Leave out in all the columns what is left out in one, or would shift. Returns whether more has gone."""
    has_dropped = False
    for units in zip(*(column.units() for column in columns), strict=True):
        decisions = list(map(curator.decide, units))
        lost = [column for column, one in zip(columns, decisions, strict=True) if isinstance(one, Drop)]
        moves = {moves_of(one) for unit, one in zip(units, decisions, strict=True) if unit.videos}
        if not lost and len(moves) < 2:
            continue
        why = (
            Drop(Reason.PARTNER, f"its partner in {os.path.basename(lost[0].name)} is left out")
            if lost
            else SHIFTED
        )
        for unit, decision in zip(units, decisions, strict=True):
            if not isinstance(decision, Drop):
                curator.drop_unit(unit, why)
                has_dropped = True
    return has_dropped
