"""Make small videos with sound, whole or with a fault."""

from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np

FPS = 25
SECONDS = 2


class Track(NamedTuple):
    """A tone. Its times are in seconds, by the file's clock."""

    codec: str = "aac"
    rate: int = 48000
    start: float = 0.0
    end: float = SECONDS
    gap: tuple[float, float] | None = None  # the packets between these times are left out
    spoiled_at: float | None = None
    layout: str = "mono"


def write_video(path, *tracks, pictures_start=0.0, b_frames=False, options=None):
    """Writes two seconds of pictures with these tracks, and returns the path as text."""
    with av.open(str(path), "w", options=options or {}) as container:
        video = container.add_stream("libvpx" if path.suffix == ".webm" else "mpeg4", rate=FPS)
        video.width, video.height, video.pix_fmt = 64, 48, "yuv420p"
        video.codec_context.max_b_frames = 2 if b_frames else 0
        streams = [container.add_stream(one.codec, rate=one.rate, layout=one.layout) for one in tracks]
        for stream in streams:
            stream.bit_rate = 128_000 if stream.codec_context.name == "wmav2" else 0  # it has no default
        container.start_encoding()
        packets = list(_picture_packets(video, pictures_start))
        for stream, track in zip(streams, tracks, strict=True):
            packets += _sound_packets(stream, track)
        container.mux(sorted(packets, key=lambda packet: float(packet.dts * packet.time_base)))
    return str(path)


def tone(track):
    """Returns the samples, of shape (channels, n). Each channel is louder than the one before."""
    channels = av.AudioLayout(track.layout).nb_channels
    wave = np.sin(np.arange(round((track.end - track.start) * track.rate)) * 2 * np.pi * 440 / track.rate)
    return np.outer(np.arange(1, channels + 1) / (channels + 1), wave).astype(np.float32)


def _picture_packets(stream, start):
    for index in range(FPS * SECONDS):
        frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), index * 5, np.uint8), format="rgb24")
        frame.pts, frame.time_base = round(start * FPS) + index, Fraction(1, FPS)
        yield from stream.encode(frame)
    yield from stream.encode(None)


def _sound_packets(stream, track):
    samples, packets = tone(track), []
    for first in range(0, samples.shape[1], 960):
        packed = np.ascontiguousarray(samples[:, first : first + 960].T).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=track.layout)
        frame.sample_rate, frame.time_base = track.rate, Fraction(1, track.rate)
        frame.pts = round(track.start * track.rate) + first
        packets += stream.encode(frame)
    packets += stream.encode(None)
    for packet in packets:
        if packet.pts is None:
            continue
        seconds = float(packet.pts * packet.time_base)
        if track.gap and track.gap[0] <= seconds < track.gap[1]:
            continue
        if track.spoiled_at is not None and 0 <= seconds - track.spoiled_at < 0.2:
            data = bytes(packet)
            packet.update(data[:12] + np.random.default_rng(0).bytes(len(data))[12:])
        yield packet
