"""The real check of a video, with a stand-in loader in the test's own process, which starts at once."""

from pathlib import Path

import numpy as np

import vidcheck
from vidcheck.compare.calibration import calibrate
from vidcheck.loaders.client import Features, LoaderClient
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.registry import Loader
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.media.conversion import Conversion
from vidcheck.results.settings import Settings
from vidcheck.sources.items import VideoFile
from vidcheck.video.check import check_video

KNOWN_CLIP = str(Path(vidcheck.__file__).parent / "loaders/known_clips/h264.mp4")


class InProcessClient(LoaderClient):
    """`open_video` takes a path, and gives what a user's adapter class would."""

    def __init__(self, open_video, settings):
        super().__init__(LoaderSpec(name="stand-in", loader=Loader("")), settings, "", calibrate)
        self._open_video, self.is_alive = open_video, True
        self.features = Features(None, [], [], None)
        self.calibration = calibrate(KNOWN_CLIP, self.first_picture(KNOWN_CLIP, 0), Conversion())

    def prepare(self, **_):
        pass

    def open(self, path, allowance=None):
        self._video = self._open_video(path)

    begin_opening = open

    def frames_declared(self, allowance):
        return len(self._video)

    def read_in_order(self, limit, allowance, padded=True):
        return (np.ascontiguousarray(picture) for _, picture in zip(range(limit), self._video, strict=False))

    def read_probes(self, probes, allowance):
        return (map(np.ascontiguousarray, self._video.read(indices)) for indices in probes)

    def stated_reason(self):
        return None

    def close_video(self, allowance):
        pass


def check_in_process(path, open_video, **settings):
    """The record, and the loader's run."""
    client = InProcessClient(open_video, Settings(**settings))
    context = CheckContext(Settings(**settings), [client], [], None, lambda *_: None)
    record, (run,) = check_video(context, VideoFile(key="video", location=str(path)))
    return record, run
