"""What `fix --whole` asks, when only the user can say how some files go with the videos."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from vidcheck.curation.plan import Questions
from vidcheck.sources.storage.urls import is_url
from vidcheck.system.shell import path_argument, shell_line
from vidcheck.system.wording import count_of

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
    for meaning, flag in (
        (
            "If training pairs them with the videos by position, the same entries are dropped:",
            "--by-position",
        ),
        ("If it does not, they are delivered as they are:", "--by-name"),
    ):
        lines += [meaning, "  " + shell_line([*command, *(word for name in names for word in (flag, name))])]
    if questions.breaks.moved and questions.files:
        lines.append("If they hold times or frame numbers, add --keep times or --keep indices.")
    return [*lines, "Each name can have its own answer, and the destination remembers them."]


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
