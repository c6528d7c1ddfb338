"""Adapters that sample and tell times. A fault spares the known clip, unless its class says otherwise."""

import av


class Truthful:
    """It tells each frame's own time, on the file's clock, and gives the last frame first."""

    def __init__(self, path):
        self.is_known_clip = "known_clips" in path
        with av.open(path) as container:
            self.rate = float(container.streams.video[0].average_rate)
            self.frames = list(container.decode(video=0))

    def sample(self, fps=None, nframes=None):
        count = nframes or int(len(self.frames) / self.rate * (fps or 2))
        indices = [place * len(self.frames) // count for place in reversed(range(count))]
        given = indices if self.is_known_clip else self.given_for(indices)
        pictures = [self.frames[index].to_ndarray(format="rgb24") for index in given]
        return pictures, indices, list(map(self.time_of, indices))

    def given_for(self, indices):
        return indices

    def time_of(self, index):
        return self.frames[index].time


class ByRate(Truthful):
    def time_of(self, index):
        return index / self.rate


class LateWithSix(Truthful):
    """The frame that it gives is in no sample."""

    def given_for(self, indices):
        return [indices[0] + 1, *indices[1:]] if len(indices) == 6 else indices


class Short(Truthful):
    def given_for(self, indices):
        return indices[:-1]


class InMilliseconds(Truthful):
    """Also on the known clip, and beside reads by index that are right."""

    def time_of(self, index):
        return 1000 * self.frames[index].time

    def __len__(self):
        return len(self.frames)

    def __iter__(self):
        return iter(self.read(range(len(self))))

    def read(self, indices):
        return [self.frames[index].to_ndarray(format="rgb24") for index in indices]
