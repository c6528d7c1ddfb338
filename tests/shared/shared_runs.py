"""The checks of the two shared sets, which take minutes, and so are made once for all tests."""

import functools
import os
import tempfile

from support import SHARED, check

LOADERS = ("dali-experimental", "decord", "opencv", "torchcodec")
# These have most of the pixels of both sets.
LONG_VIDEOS = ("annex-b-avc.mkv", "hevc.ts", "hdr10-av1.mp4", "rotate-buck-bunny.mp4", "count.h264")

TAKES_ALL = os.environ.get("VIDCHECK_ALL_SHARED") == "1"

_runs = tempfile.TemporaryDirectory()


def videos_of(name, step=1):
    """Returns every so-manyth video of a set, less the long ones. With VIDCHECK_ALL_SHARED=1, returns all."""
    videos = sorted(path for path in (SHARED / name).iterdir() if path.suffix != ".tsv")
    if TAKES_ALL:
        return videos
    return [path for path in videos if path.name not in LONG_VIDEOS][::step]


@functools.cache
def run_of(name, loaders):
    """Returns the run folder and the records. Other loaders than the usual ones get every third video."""
    folder = tempfile.mkdtemp(dir=_runs.name)
    flags = ["--device", "cpu", "--timeout", 10, "--out", folder]
    videos = videos_of(name, step=1 if loaders == LOADERS else 3)
    found = check(*videos, *flags, loaders=loaders).records
    assert found.keys() == {path.name for path in videos}
    return folder, found


def records(name, loaders=LOADERS):
    return run_of(name, loaders)[1]
