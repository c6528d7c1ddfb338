"""The checks of the two shared sets, which take minutes, and so are made once for all tests."""

import functools
import os
import tempfile
from pathlib import Path

from support import SHARED, check

LOADERS = ("dali-experimental", "decord", "opencv", "torchcodec")
# These have most of the pixels of both sets. They are checked apart, so that `fix` can be spared them.
LONG_VIDEOS = () if os.environ.get("VIDCHECK_MEND_LONG_VIDEOS") == "1" else ("annex-b-avc.mkv", "hevc.ts")
FLAGS = ("--device", "cpu", "--timeout", 10)

_runs = tempfile.TemporaryDirectory()


@functools.cache
def run_without_long_videos(name):
    """Returns the run folder and the records."""
    folder = Path(_runs.name) / name
    excluded = [word for video in LONG_VIDEOS for word in ("--exclude", video)]
    return folder, check(SHARED / name, *FLAGS, *excluded, "--out", folder, loaders=LOADERS).records


def records(name, loaders=LOADERS):
    """Returns the records of a whole set."""
    return _records(name, loaders)


@functools.cache
def _records(name, loaders):
    if loaders != LOADERS:
        return check(SHARED / name, *FLAGS, loaders=loaders).records
    long_videos = [path for video in LONG_VIDEOS if (path := SHARED / name / video).exists()]
    others = check(*long_videos, *FLAGS, loaders=loaders).records if long_videos else {}
    return {**run_without_long_videos(name)[1], **others}
