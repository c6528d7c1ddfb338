"""Annotations for GitHub Actions, which shows each beside the file that it names."""

import os
from collections.abc import Iterator

import click

from vidcheck.plumbing.shell import printable
from vidcheck.reports.item_text import describe
from vidcheck.reports.summary import causes_of
from vidcheck.results.records import COULD_NOT_CHECK, Record
from vidcheck.sources.addresses import Address


def annotations(record: Record, root: str) -> Iterator[str]:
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
    listed = ",".join(f"{name}={_escaped(value, ':,')}" for name, value in sorted(properties.items()))
    yield f"::{level} {listed}::" + _escaped("\n".join(map(click.unstyle, describe(record))), "\n")


def _escaped(text: str, letters: str) -> str:
    return text.translate({ord(letter): f"%{ord(letter):02X}" for letter in f"%{letters}"})
