"""Loaders that refuse a file for one thing about it, and read any other rightly."""

import itertools
import os

import av
from stand_ins import Faithful


class _Fussy(Faithful):
    def __init__(self, path):
        with av.open(path) as container:
            if "known_clips" not in path and self.minds(path, container):
                raise RuntimeError("refused")
        super().__init__(path)


class NeedsEvenTimes(_Fussy):
    def minds(self, path, container):
        stamps = sorted(packet.pts for packet in container.demux(video=0) if packet.size)
        steps = [after - before for before, after in itertools.pairwise(stamps)]
        return max(steps) > 1.5 * min(steps)


class NeedsEvenTimesInH264(NeedsEvenTimes):
    def minds(self, path, container):
        context = container.streams.video[0].codec_context
        return context.name != "h264" or context.profile != "High" or super().minds(path, container)


class GoesByTheEnding(_Fussy):
    def minds(self, path, container):
        return os.path.splitext(path)[1] != ".mp4"
