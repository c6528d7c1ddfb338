"""What a video's timestamps say."""

import functools
import statistics
from fractions import Fraction
from itertools import pairwise

from vidcheck.media.scan import NAL_CODECS, Scan

_MIN_GOP_FRAMES = 5
_ONLY_DECODING_TIMES = ("avi", "asf")
_STRAY_SHARE = Fraction(1, 10)  # of a frame; a timestamp that is off by less only jitters
# A remux keeps the rounding of the clock that it came from: Matroska's, FLV's and ASF's, or QuickTime's.
_COARSE_TICKS_SECONDS = (Fraction(1, 1000), Fraction(1, 600))


class Timeline:
    """The frames that the packets promise, in display order."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        shown = scan.shown_packets
        self.frames = len(shown)
        # AVI and ASF store no display times. PyAV makes some up, which are wrong where frames are reordered.
        may_reorder = scan.codec in NAL_CODECS or scan.reordered_frames > 0
        made_up = scan.container in _ONLY_DECODING_TIMES and may_reorder
        self.lacks_timestamps = made_up or any(packet.pts is None for packet in shown)
        self.stamps = sorted(packet.pts for packet in shown if packet.pts is not None)
        self.steps = (
            [] if self.lacks_timestamps else [after - before for before, after in pairwise(self.stamps)]
        )
        self.usual_step = statistics.median_low([step for step in self.steps if step] or [0])

    @property
    def decoding_stamps(self) -> list[int]:
        """The decoding timestamps of an AVI or an ASF, which have no others, or else an empty list.

        In AVI each frame fills a slot of one tick, and a dropped one leaves it empty.
        """
        stamps = [packet.dts for packet in self.scan.shown_packets if packet.dts is not None]
        return stamps if self.scan.container in _ONLY_DECODING_TIMES and len(stamps) == self.frames else []

    @property
    def frames_after_last_packet(self) -> int:
        """How many frames are shown after that of the last packet, and so are held to the very end."""
        last_pts = self.scan.packets[-1].pts
        if self.lacks_timestamps or last_pts is None:
            return self.scan.reordered_frames
        return sum(stamp > last_pts for stamp in self.stamps)

    @property
    def repeated_indices(self) -> list[int]:
        return [index for index, step in enumerate(self.steps, 1) if step == 0]

    @functools.cached_property
    def irregular_indices(self) -> list[int]:
        """Frames that come early or late, by more than the time base's own rounding."""
        slack = max(1 if self.usual_step > 2 else 0, self.usual_step // 10)
        odd_steps = {step for step in set(self.steps) if step and abs(step - self.usual_step) > slack}
        return [index for index, step in enumerate(self.steps, 1) if step in odd_steps] if odd_steps else []

    @functools.cached_property
    def _stray_pts(self) -> Fraction:
        """How far the worst timestamp lies from where even steps from the first to the last would put it."""
        if len(set(self.steps)) < 2:
            return Fraction(0)
        count, span = len(self.steps), sum(self.steps)
        strays = (abs((stamp - self.stamps[0]) * count - span * i) for i, stamp in enumerate(self.stamps))
        return Fraction(max(strays), count)

    @functools.cached_property
    def rounding_pts(self) -> Fraction | None:
        """The tick to which even timestamps were rounded, or None if rounding does not explain them."""
        if self._stray_pts <= 1:
            return Fraction(1)
        for seconds in _COARSE_TICKS_SECONDS:
            tick = seconds / self.scan.time_base
            is_on_ticks = all(abs(step - round(step / tick) * tick) <= 1 for step in set(self.steps))
            if is_on_ticks and self._stray_pts <= tick + 1:
                return tick + 1
        return None

    @property
    def drift_index(self) -> int | None:
        """The first frame whose step is unusual, if steps that each look steady add up to another rate."""
        if self.rounding_pts or self.repeated_indices or self._stray_pts <= self.usual_step * _STRAY_SHARE:
            return None
        return next(index for index, step in enumerate(self.steps, 1) if step != self.usual_step)

    @property
    def odd_last_duration_pts(self) -> Fraction | None:
        """How long an MP4's last frame lasts, if that is unlike the others and so upsets the header's rate.

        That rate is the number of frames over the sum of their durations.
        """
        scan, first, last = self.scan, self.scan.packets[0], self.scan.packets[-1]
        if scan.container != "mov" or not self.usual_step or not scan.rate_from_header:
            return None
        duration = Fraction(last.duration_pts)
        if scan.frames_from_header == len(scan.packets) and first.dts is not None and last.dts is not None:
            # FFmpeg gives a packet that is stored without a duration a guessed one.
            duration = len(scan.packets) / (scan.rate_from_header * scan.time_base) - (last.dts - first.dts)
        slack = self.rounding_pts or 1
        is_like_others = min(self.steps) - slack <= duration <= max(self.steps) + slack
        upsets_rate = scan.rate_from_header * scan.time_base * sum(self.steps) != len(self.steps)
        return duration if upsets_rate and not is_like_others else None

    @property
    def first_misnumbered_index(self) -> int | None:
        """The first frame whose time, multiplied by the header's rate, gives another index than its own."""
        frames, per_pts = (self.scan.time_base * (self.scan.rate_from_header or 0)).as_integer_ratio()
        numbers = (round_ratio((stamp - self.stamps[0]) * frames, per_pts) for stamp in self.stamps)
        return next((index for index, number in enumerate(numbers) if number != index), None)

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
        if scan.container == "asf" and len(stamps := self.decoding_stamps) > 1:
            return float((stamps[-1] - stamps[0]) * scan.time_base * len(stamps) / (len(stamps) - 1))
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
