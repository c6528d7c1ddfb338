"""Choose the out-of-order reads for one loader on one video. The same video always gets the same probes."""

import bisect
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

_SPREAD_BATCH_FRAMES = 8
_MAX_PROBES = 128
# A risky video gets this many passes where a healthy one gets one. A small one is cheap, and gets more.
_RISKY_PASSES = 3
_MIN_PIXELS = {False: 15_000_000, True: 200_000_000}


class Probe(NamedTuple):
    indices: tuple[int, ...]
    setting: str | None = None  # what it needs that the user did not ask for
    seconds: tuple[float, ...] = ()  # if it asks by time; the indices are then those on screen
    by_rate: bool = False  # the time becomes an index by the loader's mean rate, as lerobot makes it

    def is_clip(self, length: int, stride: int) -> bool:
        """Return whether it asks by index for a whole clip of this shape."""
        start = self.indices[0]
        return not self.seconds and self.indices == tuple(range(start, start + length * stride, stride))

    def __str__(self) -> str:
        """Return its times, or its indices as a Python slice where they are one."""
        if self.seconds:
            return ",".join(f"{time:.3f}s" for time in self.seconds)
        steps = {second - first for first, second in pairwise(self.indices)}
        if len(steps) != 1 or min(steps) <= 0:
            return ",".join(map(str, self.indices))
        step = steps.pop()
        return f"{self.indices[0]}:{self.indices[-1] + 1}" + (f":{step}" if step > 1 else "")


@dataclass(frozen=True, kw_only=True)
class ProbePlanner:
    frames: int  # the loader's own length
    frame_pixels: int
    keyframes: Sequence[int]
    suspects: Sequence[int]
    is_risky: bool
    sequence_length: int
    stride: int
    clips_only: bool
    rewinds: bool

    def plan(self) -> list[Probe]:
        if self.frames <= 0:
            return []
        probes = self._essential()
        budget_frames = max(
            self.frames * (_RISKY_PASSES if self.is_risky else 1),
            _MIN_PIXELS[self.is_risky] // max(1, self.frame_pixels),
        )
        budget_frames -= sum(map(self._cost_frames, probes))
        extra: list[Probe] = []
        for probe in self._optional():
            if len(probes) + len(extra) >= _MAX_PROBES:
                break
            if probe not in probes and probe not in extra and self._cost_frames(probe) <= budget_frames:
                budget_frames -= self._cost_frames(probe)
                extra.append(probe)
        random.Random(self.frames).shuffle(extra)
        # A DALI reader has one clip length, so probes of one length go together.
        return sorted([*probes, *extra], key=lambda probe: probe.setting is not None)

    def _essential(self) -> list[Probe]:
        last = self.frames - 1
        inner = [index for index in self.keyframes if 0 < index <= last]
        keyframe = inner[len(inner) // 2] if inner else None
        at = self._clip if self.clips_only else self._single
        twice = min(last, 1) if keyframe is None else keyframe
        probes = [at(last), at(0), at(twice), at(twice)]
        if keyframe is not None:
            probes.append(at(keyframe - 1))
        probes += dict.fromkeys(at(index) for index in self.suspects[:4] if index <= last)
        if not self.clips_only:
            count = min(_SPREAD_BATCH_FRAMES, self.frames)
            spread = tuple(last * (place + 1) // count for place in range(count))
            # Samplers give batches out of order, and pad them with repeats.
            probes += [self._clip(twice + 2), Probe(spread), Probe((twice, 0, 0, twice))]
        elif self.is_risky:
            probes.append(self._single(last))
        return probes

    def _optional(self) -> Iterator[Probe]:
        """Yield further probes, the most telling first."""
        chooser = random.Random(self.frames)
        marks = [index for index in (*self.suspects, *self.keyframes) if index < self.frames]
        marks = chooser.sample(marks, min(len(marks), _MAX_PROBES // 8))
        aimed = [mark + offset for offset in (0, -1, 1, -2) for mark in marks]
        scattered = chooser.sample(range(self.frames), min(self.frames, _MAX_PROBES))
        for number, index in enumerate([*aimed, *scattered]):
            if 0 <= index < self.frames:
                if self.clips_only or number % 8 == 7:
                    yield self._clip(index)
                # Clips cannot start in the tail, so there DALI is asked for single frames.
                if not self.clips_only or (self.is_risky and index > self.frames - self._span_frames):
                    yield self._single(index)

    @property
    def _span_frames(self) -> int:
        return self.sequence_length * self.stride - (0 if self.clips_only else self.stride - 1)

    def _clip(self, start: int) -> Probe:
        if self.clips_only and self.frames < self._span_frames:
            return self._single(start)
        start = max(0, min(start, self.frames - self._span_frames))
        return Probe(tuple(range(start, self.frames, self.stride)[: self.sequence_length]))

    def _single(self, index: int) -> Probe:
        needs_setting = self.clips_only and self.sequence_length > 1
        return Probe((index,), "sequence_length=1" if needs_setting else None)

    def _cost_frames(self, probe: Probe) -> int:
        """About how many frames a decoder passes."""
        if self.rewinds:
            return max(probe.indices) + 1
        cost, position = 0, -1
        for index in probe.indices:
            place = bisect.bisect_right(self.keyframes, index)
            keyframe = self.keyframes[place - 1] if place else 0
            cost += index - max(keyframe - 1, position if position < index else -1)
            position = index
        return cost
