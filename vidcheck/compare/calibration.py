"""Learn a loader's usual conversion, and its band, from the first picture of a known clip."""

import contextlib

from vidcheck.compare import pixels, tolerances
from vidcheck.compare.fitting import ReferenceFrame, fit
from vidcheck.loaders.client import Calibration
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.opening import ReportProgress
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video


def calibrate(
    clip: str, picture: Picture, usual: Conversion, beat: ReportProgress = lambda *_: None
) -> Calibration:
    scan = scan_video(clip, beat)
    with contextlib.closing(Video(clip, scan, beat).decode().frames) as frames:
        frame = ReferenceFrame(next(frames), scan.tags.orientation)
    conversion, band = fit(frame, picture, usual, tolerances.BANDS)
    if band is not None:
        return Calibration(conversion, band.name, True)
    # It may be a resize that is not known, which says nothing against the machine.
    own, delivered = pixels.signature(frame.convert(conversion)), pixels.signature(picture)
    is_alike = abs(own - delivered).mean() <= tolerances.OTHER_PATH.reach
    return Calibration(usual, None, bool(is_alike))
