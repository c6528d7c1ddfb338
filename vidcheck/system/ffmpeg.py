"""Find the ffmpeg program, learn which flags it takes, and run it under a deadline."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from vidcheck.errors import CannotCheckError
from vidcheck.system.process import MAX_OUTPUT_TAIL_BYTES, TiedProcess, output_of
from vidcheck.system.shared_memory import anonymous_file

_POLL_SECONDS = 0.1

_FPS_MODE_SINCE_LIBAVCODEC = (59, 37)  # ffmpeg 5.1; builds from git state no release of their own


@functools.cache
def has_fps_mode() -> bool:
    """Say whether ffmpeg takes `-fps_mode`, and not only `-vsync`.

    With none installed, a current one is assumed.
    """
    banner = output_of("ffmpeg", "-version", timeout_seconds=8)[0]
    if library := re.search(r"libavcodec\s+(\d+)\.\s*(\d+)", banner):
        return (int(library[1]), int(library[2])) >= _FPS_MODE_SINCE_LIBAVCODEC
    release = re.search(r"version n?(\d+)\.(\d+)", banner)
    return release is None or (int(release[1]), int(release[2])) >= (5, 1)


@functools.cache
def _listed_encoders() -> frozenset[str]:
    listing = output_of("ffmpeg", "-encoders", timeout_seconds=8)[0]
    return frozenset(re.findall(r"^ V\S{5} (\w\S*)", listing, re.MULTILINE))


def has_encoder(name: str) -> bool:
    """Say whether ffmpeg was built with this video encoder. With none installed, a full build is assumed."""
    return name in _listed_encoders() or not _listed_encoders()


class FfmpegError(Exception):
    """ffmpeg failed, or passed its deadline."""


def require_ffmpeg() -> None:
    if shutil.which("ffmpeg") is None:
        raise CannotCheckError(
            "ffmpeg is not on PATH. Get it with `apt install ffmpeg` or `conda install -c conda-forge ffmpeg`"
        )


def run_ffmpeg(
    command: Sequence[str],
    deadline_seconds: float,
    beat: Callable[[], None],
    feed: Generator[bytes, None, None] | None = None,
) -> None:
    """Run ffmpeg with `feed` as its standard input, calling `beat` meanwhile. Raises FfmpegError."""
    deadline = time.monotonic() + deadline_seconds
    with open(anonymous_file(), "rb+") as log, ThreadPoolExecutor(1) as thread:
        process = TiedProcess(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log)
        with contextlib.closing(process):
            ended = thread.submit(_feed_and_wait, process, feed)
            while not wait([ended], _POLL_SECONDS).done:
                beat()
                if time.monotonic() > deadline:
                    raise FfmpegError(f"ffmpeg did not finish in {deadline_seconds:.0f} s")
            exit_code = ended.result()
        log.seek(max(0, log.seek(0, os.SEEK_END) - MAX_OUTPUT_TAIL_BYTES))
        text = log.read().decode(errors="replace")
    # Older releases exit with 0 when only the last write fails. A reason ends its line, unlike a name.
    if full := re.search("(No space left on device|Disk quota exceeded)$", text, re.MULTILINE):
        raise OSError(full[0])
    if exit_code:
        reason = "; ".join(text.strip().splitlines()[-2:])[:300]
        raise FfmpegError(f"ffmpeg exited with {exit_code}: {reason}")


def _feed_and_wait(ffmpeg: TiedProcess, feed: Generator[bytes, None, None] | None) -> int | None:
    assert ffmpeg.popen.stdin is not None
    with contextlib.suppress(BrokenPipeError), ffmpeg.popen.stdin as stdin:  # its exit code says why
        if feed:
            with contextlib.closing(feed):
                stdin.writelines(feed)
    return ffmpeg.wait()
