"""Learn a loader's usual conversion from the first picture of a known clip."""

import contextlib

from vidcheck.compare import pixels
from vidcheck.compare.fitting import Fitter, ReferenceFrame
from vidcheck.loaders.client import Calibration
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.opening import ReportProgress
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video


def calibrate(clip: str, picture: Picture, beat: ReportProgress = lambda *_: None) -> Calibration:
    scan = scan_video(clip, beat)
    with contextlib.closing(Video(clip, scan, beat).decode().frames) as frames:
        frame = ReferenceFrame(next(frames), scan.tags.orientation)
    fitter = Fitter(scan, Conversion(), True, lambda: beat("compare", None))
    _, difference = fitter.follow(frame, picture, pixels.checksum(picture))
    return Calibration(fitter.conversion, difference is None, difference is None or difference.is_small)
