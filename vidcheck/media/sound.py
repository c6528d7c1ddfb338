"""Decode a video's sound with PyAV."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.plane import AudioPlane
from numpy.typing import NDArray

from vidcheck.errors import BadFileError
from vidcheck.media.opening import ReportProgress, ffmpeg_errors, open_video

_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class SoundFrame(NamedTuple):
    """The samples of one decoded audio frame."""

    seconds: float | None  # when the first is heard, by the file's own clock
    rate: int
    samples: NDArray[np.float32]  # of shape (channels, n), where full scale is 1


def sound_frames(path: str, track: int, beat: ReportProgress) -> Iterator[SoundFrame]:
    """Yield the frames of an audio stream, counted from 0. Raises BadFileError if it does not decode."""
    for frame in decode_track(path, track, beat):
        yield SoundFrame(frame.time, frame.sample_rate, _samples_of(frame))


def decode_track(path: str, track: int, beat: ReportProgress) -> Iterator[AudioFrame]:
    """Yield PyAV's own frames of an audio stream, for a caller that needs no samples."""
    beat("sound", None)
    with contextlib.ExitStack() as stack:
        with ffmpeg_errors():  # the scan has judged what opening logs
            container, _ = stack.enter_context(open_video(path))
        stream = container.streams.audio[track]
        if stream.codec_context is None:
            raise BadFileError("sound-damaged", "FFmpeg has no decoder for its sound")
        stream.codec_context.thread_count = 1
        packets, decoded_seconds = container.demux(stream), 0.0
        while True:
            # The log is not held over a yield, where it would take the lines of the caller's own decoding.
            with ffmpeg_errors():
                try:
                    packet = next(packets, None)
                    if packet is None:
                        return
                    frames = packet.decode()
                except av.FFmpegError as error:
                    raise _damaged(decoded_seconds, error.strerror) from None
            beat("sound", None)
            for frame in frames:
                decoded_seconds += frame.samples / frame.sample_rate
                yield frame


def _damaged(decoded_seconds: float, reason: str | None) -> BadFileError:
    return BadFileError("sound-damaged", f"its sound does not decode after {decoded_seconds:.2f} s: {reason}")


def _samples_of(frame: AudioFrame) -> NDArray[np.float32]:
    """Return a frame's samples as floats, with a row for each channel."""
    channels, dtype = frame.layout.nb_channels, np.dtype(_SAMPLE_TYPES[frame.format.packed.name])
    # `to_ndarray` finds the planes by a null pointer after the last, which eight channels leave no room for.
    if frame.format.is_planar:
        planes = [AudioPlane(frame, channel) for channel in range(channels)]
        stored = np.stack([np.frombuffer(memoryview(plane), dtype, frame.samples) for plane in planes])
    else:
        plane = AudioPlane(frame, 0)
        stored = np.frombuffer(memoryview(plane), dtype, frame.samples * channels).reshape(-1, channels).T
    samples = stored.astype(np.float32)
    if dtype.kind == "u":
        samples -= 128
    if dtype.kind != "f":
        samples /= 2.0 ** (8 * dtype.itemsize - 1)
    return samples
