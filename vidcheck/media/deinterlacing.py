"""Make progressive frames of interlaced ones, one for each."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import cast

import av
import av.filter
from av.video.frame import VideoFrame


def deinterlaced(frames: Generator[VideoFrame, None, None]) -> Generator[VideoFrame, None, None]:
    """Yield each frame with its second field filled in from the first. All must have one size."""
    with contextlib.closing(frames):
        if (first := next(frames, None)) is None:
            return
        graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add_buffer(
            width=first.width, height=first.height, format=first.format, time_base=Fraction(1, 25)
        )
        graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
        for index, frame in enumerate(itertools.chain([first], frames)):
            frame.pts = index
            graph.push(frame)
            yield from _ready_frames(graph)
        graph.push(None)
        yield from _ready_frames(graph)


def _ready_frames(graph: av.filter.Graph) -> Iterator[VideoFrame]:
    with contextlib.suppress(av.BlockingIOError, av.EOFError):
        while True:
            yield cast(VideoFrame, graph.pull())
