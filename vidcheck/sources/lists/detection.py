"""Is this file a list, and of which format?"""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.lines import Lines
from vidcheck.sources.lists.objects import JsonArray, JsonLines, Parquet
from vidcheck.sources.lists.rows import ListFormat, Resolver, Syntax
from vidcheck.sources.lists.tables import Table, find_header
from vidcheck.sources.lists.text import ListText, encoding_of

LIST_ENDINGS = (".txt", ".csv", ".tsv", ".list", ".lst", ".json", ".jsonl", ".ndjson", ".parquet")

_ROWS_SAMPLED = 200
_USUAL_SYNTAX = Syntax()


def is_list(path: str) -> bool:
    """Return whether a file is a list, by its ending or else by whether it is text."""
    if is_video_name(path) or path.lower().endswith(LIST_ENDINGS):
        return not is_video_name(path)
    if not os.path.isfile(path):
        return os.path.exists(path)  # a pipe, as from the shell's <(...)
    try:
        with open(path, "rb") as file:
            start = file.read(4096)
    except OSError:
        return False
    return bool(start) and not re.search(r"[\0-\x08]", start.decode(encoding_of(start), "replace"))


def open_list(text: ListText, resolver: Resolver, syntax: Syntax = _USUAL_SYNTAX) -> ListFormat:
    """Return a reader for the list, in the format that its content has."""
    resolver = replace(resolver, encoding=text.encoding)
    if text.start.startswith(b"PAR1"):
        return Parquet(text, resolver, syntax)
    with text.open() as file:
        start = file.read(4096).lstrip()
    if re.match(r"""\[\s*([{"\]]|$)""", start):
        return JsonArray(text, resolver, syntax)
    if re.match(r"""\{\s*["}]""", start):
        return JsonLines(text, resolver, syntax)
    header = find_header(text)
    return Table(text, resolver, syntax, header) if header else Lines(text, resolver, syntax)


def likeliest_base(text: ListText, folders: Sequence[str]) -> str:
    """Return the first of the folders from which most of the first rows' paths lead to a file."""

    def found(folder: str) -> int:
        rows = itertools.islice(open_list(text, Resolver(folder)).rows(), _ROWS_SAMPLED)
        return sum(path.is_local_file for row in rows for path in row.paths)

    return max(folders, key=found) if len(set(folders)) > 1 else folders[0]
