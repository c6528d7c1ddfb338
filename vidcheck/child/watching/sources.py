"""Which video a reader is given: a path, a URL, an open file, or bytes, which are kept for judging."""

from __future__ import annotations

import hashlib
import io
import os
import re
import stat
import tempfile
from typing import Any

from .hooks import recently_opened
from .log import LOG

KEPT_FOLDER = "videos"
MAX_KEPT_BYTES = 2 << 30

_LEDGER_NAME = "ledger"  # has a byte for each unit that all processes together have kept
_LEDGER_UNIT_BYTES = 64 << 10
_LEAVES_FREE_BYTES = 1 << 30  # the job's own files must not lack room because of ours


def describe_source(source: Any) -> dict[str, Any]:
    """Return a `path` with its `stamp`, or a URL as `path`, or why the video is `unseen`."""
    if isinstance(source, (str, os.PathLike)):
        return _describe_path(os.fsdecode(source))
    if isinstance(source, (io.BufferedReader, io.FileIO)) and not source.closed and source.seekable():
        position = source.tell()
        if not position and (path := _path_of(source)):
            return _describe_path(path)
        data = source.read(MAX_KEPT_BYTES // 8 + 1)  # such as a member of a tar file
        source.seek(position)
        return (
            _describe_bytes(data)
            if len(data) <= MAX_KEPT_BYTES // 8
            else {"unseen": "it is too large to keep"}
        )
    if isinstance(source, io.BytesIO) and not source.closed:
        return _describe_bytes(source.getvalue())
    if isinstance(source, (bytes, bytearray)):
        return _describe_bytes(bytes(source))
    if hasattr(source, "detach") and hasattr(source, "numpy"):
        return _describe_bytes(source.cpu().numpy().tobytes())
    return {"unseen": f"it came as a {type(source).__name__}"}


def _path_of(file: Any) -> str | None:
    """Return the path of an open file, if it is a plain one that still lies there."""
    raw = getattr(file, "raw", file)
    if (
        type(raw) is not io.FileIO
        or not isinstance(raw.name, (str, os.PathLike))
        or not os.path.exists(raw.name)
    ):
        return None
    return os.fsdecode(raw.name) if os.path.samestat(os.fstat(raw.fileno()), os.stat(raw.name)) else None


def _describe_path(path: str) -> dict[str, Any]:
    if path.startswith(("http://", "https://")):
        return {"path": path}
    if "://" in path or "\0" in path or not path:
        return {"unseen": "it is a stream"}
    is_for_ffmpeg = re.search(r"^\w+:|%\d*d| ! ", path)  # a protocol, numbered pictures or GStreamer's
    path = os.path.join(os.getcwd(), path)
    try:
        status = os.stat(path)
    except OSError:
        return {"unseen": "it is no plain path"} if is_for_ffmpeg else {"path": path}
    if not stat.S_ISREG(status.st_mode):
        return {"unseen": "it is a pipe or a device"}
    is_temporary = os.path.basename(path).startswith(tempfile.gettempprefix()) or path.startswith(
        ("/proc/", "/dev/")
    )
    if is_temporary and status.st_size <= MAX_KEPT_BYTES // 8:
        with open(path, "rb") as file:
            return _describe_bytes(file.read(), but=path)
    return {"path": path, "stamp": [status.st_size, status.st_mtime_ns]}


def _describe_bytes(data: bytes, but: str = "") -> dict[str, Any]:
    """Name bytes by the file that the job has just read them from, or else keep them under their digest."""
    for path in map(os.path.abspath, reversed(list(recently_opened))):
        if (
            path != but
            and _has_content(path, data)
            and not os.path.basename(path).startswith(tempfile.gettempprefix())
        ):
            return _describe_path(path)
    name = f"{hashlib.sha256(data).hexdigest()[:16]}.video"
    kept = os.path.join(LOG.folder, KEPT_FOLDER, name)
    if not os.path.exists(kept):
        if not _reserve(len(data)):
            return {"unseen": "it came as bytes, and there was no room left to keep them"}
        partial = f"{kept}.{os.urandom(8).hex()}"
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, kept)
    return {"path": name, "is_kept": True}


def _has_content(path: str, data: bytes) -> bool:
    try:
        if path.startswith(LOG.folder) or not os.path.isfile(path) or os.path.getsize(path) != len(data):
            return False
        with open(path, "rb") as file:
            return file.read() == data
    except (OSError, ValueError):
        return False


def _reserve(size_bytes: int) -> bool:
    room = os.statvfs(LOG.folder)
    with open(os.path.join(LOG.folder, _LEDGER_NAME), "ab", buffering=0) as ledger:
        is_within_limit = ledger.tell() * _LEDGER_UNIT_BYTES + size_bytes <= MAX_KEPT_BYTES
        if not is_within_limit or room.f_bavail * room.f_frsize < size_bytes + _LEAVES_FREE_BYTES:
            return False
        ledger.write(bytes(size_bytes // _LEDGER_UNIT_BYTES + 1))
    return True
