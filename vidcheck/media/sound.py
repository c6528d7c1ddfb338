"""Decode a video's sound with PyAV."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.plane import AudioPlane
from av.audio.stream import AudioStream
from numpy.typing import NDArray

from vidcheck.errors import BadFileError
from vidcheck.media.opening import ReportProgress, ffmpeg_errors, open_video

_CODECS_WITH_CHECKSUMS = ("flac", "ac3", "eac3")  # in every frame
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
        if stream.codec_context.codec.canonical_name in _CODECS_WITH_CHECKSUMS:
            stream.codec_context.options = {"err_detect": "crccheck"}
        packets, decoded_seconds = container.demux(stream), 0.0
        while (frames := _decode_next(packets, decoded_seconds)) is not None:
            beat("sound", None)
            for frame in frames:
                decoded_seconds += frame.samples / frame.sample_rate
                yield frame


def _decode_next(
    packets: Iterator["av.Packet[AudioStream]"], decoded_seconds: float
) -> list[AudioFrame] | None:
    """Return the frames of the next packet, or None after the last. A logged error is damage too."""
    # The log is held for one packet, since it would also take the lines of the caller's own decoding.
    with ffmpeg_errors() as log:
        try:
            packet = next(packets)
            log.clear()  # what the demuxer says may be about the pictures, and the scan has judged it
            frames = packet.decode()
        except (StopIteration, IndexError):  # PyAV ends with IndexError if a stream appeared midway
            return None
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise _damaged(decoded_seconds, error.strerror) from None
    if log:
        raise _damaged(decoded_seconds, log[0][2].strip())
    return frames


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
