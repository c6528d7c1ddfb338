"""Find the lines that name a video, in the lists that a job was given or holds open."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from vidcheck.commands.stuck.deadlines import with_deadline
from vidcheck.commands.stuck.proc import Process
from vidcheck.commands.stuck.program import arguments_of
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.lists.detection import LIST_ENDINGS

_MAX_LISTS = 8
_MAX_BYTES_FOR_LINKS = 200_000  # of a list. To find a link, each line costs a look at the storage
_SEPARATOR = re.compile(r"""[\s,;|"'\ufeff]""")


class Listed(msgspec.Struct, frozen=True):
    path: str
    lines: tuple[int, ...]  # counted from 1


def find_listings(video: str, processes: Iterable[Process]) -> tuple[Listed, ...]:
    """Return where the lists of these processes name the video. A list that does not answer is left out."""
    lists: dict[str, tuple[int, str]] = {}
    for process in processes:
        with contextlib.suppress(OSError):
            working_dir = os.readlink(f"/proc/{process.pid}/cwd")
            for name in _names_of_lists(process):
                lists.setdefault(
                    os.path.normpath(os.path.join(working_dir, name)), (process.pid, working_dir)
                )
    found = []
    for path, (pid, working_dir) in list(lists.items())[:_MAX_LISTS]:
        base_dirs = [os.path.dirname(path), working_dir]
        with contextlib.suppress(OSError):
            if lines := with_deadline(
                functools.partial(lines_naming, video, f"/proc/{pid}/root{path}", base_dirs)
            ):
                found.append(Listed(path, lines))
    return tuple(found)


def class_root_of(video: str) -> str | None:
    """Return the folder above a file's own, if it holds only folders of videos, as a `file_root` does."""
    root = os.path.dirname(os.path.dirname(video))

    def holds_only_folders() -> bool:
        names = [name for name in os.listdir(root) if not name.startswith(".")]
        folders = [name for name in names if os.path.isdir(os.path.join(root, name))]
        return not any(map(is_video_name, names)) and all(
            any(map(is_video_name, os.listdir(os.path.join(root, name)))) for name in folders[:_MAX_LISTS]
        )

    with contextlib.suppress(OSError):
        return root if with_deadline(holds_only_folders) else None
    return None


def _names_of_lists(process: Process) -> Iterator[str]:
    names = [file.path for file in process.files if file.is_read_only]
    for word in with_deadline(functools.partial(arguments_of, process.pid)):
        names.append(word.partition("=")[2] or word)  # as in --list=train.txt
    return (name for name in names if name.lower().endswith(LIST_ENDINGS) and not name.endswith(".parquet"))


def lines_naming(video: str, list_path: str, base_dirs: Sequence[str]) -> tuple[int, ...]:
    """Return the numbers of the lines of a list in which a path leads to this video."""
    if not os.path.isfile(list_path):
        return ()
    name = os.path.basename(video)
    exact, under_some_root = [], []
    follows_links = os.path.getsize(list_path) <= _MAX_BYTES_FOR_LINKS
    with open(list_path, encoding="utf-8", errors="surrogateescape", newline="\n") as lines:
        for number, line in enumerate(lines, 1):
            if line.startswith("#") or (name not in line and not follows_links):
                continue
            names = {name, *filter(is_video_name, _SEPARATOR.split(line))}  # a link may have any
            paths = [path for one in names for path in _paths_ending_in(one, line)]
            places = [os.path.join(folder, path) for path in paths for folder in base_dirs]
            if video in map(os.path.realpath, places):
                exact.append(number)
            elif any(video.endswith(f"/{path}") for path in paths) and not any(map(os.path.exists, places)):
                under_some_root.append(number)
    return tuple(exact or under_some_root)


def _paths_ending_in(name: str, line: str) -> Iterator[str]:
    """Yield each stretch of a line that could be a path with this name. A path may hold separators."""
    starts = [0, *(match.end() for match in _SEPARATOR.finditer(line))]
    for match in re.finditer(rf"{re.escape(name)}(?={_SEPARATOR.pattern}|$)", line):
        nearest = [start for start in starts if start <= match.start()][-16:]
        yield from (line[start : match.end()] for start in nearest if "\0" not in line[start : match.end()])
