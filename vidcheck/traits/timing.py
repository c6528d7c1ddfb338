"""What a video's timestamps say."""

import statistics
from fractions import Fraction
from itertools import pairwise

from vidcheck.media.scan import NAL_CODECS, Scan

_MIN_GOP_FRAMES = 5


class Timeline:
    """The frames that the packets promise, in display order."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        shown = scan.shown_packets
        self.frames = len(shown)
        # AVI stores no display times. PyAV makes some up, which are wrong where frames are reordered.
        made_up = scan.container == "avi" and (scan.codec in NAL_CODECS or scan.reordered_frames > 0)
        self.lacks_timestamps = made_up or any(packet.pts is None for packet in shown)
        self.stamps = sorted(packet.pts for packet in shown if packet.pts is not None)
        self.steps = (
            [] if self.lacks_timestamps else [after - before for before, after in pairwise(self.stamps)]
        )
        self.usual_step = statistics.median_low([step for step in self.steps if step] or [0])

    @property
    def decoding_stamps(self) -> list[int]:
        """The decoding timestamps of an AVI, which has no others, or else an empty list.

        Each frame fills a slot of one tick, and a dropped one leaves it empty.
        """
        stamps = [packet.dts for packet in self.scan.shown_packets if packet.dts is not None]
        return stamps if self.scan.container == "avi" and len(stamps) == self.frames else []

    @property
    def repeated_indices(self) -> list[int]:
        return [index for index, step in enumerate(self.steps, 1) if step == 0]

    @property
    def irregular_indices(self) -> list[int]:
        """Frames that come early or late, by more than the time base's own rounding."""
        slack = max(1 if self.usual_step > 2 else 0, self.usual_step // 10)
        return [i for i, step in enumerate(self.steps, 1) if step and abs(step - self.usual_step) > slack]

    @property
    def start_seconds(self) -> float:
        return (
            float(self.stamps[0] * self.scan.time_base) if self.stamps and not self.lacks_timestamps else 0.0
        )

    @property
    def duration_seconds(self) -> float | None:
        scan = self.scan
        if scan.container == "avi" and scan.duration_pts and not scan.is_cut_short:
            return float(scan.duration_pts * scan.time_base)  # with the slots of dropped frames
        if self.usual_step:
            return float((self.stamps[-1] - self.stamps[0] + self.usual_step) * self.scan.time_base)
        return float(self.frames / self.scan.rate_from_header) if self.scan.rate_from_header else None

    @property
    def frames_from_duration(self) -> int | None:
        """The count that a loader gets from the header's duration and rate."""
        scan = self.scan
        seconds = scan.duration_pts * scan.time_base if scan.duration_pts else scan.container_duration_seconds
        return round_half_away(seconds * scan.rate_from_header) if seconds and scan.rate_from_header else None

    def likely_lost_keyframe_index(self) -> int | None:
        """Return the index of a one-frame hole just where the encoder's rhythm puts a keyframe, if any.

        Encoders count frames, not time, so a frame that was skipped before encoding would only delay the
        keyframe.
        """
        holes = self.irregular_indices
        if not 0 < len(holes) <= 3 or any(round(self.steps[i - 1] / self.usual_step) != 2 for i in holes):
            return None
        key_stamps = {packet.pts for packet in self.scan.packets if packet.is_keyframe}
        keys = [index for index, stamp in enumerate(self.stamps) if stamp in key_stamps]
        return next((hole for hole in holes if _is_keyframe_due(hole, holes, keys)), None)


def _is_keyframe_due(hole: int, holes: list[int], keys: list[int]) -> bool:
    """Return whether the rhythm of the keyframes at `keys` calls for one at the index `hole`."""
    gop_frames = hole - max((key for key in keys if key <= hole), default=hole)
    if gop_frames < _MIN_GOP_FRAMES:
        return False
    whole_gops = [b - a for a, b in pairwise(keys) if not any(a < other <= b for other in holes)]
    if whole_gops:
        return max(whole_gops) == gop_frames
    next_key = min((key for key in keys if key > hole), default=None)
    return next_key == hole + gop_frames - 1


def round_half_away(value: Fraction) -> int:
    """Round to the nearest integer, and halves away from zero, as FFmpeg does."""
    return round_ratio(value.numerator, value.denominator)


def round_ratio(numerator: int, denominator: int) -> int:
    size = (2 * abs(numerator) + denominator) // (2 * denominator)
    return size if numerator >= 0 else -size
