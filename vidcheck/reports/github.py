"""Annotations for GitHub Actions, which shows each beside the file that it names."""

import os
from collections.abc import Iterable, Iterator, Mapping

import click

from vidcheck.reports.item_text import describe, describe_finding
from vidcheck.reports.own_faults import split_off_own_faults
from vidcheck.reports.summary import causes_of
from vidcheck.results.records import COULD_NOT_CHECK, Record
from vidcheck.sources.addresses import Address
from vidcheck.system.shell import printable


class Annotations:
    """GitHub's annotations for a run. A loader's own fault is said once, and pinned on no video."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._own_faults_said: set[tuple[str | None, str]] = set()

    def of(self, record: Record) -> Iterator[str]:
        own, rest = split_off_own_faults(record)
        for finding in own:
            if (finding.loader, finding.code) not in self._own_faults_said:
                self._own_faults_said.add((finding.loader, finding.code))
                yield _command(
                    finding.severity, {"title": f"vidcheck: {finding.code}"}, [describe_finding(finding)]
                )
        yield from _annotate_item(rest, self._root)


def _annotate_item(record: Record, root: str) -> Iterator[str]:
    """Yield at most one annotation for a record, since GitHub shows only the first ten of each level."""
    causes = list(causes_of(record))
    if not causes and all(finding.code != COULD_NOT_CHECK for finding in record.findings):
        return
    level, code = causes[0] if causes else ("warning", COULD_NOT_CHECK)
    address = Address.of_key(root, record.path)
    properties = {"title": f"vidcheck: {code}"}
    if address.is_local_file:
        properties["file"] = printable(
            os.path.relpath(address.base, os.environ.get("GITHUB_WORKSPACE") or ".")
        )
    yield _command(level, properties, describe(record))


def _command(level: str, properties: Mapping[str, str], lines: Iterable[str]) -> str:
    listed = ",".join(f"{name}={_escaped(value, ':,')}" for name, value in sorted(properties.items()))
    return f"::{level} {listed}::" + _escaped("\n".join(map(click.unstyle, lines)), "\n")


def _escaped(text: str, letters: str) -> str:
    return text.translate({ord(letter): f"%{ord(letter):02X}" for letter in f"%{letters}"})
