"""The changes between two runs, as text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import click

from vidcheck.commands.diff.changes import Change
from vidcheck.commands.diff.upgrade import Upgrades
from vidcheck.reports.loader_names import where_they_ran
from vidcheck.reports.text import heading
from vidcheck.system.shell import printable
from vidcheck.system.wording import count_of

_TITLES = {
    "other-gpu": "On another GPU",
    "no-longer-decoded": "No longer decoded",
    "no-longer-checked": "No longer checked",
    "newly-failing": "Newly failing",
    "new-fault": "Failing in a new way",
    "frame-count": "Changed frame count",
    "different-pixels": "Converted differently",
    "fixed": "Fixed",
    "newly-checked": "Newly checked, and right",
    "bytes-changed": "Changed bytes",
    "added": "Added",
    "removed": "Removed",
}
_MAX_CHANGES = 25


class DiffReport:
    def __init__(self, changes: Iterable[Change], names: Mapping[str, str]) -> None:
        """Take all the changes. `names` has what the text calls a loader, if that is not its id."""
        self._names = names
        self.regressions = 0
        self._counts: Counter[str] = Counter()
        self._shown: dict[str, list[Change]] = defaultdict(list)
        for change in changes:
            self.regressions += change.regression
            self._counts[change.change] += 1
            if self._counts[change.change] <= _MAX_CHANGES:
                self._shown[change.change].append(change)

    def lines(self, added_bad: int, upgrades: Upgrades) -> Iterator[str]:
        """Yield the changes by kind, the summary of each upgrade, and then the verdict."""
        for kind in (kind for kind in _TITLES if kind in self._shown):
            yield heading(_TITLES[kind])
            loaders = None
            for change in sorted(self._shown[kind], key=_name_loaders):
                if _name_loaders(change) not in (loaders, ""):
                    loaders = _name_loaders(change)
                    ids = filter(None, (change.loader_a, change.loader_b))
                    names = dict.fromkeys(self._names.get(one, one) for one in ids)
                    yield f"  {printable(' -> '.join(names))}"
                yield f"    {printable(f'{_name_subject(change)}: {change.message}')}"
            if (unshown := self._counts[kind] - _MAX_CHANGES) > 0:
                yield f"    … and {unshown:,} more; --format jsonl lists all"
            yield ""
        yield from map(printable, (*upgrades.lines(), *where_they_ran(self._names)))
        if self.regressions:
            yield click.style(f"{count_of(self.regressions, 'regression')}.", fg="red")
        elif added_bad:
            videos = count_of(added_bad, "added video is", "added videos are")
            yield f"No regression among the others, but {videos} bad; --fail-on added fails on that."
        elif self._counts["different-pixels"]:
            yield "No video fails anew, but the pixels changed."
        else:
            yield "No regression." if self._counts else "Nothing changed."


def _name_loaders(change: Change) -> str:
    return " -> ".join(dict.fromkeys(filter(None, (change.loader_a, change.loader_b))))


def _name_subject(change: Change) -> str:
    if not change.paths or len(change.paths) == 1:
        return change.path or "".join(change.paths or ())
    return f"{len(change.paths):,} videos"
