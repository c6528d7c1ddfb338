"""The faults that loaders have on any video, which a report gives once and not for each video."""

from collections import Counter
from collections.abc import Iterator

import click

from vidcheck.plumbing.shell import printable
from vidcheck.plumbing.wording import count_of
from vidcheck.reports.item_text import describe_finding
from vidcheck.results.records import Finding, Record, with_findings


def split_off_own_faults(record: Record) -> tuple[list[Finding], Record]:
    """Return the findings that are a loader's own, and the record without them."""
    own = [found for found in record.findings if found.is_loaders_own and not found.ignored]
    if not own:
        return [], record
    return own, with_findings(record, [found for found in record.findings if found not in own])


class OwnFaults:
    def __init__(self) -> None:
        # By loader and code.
        self._videos: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], tuple[str, Finding]] = {}

    def take_from(self, record: Record) -> Record:
        """Count the loaders' own faults in a record, and return the record without them."""
        own, rest = split_off_own_faults(record)
        for key, finding in {(found.loader or "", found.code): found for found in reversed(own)}.items():
            self._videos[key] += 1
            if key not in self._examples or record.path < self._examples[key][0]:
                self._examples[key] = record.path, finding
        return rest

    def lines(self) -> Iterator[str]:
        if not self._videos:
            return
        yield click.style("The loader's own faults", bold=True)
        for key, (path, finding) in sorted(self._examples.items()):
            videos = count_of(self._videos[key], "video")
            yield f"    in {videos}, first {printable(path)}: {describe_finding(finding)}"
        yield "    No video causes these and no re-encode can mend them: change the loader or its options."
        yield ""
