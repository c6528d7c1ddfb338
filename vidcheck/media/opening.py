"""Open an untrusted file with PyAV, so that it can lead to no other file and to no network."""

import contextlib
import errno
import functools
import os
import re
import stat
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import av
import av.logging
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from vidcheck.errors import BadFileError, OverLimitError, no_permission
from vidcheck.system.placeholder_files import pointer_or_page

ReportProgress = Callable[[str, int | None], None]  # told the stage and the frame, as a sign of life

MAX_FRAME_PIXELS = 16384 * 8704  # above 16K video

# Demuxers whose input names other files, addresses or programs to run.
_INDIRECT_FORMATS = frozenset(
    {
        "avisynth",
        "concat",
        "dash",
        "hls",
        "image2",
        "imf",
        "lavfi",
        "rtp",
        "rtsp",
        "sdp",
        "vapoursynth",
        "vobsub",
    }
)
_PLAYLIST_MARKS = (b"#EXTM3U", b"ffconcat", b"<MPD")
# Before 19, PyAV raises on a tag that is not UTF-8 unless it is told not to. From 19 it refuses to be told.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_FILE_FAULTS = {
    errno.ENOENT: "the file does not exist",
    errno.ENOTDIR: "the file does not exist",
    errno.ELOOP: "the link leads round in a loop",
    errno.ENAMETOOLONG: "the name is too long for the file system",
}


def regular_file(path: str) -> os.stat_result:
    """Return the status of a file that may be read, or raise BadFileError.

    Any OSError is the storage's fault.
    """
    try:
        facts = os.stat(path)
        if stat.S_ISDIR(facts.st_mode):
            os.scandir(path).close()  # says why, if this is a folder that could not be searched
        if not stat.S_ISREG(facts.st_mode):
            raise BadFileError("unreadable", "not a regular file, but a folder, pipe, socket or device")
        os.close(os.open(path, os.O_RDONLY))
    except PermissionError:
        raise no_permission() from None
    except OSError as error:
        if error.errno not in _FILE_FAULTS:
            raise
        if error.errno == errno.ENOENT and os.path.islink(path):
            raise BadFileError(
                "unreadable", f"the link's target {os.readlink(path)} does not exist"
            ) from None
        code = "missing" if error.errno in (errno.ENOENT, errno.ENOTDIR) else "unreadable"
        raise BadFileError(code, _FILE_FAULTS[error.errno]) from None
    return facts


@contextlib.contextmanager
def open_video(
    path: str, stream_index: int | None = None, demuxer_options: dict[str, str] | None = None
) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open a file, and yield its container and its best video stream, or the one asked for."""
    try:
        container = _open_container(path, demuxer_options)
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise BadFileError("unreadable", "its header asks for an impossible amount of memory") from None
        raise _unreadable(path, error) from None
    with container:
        moving = video_streams(container)
        if not moving:
            raise BadFileError("no-video", "the file has no video stream")
        stream = container.streams.best("video") if stream_index is None else container.streams[stream_index]
        if not isinstance(stream, VideoStream) or stream not in moving:
            stream = moving[0]
        if stream.codec_context is None:
            raise BadFileError("unreadable", "FFmpeg has no decoder for its video stream")
        context = stream.codec_context
        context.thread_count = 1  # threads report errors late, and other jobs want the cores
        context.options = {"max_pixels": str(MAX_FRAME_PIXELS), "err_detect": "crccheck"}
        refuse_if_too_large(context.width, context.height)
        if not context.width:
            _refuse_if_size_was_rejected(path)
        yield container, stream


def holds_still_picture(path: str) -> bool:
    """Return whether FFmpeg finds a video stream in a file that is only a picture, or a sound's cover art."""
    try:
        regular_file(path)
        with open(path, "rb") as file:
            start = file.read(256)
        if start.isascii() and b"\0" not in start and not re.match(rb"P[1-7]\s", start):
            return False  # it is text, as the labels beside a million videos are
        # Without a name to go by, FFmpeg knows a picture by its content.
        with open(path, "rb") as file, _open_container(f"/proc/self/fd/{file.fileno()}") as container:
            is_picture = container.format.name.endswith("_pipe")
            return bool(container.streams.video) and (is_picture or not video_streams(container))
    except (BadFileError, av.FFmpegError, OSError):
        return False


def _open_container(path: str, demuxer_options: dict[str, str] | None = None) -> InputContainer:
    options = {
        **(demuxer_options or {}),
        "format_whitelist": _direct_formats(),
        "protocol_whitelist": "file",
        "max_pixels": str(MAX_FRAME_PIXELS),
        "threads": "1",
    }
    container: InputContainer = av.open(f"file:{path}", options=options, **_ANY_METADATA)
    return container


def _refuse_if_size_was_rejected(path: str) -> None:
    """Raise OverLimitError if a stream has no size because FFmpeg refused it, which it only logs."""
    with ffmpeg_errors() as log:
        _open_container(path).close()
    for _, _, line in log:
        if size := re.search(r"Picture size (\d+)x(\d+) exceeds", line):
            refuse_if_too_large(int(size[1]), int(size[2]))


def errors_in_header(path: str) -> list[str]:
    """Return the errors that FFmpeg logs on opening a file, before it has read beyond the first packet."""
    with ffmpeg_errors() as log, contextlib.suppress(av.FFmpegError):
        _open_container(path, {"probesize": "32"}).close()
    return [line for _, _, line in log]


def refuse_if_too_large(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise OverLimitError(f"a {width}x{height} frame is past the limit of {MAX_FRAME_PIXELS:,} pixels")


def video_streams(container: InputContainer) -> list[VideoStream]:
    """Return the container's video streams, without cover art."""
    return [
        stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition
    ]


@contextlib.contextmanager
def ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    """Collect FFmpeg's error log, the only place where some damage shows."""
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    with av.logging.Capture() as log:
        yield log


def find_logged(log: list[tuple[int, str, str]], marks: tuple[str, ...]) -> str | None:
    """Return the first line of FFmpeg's log that holds one of these marks."""
    return next((text.strip() for *_, text in log if any(mark in text for mark in marks)), None)


@functools.cache
def _direct_formats() -> str:
    return ",".join(sorted(av.formats_available - _INDIRECT_FORMATS))


def _unreadable(path: str, error: av.FFmpegError) -> BadFileError | OverLimitError:
    with open(path, "rb") as file:
        start = file.read(512)
    if start.startswith(b"PK") and zipfile.is_zipfile(path):
        return OverLimitError("it is a zip archive; unpack it, or pass its videos to vidcheck.Checker")
    if start[257:262] == b"ustar":
        return OverLimitError("it is a tar archive; check it as a shard, under a name that ends in .tar")
    return pointer_or_page(start) or BadFileError("unreadable", _why_unreadable(start, error))


def _why_unreadable(start: bytes, error: av.FFmpegError) -> str:
    if any(mark in start for mark in _PLAYLIST_MARKS):
        return "it is a playlist, which names other files; vidcheck does not follow it"
    if start[4:8] == b"ftyp":
        return "the MP4 has no usable index (moov box), as when a recording or download stops early"
    return f"FFmpeg cannot open it: {error.strerror}"
