"""Find the ffmpeg program, learn which flags it takes, and run it under a deadline."""

import contextlib
import functools
import os
import re
import select
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence

from vidcheck.errors import CannotCheckError
from vidcheck.workers.process import MAX_CHATTER_BYTES, TiedProcess

_POLL_SECONDS = 0.1

_FPS_MODE_SINCE_LIBAVCODEC = (59, 37)  # ffmpeg 5.1; builds from git state no release of their own


@functools.cache
def has_fps_mode() -> bool:
    """False for an ffmpeg that only has `-vsync`. With none installed, a current one is assumed."""
    program = shutil.which("ffmpeg")
    if program is None:
        return True
    try:
        banner = subprocess.run(
            [program, "-version"], capture_output=True, stdin=subprocess.DEVNULL, timeout=8
        )
    except (OSError, subprocess.TimeoutExpired):
        return True
    if library := re.search(rb"libavcodec\s+(\d+)\.\s*(\d+)", banner.stdout):
        return (int(library[1]), int(library[2])) >= _FPS_MODE_SINCE_LIBAVCODEC
    release = re.search(rb"version n?(\d+)\.(\d+)", banner.stdout)
    return release is None or (int(release[1]), int(release[2])) >= (5, 1)


class FfmpegError(Exception):
    """It failed, or passed its deadline."""


def require_ffmpeg() -> None:
    if shutil.which("ffmpeg") is None:
        raise CannotCheckError(
            "ffmpeg is not on PATH. Get it with `apt install ffmpeg` or `conda install -c conda-forge ffmpeg`"
        )


def run_ffmpeg(
    command: Sequence[str],
    deadline_seconds: float,
    beat: Callable[[], None],
    feed: Iterator[bytes] | None = None,
) -> None:
    """`feed` goes to its standard input. Raises FfmpegError."""
    stdin = subprocess.PIPE if feed else subprocess.DEVNULL
    process = TiedProcess(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, bufsize=0)
    source, log = process.popen.stdin, process.popen.stderr
    assert log is not None
    unsent, printed, started = memoryview(b""), b"", time.monotonic()
    with contextlib.closing(process), log, source or contextlib.nullcontext():
        if source:
            os.set_blocking(source.fileno(), False)
        while process.popen.poll() is None or not log.closed:
            beat()
            if time.monotonic() - started > deadline_seconds:
                raise FfmpegError(f"ffmpeg did not finish in {deadline_seconds:.0f} s")
            open_pipes = ([pipe] if pipe and not pipe.closed else [] for pipe in (log, source))
            readable, writable, _ = select.select(next(open_pipes), next(open_pipes), [], _POLL_SECONDS)
            if readable:
                printed = (printed + (data := log.read(1 << 16)))[-MAX_CHATTER_BYTES:]
                if not data:
                    log.close()
            if writable and source and feed:
                try:
                    unsent = unsent or memoryview(next(feed))
                    unsent = unsent[os.write(source.fileno(), unsent) :]
                except (StopIteration, BrokenPipeError):
                    source.close()
    text = printed.decode(errors="replace")
    # Older releases exit with 0 when only the last write fails.
    if full := re.search("No space left on device|Disk quota exceeded", text):
        raise OSError(full[0])
    if process.popen.returncode:
        reason = "; ".join(text.strip().splitlines()[-2:])[:300]
        raise FfmpegError(f"ffmpeg exited with {process.popen.returncode}: {reason}")
