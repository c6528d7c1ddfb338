"""Notice the labels that no longer fit the videos, and that vidcheck cannot put right."""

import gzip
import os
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from vidcheck.sources.lists.detection import LIST_ENDINGS
from vidcheck.system.wording import first_few

# Those of the files that may name videos. Some lists have no ending.
LABEL_ENDINGS = (*LIST_ENDINGS, "", ".yaml", ".yml", ".xml", ".gz", ".pkl")

_NAMES_SEARCHED_FOR = 200
_BYTES_SEARCHED = 64 << 20


def absent_videos_named_in(path: str, is_gzip: bool, absent: Iterable[str]) -> list[str]:
    """Return the file names of those absent videos that appear in this file."""
    try:
        with gzip.open(path) if is_gzip else open(path, "rb") as file:
            content = file.read(_BYTES_SEARCHED)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return []
    names = list(dict.fromkeys(map(os.path.basename, absent)))[:_NAMES_SEARCHED_FOR]
    return [name for name in names if os.fsencode(name) in content]


def parallel_files(
    list_path: Path, kept_rows: int, dropped_lines: list[int], lists: Collection[Path]
) -> Iterator[str]:
    """Yield a warning for each text beside a list that lost rows, if it may go with it line by line."""
    rows = kept_rows + len(dropped_lines)
    if list_path.suffix != ".txt" or not dropped_lines or rows < 2:
        return
    for path in sorted(list_path.parent.glob("*.txt")):
        if path in lists or not path.is_file() or path.stat().st_size > _BYTES_SEARCHED:
            continue
        if len(path.read_bytes().strip().splitlines()) == rows:
            lines = first_few(dropped_lines)
            yield (
                f"{path} has as many lines as {list_path.name} had. If they go together line by line, "
                f"replace it by a copy without these lines: {lines}."
            )


def emptied_folders(absent: Iterable[str], present: Iterable[str]) -> list[str]:
    """Return the folders that had videos and now have none."""
    return sorted(set(map(os.path.dirname, absent)) - set(map(os.path.dirname, present)))
