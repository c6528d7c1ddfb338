"""Whatever FFmpeg complains of is damage, unless the pictures are shown here to be whole."""

import random
import re

import av
import pytest
from in_process import check_in_process
from make_samples import encode, numbered, remux
from stand_ins import Faithful
from support import SAMPLES, SHARED

from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.timing import Timeline
from vidcheck.commands.fix.losses import lost_frames
from vidcheck.errors import BadFileError
from vidcheck.media.complaints import HARMLESS
from vidcheck.media.opening import ffmpeg_errors
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.media.steadiness import note_unsteady_picture
from vidcheck.results.settings import Settings

FRAMES = 12
X265_WITH_CHECKSUMS = {"x265-params": "hash=1:log-level=none:pools=none:frame-threads=1"}
KINDS = [
    ("libx264", "mp4", "yuv420p", {}),
    ("libx264", "ts", "yuv420p", {}),
    ("libx264", "flv", "yuv420p", {}),
    ("libx265", "mkv", "yuv420p", X265_WITH_CHECKSUMS),
    ("libvpx", "ogg", "yuv420p", {}),
    ("libvpx-vp9", "webm", "yuv420p", {"cpu-used": "8"}),
    ("mpeg1video", "mpg", "yuv420p", {}),
    ("mpeg2video", "ts", "yuv420p", {"bf": "2"}),
    ("mpeg4", "avi", "yuv420p", {"bf": "2"}),
    ("msmpeg4", "avi", "yuv420p", {}),
    ("wmv2", "asf", "yuv420p", {}),
    ("flv", "flv", "yuv420p", {}),
    ("mjpeg", "avi", "yuvj420p", {}),
    ("ffv1", "mkv", "yuv420p", {"level": "3"}),
    ("prores", "mov", "yuv422p10le", {}),
    ("png", "mov", "rgb24", {}),
]


def write(path, codec, pixel_format="yuv420p", options=None):
    with av.open(str(path), "w", options={"fflags": "+bitexact"}) as output:
        stream = output.add_stream(codec, 25, options={"g": "6", "threads": "1", **(options or {})})
        stream.width, stream.height, stream.pix_fmt = 160, 128, pixel_format
        for picture in numbered(FRAMES, 160, 128):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        output.mux(stream.encode())
    return path


def plain_decode(path):
    """Returns the pictures and FFmpeg's complaints, with no code of vidcheck's to judge them."""
    pictures, raised = [], []
    with ffmpeg_errors() as log, av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        for packet in container.demux(video=0):
            try:
                pictures += [frame.to_ndarray(format="rgb24").tobytes() for frame in packet.decode()]
            except av.FFmpegError as error:
                raised.append(error.strerror)
    return pictures, [*raised, *(line for _, _, line in log)]


def decoded(path):
    video = Video(str(path), scan_video(str(path), lambda *_: None), lambda *_: None)
    return video, video.decode().to_the_end()


def traits(path):
    video, reference = decoded(path)
    note_unsteady_picture(video, reference)
    return find_traits(Timeline(video.scan), reference, Settings())


def errors(path):
    try:
        return [finding.code for finding in traits(path) if finding.severity == "error"]
    except BadFileError as error:
        return [error.code]


def with_packets(source, path, change):
    """Copies a video. `change` takes a packet's number and bytes, and gives the packets in its place."""
    with av.open(str(source)) as given, av.open(str(path), "w") as output:
        stream = output.add_stream_from_template(given.streams.video[0], opaque=True)
        for number, old in enumerate(packet for packet in given.demux(video=0) if packet.size):
            for later, data in enumerate(change(number, bytes(old))):
                new = av.Packet(data)
                new.pts, new.dts, new.time_base = old.pts + later, old.dts + later, old.time_base
                new.stream, new.is_keyframe = stream, old.is_keyframe and not later
                new.duration = old.duration
                output.mux(new)
    return path


def nal_unit(data):
    return len(data).to_bytes(4) + data


@pytest.mark.parametrize(("codec", "ending", "pixel_format", "options"), KINDS)
def test_no_video_passes_whose_pictures_changed_while_ffmpeg_complains(
    tmp_path, codec, ending, pixel_format, options
):
    whole = write(tmp_path / f"whole.{ending}", codec, pixel_format, options)
    assert errors(whole) == []
    right_pictures, _ = plain_decode(whole)
    path, chance, spoiled = tmp_path / f"damaged.{ending}", random.Random(codec + ending), 0
    for length in (1, 8, 64, 400) * 3:
        data = bytearray(whole.read_bytes())
        start = chance.randrange(len(data) // 4, len(data) * 3 // 4)
        data[start : start + length] = chance.randbytes(length)
        path.write_bytes(data)
        pictures, complaints = plain_decode(path)
        if complaints and pictures != right_pictures:
            spoiled += 1
            assert errors(path), (start, length, complaints)
    assert spoiled


@pytest.mark.parametrize(
    ("codec", "pixel_format", "options"), [("libx265", "yuv420p", X265_WITH_CHECKSUMS), ("png", "rgb24", {})]
)
def test_a_checksum_is_verified(tmp_path, codec, pixel_format, options):
    def spoil_checksum(number, data):
        place = len(data) - (3 if codec == "libx265" else 13)  # in the last plane's MD5, or IDAT's CRC
        return [data[:place] + bytes([data[place] ^ 0x10]) + data[place + 1 :] if number == 3 else data]

    whole = write(tmp_path / "whole.mov", codec, pixel_format, options)
    path = with_packets(whole, tmp_path / "a.mov", spoil_checksum)
    assert (plain_decode(path)[1], errors(path)) == ([], ["corrupt-frames"])


def test_a_frame_that_is_lost_against_the_index_is_damage_and_is_named(tmp_path):
    path = write(tmp_path / "a.avi", "mjpeg", "yuvj420p")
    with av.open(str(path)) as container:
        header = [packet.pos for packet in container.demux(video=0)][5] - 8
    data = path.read_bytes()
    path.write_bytes(data[:header] + bytes(8) + data[header + 8 :])
    video, reference = decoded(path)
    assert (plain_decode(path)[1], errors(path)) == ([], ["corrupt-frames"])
    assert lost_frames(Timeline(video.scan), reference) == ((5, 5),)


def test_an_error_that_stops_the_demuxer_is_damage(tmp_path):
    path = write(tmp_path / "a.y4m", "rawvideo")
    assert errors(path) == []
    before, _, after = path.read_bytes().rpartition(b"FRAME\n")
    path.write_bytes(before + b"FLAME\n" + after)
    assert errors(path) == ["corrupt-frames"]


@pytest.mark.parametrize("size", [16, 700])
def test_a_packet_that_holds_only_metadata_is_no_damage(tmp_path, size):
    message = nal_unit(b"\x06\x05" + b"\xff" * (size // 255) + bytes([size % 255]) + b"a" * size + b"\x80")
    whole = encode(tmp_path / "whole.mp4", numbered(FRAMES), x264="bframes=0")
    path = with_packets(whole, tmp_path / "a.mp4", lambda n, data: [data, message] if n == 4 else [data])
    assert plain_decode(path)[0] == plain_decode(whole)[0]
    assert errors(path) == []
    assert "pictureless-packets" in [finding.code for finding in traits(path)]


def test_a_picture_that_damage_turned_into_metadata_is_damage(tmp_path):
    whole = encode(tmp_path / "whole.mp4", numbered(FRAMES), x264="bframes=0")
    path = with_packets(
        whole,
        tmp_path / "a.mp4",
        lambda n, data: [data[:4] + b"\x06" + data[5:] if n == FRAMES - 1 else data],
    )
    assert errors(path) == ["corrupt-frames"]


def with_sei(folder, payload):
    whole = encode(folder / "whole.mp4", numbered(FRAMES))
    return whole, with_packets(whole, folder / "a.mp4", lambda _, data: [nal_unit(b"\x06" + payload) + data])


def with_empty_app_segment(folder):
    whole = write(folder / "whole.mov", "mjpeg", "yuvj420p")
    return whole, with_packets(
        whole, folder / "a.mov", lambda _, data: [data[:2] + b"\xff\xe0\0\0" + data[2:]]
    )


def with_unknown_metadata(folder):
    whole = write(folder / "whole.mp4", "libsvtav1", options={"preset": "12", "svtav1-params": "lp=1"})
    metadata = b"\x2a\x03\x40\x01\x80"
    return whole, with_packets(whole, folder / "a.mp4", lambda n, data: [metadata + data if n else data])


def with_short_header(folder):
    whole, copy = write(folder / "whole.h264", "libx264"), folder / "a.h264"
    copy.write_bytes(re.sub(b"(?s).(\0\0\0\1\x68)", rb"\1", whole.read_bytes()))  # the byte before each PPS
    return whole, copy


def cut_at_a_refresh(folder):
    whole = encode(folder / "whole.mp4", numbered(), x264="intra-refresh=1:keyint=18:bframes=3:b-adapt=0")
    packets = decoded(whole)[0].scan.packets
    start = [number for number, packet in enumerate(packets) if packet.is_keyframe][1]
    return whole, remux(whole, folder / "a.mp4", keep=lambda number: number >= start)


# For each harmless message, what makes a whole video and a copy that draws it.
EVIDENCE = {
    "mmco: unref short failure": cut_at_a_refresh,
    "number of reference frames": cut_at_a_refresh,
    "Overread VUI": with_short_header,
    "SEI type": lambda folder: with_sei(folder, b"\x05\x40short\x80"),
    "referenced in buffering period": lambda folder: with_sei(folder, b"\x00\x01\x24\x80"),
    "unable to decode APP fields": with_empty_app_segment,
    "Unknown Metadata OBU type": with_unknown_metadata,
    "app: invalid len": with_empty_app_segment,
}


@pytest.mark.parametrize("message", HARMLESS)
def test_each_harmless_message_leaves_the_pictures_whole(tmp_path, message):
    whole, copy = EVIDENCE[message](tmp_path)
    pictures, complaints = plain_decode(copy)
    assert any(message in line for line in complaints), complaints
    assert pictures
    assert pictures == plain_decode(whole)[0][-len(pictures) :]
    assert errors(copy) == []


def test_damaged_sound_is_not_the_pictures_damage(tmp_path):
    whole, path = encode(tmp_path / "whole.mp4", numbered(FRAMES)), tmp_path / "a.mkv"
    with av.open(str(whole)) as given, av.open(str(path), "w") as output:
        video, sound = (
            output.add_stream_from_template(given.streams.video[0]),
            output.add_stream("mp2", 48000),
        )
        noise = av.Packet(random.Random(0).randbytes(400))
        noise.stream, noise.pts, noise.dts = sound, 0, 0
        output.mux(noise)
        for packet in given.demux(video=0):
            if packet.size:
                packet.stream = video
                output.mux(packet)
    assert plain_decode(path)[1]
    assert errors(path) == []


@pytest.mark.shared
def test_a_vp8_keyframe_that_only_libvpx_refuses_is_damage():
    path = SHARED / "cases/damage/vp8_unsteady.webm"
    assert (plain_decode(path)[1], list(decoded(path)[1].damage)) == ([], [0])


class OnTwoThreads(Faithful):
    def __init__(self, path):
        super().__init__(path)
        with av.open(path) as container:
            container.streams.video[0].thread_count = 2
            self.frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.mark.shared
def test_a_video_that_decodes_differently_twice_is_damaged_and_gets_no_fix(monkeypatch):
    monkeypatch.setattr("vidcheck.media.reference._STRICTER_DECODERS", {})
    record, _ = check_in_process(SHARED / "cases/damage/vp8_unsteady.webm", OnTwoThreads)
    (damage,) = [finding for finding in record.findings if finding.code == "corrupt-frames"]
    assert "differs from one decode to the next" in damage.message
    assert record.fix is None


def test_a_lost_packet_of_a_transport_stream_is_damage_and_a_join_is_not(tmp_path):
    whole = (SAMPLES / "h264_transport_stream.ts").read_bytes()
    packets = [whole[start : start + 188] for start in range(0, len(whole), 188)]
    of_video = [place for place, packet in enumerate(packets) if (packet[1] & 0x1F, packet[2]) == (1, 0)]

    def damage_in(content):
        (tmp_path / "a.ts").write_bytes(content)
        return scan_video(str(tmp_path / "a.ts"), lambda *_: None).demuxer_damage

    assert (damage_in(whole), damage_in(whole + whole)) == (None, None)
    for place in of_video[2:12:3]:
        assert damage_in(b"".join([*packets[:place], *packets[place + 1 :]]))
