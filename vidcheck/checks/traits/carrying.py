"""The ffmpeg arguments that take a video's other streams and its tags into a copy."""

from collections.abc import Iterator
from typing import NamedTuple

from vidcheck.media.stock import Stock, Track
from vidcheck.results.aspects import Aspect

COPIED_VIDEO = ("h264", "hevc", "vp9", "av1", "mpeg4", "mjpeg")  # which an MP4 takes as they are
_COPIED_SOUND = ("aac", "mp3", "ac3", "eac3", "alac", "opus")
_ALAC_CHANNELS = (1, 2, 6)  # of other counts it takes only some layouts
_WIDE_PCM = {"pcm_f32": "pcm_f32le", "pcm_f64": "pcm_f64le", "pcm_s32": "pcm_s32le"}
_COPIED_SUBTITLES = ("mov_text", "dvd_subtitle")
_TEXT_SUBTITLES = ("subrip", "srt", "ass", "ssa", "webvtt", "text")
# Silence fills each hole of over 20 ms, also one at the start.
_PADDING_FILTER = "aresample=async=1:min_hard_comp=0.02:first_pts=0"


class Cargo(NamedTuple):
    """What goes into a copy beside the pictures."""

    sound: tuple[Track, ...]
    subtitles: tuple[Track, ...]
    other_videos: tuple[Track, ...]
    has_tags: bool
    pads_sound: bool
    is_beside_ffv1: bool = False

    @property
    def has_streams(self) -> bool:
        return bool(self.sound or self.subtitles or self.other_videos)

    @property
    def is_for_mov(self) -> bool:
        """Whether the copy must be a MOV, since older releases of ffmpeg put no FFV1 or PCM into an MP4."""
        return self.is_beside_ffv1 or any(
            _needs_pcm(track) and not self._is_copied_into_mp4(track) for track in self.sound
        )

    def arguments(self, stock: Stock, video_stream: int, other_input: int) -> Iterator[str]:
        """Yield the flags that go after the video's own. `other_input` is the input that has the cargo."""
        tracks = (*self.other_videos, *self.sound, *self.subtitles)
        is_ffmpegs_choice = stock.scan.stream_count == 1 + len(tracks) == 1 + len(self.sound[:1])
        if other_input or not is_ffmpegs_choice:
            yield from ("-map", f"0:{video_stream}")
            yield from (word for track in tracks for word in ("-map", f"{other_input}:{track.number}"))
        for place, _ in enumerate(self.other_videos, 1):
            yield from (f"-c:v:{place}", "copy")
        yield from _codec_flags("a", [self._sound_codec(track) for track in self.sound])
        if self.pads_sound and self.sound:
            yield from ("-af", _PADDING_FILTER)
        yield from _codec_flags(
            "s", ["copy" if one.codec in _COPIED_SUBTITLES else "mov_text" for one in self.subtitles]
        )
        if not self.has_tags:
            yield from ("-map_metadata", "-1")
        elif any(kind == "file" for kind, _, _ in stock.tags):  # of which an MP4 would keep only the usual
            yield from ("-map_metadata", str(other_input), "-movflags", "use_metadata_tags")
        # In an MP4 each of these would become a stream of its own.
        if stock.chapters:
            yield from ("-map_chapters", "-1")
        if stock.scan.has_timecode:
            yield from ("-write_tmcd", "0")
        if self.is_for_mov:
            yield from ("-f", "mov")

    def changes(self, stock: Stock) -> Iterator[Aspect]:
        """Yield what a copy with this cargo may not keep."""
        yield from (Aspect.CONTAINER, Aspect.OTHER_STREAMS, Aspect.CHAPTERS, Aspect.TAGS)
        for aspect, carried, held in (
            (Aspect.SOUND_TRACKS, self.sound, stock.sound),
            (Aspect.SUBTITLES, self.subtitles, stock.subtitles),
            (Aspect.VIDEO_STREAMS, self.other_videos, stock.other_videos),
        ):
            if carried != held:
                yield aspect
        if any(self._sound_codec(track) != "copy" for track in self.sound):
            yield Aspect.SOUND_CODEC
        if any(track.codec not in _COPIED_SUBTITLES for track in self.subtitles):
            yield Aspect.SUBTITLE_FORMAT

    def _sound_codec(self, track: Track) -> str:
        """Return how a track is written: as it is, or else in a codec that loses nothing more."""
        if self._is_copied_into_mp4(track) and not (self.is_for_mov and track.codec == "opus"):
            return "copy"
        if not _needs_pcm(track):
            return "alac"
        return _WIDE_PCM.get(track.codec[:7], "pcm_f32le")

    def _is_copied_into_mp4(self, track: Track) -> bool:
        return track.codec in _COPIED_SOUND and not self.pads_sound


def _needs_pcm(track: Track) -> bool:
    """Return whether ALAC would clip or round a track's samples, or mix its channels."""
    return track.codec[:7] in _WIDE_PCM or (
        track.sound is not None and track.sound.channels not in _ALAC_CHANNELS
    )


def choose_cargoes(stock: Stock, *, has_other_videos: bool, has_tags: bool, pads_sound: bool) -> list[Cargo]:
    """Return all that an MP4 can take along, and then less and less, in case a loader cannot bear it."""
    subtitles = tuple(one for one in stock.subtitles if one.codec in (*_COPIED_SUBTITLES, *_TEXT_SUBTITLES))
    videos = tuple(one for one in stock.other_videos if has_other_videos and one.codec in COPIED_VIDEO)
    everything = Cargo(stock.sound, subtitles, videos, has_tags, pads_sound)
    one_video = everything._replace(other_videos=())
    only_sound = one_video._replace(subtitles=())
    silent = [] if pads_sound else [only_sound._replace(sound=())]
    return list(dict.fromkeys([everything, one_video, only_sound, *silent]))


def _codec_flags(kind: str, codecs: list[str]) -> Iterator[str]:
    if len(set(codecs)) == 1:
        yield from (f"-c:{kind}", codecs[0])
    else:
        yield from (word for place, codec in enumerate(codecs) for word in (f"-c:{kind}:{place}", codec))
