"""Loaders with faults that no real one gives on demand."""

import errno
import os
import signal
import sys
import time

import av
import numpy as np


class Faithful:
    """A fault in `in_order` or `after_seek` spares the known clip, as one that a video brings about does."""

    is_known_clip = False

    def __init__(self, path):
        self.path = path
        self.is_known_clip = "known_clips" in path
        with av.open(path) as container:
            self.frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]

    def __len__(self):
        return len(self.frames)

    def __iter__(self):
        return map(self.frame if self.is_known_clip else self.in_order, range(len(self)))

    def read(self, indices):
        return list(map(self.frame if self.is_known_clip else self.after_seek, indices))

    def frame(self, index):
        return self.frames[index]

    def in_order(self, index):
        return self.frame(index)

    def after_seek(self, index):
        return self.frame(index)


class Hangs(Faithful):
    def in_order(self, index):
        if index == 30:
            if marker := os.environ.get("HANG_MARKER"):
                open(marker, "w").close()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            while True:
                pass
        return self.frame(index)


class HangsOnNamed(Hangs):
    def in_order(self, index):
        hangs = "hang" in os.path.basename(self.path) and os.environ.get("HANG_MARKER")
        return super().in_order(index) if hangs else self.frame(index)


class HangsClosing(Faithful):
    def close(self):
        time.sleep(0 if self.is_known_clip else 1000)


class HangsOpening(Faithful):
    def __init__(self, path):
        super().__init__(path)
        time.sleep(0 if self.is_known_clip else 1000)


class Plods(Faithful):
    """Longer in all than any deadline, but never silent for long."""

    def in_order(self, index):
        time.sleep(0.07)
        return self.frame(index)


class Crashes(Faithful):
    def in_order(self, index):
        if index == 40:
            os.kill(os.getpid(), signal.SIGSEGV)
        return self.frame(index)


class CrashesOnce(Faithful):
    def in_order(self, index):
        if index == 40 and not os.path.exists(os.environ["CRASH_MARKER"]):
            open(os.environ["CRASH_MARKER"], "w").close()
            os.abort()
        return self.frame(index)


class StallsOnce(Faithful):
    def __init__(self, path, then):
        super().__init__(path)
        self.then = then

    def in_order(self, index):
        if index == 30 and not os.path.exists(os.environ["STALL_MARKER"]):
            open(os.environ["STALL_MARKER"], "w").close()
            time.sleep(1000)
        if index == 30 and self.then == "crashes":
            os.abort()
        return self.frame(index)


class Raises(Faithful):
    def after_seek(self, index):
        raise RuntimeError("the seek went wrong")


class RaisesWithTheName(Faithful):
    def after_seek(self, index):
        raise RuntimeError(f"cannot seek in {self.path!r}, the clip {os.path.basename(self.path)[:-4]}")


class RunsOutOfMemory(Faithful):
    def after_seek(self, index):
        raise MemoryError


class LosesStorage(Faithful):
    def after_seek(self, index):
        raise OSError(errno.ESTALE, "Stale file handle")


class DropsKeyframe(Faithful):
    def __iter__(self):
        return (frame for index, frame in enumerate(self.frames) if index != 24)


class Repeats(Faithful):
    def in_order(self, index):
        return self.frames[32 if index == 33 else index]


class SpoilsBlock(Faithful):
    def frame(self, index):
        picture = self.frames[index].copy()
        if index == 50:
            picture[32:48, 160:176] ^= 24
        return picture


class GoesBlack(Faithful):
    def frame(self, index):
        return self.frames[index] * (index != 9)


class ShiftsInOrder(Faithful):
    def in_order(self, index):
        return self.frames[min(index + (index >= 10), len(self) - 1)]


class ShiftsAfterSeek(Faithful):
    def after_seek(self, index):
        return self.frames[max(0, index - 1)]


class OverstatesLength(Faithful):
    def __len__(self):
        return len(self.frames) + 5

    def frame(self, index):
        return self.frames[min(index, len(self.frames) - 1)]


class Rounds(Faithful):
    """Off by one level, as a GPU is."""

    def frame(self, index):
        picture = self.frames[index]
        noise = np.random.default_rng(index).integers(-1, 2, picture.shape)
        return (picture + noise).clip(0, 255).astype(np.uint8)


class RoundsAndShifts(Rounds):
    def after_seek(self, index):
        return self.frame(max(0, index - 1))


class RoundsAndSpoils(Rounds):
    def frame(self, index):
        picture = super().frame(index)
        if index == 50:
            picture[32:48, 160:176] ^= 24
        return picture


class Brightens(Faithful):
    def frame(self, index):
        return (255 * (self.frames[index] / 255) ** 0.6).astype(np.uint8)


class Halves(Faithful):
    def frame(self, index):
        return self.frames[index][::2, ::2]


class HalvesAndShifts(Halves):
    def frame(self, index):
        return super().frame(max(0, index - 1))


class HalvesAndFreezes(Halves):
    def frame(self, index):
        return super().frame(0)


class SortsBatches(Faithful):
    def read(self, indices):
        return super().read(sorted(indices))


class DropsRepeats(Faithful):
    def read(self, indices):
        return super().read(dict.fromkeys(indices))


class GivesBgr(Faithful):
    def frame(self, index):
        return self.frames[index][..., ::-1]


class Chatters(Faithful):
    def frame(self, index):
        sys.stderr.write("noise " * 20_000)
        print("noise")
        return self.frames[index]


class Grows(Faithful):
    def after_seek(self, index):
        self.hoard = np.ones(600 << 20, np.uint8)
        time.sleep(1000)


class TakesOption(Faithful):
    def __init__(self, path, shift=0):
        super().__init__(path)
        self.shift = shift

    def after_seek(self, index):
        return self.frames[max(0, index - self.shift)]


class BrokenMachine(Faithful):
    def __init__(self, path):
        raise RuntimeError("no licence server")


class SpoilsNarrowerAfterWidest(Faithful):
    """Only a process that has read a video 192 wide spoils one that is 176 wide."""

    widths_seen = frozenset()

    def frame(self, index):
        picture = self.frames[index]
        type(self).widths_seen |= {picture.shape[1]}
        return picture ^ 64 if picture.shape[1] == 176 and 192 in self.widths_seen else picture


class KeepsCudaErrors(Faithful):
    is_poisoned = False

    def frame(self, index):
        type(self).is_poisoned |= "poison" in os.path.basename(self.path)
        if self.is_poisoned:
            raise RuntimeError(
                f"CUDA error: illegal memory access on device {os.environ['CUDA_VISIBLE_DEVICES']}"
            )
        return self.frames[index]


class Leaks(Faithful):
    """A decoder each time that it opens a video."""

    decoders = 0

    def __init__(self, path):
        super().__init__(path)
        type(self).decoders += 1
        if self.decoders > 50:
            raise RuntimeError("too many decoders")


class FindsTheGpuFull(Faithful):
    def __init__(self, path, times):
        super().__init__(path)
        self.times = times

    def in_order(self, index):
        if index == 30:
            with open(os.environ["TRIES"], "a") as tries:
                if tries.tell() < self.times and tries.write("x"):
                    raise RuntimeError("CUDA allocation failed")
        return self.frame(index)


class HangsAtTheEndAndShifts(Faithful):
    """Each stall adds a line to a file."""

    def after_seek(self, index):
        if index == len(self) - 1:
            with open(os.environ["TRIES"], "a") as tries:
                tries.write("stall\n")
            time.sleep(1000)
        return self.frames[max(0, index - 1)]


class Pauses(Faithful):
    def in_order(self, index):
        time.sleep(3 * (index == 30))
        return self.frame(index)


class TurnsClockwise(Faithful):
    def in_order(self, index):
        return np.rot90(self.frame(index), -1)

    after_seek = in_order


class ByStatedCount(Faithful):
    def __len__(self):
        with av.open(self.path) as container:
            return container.streams.video[0].frames


class SetsUp(Faithful):
    is_set_up = False

    def in_order(self, index):
        if not self.is_set_up:
            self.is_set_up = True
            time.sleep(2)
        return self.frame(index)

    after_seek = in_order
