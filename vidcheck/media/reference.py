"""The reference decode: frame i is the i-th picture that PyAV gives, going on past errors."""

import collections
import contextlib
import itertools
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import av
from av.video.frame import VideoFrame

from vidcheck.media import nal
from vidcheck.media.complaints import first_harmful
from vidcheck.media.frame_numbers import FrameNumbers
from vidcheck.media.opening import ReportProgress, ffmpeg_errors, open_video, refuse_if_too_large
from vidcheck.media.scan import PacketFacts, Scan, packets_of

# FFmpeg's own VP8 decoder reads past the end of a frame in silence, so libvpx also decodes the keyframes.
_STRICTER_DECODERS = {"vp8": "libvpx"}
_NO_PICTURE = "no frame!"  # what H.264's decoder logs, and then raises, for a packet without a slice


@dataclass
class ReferenceFacts:
    """What the decode has found so far."""

    timestamps: list[int | None] = field(default_factory=list)
    keyframe_indices: list[int] = field(default_factory=list)
    size_changes: list[tuple[int, int, int]] = field(default_factory=list)  # index, width, height
    damage: dict[int, str] = field(default_factory=dict)  # by the index of the next frame out
    gaps: list[int] = field(default_factory=list)  # likewise, where a frame that others refer to is missing
    interlaced: bool = False
    decode_seconds: float = 0.0

    @property
    def frames(self) -> int:
        return len(self.timestamps)

    @property
    def seconds_per_frame(self) -> float:
        return self.decode_seconds / max(1, self.frames)


class ReferenceDecode(NamedTuple):
    frames: Generator[VideoFrame, None, None]
    facts: ReferenceFacts  # of the frames taken so far

    def to_the_end(self) -> ReferenceFacts:
        collections.deque(self.frames, 0)
        return self.facts


@dataclass(frozen=True)
class Video:
    """One stream of a local file."""

    path: str
    scan: Scan
    beat: ReportProgress

    def decode(self) -> ReferenceDecode:
        facts = ReferenceFacts()
        return ReferenceDecode(_record_frames(self.path, self.scan, facts, self.beat), facts)


def _record_frames(
    path: str, scan: Scan, facts: ReferenceFacts, beat: ReportProgress
) -> Generator[VideoFrame, None, None]:
    keyframe_pts = {packet.pts for packet in scan.packets if packet.is_keyframe} - {None}
    frames = _decode_past_damage(path, scan, facts, beat)
    while True:
        started = time.perf_counter()
        frame = next(frames, None)
        facts.decode_seconds += time.perf_counter() - started
        if frame is None:
            return
        index = facts.frames
        if not facts.size_changes or facts.size_changes[-1][1:] != (frame.width, frame.height):
            refuse_if_too_large(frame.width, frame.height)
            facts.size_changes.append((index, frame.width, frame.height))
        if frame.key_frame or frame.pts in keyframe_pts:
            facts.keyframe_indices.append(index)
        if frame.is_corrupt:
            facts.damage.setdefault(index, "the decoder had to conceal errors")
        facts.interlaced |= bool(frame.interlaced_frame)
        facts.timestamps.append(frame.pts)
        yield frame


def _decode_past_damage(
    path: str, scan: Scan, facts: ReferenceFacts, beat: ReportProgress
) -> Iterator[VideoFrame]:
    """Yield the frames, decoding a damaged VP9 video again on two threads.

    VP9 reports a damaged frame only on one thread, and delivers it only on several, PyAV's default.
    """
    with contextlib.closing(_decode(path, scan, facts, beat, threads=1)) as frames:
        for frame in frames:
            if facts.damage and scan.codec == "vp9":
                break
            yield frame
    if facts.damage and scan.codec == "vp9":
        again = _decode(path, scan, ReferenceFacts(), beat, threads=2)
        yield from itertools.islice(again, facts.frames, None)


def _decode(
    path: str, scan: Scan, facts: ReferenceFacts, beat: ReportProgress, threads: int
) -> Generator[VideoFrame, None, None]:
    first_key = next((packet for packet in scan.packets if packet.is_keyframe), None)
    with ffmpeg_errors(), open_video(path, scan.stream_index) as (container, stream):
        stream.codec_context.thread_count = threads
        has_started = first_key is None
        numbers = FrameNumbers(stream.codec_context.extradata or b"") if scan.codec == "h264" else None
        stricter = _open_stricter_decoder(scan.codec)
        for packet in _append_flush(packets_of(container, stream)):
            beat("reference", facts.frames)
            has_started |= packet is not None and packet.is_keyframe
            frames, damage = _decode_packet(stream.codec_context, packet)
            if stricter and packet and packet.is_keyframe and not damage:
                _, damage = _decode_packet(stricter, packet)
            # Every packet must be shown to `numbers`, also one whose gap would not count.
            follows_gap = _track_frame_numbers(numbers, packet) if numbers and packet else False
            # What comes before the first keyframe lacks its references by nature, not through damage.
            if has_started and not _is_shown_before(packet, first_key):
                if damage:
                    facts.damage.setdefault(facts.frames, damage)
                if follows_gap:
                    facts.gaps.append(facts.frames)
            yield from frames


def _open_stricter_decoder(codec: str) -> av.VideoCodecContext | None:
    name = _STRICTER_DECODERS.get(codec)
    if name is None or name not in av.codecs_available:
        return None
    context = cast(av.VideoCodecContext, av.CodecContext.create(name, "r"))
    context.thread_count = 1
    return context


def _decode_packet(
    context: av.VideoCodecContext, packet: "av.Packet[av.VideoStream] | None"
) -> tuple[list[VideoFrame], str | None]:
    """Return the frames that a packet gives, and any damage that the decoder raised or logged."""
    with ffmpeg_errors() as log:
        try:
            frames, raised = context.decode(packet), None
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            frames, raised = [], error.strerror
    lines = [line.strip() for _, _, line in log]
    # A slice that damage has turned into metadata draws a second complaint, about what it holds.
    if packet and lines == [_NO_PICTURE] and _holds_only_metadata(context, packet):
        return frames, None
    return frames, raised or first_harmful(lines)


def _holds_only_metadata(context: av.VideoCodecContext, packet: "av.Packet[av.VideoStream]") -> bool:
    prefix_bytes = nal.length_prefix_bytes("h264", context.extradata or b"")
    return nal.holds_only_metadata("h264", bytes(packet), prefix_bytes)


def _is_shown_before(packet: "av.Packet[av.VideoStream] | None", keyframe: PacketFacts | None) -> bool:
    if not packet or keyframe is None or packet.pts is None or keyframe.pts is None:
        return False
    return packet.pts < keyframe.pts


def _track_frame_numbers(numbers: FrameNumbers, packet: "av.Packet[av.VideoStream]") -> bool:
    """Give `numbers` the next packet, and return whether a frame is missing before it."""
    if packet.is_keyframe and packet.has_sidedata("new_extradata"):
        numbers.take_extradata(bytes(packet.get_sidedata("new_extradata")))
    follows_gap = numbers.follows_gap(bytes(packet), packet.is_keyframe, packet.pts)
    return follows_gap and not packet.is_discard


def _append_flush(
    packets: Iterator["av.Packet[av.VideoStream]"],
) -> Iterator["av.Packet[av.VideoStream] | None"]:
    yield from packets
    yield None
