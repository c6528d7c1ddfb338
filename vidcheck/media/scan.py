"""Read a video's packets. Only the first picture is decoded, for its tags, and keyframes with new headers."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from vidcheck.errors import BadFileError
from vidcheck.media import nal
from vidcheck.media.containers import is_cut_short, matroska_states_rate
from vidcheck.media.continuity import first_lost_packet_offset
from vidcheck.media.lost_packets import find_demuxer_complaint, find_unread_indices
from vidcheck.media.opening import ReportProgress, ffmpeg_errors, open_video, video_streams
from vidcheck.media.parameter_sets import ParameterSet, first_parameter_set
from vidcheck.media.sound_packets import SoundPacketReader, TrackPackets
from vidcheck.media.tags import PictureTags, read_orientation, read_tags

NAL_CODECS = ("h264", "hevc")

# Where a keyframe states the picture's size, in codecs without parameter sets.
_SIZE_BYTES = {"vp8": slice(6, 10), "vp9": slice(4, 9)}
_MAX_METADATA_BYTES = 4096  # a larger packet is taken to hold a picture, unread
_MAX_SIZE_DECODES = 8
_PACKETS_PER_BEAT = 8  # a beat costs a tenth of what a small packet does
_VP8_SHOWN = 0x10  # a bit of the first byte


class PacketFacts(NamedTuple):
    pts: int | None
    dts: int | None
    duration_pts: int
    is_keyframe: bool
    is_non_idr_keyframe: bool
    is_hidden: bool  # by an edit list
    has_picture: bool
    has_invisible_frame: bool  # one that VP8 or VP9 decodes only for others to refer to


class Audio(NamedTuple):
    codec: str
    start_seconds: float


@dataclass(frozen=True, kw_only=True)
class Scan:
    container: str
    codec: str
    stream_index: int
    other_stream_indices: tuple[int, ...]
    audio: tuple[Audio, ...]
    sound: tuple[TrackPackets, ...]  # of each audio stream
    stream_count: int  # of every kind
    has_timecode: bool
    sizes: tuple[tuple[int, int], ...]  # width and height, in order of appearance
    coded_size: tuple[int, int]  # of the first, before it is cropped
    reference_frames: int | None  # that the decoder must keep, in H.264 and HEVC
    pixel_aspect: Fraction
    pixel_format: str | None
    bit_depth: int
    chroma: str  # "4:2:0", "4:2:2", "4:4:4", "monochrome" or "other"
    tags: PictureTags
    reordered_frames: int  # how many a decoder holds back, for B-frames
    time_base: Fraction
    rate_from_header: Fraction | None
    base_rate: Fraction | None  # at which every timestamp falls on a frame, as FFmpeg guesses it
    states_rate: bool  # without which FFmpeg works that rate out from the packets
    start_pts: int | None
    duration_pts: int | None
    container_duration_seconds: Fraction | None
    frames_from_header: int
    packets: list[PacketFacts]  # in decoding order
    is_cut_short: bool
    ends_in_cut_packet: bool
    demuxer_damage: str | None
    metadata_packets: int = 0  # how many hold only headers or messages, in H.264 and HEVC
    unread_indices: tuple[int, ...] = ()  # of the frames in its index that the demuxer skips

    @property
    def decodable_packets(self) -> list[PacketFacts]:
        first_key = next((place for place, packet in enumerate(self.packets) if packet.is_keyframe), 0)
        # H.264 and HEVC decoders give no picture before a keyframe; the older ones make some up.
        return self.packets[first_key:] if self.codec in NAL_CODECS else self.packets

    @property
    def shown_packets(self) -> list[PacketFacts]:
        return [packet for packet in self.decodable_packets if packet.has_picture and not packet.is_hidden]


def scan_video(path: str, beat: ReportProgress, stream_index: int | None = None) -> Scan:
    """Read all packets of a video stream, and return what they and the headers say. Raises BadFileError."""
    beat("scan", None)
    with ffmpeg_errors() as log, open_video(path, stream_index) as (container, stream):
        context = stream.codec_context
        codec = context.codec.canonical_name
        header_size = (context.width, context.height)
        reader = _PacketReader(stream, codec)
        container_name = container.format.name.partition(",")[0]
        # To discard the other streams would be faster, but damage in one stops a loader's demuxer too.
        sound = SoundPacketReader(container)
        raised: list[str] = []
        reader.read_all(sound.without_sound(packets_of(container, [stream, *sound.streams], raised)), beat)
        lacks_indexed_packets = container_name == "mov" and _is_indexed_past_end(stream, path)
        picture_format = reader.first_picture.format if reader.first_picture else context.format
        pixel_format = picture_format.name if picture_format else None
        parameters = reader.parameter_set
        duration_seconds = Fraction(container.duration, av.time_base) if container.duration else None
        is_cut = lacks_indexed_packets or reader.ends_corrupt or is_cut_short(path, container_name)
        unread_indices = () if is_cut else find_unread_indices(stream, reader.packet_bytes)
        if unread_indices:
            listed = len(reader.packets) + len(unread_indices)
            demuxer_damage = f"its index lists {listed} frames, and only {len(reader.packets)} can be read"
        elif stream.frames == len(reader.packets):  # so any complaint is about something else
            demuxer_damage = None
        else:  # the log also has the lines of parsers, and of the decoders that probe each stream
            lines = [line for _, source, line in log if source == container.format.name]
            stop = raised[0] if raised and not is_cut else None
            demuxer_damage = find_demuxer_complaint(path, lines, is_cut) or stop
        if container_name == "mpegts" and (offset := first_lost_packet_offset(path, stream.id)):
            demuxer_damage = demuxer_damage or f"a packet of its video is missing before byte {offset:,}"
        return Scan(
            container=container_name,
            codec=codec,
            stream_index=stream.index,
            other_stream_indices=_find_other_streams(container, stream),
            audio=tuple(map(_describe_audio, container.streams.audio)),
            sound=sound.tracks(),
            stream_count=len(container.streams),
            has_timecode=any("timecode" in map(str.lower, one.metadata) for one in (container, stream)),
            sizes=tuple(reader.sizes) or (header_size,),
            coded_size=reader.coded_size or header_size,
            reference_frames=parameters.reference_frames if parameters else None,
            pixel_aspect=_fraction(stream.sample_aspect_ratio) or Fraction(1),
            pixel_format=pixel_format,
            bit_depth=_read_bit_depth(picture_format),
            chroma=_name_chroma(pixel_format, parameters),
            tags=reader.tags,
            reordered_frames=context.reorder_depth,
            time_base=_fraction(stream.time_base) or Fraction(1),
            rate_from_header=_fraction(stream.average_rate),
            base_rate=_fraction(stream.base_rate),
            states_rate=container_name != "matroska" or matroska_states_rate(path, stream.index),
            start_pts=stream.start_time,
            duration_pts=stream.duration,
            container_duration_seconds=duration_seconds,
            frames_from_header=stream.frames,
            packets=reader.packets,
            is_cut_short=is_cut,
            ends_in_cut_packet=reader.ends_corrupt,
            demuxer_damage=demuxer_damage,
            metadata_packets=reader.metadata_packets,
            unread_indices=unread_indices,
        )


def packets_of(
    container: InputContainer, streams: Any, raised: list[str] | None = None
) -> Iterator["av.Packet[Any]"]:
    """Yield the packets that hold data, as far as the demuxer gets. `raised` is told what stops it."""
    try:
        yield from (packet for packet in container.demux(streams) if packet.size)
    except av.FFmpegError as error:
        if raised is not None:
            raised.append(error.strerror or "the demuxer stops")
    except IndexError:  # PyAV raises IndexError for a stream that appears midway
        return


class _PacketReader:
    def __init__(self, stream: VideoStream, codec: str) -> None:
        self._context = stream.codec_context
        self._codec = codec
        self._prefix_bytes = nal.length_prefix_bytes(codec, self._context.extradata or b"")
        self._headers_seen: set[bytes] = set()
        self.packets: list[PacketFacts] = []
        self.packet_bytes: list[int] = []
        self.metadata_packets = 0
        self.sizes: list[tuple[int, int]] = []
        self.coded_size: tuple[int, int] | None = None
        self.parameter_set: ParameterSet | None = None
        self.first_picture: VideoFrame | None = None
        self.tags = PictureTags()
        self.ends_corrupt = False

    def read_all(self, packets: Iterator["av.Packet[VideoStream]"], beat: ReportProgress) -> None:
        for number, packet in enumerate(packets):
            if number % _PACKETS_PER_BEAT == 0:
                beat("scan", number)
            self._add(packet)
        if not self.packets:
            raise BadFileError("unreadable", "its video stream has no packets")

    def _add(self, packet: "av.Packet[VideoStream]") -> None:
        is_idr = has_picture = True
        if packet.is_keyframe:
            if self._codec in NAL_CODECS:
                is_idr, header = nal.read_keyframe(self._codec, bytes(packet), self._prefix_bytes)
            else:
                header = bytes(memoryview(packet)[_SIZE_BYTES.get(self._codec, slice(0))])
            if packet.has_sidedata("new_extradata"):
                header += bytes(packet.get_sidedata("new_extradata"))
            if header not in self._headers_seen and len(self._headers_seen) < _MAX_SIZE_DECODES:
                self._headers_seen.add(header)
                self._decode_alone(packet)
        elif self._codec in NAL_CODECS and packet.size < 256:
            has_picture = nal.has_picture(self._codec, bytes(packet), self._prefix_bytes)
        if self._holds_only_metadata(packet):
            has_picture = False
            self.metadata_packets += 1
        if self._codec == "vp8":
            has_picture = bool(memoryview(packet)[0] & _VP8_SHOWN)
        is_superframe = self._codec == "vp9" and _ends_in_superframe_index(memoryview(packet))
        self.ends_corrupt = packet.is_corrupt
        self.packet_bytes.append(packet.size)
        self.packets.append(
            PacketFacts(
                packet.pts,
                packet.dts,
                packet.duration or 0,
                packet.is_keyframe,
                has_picture and not is_idr,
                packet.is_discard,
                has_picture,
                is_superframe or (self._codec == "vp8" and not has_picture),
            )
        )

    def _holds_only_metadata(self, packet: "av.Packet[VideoStream]") -> bool:
        if self._codec not in NAL_CODECS or packet.size > _MAX_METADATA_BYTES or packet.is_corrupt:
            return False
        return nal.holds_only_metadata(self._codec, bytes(packet), self._prefix_bytes)

    def _decode_alone(self, keyframe: "av.Packet[VideoStream]") -> None:
        if self._codec in NAL_CODECS and self.parameter_set is None:
            units = nal.header_units(self._codec, self._context.extradata or b"")
            units += nal.units(bytes(keyframe), self._prefix_bytes)
            self.parameter_set = first_parameter_set(self._codec, units)
        shown: av.Packet[Any] = keyframe
        if keyframe.is_discard:  # a copy lacks the flag, for which the decoder would withhold the picture
            shown = av.Packet(bytes(keyframe))
        try:
            pictures = [*self._context.decode(shown), *self._context.decode(None)]
        except av.FFmpegError:
            pictures = []  # the reference decode reports damage
        if self._context.is_open:
            self._context.flush_buffers()
        for picture in pictures[:1]:
            if (picture.width, picture.height) not in self.sizes:
                self.sizes.append((picture.width, picture.height))
            if self.first_picture is None:
                self.first_picture = picture
                self.coded_size = self._context.coded_width, self._context.coded_height
                self.tags = read_tags(picture, read_orientation(picture))


def _ends_in_superframe_index(data: memoryview) -> bool:
    """Return whether a VP9 packet holds several frames, as it does with an invisible one.

    The index of such a packet starts and ends with the same byte.
    """
    marker = data[-1]
    frames, bytes_per_size = (marker & 7) + 1, (marker >> 3 & 3) + 1
    index_bytes = 2 + frames * bytes_per_size
    return marker >> 5 == 0b110 and frames > 1 and len(data) > index_bytes and data[-index_bytes] == marker


def _describe_audio(stream: Any) -> Audio:
    codec = stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"
    return Audio(codec, float((stream.start_time or 0) * (_fraction(stream.time_base) or 0)))


def _fraction(value: Any) -> Fraction | None:
    return Fraction(value.numerator, value.denominator) if value and value.denominator else None


def _is_indexed_past_end(stream: VideoStream, path: str) -> bool:
    """Return whether the last packet in an MP4's index, which lists them all, has been cut off."""
    entries = stream.index_entries
    if len(entries) == 0:
        return False
    last = entries[len(entries) - 1]
    return last.pos + last.size > os.path.getsize(path)


def _find_other_streams(container: InputContainer, stream: VideoStream) -> tuple[int, ...]:
    return tuple(other.index for other in video_streams(container) if other != stream)


def _read_bit_depth(picture_format: av.VideoFormat | None) -> int:
    if not picture_format:
        return 8
    return max((part.bits for part in picture_format.components), default=8)


def _name_chroma(pixel_format: str | None, parameters: ParameterSet | None) -> str:
    if parameters and parameters.is_monochrome:
        return "monochrome"
    if not pixel_format or pixel_format.startswith("nv12"):
        return "4:2:0"
    if pixel_format.startswith("gray"):
        return "monochrome"
    return next((":".join(digits) for digits in ("420", "422", "444") if digits in pixel_format), "other")
