"""A video's structure without its content. It is all that a twin is told of the original."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Self

import av

from vidcheck.commands.repro.edit_lists import EMPTY, Edit, is_fragmented, read_edits
from vidcheck.media import nal
from vidcheck.media.opening import open_video
from vidcheck.media.reference import Video
from vidcheck.media.scan import NAL_CODECS, Scan, packets_of
from vidcheck.media.tags import PictureTags

Size = tuple[int, int]  # width and height

_USUAL_RATE = Fraction(25)
_MAX_RATE = 1000
_PLAIN_FRAMES, _PLAIN_GOP_FRAMES = 72, 24


class Slot(NamedTuple):
    """One packet, without its data."""

    pts: int
    dts: int
    duration_pts: int
    is_keyframe: bool
    is_idr: bool  # a keyframe before which nothing later is shown
    place: int  # in the order of display
    size: Size


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    scan: Scan  # for the codec, the container and the format of the pictures
    rate: Fraction
    slots: tuple[Slot, ...]  # in decoding order
    edits: tuple[Edit, ...] | None = None  # None leaves the edit list to the muxer
    has_true_pts: bool = True  # they rise in the order of display
    is_fragmented: bool = False
    audio_overhang_seconds: Fraction | None = None  # None if there is no sound
    has_non_utf8_tag: bool = False

    @property
    def size(self) -> Size:
        return self.slots[0].size

    @property
    def pixels(self) -> int:
        return sum(slot.size[0] * slot.size[1] for slot in self.slots)

    @property
    def end_pts(self) -> int:
        return max(slot.pts + slot.duration_pts for slot in self.slots)

    def possible_lengths(self) -> list[int]:
        """Return the numbers of packets after which it can end, and leave no gap among the frames shown."""
        first = min(slot.place for slot in self.slots)
        furthest = itertools.accumulate((slot.place for slot in self.slots), max)
        whole = {count for count, place in enumerate(furthest, 1) if place - first + 1 == count}
        return sorted(whole | {len(self.slots)})

    def first(self, count: int) -> Self:
        """Return its first packets, with the edits cut to what is left."""
        short = replace(self, slots=self.slots[:count])
        if not self.edits or count == len(self.slots):
            return short
        edits = []
        for edit in self.edits:
            left_seconds = (short.end_pts - edit.start_pts) * self.scan.time_base
            if edit.start_pts == EMPTY:
                edits.append(edit)
            elif left_seconds > 0:
                edits.append(edit._replace(seconds=min(edit.seconds, left_seconds)))
        return replace(short, edits=tuple(edits))

    def from_keyframe_before(self, place: int) -> Self:
        """Return what is left from the last IDR frame that is shown before this place, starting at time 0."""
        starts = (number for number, slot in enumerate(self.slots) if slot.is_idr and slot.place < place)
        start = max(starts, default=0)
        if not start:
            return self
        shift = self.slots[start].pts
        slots = (slot._replace(pts=slot.pts - shift, dts=slot.dts - shift) for slot in self.slots[start:])
        return replace(self, slots=tuple(slots), edits=None)

    def shrunk_to(self, size: Size) -> Self:
        """Return it with smaller pictures. A side that is odd stays odd, and sizes that differ still do."""
        olds = list(dict.fromkeys(slot.size for slot in self.slots))
        if all(width * height <= size[0] * size[1] for width, height in olds):
            return self
        news = {
            old: (size[0] + 16 * number + old[0] % 2, size[1] + 16 * number + old[1] % 2)
            for number, old in enumerate(olds)
        }
        return replace(self, slots=tuple(slot._replace(size=news[slot.size]) for slot in self.slots))

    def plain(self, size: Size) -> "Blueprint":
        """Return a video of the same codec with nothing unusual, on which a script should pass."""
        slots = []
        for number in range(_PLAIN_FRAMES):
            is_key = number % _PLAIN_GOP_FRAMES == 0
            slots.append(Slot(512 * number, 512 * number, 512, is_key, is_key, number, size))
        scan = replace(
            self.scan,
            container="mov",
            codec=self.scan.codec if self.scan.codec in ("hevc", "vp9") else "h264",
            pixel_format="yuv420p",
            chroma="4:2:0",
            pixel_aspect=Fraction(1),
            tags=PictureTags(),
            time_base=1 / (512 * _USUAL_RATE),
            reordered_frames=0,
            states_rate=True,
            packets=[],
        )
        return Blueprint(scan=scan, rate=_USUAL_RATE, slots=tuple(slots))


def blueprint_of(video: Video, has_non_utf8_tag: bool = False) -> Blueprint:
    scan = video.scan
    fragmented = scan.container == "mov" and is_fragmented(video.path)
    copies_edits = scan.container == "mov" and not fragmented
    # The demuxer leaves out packets that lie far outside an edit list, and a twin needs those too.
    options = {"ignore_editlist": "1"} if copies_edits else {}
    rates = (scan.base_rate, scan.rate_from_header)
    if scan.container != "mov":  # which alone states no rate, so that its "header's" is only the mean
        rates = rates[::-1]
    rate = next((rate for rate in rates if rate and rate <= _MAX_RATE), _USUAL_RATE)
    packets = list(_read_packets(video, options))
    stamps = [packet.pts for packet in packets if packet.pts is not None]
    has_all_pts = len(stamps) == len(packets) and scan.container != "avi"  # whose pts FFmpeg makes up
    has_true_pts = has_all_pts and not (scan.reordered_frames and stamps == sorted(stamps))
    shown = _decode_order_and_sizes(video, options) if not has_true_pts or scan.sizes[1:] else {}
    places = _places_by_pts(packets) if has_true_pts else _places_by_decoding(len(packets), shown)
    step_pts = max(1, round(1 / (rate * scan.time_base)))
    decoding_stamps = _decoding_stamps(packets, stamps if has_all_pts else [], step_pts)
    if not has_all_pts:
        stamps = decoding_stamps
        if scan.container != "avi":  # other muxers need true ones
            delay = max(number - place for number, place in enumerate(places))
            stamps, has_true_pts = [decoding_stamps[place] + delay * step_pts for place in places], True
    slots, size = [], scan.sizes[0]
    for number, packet in enumerate(packets):
        if packet.is_keyframe:
            size = shown.get(number, size)
        timing = stamps[number], decoding_stamps[number], packet.duration_pts or step_pts
        slots.append(Slot(*timing, packet.is_keyframe, packet.is_idr, places[number], size))
    if copies_edits and scan.duration_pts and not (scan.reordered_frames or scan.is_cut_short):
        # The demuxer may guess a packet's length, and the track's own end says how long the last one is.
        stated_pts = scan.duration_pts - (slots[-1].dts - slots[0].dts)
        slots[-1] = slots[-1]._replace(duration_pts=max(slots[-1].duration_pts, stated_pts))
    return Blueprint(
        scan=scan,
        rate=rate,
        slots=tuple(_without_jumps_back(slots)),
        edits=read_edits(video.path, scan.stream_index) if copies_edits else None,
        has_true_pts=has_true_pts,
        is_fragmented=fragmented,
        audio_overhang_seconds=_audio_overhang_seconds(scan),
        has_non_utf8_tag=has_non_utf8_tag,
    )


def _without_jumps_back(slots: Sequence[Slot]) -> Iterator[Slot]:
    """Yield the slots with a clock that runs on where files were joined, since no muxer takes another."""
    shift_pts = 0
    for before, slot in itertools.pairwise([slots[0], *slots]):
        if slot.dts < before.dts:
            shift_pts += before.dts + before.duration_pts - slot.dts
        yield slot._replace(pts=slot.pts + shift_pts, dts=slot.dts + shift_pts)


class _Packet(NamedTuple):
    pts: int | None
    dts: int | None
    duration_pts: int | None
    is_keyframe: bool
    is_idr: bool


def _read_packets(video: Video, options: dict[str, str]) -> Iterator[_Packet]:
    codec = video.scan.codec
    with open_video(video.path, video.scan.stream_index, options) as (container, stream):
        prefix_bytes = nal.length_prefix_bytes(codec, stream.codec_context.extradata or b"")
        for packet in packets_of(container, stream):
            video.beat("scan", None)
            is_idr = packet.is_keyframe
            if is_idr and codec in NAL_CODECS:
                is_idr = nal.read_keyframe(codec, bytes(packet), prefix_bytes).is_idr
            elif video.scan.reordered_frames:  # MPEG-2 and MPEG-4 leave their GOPs open
                is_idr = False
            yield _Packet(packet.pts, packet.dts, packet.duration, packet.is_keyframe, is_idr)


def _decode_order_and_sizes(video: Video, options: dict[str, str]) -> dict[int, Size]:
    """Return each picture's size by the number of its packet, in the order of display."""
    shown: dict[int, Size] = {}
    with open_video(video.path, video.scan.stream_index, options) as (container, stream):
        for number, packet in enumerate(itertools.chain(packets_of(container, stream), [None])):
            video.beat("reference", number)
            if packet is not None:
                packet.pts = number
            with contextlib.suppress(av.FFmpegError):
                for frame in stream.codec_context.decode(packet):
                    if frame.pts is not None:
                        shown[frame.pts] = frame.width, frame.height
    return shown


def _places_by_pts(packets: Sequence[_Packet]) -> list[int]:
    """Return each packet's place in the order of display. The clock may jump back at an IDR frame."""
    gops = list(itertools.accumulate(int(packet.is_idr) for packet in packets))
    return _places_in(sorted(range(len(packets)), key=lambda number: (gops[number], packets[number].pts)))


def _places_by_decoding(count: int, shown: dict[int, Size]) -> list[int]:
    """Return each packet's place in the order of display. One that gave no picture stays where it is."""
    decoded = iter(shown)
    return _places_in([next(decoded) if number in shown else number for number in range(count)])


def _places_in(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _decoding_stamps(packets: Sequence[_Packet], stamps: Sequence[int], step_pts: int) -> list[int]:
    """Return the packets' own dts or, if some have none, ones that suit their pts."""
    own = [packet.dts for packet in packets if packet.dts is not None]
    if len(own) == len(packets):
        return own
    if not stamps:
        return [number * step_pts for number in range(len(packets))]
    delay_pts = max(rising - pts for rising, pts in zip(sorted(stamps), stamps, strict=True))
    return [rising - delay_pts for rising in sorted(stamps)]


def _audio_overhang_seconds(scan: Scan) -> Fraction | None:
    """Return how much longer the file lasts than its pictures, if it has sound."""
    if not scan.audio:
        return None
    shown = [packet for packet in scan.shown_packets if packet.pts is not None]
    stamps = [(packet.pts or 0) + length for packet in shown for length in (0, packet.duration_pts)]
    if not stamps or scan.container_duration_seconds is None:
        return Fraction(0)
    return max(Fraction(0), scan.container_duration_seconds - (max(stamps) - min(stamps)) * scan.time_base)
