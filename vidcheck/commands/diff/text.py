"""The changes between two runs, as text."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import click

from vidcheck.commands.diff.changes import Change
from vidcheck.reports.text import heading
from vidcheck.system.shell import printable
from vidcheck.system.wording import count_of, first_few

_TITLES = {
    "other-gpu": "On another GPU",
    "no-longer-decoded": "No longer decoded",
    "no-longer-checked": "No longer checked",
    "newly-failing": "Newly failing",
    "new-fault": "Failing in a new way",
    "frame-count": "Changed frame count",
    "different-pixels": "Right frames, different pixels",
    "fixed": "Fixed",
    "newly-checked": "Newly checked, and right",
    "bytes-changed": "Changed bytes",
    "added": "Added",
    "removed": "Removed",
}
_MAX_CHANGES = 25


class DiffReport:
    def __init__(self, changes: Iterable[Change]) -> None:
        self.regressions = 0
        self._counts: Counter[str] = Counter()
        self._shown: dict[str, list[Change]] = defaultdict(list)
        for change in changes:
            self.regressions += change.regression
            self._counts[change.change] += 1
            if self._counts[change.change] <= _MAX_CHANGES:
                self._shown[change.change].append(change)

    def lines(self, added_bad: int) -> Iterator[str]:
        """Yield the changes by kind, and then the verdict, which mentions any bad videos that were added."""
        for kind in (kind for kind in _TITLES if kind in self._shown):
            yield heading(_TITLES[kind])
            loaders = None
            for change in sorted(self._shown[kind], key=_name_loaders):
                if _name_loaders(change) not in (loaders, ""):
                    loaders = _name_loaders(change)
                    yield f"  {printable(loaders)}"
                yield f"    {printable(f'{_name_subject(change)}: {change.message}')}"
                if kind == "different-pixels" and len(paths := change.paths or ()) > 1:
                    names = first_few(paths, _MAX_CHANGES)
                    yield from (
                        f"      {line}"
                        for line in textwrap.wrap(printable(names), 100, break_on_hyphens=False)
                    )
            if (unshown := self._counts[kind] - _MAX_CHANGES) > 0:
                yield f"    … and {unshown:,} more; --format jsonl lists all"
            yield ""
        if self.regressions:
            yield click.style(f"{count_of(self.regressions, 'regression')}.", fg="red")
        elif added_bad:
            videos = count_of(added_bad, "added video is", "added videos are")
            yield f"No regression among the others, but {videos} bad; --fail-on added fails on that."
        else:
            yield "No regression." if self._counts else "Nothing changed."


def _name_loaders(change: Change) -> str:
    return " -> ".join(dict.fromkeys(filter(None, (change.loader_a, change.loader_b))))


def _name_subject(change: Change) -> str:
    if not change.paths or len(change.paths) == 1:
        return change.path or "".join(change.paths or ())
    return f"{len(change.paths):,} videos"
