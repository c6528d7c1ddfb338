"""PyAV as training code uses it: an index of timestamps, then a seek to the keyframe and decoding onward."""

from __future__ import annotations

import bisect
from typing import Any, Iterable, Iterator, Sequence

from .contract import Adapter, Picture, Setup


class PyAV(Adapter):
    reads_by_time = True

    @classmethod
    def version(cls) -> str:
        import av

        return str(av.__version__)

    @classmethod
    def accepts(cls, option: str) -> bool:
        return option in cls.option_names()

    @classmethod
    def option_names(cls) -> Iterable[str]:
        return ["seek_early"]

    def __init__(self, path: str, setup: Setup) -> None:
        import av
        from av.video.reformatter import VideoReformatter

        super().__init__(path, setup)
        # lerobot seeks to one tick before a frame. In an open GOP, that can start a keyframe sooner.
        self._ticks_early = 1 if setup.options.get("seek_early") else 0
        self._reformatter = VideoReformatter()
        with av.open(path) as container:
            packets = container.demux(_best_stream(container))
            shown = [(p.pts, p.is_keyframe) for p in packets if p.size and not _is_hidden(p)]
        self._frames_declared = len(shown)
        timed = sorted((stamp, is_keyframe) for stamp, is_keyframe in shown if stamp is not None)
        self._timestamps = [stamp for stamp, _ in timed]
        self._is_keyframe = [is_keyframe for _, is_keyframe in timed]
        self._container: Any = av.open(path)
        self._stream = _best_stream(self._container)

    def frames_declared(self) -> int | None:
        return self._frames_declared if self.setup.seeks else None  # only code that seeks counts the packets

    def read_in_order(self) -> Iterator[Picture]:
        return (self._to_rgb(frame) for frame in self._container.decode(self._stream))

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        if len(self._timestamps) < self._frames_declared:
            raise RuntimeError("the packets have no timestamps to seek by")
        frames: Iterator[Any] = iter(())
        previous = None
        for index in indices:
            wanted = self._timestamps[index]
            # Within a GOP, decoding on is quicker than a seek.
            if previous is None or index <= previous or any(self._is_keyframe[previous + 2 : index + 1]):
                self._container.seek(wanted - self._ticks_early, stream=self._stream)
                frames = self._container.decode(self._stream)
            frame = next((frame for frame in frames if frame.pts is not None and frame.pts >= wanted), None)
            if frame is None:
                raise RuntimeError(f"the stream ended before index {index}")
            yield self._to_rgb(frame)
            previous = index

    def read_played_at(self, seconds: Sequence[float]) -> Iterator[Picture]:
        first_stamp = self._timestamps[0] if self._timestamps else 0
        stamps = (first_stamp + time / self._stream.time_base for time in seconds)
        return self.read([bisect.bisect(self._timestamps, stamp) - 1 for stamp in stamps])

    def close(self) -> None:
        self._container.close()

    def _to_rgb(self, frame: Any) -> Picture:
        return self._reformatter.reformat(frame, format="rgb24").to_ndarray()


def _best_stream(container: Any) -> Any:
    """Older releases cannot ask FFmpeg for it."""
    streams = container.streams
    return streams.best("video") if hasattr(streams, "best") else streams.video[0]


def _is_hidden(packet: Any) -> bool:
    """Older releases lack the flag, and there only a negative time shows what an edit list hides."""
    return bool(packet.is_discard if hasattr(packet, "is_discard") else (packet.pts or 0) < 0)
