"""Plain names for videos, for libraries that cannot take the real ones."""

from __future__ import annotations

import itertools
import os
import re

_serial_numbers = itertools.count()


def plain_link(path: str, scratch_dir: str) -> str:
    """Return a new link to the video, in ASCII without spaces. The ending stays, since demuxers go by it."""
    ending = re.sub(r"[^.\w]", "", os.path.splitext(path)[1], flags=re.ASCII)
    link = os.path.join(scratch_dir, f"{os.getpid()}-{next(_serial_numbers)}{ending}")
    os.symlink(path, link)
    return link


def utf8_name(path: str, scratch_dir: str) -> str:
    """Return the path itself or, if that is not UTF-8, a link to it."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return plain_link(path, scratch_dir)
    return path
