"""The checks of the two shared sets, which take minutes, and so are made once for all tests."""

import functools
import os
import tempfile

from shared.chosen import FOR_OTHER_RELEASES, LONG
from support import SHARED, check

LOADERS = ("dali-experimental", "decord", "opencv", "torchcodec")
SETS = ("fault-videos", "real-videos")

TAKES_ALL = os.environ.get("VIDCHECK_ALL_SHARED") == "1"

_runs = tempfile.TemporaryDirectory()


def all_videos(name):
    return sorted(path for path in (SHARED / name).iterdir() if path.suffix != ".tsv")


def videos_of(name, chosen=None):
    """Returns a set's chosen videos, by default all but the long ones. VIDCHECK_ALL_SHARED=1 gives all."""
    if TAKES_ALL:
        return all_videos(name)
    if chosen is None:
        return [path for path in all_videos(name) if path.name not in LONG]
    unknown = set(chosen) - {path.name for one in SETS for path in all_videos(one)}
    assert not unknown, f"no set has {unknown}"
    return [path for path in all_videos(name) if path.name in chosen]


@functools.cache
def run_of(name, loaders):
    """Returns the run folder and the records. Other loaders than the usual ones get only some videos."""
    folder = tempfile.mkdtemp(dir=_runs.name)
    flags = ["--device", "cpu", "--timeout", 10, "--out", folder]
    if loaders == LOADERS:  # so that `fix` also has the limits of `fn.readers.video` to meet
        flags += ["--forecast-dali", "2.0.0"]
    videos = videos_of(name, None if loaders == LOADERS else FOR_OTHER_RELEASES)
    found = check(*videos, *flags, loaders=loaders).records
    assert found.keys() == {path.name for path in videos}
    return folder, found


def records(name, loaders=LOADERS):
    return run_of(name, loaders)[1]
