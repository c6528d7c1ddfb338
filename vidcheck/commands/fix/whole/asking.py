"""What `fix --whole` asks, when only the user can say how some files go with the videos."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from vidcheck.curation.labels.entries import entries_of
from vidcheck.curation.plan import Questions
from vidcheck.errors import UsageError
from vidcheck.sources.addresses import is_archive_name
from vidcheck.sources.storage.urls import is_url
from vidcheck.system.shell import path_argument, shell_line
from vidcheck.system.wording import count_of, first_few

_MAX_NAMED_SINGLY = 6  # of one folder and ending


def question_lines(questions: Questions, command: Sequence[str]) -> list[str]:
    """Return what is asked, with the command again for each of the answers."""
    groups = dict(_grouped(questions.files))
    views = [list(map(_as_typed, names)) for names in questions.views]
    lines = [f"nothing was delivered. fix would {questions.breaks}, and cannot tell what that does to:"]
    lines += [
        f"  {name}" + (f" ({count_of(files, 'file')})" if files > 1 else "") for name, files in groups.items()
    ]
    lines += [f"  {', '.join(names)}, which may be views of the same scenes" for names in views]
    names = dict.fromkeys([*groups, *(name for some in views for name in some)])
    # Such a file can be one entry of a column, but has no entries that could be dropped.
    whole = {
        _as_typed(file) for file in questions.files if _as_typed(file) in groups and not _has_positions(file)
    }
    if names.keys() - whole:
        answers = (
            word for name in names for word in ("--by-name" if name in whole else "--by-position", name)
        )
        lines.append("If training pairs them with the videos by position, the same entries are dropped:")
        lines.append("  " + shell_line([*command, *answers]))
    lines.append("If they do not go by position, they are delivered as they are:")
    lines.append("  " + shell_line([*command, *(word for name in names for word in ("--by-name", name))]))
    if whole:
        lines.append(
            f"No entry can be dropped from {first_few(sorted(whole), 3)}. "
            "What goes by position must be lines, a JSON array, CSV, Parquet or .npy."
        )
    if questions.breaks.moved and questions.files:
        lines.append("If they hold times or frame numbers, add --keep times or --keep indices.")
    return [*lines, "Each name can have its own answer, and the destination remembers them."]


def _has_positions(file: str) -> bool:
    if is_url(file) or is_archive_name(file):
        return True
    try:
        entries = entries_of(file, file)
    except (UsageError, OSError):
        return False
    return entries is not None and entries.has_positions


def _grouped(files: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield a path or a pattern for each set of files that are alike, with their number."""
    namesakes, series = Counter(map(_in_any_sibling, files)), Counter(map(_with_any_number, files))
    groups = defaultdict(list)
    for file in files:
        if namesakes[_in_any_sibling(file)] > 2:
            groups[_in_any_sibling(file), 2].append(file)
        elif series[_with_any_number(file)] > 1:
            groups[_with_any_number(file), 1].append(file)
        else:
            groups[f"{os.path.dirname(file)}/*{os.path.splitext(file)[1]}", _MAX_NAMED_SINGLY].append(file)
    for (pattern, most_named_singly), some in groups.items():
        if len(some) > most_named_singly:
            yield _as_typed(pattern), len(some)
        else:
            yield from ((_as_typed(file), 1) for file in some)


def _in_any_sibling(file: str) -> str:
    folder, name = os.path.split(file)
    return f"{os.path.dirname(folder)}/*/{name}"


def _with_any_number(file: str) -> str:
    folder, name = os.path.split(file)
    stem, ending = os.path.splitext(name)
    return os.path.join(folder, re.sub(r"\d+", "*", stem) + ending)


def _as_typed(path: str) -> str:
    """Return a path from the current folder, if it lies in that."""
    prefix = os.path.join(os.getcwd(), "")
    return path if is_url(path) or not path.startswith(prefix) else path_argument(path.removeprefix(prefix))
