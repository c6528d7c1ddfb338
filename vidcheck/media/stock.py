"""Take stock of all that a file holds beyond what its scan says, so that a copy can be held to it."""

import contextlib
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.video.frame import VideoFrame

from vidcheck.media.opening import ffmpeg_errors, open_video, video_streams
from vidcheck.media.quality import rate_factor
from vidcheck.media.reference import Video
from vidcheck.media.scan import Scan, packets_of
from vidcheck.media.sound_packets import TrackPackets
from vidcheck.media.values import frames_with_alpha, is_translucent

_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_MASTERING, _LIGHT_LEVEL = "MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"
# The scan has the first. The others say how the pictures were encoded, and nothing about them.
_ACCOUNTED_SIDE_DATA = (
    "DISPLAYMATRIX",
    "SEI_UNREGISTERED",
    "PANSCAN",
    "VIDEO_ENC_PARAMS",
    _MASTERING,
    _LIGHT_LEVEL,
)
# Muxers write these themselves, about the file's making.
_TECHNICAL_TAGS = (
    *(
        "encoder",
        "major_brand",
        "minor_version",
        "compatible_brands",
        "handler_name",
        "vendor_id",
        "duration",
    ),
    *("bps", "number_of_", "_statistics_", "alpha_mode", "rotate", "variant_bitrate", "software"),
)
_EMPTY_CUE_BYTES = 2  # with which an MP4 fills the time between subtitles


class Track(NamedTuple):
    """A stream other than the video."""

    number: int  # among all the file's streams
    codec: str
    sound: TrackPackets | None = None
    cue_seconds: tuple[float, ...] = ()  # when each subtitle appears


class Mastering(NamedTuple):
    """The display that an HDR video was graded on, in the units of HEVC's message."""

    chromaticities: tuple[int, ...]  # x and y of red, green, blue and white, in 1/50000
    darkest: int  # in 1/10000 cd/m²
    brightest: int


@dataclass(frozen=True, kw_only=True)
class Stock:
    scan: Scan
    crf: float | None  # about x264's for this quality, and None if the video is lossless
    has_alpha: bool  # and some pixel is not opaque
    alpha_decoder: str | None
    mastering: Mastering | None
    light_levels: tuple[int, ...] | None  # of the brightest pixel and the brightest frame, in cd/m²
    side_data: frozenset[str]  # the other kinds that the first picture has
    sound: tuple[Track, ...]
    subtitles: tuple[Track, ...]
    other_videos: tuple[Track, ...]
    other_streams: tuple[Track, ...]  # data, attachments, cover pictures, and sound that cannot be decoded
    chapters: int
    tags: frozenset[tuple[str, str, str]]  # each with the kind of stream that has it, its name and its value

    @property
    def refers_to_time(self) -> bool:
        """Whether the file has sound or subtitles, which would fall out of step if its frames moved."""
        return bool(self.sound or self.subtitles)


def take_stock(video: Video) -> Stock:
    """Return what a file holds. Raises BadFileError."""
    scan = video.scan
    side_data = _first_side_data(video)
    crf = rate_factor(video)
    with ffmpeg_errors(), open_video(video.path, scan.stream_index) as (container, stream):
        tracks = _tracks_by_kind(container, video)
        tags, chapters = frozenset(_own_tags(container)), len(container.chapters())
        has_side_alpha = any(name.lower() == "alpha_mode" for name in stream.metadata)
    alpha_decoder = _ALPHA_DECODERS.get(scan.codec) if has_side_alpha else None
    has_alpha = _has_alpha(video, alpha_decoder)
    return Stock(
        scan=scan,
        crf=crf,
        has_alpha=has_alpha,
        alpha_decoder=alpha_decoder if has_alpha else None,
        mastering=_read_mastering(side_data[_MASTERING]) if _MASTERING in side_data else None,
        light_levels=struct.unpack_from("2I", side_data[_LIGHT_LEVEL]) if _LIGHT_LEVEL in side_data else None,
        side_data=frozenset(side_data).difference(_ACCOUNTED_SIDE_DATA),
        sound=tuple(tracks["audio"]),
        subtitles=tuple(tracks["subtitle"]),
        other_videos=tuple(tracks["video"]),
        other_streams=tuple(tracks["other"]),
        chapters=chapters,
        tags=tags,
    )


def _first_side_data(video: Video) -> dict[str, bytes]:
    with contextlib.closing(video.decode().frames) as frames:
        first: VideoFrame | None = next(frames, None)
    found = ((kind, first.side_data.get(kind)) for kind in SideDataType) if first else ()
    return {kind.name: bytes(content) for kind, content in found if content is not None}


def _read_mastering(stored: bytes) -> Mastering:
    numbers = struct.unpack_from("20i", stored)
    *points, darkest, brightest = (
        a / b if b else 0.0 for a, b in zip(numbers[::2], numbers[1::2], strict=True)
    )
    return Mastering(
        tuple(round(50000 * one) for one in points), round(1e4 * darkest), round(1e4 * brightest)
    )


def _has_alpha(video: Video, alpha_decoder: str | None) -> bool:
    layout = av.VideoFormat(video.scan.pixel_format or "gray")
    if not (alpha_decoder or layout.has_palette or any(part.is_alpha for part in layout.components)):
        return False
    with contextlib.closing(frames_with_alpha(video, alpha_decoder)) as frames:
        try:
            return any(map(is_translucent, frames))
        except av.FFmpegError:
            return True  # it is not seen to be opaque


def _tracks_by_kind(container: InputContainer, video: Video) -> Mapping[str, list[Track]]:
    sound = dict(zip((stream.index for stream in container.streams.audio), video.scan.sound, strict=False))
    moving = {stream.index for stream in video_streams(container)}
    cues = defaultdict(list)
    for packet in packets_of(container, container.streams.subtitles) if container.streams.subtitles else ():
        video.beat("scan", None)
        if (
            packet.pts is not None
            and packet.time_base
            and (packet.size > _EMPTY_CUE_BYTES or video.scan.container != "mov")
        ):
            cues[packet.stream_index].append(float(packet.pts * packet.time_base))
    tracks = defaultdict(list)
    for stream in container.streams:
        number, kind, context = stream.index, str(stream.type), getattr(stream, "codec_context", None)
        has_content = number in moving or cues[number] or (number in sound and not sound[number].is_empty)
        if number == video.scan.stream_index:
            continue
        if context is not None and has_content:
            tracks[kind].append(
                Track(number, context.codec.canonical_name, sound.get(number), tuple(cues[number]))
            )
        else:
            tracks["other"].append(Track(number, "cover picture" if kind == "video" else f"{kind} track"))
    return tracks


def _own_tags(container: InputContainer) -> Iterator[tuple[str, str, str]]:
    holders: list[tuple[str, Any]] = [("file", container)]
    holders += [
        (str(one.type), one) for one in container.streams if one.type in ("video", "audio", "subtitle")
    ]
    for kind, holder in holders:
        for name, value in holder.metadata.items():
            if not name.lower().startswith(_TECHNICAL_TAGS) and (name, value) != ("language", "und"):
                # Newer releases of FFmpeg join the values of a tag that an MP4 has in two places.
                yield from ((kind, name.lower(), part) for part in value.split(";"))
    for streams in (
        container.streams.subtitles,
        container.streams.audio if len(container.streams.audio) > 1 else (),
    ):
        # Among several tracks, or of subtitles, this says which a player takes.
        yield from (
            (str(one.type), "disposition", f"{place} {one.disposition!r}")
            for place, one in enumerate(streams)
        )
