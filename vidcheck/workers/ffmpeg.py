"""Find the ffmpeg program, and learn which flags it takes."""

import functools
import re
import shutil
import subprocess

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
