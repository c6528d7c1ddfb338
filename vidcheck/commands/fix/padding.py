"""Do the joined samples of a padded copy lie where the original's timestamps put them?"""

import numpy as np
from numpy.typing import NDArray

from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.sound import IN_STEP_SECONDS, picture_span
from vidcheck.commands.fix.likeness import UnlikeError
from vidcheck.media.reference import Video
from vidcheck.media.sound import sound_frames

_BIN_SECONDS = 0.005
_ENERGY_RATIO = 1.1  # by which rounding and clipping can change a moment's energy
_SILENT_ENERGY = 1e-6 * _BIN_SECONDS  # that of 60 dB below full scale


def require_samples_in_step(original: Video, output: Video) -> None:
    """Raise UnlikeError unless all that is heard in either file is heard in the other within 45 ms."""
    tracks = [
        number for number, track in enumerate(original.scan.sound) if track.codec and not track.is_empty
    ]
    reach_bins = round(IN_STEP_SECONDS / _BIN_SECONDS)
    for new_track, old_track in enumerate(tracks):
        old = _energies(original, old_track, picture_span(Timeline(original.scan)).start_seconds)
        new = _energies(output, new_track, None)
        bins = max(len(old), len(new)) + 2 * reach_bins + 1
        old, new = (np.pad(one, (0, bins - len(one))) for one in (old, new))
        for heard, other in ((old, new), (new, old)):
            nearby = np.convolve(other, np.ones(2 * reach_bins + 1), "same")
            if len(stray := np.flatnonzero(heard > nearby * _ENERGY_RATIO + _SILENT_ENERGY)):
                raise UnlikeError(f"its sound at {stray[0] * _BIN_SECONDS:.2f} s is not the original's")


def _energies(video: Video, track: int, origin_seconds: float | None) -> NDArray[np.float64]:
    """Return the energy in each bin of time: by the timestamps from an origin, or else when joined."""
    energies, seconds = np.zeros(0), 0.0
    for frame in sound_frames(video.path, track, video.beat):
        if origin_seconds is not None and frame.seconds is not None:
            seconds = frame.seconds - origin_seconds
        power = np.square(frame.samples.clip(-1, 1)).mean(axis=0) / frame.rate
        places = np.floor((seconds + np.arange(len(power)) / frame.rate) / _BIN_SECONDS).astype(int)
        seconds += len(power) / frame.rate
        if len(places) and places[-1] >= 0:
            if places[-1] >= len(energies):
                energies = np.pad(energies, (0, 2 * places[-1] + 1 - len(energies)))
            np.add.at(energies, places[places >= 0], power[places >= 0])
    return energies
