"""A line of a `file_list` as DALI's readers split it: bytes between whitespace, and no quotes or comments."""

import codecs
import os
import re
from typing import NamedTuple

from vidcheck.sources.addresses import Address
from vidcheck.sources.lists.rows import Resolver

_LABEL = re.compile(rb"\+?\d{1,10}")
_MAX_LABEL = 2**31 - 1
_BOUND = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


class DaliLine(NamedTuple):
    numbers: tuple[float, ...] = ()  # the label, and any start and end
    fault: str | None = None  # why DALI does not read what the line means


def read_as_dali(line: str, written_path: str, path: Address, resolver: Resolver, is_first: bool) -> DaliLine:
    """Return what DALI makes of a line, which vidcheck takes to name `path` with `written_path`."""
    encoding = resolver.encoding
    if encoding.startswith(("utf-16", "utf-32")):
        return DaliLine(fault=f"is in {encoding.upper()}, which DALI cannot read")
    data = line.encode(encoding.removesuffix("-sig"), "surrogateescape")
    if data.startswith(codecs.BOM_UTF8) or (is_first and encoding == "utf-8-sig"):
        return DaliLine(fault="starts with a byte order mark, which DALI takes for part of the path")
    if line.endswith("\r"):
        return DaliLine(fault="ends with a carriage return alone, which ends no line for DALI")
    first, *fields = data.split()
    name = os.fsdecode(first)
    if has_space(written_path):
        return DaliLine(fault=f"has a space in its path, so DALI looks for {name!r}")
    if resolver.absolute(name) != path:
        return DaliLine(fault=f"makes DALI look for {name!r}, since it takes all up to the first space")
    if not fields or not _LABEL.fullmatch(fields[0]) or int(fields[0]) > _MAX_LABEL:
        return DaliLine(fault="lacks the label that DALI needs, a whole number from 0 up")
    return _with_bounds(float(fields[0]), fields[1:3])


def has_space(written_path: str) -> bool:
    """Return whether a path holds a character at which DALI would end it."""
    return re.search(r"\s", written_path, re.ASCII) is not None


def _with_bounds(label: float, fields: list[bytes]) -> DaliLine:
    numbers = [label]
    for field in fields:
        if not _BOUND.match(field):
            break  # DALI passes over the rest of the line, so a remark may stand there
        if not _BOUND.fullmatch(field):
            return DaliLine(fault=f"has {os.fsdecode(field)!r} in its range, of which DALI reads only a part")
        numbers.append(float(field))
    return DaliLine(tuple(numbers))
