"""Write a twin: encode numbered pictures to a blueprint's structure, and give the packets its timestamps."""

import contextlib
import functools
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType

from vidcheck.commands.repro.blueprint import Blueprint, Slot
from vidcheck.commands.repro.edit_lists import TWIN_MOVIE_TIMESCALE, with_edits
from vidcheck.media import nal
from vidcheck.media.conversion import Picture
from vidcheck.media.opening import ReportProgress

_ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp8": "libvpx", "vp9": "libvpx-vp9", "av1": "libsvtav1"}
# The muxer and the file's ending, where they are not the demuxer's name.
_MUXERS = {
    "mov": ("mp4", "mp4"),
    "matroska": ("matroska", "mkv"),
    "mpegts": ("mpegts", "ts"),
    "mpeg": ("vob", "mpg"),
    "mpegvideo": ("mpeg2video", "m2v"),
}
_WEBM_CODECS = ("vp8", "vp9", "av1")
_QUICKTIME_CODECS = ("prores", "dnxhd", "qtrle", "rawvideo")
_NEVER_FRAMES = 1 << 20  # between keyframes that the encoder would choose itself
_MAX_B_FRAMES = 16
_SAMPLE_RATE = 48_000
_USER_DATA_SEI = b"\x06\x05"
_DEFAULT_DURATION = re.compile(rb"\x23\xe3\x83\x84....", re.DOTALL)  # a Matroska element
_VOID = b"\xec\x86" + bytes(6)  # one of the same length, which says nothing
_TITLE, _LATIN_1_TITLE = "a twin's cafe", b"a twin's caf\xe9"

# Each digit's 5 rows of 3 dots, one octal digit for a row.
_GLYPHS = (0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71111, 0o75757, 0o75717)
_DIGITS = 5
_ROWS, _COLUMNS = 15, 1 + 4 * _DIGITS
# Strong colours show a wrong matrix or range.
_BARS = ((200, 30, 30), (30, 200, 30), (30, 30, 200), (200, 200, 30), (30, 200, 200), (200, 30, 200))


class NoTwinError(Exception):
    """PyAV cannot write a video of this structure."""


def muxer_and_ending(blueprint: Blueprint) -> tuple[str, str]:
    container, codec = blueprint.scan.container, blueprint.scan.codec
    if container == "matroska" and codec in _WEBM_CODECS:
        return "webm", "webm"
    if container == "mov" and codec in _QUICKTIME_CODECS:
        return "mov", "mov"
    return _MUXERS.get(container, (container, container))


def encoder_of(blueprint: Blueprint) -> str:
    return _ENCODERS.get(blueprint.scan.codec, blueprint.scan.codec)


def make_twin(blueprint: Blueprint, beat: ReportProgress) -> bytes:
    """Return the file of a twin. Raises NoTwinError."""
    file, muxer = io.BytesIO(), muxer_and_ending(blueprint)[0]
    try:
        with av.open(file, "w", format=muxer, container_options=_muxer_options(blueprint)) as output:
            stream_index = _write_streams(output, blueprint, beat)
    except (av.FFmpegError, ValueError) as error:
        raise NoTwinError(f"PyAV cannot write such {blueprint.scan.codec} in {muxer}: {error}") from None
    data = file.getvalue()
    if blueprint.edits is not None:
        data = with_edits(data, stream_index, blueprint.edits)
    if not blueprint.scan.states_rate:
        data = _DEFAULT_DURATION.sub(_VOID, data, count=1)
    return data.replace(_TITLE.encode(), _LATIN_1_TITLE) if blueprint.has_non_utf8_tag else data


def _muxer_options(blueprint: Blueprint) -> dict[str, str]:
    scan, options = blueprint.scan, {"fflags": "+bitexact"}
    if blueprint.is_fragmented:
        options["movflags"] = "frag_keyframe+empty_moov"
    elif scan.container == "mov":
        options |= {"use_editlist": "1", "movie_timescale": str(TWIN_MOVIE_TIMESCALE)}
    elif scan.container == "matroska":
        options |= {"write_crc32": "0", "live": "0" if scan.container_duration_seconds else "1"}
    if scan.container == "mov":
        options["video_track_timescale"] = str(scan.time_base.denominator)
    return options


def _write_streams(output: OutputContainer, blueprint: Blueprint, beat: ReportProgress) -> int:
    """Write the pictures and any silence, and return the index of the video stream."""
    scan, has_audio = blueprint.scan, blueprint.audio_overhang_seconds is not None
    if blueprint.has_non_utf8_tag:
        output.metadata["title"] = _TITLE
    audio = _add_audio(output) if has_audio and scan.stream_index else None
    stream: Any = output.add_stream(encoder_of(blueprint), rate=blueprint.rate)
    if has_audio and audio is None:
        audio = _add_audio(output)
    stream.time_base = scan.time_base
    if any(scan.tags.orientation):
        turns, mirrored = scan.tags.orientation
        stream.set_display_rotation(90 * (-turns if mirrored else turns), hflip=mirrored)
    packets: list[Any] = []
    for _, same_size in itertools.groupby(blueprint.slots, key=lambda slot: slot.size):
        # A later size has an encoder of its own, whose headers go into the packets.
        encoder = av.CodecContext.create(encoder_of(blueprint), "w") if packets else stream.codec_context
        slots = list(same_size)
        _configure(encoder, blueprint, slots)
        if not packets:
            output.start_encoding()
        packets += _stamped(list(_encode(encoder, blueprint, slots, len(packets), beat)), blueprint, slots)
    for packet in packets:
        packet.stream = stream
    if audio is not None:
        packets += _silence(audio, blueprint, beat)
    output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base) if audio else packets)
    return int(stream.index)


def _picture_types(slots: Sequence[Slot]) -> list[PictureType]:
    """Return each picture's type in the order of display. A B-frame is decoded after one shown later."""
    types, furthest = {}, -1
    for slot in slots:
        predicted = PictureType.B if slot.place < furthest else PictureType.P
        types[slot.place] = PictureType.I if slot.is_keyframe else predicted
        furthest = max(furthest, slot.place)
    return [types[place] for place in sorted(types)]


def _configure(encoder: Any, blueprint: Blueprint, slots: Sequence[Slot]) -> None:
    scan, tags = blueprint.scan, blueprint.scan.tags
    encoder.width, encoder.height = slots[0].size
    encoder.pix_fmt = "gray" if scan.chroma == "monochrome" and scan.bit_depth == 8 else scan.pixel_format
    encoder.framerate, encoder.time_base, encoder.thread_count = blueprint.rate, 1 / blueprint.rate, 1
    encoder.colorspace, encoder.color_trc = tags.colorspace, tags.transfer
    encoder.color_primaries = tags.primaries
    if tags.full_range and not tags.is_grey_tagged_limited:
        encoder.color_range = av.video.reformatter.ColorRange.JPEG
    if scan.pixel_aspect != 1:
        encoder.sample_aspect_ratio = scan.pixel_aspect
    encoder.options = _encoder_options(blueprint, slots)


def _encoder_options(blueprint: Blueprint, slots: Sequence[Slot]) -> dict[str, str]:
    """Return the options under which the encoder follows the type that each picture is given."""
    scan = blueprint.scan
    runs = [len(list(run)) for kind, run in itertools.groupby(_picture_types(slots)) if kind == PictureType.B]
    b_frames = min(_MAX_B_FRAMES, max([scan.reordered_frames, *runs]))
    is_open = any(slot.is_keyframe and not slot.is_idr for slot in slots)
    shared = (
        f"keyint={_NEVER_FRAMES}:min-keyint=1:scenecut=0:b-adapt=0:bframes={b_frames}"
        f":b-pyramid={2 if scan.reordered_frames > 1 else 0}:open-gop={is_open:d}"
    )
    if scan.codec == "h264":
        references = min(16, scan.reference_frames or 1)
        return {"x264-params": f"{shared}:ref={references}:interlaced={scan.tags.interlaced:d}"}
    if scan.codec == "hevc":
        shared = shared.replace("b-pyramid=2", "b-pyramid=1")
        return {"x265-params": f"{shared}:info=0:log-level=none:pools=none", "forced-idr": f"{not is_open:d}"}
    if scan.codec in ("vp8", "vp9"):
        has_invisible = any(packet.has_invisible_frame for packet in scan.packets)
        alt_ref = {"auto-alt-ref": f"{has_invisible and scan.codec == 'vp9':d}"}
        return {"g": str(_NEVER_FRAMES), "crf": "24", "b": "2M", "cpu-used": "4", **alt_ref}
    if scan.codec == "av1":
        return {"g": str(_NEVER_FRAMES), "preset": "10"}
    return {
        "g": str(_NEVER_FRAMES),
        "bf": str(b_frames),
        "qmax": "4",
        "sc_threshold": "1000000000",
        "strict": "experimental",  # for so long a GOP
    }


def _encode(
    encoder: Any, blueprint: Blueprint, slots: Sequence[Slot], first_number: int, beat: ReportProgress
) -> Iterator[Any]:
    """Yield a packet for each slot. Its pts is its picture's place in the order of display."""
    types, tags = _picture_types(slots), blueprint.scan.tags
    # A stream that was cut refers to a picture that it lacks. That one is encoded, and then left out.
    is_whole = types[0] == PictureType.I and (slots[0].is_idr or blueprint.scan.codec not in nal.SPS_TYPES)
    lacking = [] if is_whole else [PictureType.I]
    packets = []
    for place, kind in enumerate([*lacking, *types]):
        beat("twin", place)
        picture = _numbered_picture(max(0, first_number + place - len(lacking)), *slots[0].size)
        frame = av.VideoFrame.from_ndarray(picture, format="rgb24").reformat(
            format=encoder.pix_fmt,
            dst_colorspace="ITU709" if tags.matrix == "bt709" else None,
            dst_color_range=encoder.color_range,
        )
        frame.pts, frame.time_base, frame.pict_type = place, 1 / blueprint.rate, kind
        packets += encoder.encode(frame)
    for packet in [*packets, *encoder.encode(None)][len(lacking) :]:
        kept = _without_encoder_text(packet) if blueprint.scan.codec == "h264" else packet
        kept.pts = packet.pts - len(lacking)
        yield kept


def _without_encoder_text(packet: Any) -> Any:
    """Return the packet without x264's banner, so that nobody need ask whose settings it tells."""
    units = nal.units(bytes(packet), 0)
    if not any(unit.startswith(_USER_DATA_SEI) for unit in units):
        return packet
    data = b"".join(b"\0\0\0\1" + unit for unit in units if not unit.startswith(_USER_DATA_SEI))
    kept: Any = av.Packet(len(data))
    kept.update(data)
    kept.is_keyframe = packet.is_keyframe
    return kept


def _stamped(packets: list[Any], blueprint: Blueprint, slots: Sequence[Slot]) -> list[Any]:
    """Give the packets the slots' timestamps, and return them."""
    if len(packets) != len(slots):
        raise NoTwinError(f"{encoder_of(blueprint)} does not give one packet for each picture")
    by_place = sorted(slots, key=lambda slot: slot.place)
    shown = [by_place[packet.pts] for packet in packets] if blueprint.has_true_pts else slots
    # This encoder may hold a B-frame back longer than the original's did.
    early_pts = max(0, *(slot.dts - its.pts for slot, its in zip(slots, shown, strict=True)))
    for packet, slot, its in zip(packets, slots, shown, strict=True):
        packet.time_base = blueprint.scan.time_base
        packet.pts, packet.dts, packet.duration = its.pts, slot.dts - early_pts, slot.duration_pts
    return packets


def _add_audio(output: OutputContainer) -> Any:
    for codec in ("aac", "libopus"):
        if output.format.name not in ("vob", "avi"):
            with contextlib.suppress(ValueError):  # the container does not take it
                return output.add_stream(codec, rate=_SAMPLE_RATE, layout="mono")
    return output.add_stream("mp2", rate=_SAMPLE_RATE, layout="mono")


def _silence(stream: Any, blueprint: Blueprint, beat: ReportProgress) -> Iterator[Any]:
    """Yield packets of silence that start with the original's sound, and outlast the pictures alike."""
    scan = blueprint.scan
    end_seconds = blueprint.end_pts * scan.time_base
    if blueprint.edits:
        end_seconds = sum((edit.seconds for edit in blueprint.edits), Fraction(0))
    end_seconds += blueprint.audio_overhang_seconds or 0
    start_seconds = max(0.0, min(scan.audio[0].start_seconds, float(end_seconds) - 1))
    for start in range(int(start_seconds * _SAMPLE_RATE), int(end_seconds * _SAMPLE_RATE), _SAMPLE_RATE):
        beat("twin", start)
        samples = np.zeros((1, min(_SAMPLE_RATE, int(end_seconds * _SAMPLE_RATE) - start)), np.int16)
        frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = _SAMPLE_RATE, start, Fraction(1, _SAMPLE_RATE)
        yield from stream.encode(frame)
    yield from stream.encode(None)


def _numbered_picture(number: int, width: int, height: int) -> Picture:
    """Return colour bars, the number in digits, and a block that moves on with each number."""
    cells = np.full((_ROWS, _COLUMNS, 3), 60, np.uint8)
    cells[:5] = [_BARS[column * len(_BARS) // _COLUMNS] for column in range(_COLUMNS)]
    for place, digit in enumerate(f"{number:0{_DIGITS}}"[-_DIGITS:]):
        dots = np.array([dot == "1" for dot in f"{_GLYPHS[int(digit)]:015b}"]).reshape(5, 3)
        cells[6:11, 1 + 4 * place : 4 + 4 * place][dots] = 230
    cells[12:, number % _COLUMNS] = (240, 140, 20)
    return cells.take(_cell_of_each(height, _ROWS), 0).take(_cell_of_each(width, _COLUMNS), 1)


@functools.cache
def _cell_of_each(pixels: int, cells: int) -> list[int]:
    return [pixel * cells // pixels for pixel in range(pixels)]
