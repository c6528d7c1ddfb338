"""The real check of a video, with a stand-in loader in the test's own process, which starts at once."""

import dataclasses
from pathlib import Path

import numpy as np

import vidcheck
from vidcheck.checks.compare.calibration import calibrate
from vidcheck.checks.video.check import check_video
from vidcheck.loaders.client import LoaderClient
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.failures import classify
from vidcheck.loaders.registry import Loader
from vidcheck.loaders.specs import LoaderSpec
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.conversion import Conversion
from vidcheck.results.settings import Settings
from vidcheck.sources.items import VideoFile

KNOWN_CLIP = str(Path(vidcheck.__file__).parent / "loaders/known_clips/h264.mp4")


class InProcessSupervisor(LoaderSupervisor):
    """`open_video` takes a path, and gives what a user's adapter class would."""

    def __init__(self, open_video, settings, known_clip=None):
        super().__init__(LoaderSpec(name="stand-in", loader=Loader("")), settings, "", calibrate)
        self._open_video, self.process.is_alive, self.known_clip = open_video, True, known_clip
        self.process.abandon_request = lambda: None
        calibration = calibrate(KNOWN_CLIP, self.new_client().first_picture(KNOWN_CLIP, 0), Conversion())
        self.facts = dataclasses.replace(self.facts, is_imported=True, calibration=calibration)

    def prepare(self, **_):
        pass

    def new_client(self, frame_pixels=0, set_up_seconds=0, options=None):
        return InProcessClient(self.process, self._open_video)


class InProcessClient(LoaderClient):
    def __init__(self, process, open_video):
        super().__init__(process)
        self._open_video = open_video

    def open(self, path, allowance=None):
        self._video = self._open_video(path)

    begin_opening = open

    def frames_declared(self, allowance):
        return len(self._video)

    def read_in_order(self, limit, allowance, padded=True):
        return (np.ascontiguousarray(picture) for _, picture in zip(range(limit), self._video, strict=False))

    def read_probes(self, probes, allowance):
        return (map(np.ascontiguousarray, self._video.read(indices)) for indices in probes)

    def classify(self, error, stage, index=None):
        return classify(error, stage, index, (), "", "scratch")

    def silent_refusal(self, stage):
        return None

    def stated_reason(self):
        return None

    def close_video(self, allowance):
        pass


def check_in_process(path, open_video, has_spare_core=False, known_clip=None, **settings):
    """The record, and the loader's run. Its faults are held against `known_clip`, if that is given."""
    supervisor = InProcessSupervisor(open_video, Settings(**settings), known_clip)
    context = CheckContext(
        Settings(**settings), [supervisor], [], None, lambda *_: None, has_spare_core=lambda: has_spare_core
    )
    record, (run,) = check_video(context, VideoFile(key="video", location=str(path)))
    return record, run
