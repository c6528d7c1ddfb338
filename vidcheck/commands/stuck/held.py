"""Which of a process's open files are videos, and how a check can reach the very bytes that it holds."""

import contextlib
import functools
import os
import re
import stat
import tempfile
from dataclasses import dataclass
from typing import IO

from vidcheck.commands.stuck.deadlines import with_deadline
from vidcheck.commands.stuck.proc import OpenFile, Process
from vidcheck.commands.stuck.program import DALI_THREADS
from vidcheck.errors import BadFileError
from vidcheck.sources.addresses import is_archive_name
from vidcheck.sources.archives.columns import VIDEO_START
from vidcheck.sources.archives.tar import members
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.storage.stored_files import StoredFile

# How far a reader's buffers put its offset past what it has handed on.
_READ_AHEAD_BYTES = 256 << 10
# It may also have taken the next sample's first members, to learn that a sample is whole.
_EARLIER_VIDEOS = 2
# JPEG, PNG, BMP, TIFF, WebP, and MP3 with a tag, in which a `file_root` reader may find a video stream.
_PICTURE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|BM|II\*\0|MM\0\*|RIFF....WEBP|ID3", re.DOTALL)


class Storage:
    """The job's files, touched under a deadline. A mount that has once not answered is left alone."""

    def __init__(self, scratch_dir: str) -> None:
        self._scratch_dir = scratch_dir
        self.silent: dict[str, OpenFile] = {}  # by mount, the file that did not answer

    def videos_of(self, process: Process) -> list[OpenFile]:
        """Return the videos and archives that a process holds. Without a usual ending, content decides."""
        has_dali = any(thread.name.startswith(DALI_THREADS) for thread in process.threads.values())
        return [
            file
            for file in process.files
            if is_video_name(file.path)
            or is_archive_name(file.path)
            or VIDEO_START.match(start := self._start_of(file))
            or (has_dali and _PICTURE_START.match(start))
        ]

    def reach(self, file: OpenFile) -> str | None:
        """Return a path to the bytes that the job holds, or None if they cannot be read.

        It is the file's own path, unless that now leads elsewhere or nowhere.
        """
        if not self._start_of(file):
            return None
        with contextlib.suppress(OSError):
            if with_deadline(functools.partial(os.path.samefile, file.path, file.link)):
                return file.path
        alias = os.path.join(tempfile.mkdtemp(dir=self._scratch_dir), os.path.basename(file.path))
        os.symlink(file.link, alias)
        return alias

    def was_written_since(self, file: OpenFile, moment_seconds: float) -> bool:
        """Return whether a held file is known to have been written more than a second after that moment."""
        try:
            return with_deadline(functools.partial(os.path.getmtime, file.link)) > moment_seconds + 1
        except OSError:
            return False

    def _start_of(self, file: OpenFile) -> bytes:
        if file.mount in self.silent:
            return b""
        try:
            return with_deadline(functools.partial(_read_start, file))
        except TimeoutError:
            self.silent[file.mount] = file
        except OSError:
            pass  # it has been closed since
        return b""


def _read_start(held: OpenFile) -> bytes:
    link = held.link
    if not stat.S_ISREG(os.stat(link).st_mode):  # reading a pipe or a terminal would take the job's input
        return b""
    with open(link, "rb") as file:  # which has an offset of its own
        os.pread(file.fileno(), 1, held.offset)  # the start may be cached, although its storage is dead
        return file.read(512)


@dataclass
class _WatchedShard(StoredFile):
    """A shard that shows how far it has been read, which no header says if it is compressed."""

    file: IO[bytes] | None = None

    def open(self, *, seekable: bool = False) -> IO[bytes]:
        self.file = super().open(seekable=seekable)
        return self.file


def members_near(path: str, offset: int) -> list[str]:
    """Return the videos of a tar shard that a reader at this offset may be decoding, nearest first."""
    shard = _WatchedShard(path)
    begun: list[tuple[int, str]] = []
    ahead: list[str] = []
    with contextlib.suppress(BadFileError):  # the members before the damage are still candidates
        for entry, header in members(shard):
            assert shard.file is not None
            position = shard.file.tell()
            # In a compressed shard, our own read-ahead may be longer than the job's.
            slack_bytes = 0 if position == header.offset_data else _READ_AHEAD_BYTES
            if position > offset + slack_bytes:
                break
            if entry.is_video and position <= offset:
                begun.append((position, entry.name))
            elif entry.is_video:
                ahead.append(entry.name)
    buffered = sum(position > offset - _READ_AHEAD_BYTES for position, _ in begun)
    return [name for _, name in reversed(begun)][: buffered + 1 + _EARLIER_VIDEOS] + ahead
