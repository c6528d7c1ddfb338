"""What the packets of a video's sound say, without decoding any."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

# The samples that an encoder puts before the sound. Opus and Vorbis state theirs in the stream itself.
_PRIMING_SAMPLES = {
    "aac": 1024,
    "aac_latm": 1024,
    "mp3": 1105,
    "mp2": 481,
    "ac3": 256,
    "eac3": 256,
    "wmav1": 2048,
    "wmav2": 2048,
}


class TrackPackets(NamedTuple):
    """The facts of one audio stream. Its times are by the file's own clock, and None if it has none."""

    codec: str | None  # None if FFmpeg has no decoder for it
    rate: int | None
    channels: int | None
    is_empty: bool
    start_seconds: float | None = None
    end_seconds: float | None = None
    packet_seconds: float = 0.0  # how long a whole packet lasts
    gaps: tuple[tuple[float, float], ...] = ()  # when each begins, and how long it lasts
    priming_seconds: float = 0.0  # that a decoder may give first, since the file does not say to skip it


class SoundPacketReader:
    """Takes the sound's packets out of those that a scan reads."""

    def __init__(self, container: InputContainer) -> None:
        self.streams = container.streams.audio
        self._is_mp4 = container.format.name.startswith("mov")
        self._tracks = {stream.index: _Track(stream) for stream in self.streams}

    def without_sound(self, packets: Iterator["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
        """Yield the packets of the other streams, and take note of the sound's."""
        for packet in packets:
            track = self._tracks.get(packet.stream_index)
            if track is None:
                yield packet
            else:
                track.add(packet)

    def tracks(self) -> tuple[TrackPackets, ...]:
        return tuple(track.describe(self._is_mp4) for track in self._tracks.values())


class _Track:
    def __init__(self, stream: AudioStream) -> None:
        self._stream = stream
        self._is_empty = True
        self._stamps: list[int] = []
        self._durations_pts: list[int] = []
        self._first_pts: int | None = None  # also if an edit list hides that packet
        self._skipped_samples = 0

    def add(self, packet: "av.Packet[Any]") -> None:
        pts = packet.pts
        if self._first_pts is None:
            self._first_pts = pts
            if packet.has_sidedata("skip_samples"):
                stated = bytes(packet.get_sidedata("skip_samples"))
                self._skipped_samples = int.from_bytes(stated[:4], "little")
        if packet.is_discard:
            return
        self._is_empty = False
        if pts is not None:
            self._stamps.append(pts)
            self._durations_pts.append(packet.duration or 0)

    def describe(self, is_mp4: bool) -> TrackPackets:
        context, time_base = self._stream.codec_context, self._stream.time_base
        if context is None:
            facts = TrackPackets(None, None, None, self._is_empty)
        else:
            rate, channels = context.sample_rate or None, context.layout.nb_channels or None
            facts = TrackPackets(context.codec.canonical_name, rate, channels, self._is_empty)
        if self._first_pts is None or not self._stamps or not time_base:
            return facts

        tick_seconds = time_base.numerator / time_base.denominator
        starts = np.array(self._stamps, np.float64) * tick_seconds
        durations = np.array(self._durations_pts, np.float64) * tick_seconds
        steps = np.diff(starts)
        # An MP4 stores a gap as one long packet, but the packets of PCM and Vorbis differ in length anyway.
        hides_gaps = is_mp4 and not (facts.codec or "").startswith(("pcm_", "vorbis"))
        packet_seconds = _middle(durations) if hides_gaps else float(durations.max())
        if packet_seconds <= 0 and len(steps):
            packet_seconds = _middle(steps)
        before_gaps = np.flatnonzero(steps > 1.5 * packet_seconds + tick_seconds)

        start_seconds, priming_seconds = float(starts[0]), 0.0
        if facts.rate and self._skipped_samples:
            skipped_until = self._first_pts * tick_seconds + self._skipped_samples / facts.rate
            start_seconds = max(start_seconds, skipped_until)
        elif facts.rate:
            priming_seconds = _PRIMING_SAMPLES.get(facts.codec or "", 0) / facts.rate
        return facts._replace(
            start_seconds=start_seconds,
            end_seconds=float(starts[-1] + min(durations[-1] or packet_seconds, packet_seconds)),
            packet_seconds=packet_seconds,
            gaps=tuple(
                (float(starts[place] + packet_seconds), float(steps[place] - packet_seconds))
                for place in before_gaps
            ),
            priming_seconds=priming_seconds,
        )


def _middle(values: "np.ndarray[Any, Any]") -> float:
    """Return the median, or the higher of two."""
    return float(np.sort(values)[len(values) // 2])
