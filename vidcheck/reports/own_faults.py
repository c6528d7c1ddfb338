"""What a loader does to every video, or to every video of a kind, which a report says once."""

from collections import Counter
from collections.abc import Iterator

import click

from vidcheck.reports.item_text import coloured, describe_finding
from vidcheck.results.assessment import Cure, assess
from vidcheck.results.records import Finding, Record, with_findings
from vidcheck.system.shell import printable
from vidcheck.system.wording import count_of

# The ways in which a loader shows right frames differently, each with what that means for training.
_HABITS = {
    "wrong-matrix": "Colours shift. You can train, but infer with the same loader.",
    "wrong-range": "Contrast shifts. You can train, but infer with the same loader.",
    "tone-mapped": "HDR is flattened. You can train, but infer with the same loader.",
    "washed-out": "HDR looks pale and grey beside other video. Tone-map it, or leave it out.",
    "channels-swapped": "The model gets BGR, unless your dataset swaps the channels.",
    "rotation-ignored": "The model sees frames unturned, unless you turn them.",
    "resized": "The model gets another size than the video's.",
}


def split_off_own_faults(record: Record) -> tuple[list[Finding], Record]:
    """Return the findings that are a loader's own, and the record without them."""
    own = [found for found in record.findings if assess(found).cure is Cure.OTHER_LOADER]
    return own, _without(record, own)


def _without(record: Record, findings: list[Finding]) -> Record:
    if not findings:
        return record
    return with_findings(record, [found for found in record.findings if found not in findings])


class _Tally:
    """A count of the videos for each loader and code, with the first of them by path."""

    def __init__(self) -> None:
        self._videos: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], tuple[str, Finding]] = {}

    def add(self, path: str, findings: list[Finding]) -> None:
        for key, finding in {(found.loader or "", found.code): found for found in reversed(findings)}.items():
            self._videos[key] += 1
            if key not in self._examples or path < self._examples[key][0]:
                self._examples[key] = path, finding

    def entries(self) -> list[tuple[str, str, Finding]]:
        """Return for each the number of videos in words, the first path and its finding."""
        return [
            (count_of(self._videos[key], "video"), printable(path), finding)
            for key, (path, finding) in sorted(self._examples.items())
        ]


class OwnFaults:
    """The loaders' own faults and habits, which are taken out of records to be said once."""

    def __init__(self) -> None:
        self._faults, self._habits = _Tally(), _Tally()

    def take_from(self, record: Record) -> Record:
        """Count what in a record is the loaders' own doing, and return the record without it."""
        faults, rest = split_off_own_faults(record)
        habits = [f for f in rest.findings if f.code in _HABITS and f.loader and f.severity == "warning"]
        self._faults.add(record.path, faults)
        self._habits.add(record.path, habits)
        return _without(rest, habits)

    def fault_lines(self) -> Iterator[str]:
        """Yield the lines on the faults that loaders have on the known clip too."""
        if not (entries := self._faults.entries()):
            return
        yield click.style("The loader's own faults", bold=True)
        for videos, path, finding in entries:
            yield f"    in {videos}, first {path}: {describe_finding(finding)}"
        yield "    No video causes these and no re-encode can mend them: change the loader or its options."
        yield ""

    def habit_lines(self, shows_examples: bool) -> Iterator[str]:
        """Yield a line on each way in which a loader shows right frames differently."""
        for videos, path, finding in self._habits.entries():
            name = f"{click.style(finding.code, bold=True)} [{printable(finding.loader or '')}]"
            yield f"{coloured('warning')}  {name}, {videos}: {_HABITS[finding.code]}"
            if shows_examples:
                yield f"    {path}: {printable(finding.message)}"
