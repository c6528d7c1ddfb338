"""Learn a loader's usual conversion, and its band, from the first picture of a known clip."""

import contextlib
import itertools

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.fitting import ReferenceFrame, fit
from vidcheck.loaders.facts import Calibration
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.opening import ReportProgress
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video

_DISTINCT_FRAMES = 4  # the known clips start still, but the encoder refines their first few frames


def calibrate(
    clip: str, picture: Picture, usual: Conversion, beat: ReportProgress = lambda *_: None
) -> Calibration:
    scan = scan_video(clip, beat)
    with contextlib.closing(Video(clip, scan, beat).decode().frames) as frames:
        still = [
            ReferenceFrame(frame, scan.tags.orientation)
            for frame in itertools.islice(frames, _DISTINCT_FRAMES)
        ]
    conversion, band = fit(still[0], picture, usual, tolerances.BANDS)
    # A loader that starts at the wrong frame must not pass for one that rounds coarsely.
    frame = min(still, key=lambda frame: pixels.errors(frame.convert(conversion), picture)[0])
    if frame is not still[0]:
        conversion, band = fit(frame, picture, conversion, tolerances.BANDS)
    if band is not None:
        return Calibration(conversion, band.name, True)
    # It may be a resize that is not known, which says nothing against the machine.
    own, delivered = pixels.signature(frame.convert(conversion)), pixels.signature(picture)
    is_alike = abs(own - delivered).mean() <= tolerances.OTHER_PATH.reach
    return Calibration(usual, None, bool(is_alike))
