"""The user's own list with only its good rows or only its bad ones, and a dataset's good episodes."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from vidcheck.curation.curator import Curator
from vidcheck.errors import UsageError
from vidcheck.results.decisions import Drop, Reason, Replace
from vidcheck.sources.addresses import Address, is_archive_name, located
from vidcheck.sources.lists.video_list import GOOD, MOVED, NO_VIDEO, Rewrite, VideoList

_HAS_LINE_BREAK = "not written, as their names hold a line break"


class CleanList:
    """Writes the good or the bad part of a corpus, and says what it counted."""

    def __init__(self, curator: Curator, wants_good: bool) -> None:
        self._curator, self._wants_good = curator, wants_good
        self._tally: Counter[str] = Counter()
        self._notes: list[str] = []

    @property
    def has_swapped(self) -> bool:
        """Whether a mended file stands in any good row."""
        return self._tally[MOVED] > 0

    @property
    def has_dropped(self) -> bool:
        return any(self._tally[reason] for reason in Reason)

    def write(self, output: BinaryIO, source: str | None) -> None:
        """Write the list that is called `source`, or the run's only one, or else a path on each line."""
        video_list = self._chosen_list(source)
        if video_list is not None and video_list.path is None:
            name = video_list.stored.source
            self._notes.append(f"{name} has signed URLs and was not kept, so only paths are written.")
        if video_list is None or video_list.path is None or _is_only_archives(video_list):
            output.writelines(os.fsencode(f"{path}\n") for path in self._wanted_paths())
            return
        if video_list.has_changed:
            self._notes.append(f"{video_list.original} has changed since the check. These are its old rows.")
        rewrite = Rewrite(video_list, self._curator.decide, self._mended_file, wants_good=self._wants_good)
        rewrite.write(output)
        self._tally = rewrite.tally

    def remarks(self) -> Iterator[str]:
        """Yield what there is to say of the list, once it is written."""
        yield from self._notes
        yield rows_line(self._tally)
        good = self._tally[GOOD] + self._tally[MOVED] + self._tally[NO_VIDEO]
        if not (good if self._wants_good else self._tally.total() - good - self._tally[_HAS_LINE_BREAK]):
            yield f"The list is empty: no row is {'good' if self._wants_good else 'bad'}."

    def _chosen_list(self, source: str | None) -> VideoList | None:
        lists = choices = list(self._curator.corpus.lists)
        if source is not None:
            path = located(os.getcwd(), source)
            choices = [one for one in lists if source == one.stored.source or path == one.original]
        if len({one.stored.copy for one in choices}) > 1 or (source and not choices):
            names = ", ".join(one.stored.source for one in lists) or "none"
            raise UsageError(f"choose one of the run's lists with --list: {names}")
        return choices[-1] if choices else None

    def _wanted_paths(self) -> Iterator[str]:
        corpus = self._curator.corpus
        for address, decision in self._curator.videos():
            path, label = address.base, GOOD
            if isinstance(decision, Replace):
                path, label = decision.path, MOVED
            elif address.member is not None or corpus.is_archive(address):
                path = address.key_under(corpus.root)
            if "\n" in path or "\r" in path:
                self._tally[_HAS_LINE_BREAK] += 1
                continue
            self._tally[decision.reason if isinstance(decision, Drop) else label] += 1
            if isinstance(decision, Drop) != self._wants_good:
                yield path

    def _mended_file(self, address: Address) -> Address | None:
        if self._curator.corpus.is_archive(address):
            return None
        decision = self._curator.video(address)
        return Address(decision.path) if isinstance(decision, Replace) else None


def _is_only_archives(video_list: VideoList) -> bool:
    """Return whether a list only stands for its shards, and has no label that a good list must keep."""
    rows = (row for row in video_list.rows() if not row.is_header)
    return not video_list.open().names_its_fields and all(is_archive_name(row.raw.strip()) for row in rows)


def rows_line(tally: Counter[str]) -> str:
    """Return a line that counts a list's rows by what became of them."""
    return "Rows: " + ("; ".join(f"{count:,} {label}" for label, count in tally.most_common()) or "none")


def good_episodes(curator: Curator) -> tuple[list[int], str]:
    """Return the good episodes of the run's one dataset, and a line on those that are left out."""
    episodes = list(curator.episodes())
    if (datasets := len({unit.holder for unit, _ in episodes})) != 1:
        raise UsageError(f"--format episodes needs a run of one LeRobot dataset, and this has {datasets}")
    good = sorted(int(unit.key) for unit, decision in episodes if not isinstance(decision, Drop))
    reasons = {decision.reason for _, decision in episodes if isinstance(decision, Drop)}
    said = f"Episodes: {len(good):,} of {len(episodes):,} are good."
    if Reason.UNCHECKED in reasons:
        said += " Those that were not decoded in full are left out; --keep unchecked lets them in."
    if Reason.CHANGED in reasons:
        said += " Those whose videos or tables have changed since the check are left out."
    return good, said
