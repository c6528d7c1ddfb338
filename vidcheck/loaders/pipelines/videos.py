"""The videos that a pipeline's readers name, found as DALI finds them."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.loaders.pipelines.graph import Reader
from vidcheck.results.manifests import PIPE_PREFIXES, Lockstep
from vidcheck.sources.addresses import located
from vidcheck.sources.folders import is_apple_double, is_video_name
from vidcheck.sources.lists.detection import is_list, likeliest_base
from vidcheck.sources.lists.rows import is_other_media
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.storage.urls import is_url, public
from vidcheck.system.wording import count_of

_PATHS_SAMPLED = 200
_NOTE_ENDINGS = (".csv", ".md", ".npy", ".srt", ".vtt", ".xml", ".yaml", ".db")


@dataclass
class ReaderVideos:
    base_dir: str  # where relative paths start, also those in a list
    sources: list[str] = field(default_factory=list)
    files: set[str] = field(default_factory=set)  # the sources that are videos, whatever their names are
    roots: set[str] = field(default_factory=set)
    origins: list[str] = field(default_factory=list)  # in words
    lockstep: list[Lockstep] = field(default_factory=list)
    by_reader: Lockstep = ()  # the sources of each reader, if there are several that differ
    copies: dict[str, IO[bytes]] = field(default_factory=dict)  # of temporary lists, by content

    def absolute(self, path: str) -> str:
        return path if is_url(path) else located(self.base_dir, path)


def videos_of(readers: Sequence[Reader], base_dirs: Sequence[str]) -> ReaderVideos:
    """Return the readers' videos. Their paths start at the first of these folders that leads to them."""
    if not readers[0].opens_files:
        raise UsageError(f"its {readers[0].operator} is handed bytes, so give the videos as sources")
    videos = ReaderVideos(base_dirs[0])
    readers = [_with_lasting_list(reader, videos) for reader in readers]
    videos.base_dir = _base_dir_of(readers[0], base_dirs)
    by_pipeline: dict[int, list[tuple[str, ...]]] = {}
    for reader in readers:
        given, earlier = reader.arguments, len(videos.sources)
        if listed := given.get("file_list"):
            _add_list(videos, listed)
        elif root := given.get("file_root"):
            _add_root(videos, root, reader.is_legacy)
        elif names := given.get("filenames"):
            videos.sources += map(videos.absolute, names)
        else:
            raise UsageError(
                "its reader has no filenames, file_root or file_list; give the videos as sources"
            )
        by_pipeline.setdefault(reader.pipeline, []).append(tuple(map(public, videos.sources[earlier:])))
    videos.lockstep = [tuple(sources) for sources in by_pipeline.values() if len(set(sources)) > 1]
    if len(different := dict.fromkeys(itertools.chain(*by_pipeline.values()))) > 1:
        videos.by_reader = tuple(different)
    named = {videos.absolute(name) for reader in readers for name in reader.arguments.get("filenames", ())}
    if named:
        videos.files |= named
        videos.origins.append(count_of(len(named), "filename"))
    videos.sources, videos.origins = list(dict.fromkeys(videos.sources)), list(dict.fromkeys(videos.origins))
    return videos


def _with_lasting_list(reader: Reader, videos: ReaderVideos) -> Reader:
    """Return the reader with a copy in place of a list that has not lasted."""
    content, listed = reader.temporary_list, reader.arguments.get("file_list", "")
    if content is None:
        return reader
    with contextlib.suppress(OSError):
        if not _is_temporary(listed) and Path(listed).read_bytes() == os.fsencode(content):
            return reader
    if content not in videos.copies:
        copy = videos.copies[content] = tempfile.TemporaryFile()  # noqa: SIM115
        copy.write(os.fsencode(content))
        copy.flush()
    path = f"/proc/self/fd/{videos.copies[content].fileno()}"
    return replace(reader, arguments={**reader.arguments, "file_list": path})


def _is_temporary(path: str) -> bool:
    """Return whether a file is named as `tempfile` names them, or lies in a folder that is."""
    return os.path.relpath(path, tempfile.gettempdir()).startswith(tempfile.gettempprefix()) or (
        os.path.dirname(path) == tempfile.gettempdir()
    )


def _base_dir_of(reader: Reader, base_dirs: Sequence[str]) -> str:
    given = reader.arguments
    paths = given.get("filenames") or [given.get("file_list") or given.get("file_root") or ""]
    if os.path.isabs(listed := given.get("file_list", "")) and os.path.isfile(listed):
        return likeliest_base(ListText(listed, listed), base_dirs)
    return max(
        base_dirs,
        key=lambda folder: any(os.path.exists(os.path.join(folder, one)) for one in paths[:_PATHS_SAMPLED]),
    )


def _add_list(videos: ReaderVideos, listed: str) -> None:
    path = videos.absolute(listed)
    if not is_url(path) and not os.path.isfile(path):
        raise UsageError(f"its file_list, {path}, does not exist; run vidcheck where you run training")
    videos.sources.append(path)
    is_copy = listed.startswith(PIPE_PREFIXES)
    videos.origins.append("a temporary file_list" if is_copy else f"the file_list {public(listed)}")


def _add_root(videos: ReaderVideos, root: str, minds_pictures: bool) -> None:
    """Add what DALI reads of a `file_root`: the files that lie directly in its subfolders."""
    top = videos.absolute(root)
    videos.origins.append(f"the subfolders of the file_root {public(root)}")
    if is_url(top):
        videos.sources.append(top)
        return
    try:
        folders = [entry.path for entry in _entries_of(top) if entry.is_dir()]
        for folder in folders:
            entries = _entries_of(folder)
            files = [entry.path for entry in entries if not entry.is_dir()]
            files = [file for file in files if _is_read_as_video(file, minds_pictures)]
            # As a source, a folder is searched to any depth, and only for names that videos have.
            if not any(entry.is_dir() for entry in entries):
                videos.sources.append(folder)
                files = [file for file in files if not is_video_name(file)]
            videos.sources += files
            videos.files.update(files)
    except OSError as error:
        raise UsageError(f"its file_root cannot be read: {error.filename}: {error.strerror}") from None
    if not videos.sources:
        raise UsageError(f"DALI reads only the files directly in the subfolders of {top}, and there are none")
    videos.roots.add(top)


def _is_read_as_video(path: str, minds_pictures: bool) -> bool:
    """Return whether a file under a `file_root` is checked. DALI tries each, whatever its ending.

    It skips one without a video stream. The experimental reader also takes no clip from a picture.
    """
    name = os.path.basename(path)
    if is_video_name(name):
        return not is_apple_double(name)
    if not name.startswith(".") and not is_other_media(name) and not name.lower().endswith(_NOTE_ENDINGS):
        return True
    from vidcheck.media.opening import holds_still_picture

    return minds_pictures and holds_still_picture(path)


def _entries_of(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def could_be_file_list(source: str) -> bool:
    """Return whether a source is a local list whose first row has a label after its path."""
    if not os.path.isfile(source) or not is_list(source):
        return False
    with open(source, "rb") as lines:
        fields = lines.read(1 << 16).lstrip().partition(b"\n")[0].split()
    return len(fields) > 1 and fields[1].isdigit()
