"""Read a video from start to end through its loaders, beside one decode of the reference."""

import contextlib
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.checks.video.loader_run import ReadOptions
from vidcheck.checks.video.loader_side import InOrderRead, LoaderSide, NewSink, SamplerSide
from vidcheck.checks.video.read_ahead import read_ahead
from vidcheck.errors import BadFileError
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.results.settings import Settings
from vidcheck.system.heartbeat import ShowStep

# Decoded before any loader is waited for, so that its first deadline rests on a known pace.
_PACE_FRAMES = 4


class InOrderReads(NamedTuple):
    reference: ReferenceFacts
    by_loader: list[InOrderRead]


@dataclass(frozen=True)
class InOrderReader:
    settings: Settings
    new_sink: NewSink
    show_step: ShowStep
    has_spare_core: Callable[[], bool]

    def read_through(self, supervisor: LoaderSupervisor, video: Video, options: ReadOptions) -> InOrderRead:
        """Read a video through one loader. Raises BadFileError if no frame of the reference decodes."""
        return self.read_through_all({supervisor: options}, video).by_loader[0]

    def read_through_all(self, ways: Mapping[LoaderSupervisor, ReadOptions], video: Video) -> InOrderReads:
        """Read a video through several loaders at once. Raises BadFileError as `read_through` does."""
        decode = video.decode()
        first_frames = list(itertools.islice(decode.frames, _PACE_FRAMES))
        if not first_frames:
            reason = next(iter(decode.facts.damage.values()), "the decoder gives no picture")
            raise BadFileError("unreadable", f"not one frame decodes: {reason}")
        sides = []
        for supervisor, options in ways.items():
            side_class = LoaderSide if options.sampling is None else SamplerSide
            sides.append(side_class(supervisor, video, self.settings, options, decode.facts))
        for side in sides:
            side.begin(self.new_sink)

        def convert_ahead(frame: ReferenceFrame) -> None:
            for side in sides:
                side.convert_ahead(frame)

        decoded = itertools.chain(first_frames, decode.frames)
        frames = (ReferenceFrame(frame, video.scan.tags.orientation) for frame in decoded)
        with contextlib.closing(read_ahead(frames, self.has_spare_core, convert_ahead, video.beat)) as ahead:
            for index, frame in enumerate(ahead):
                self.show_step("reading in order, {} frames", index, len(video.scan.packets))
                for side in sides:
                    side.compare_next(frame)
        return InOrderReads(decode.facts, [side.finish() for side in sides])
