"""Write the sample videos and the known-good clips. Needs no ffmpeg program.

python sample_videos/make_samples.py [FOLDER]
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from vidcheck.media.images import encode_image

Picture = NDArray[np.uint8]

RATE = 24
FRAMES = 72
GOP_FRAMES = 24
WIDTH, HEIGHT = 256, 144  # NVDEC is said to need 144 rows for HEVC

_DIGITS = [
    *("111101101101111", "010110010010111", "111001111100111", "111001111001111", "101101111001001"),
    *("111100111001111", "111100111101111", "111001001001001", "111101111101111", "111101111001111"),
]
_X264 = f"keyint={GOP_FRAMES}:min-keyint={GOP_FRAMES}:scenecut=0:b-adapt=0:bframes=3"


def backdrop(width: int, height: int) -> Picture:
    """Gradients with coloured bars, whose edges tell one chroma upsampling from another."""
    rows, columns = np.mgrid[:height, :width]
    picture = np.stack(
        [40 + columns * 150 // width, 60 + rows * 120 // height, 170 - columns * 110 // width], -1
    )
    for number, colour in enumerate([(210, 40, 40), (40, 190, 60), (50, 60, 220), (220, 210, 50)]):
        picture[5:21, 7 + number * 33 : 30 + number * 33] = colour
    return picture.astype(np.uint8)


def numbered_picture(index: int, width: int = WIDTH, height: int = HEIGHT) -> Picture:
    """Shows its index in digits, and along the bottom as ten cells, lowest bit on the left."""
    picture = backdrop(width, height)
    left = index * 3 % (width - 20)
    picture[26:42, left : left + 20] = (240, 120, 20)
    for place, digit in enumerate(f"{index:03}"):
        glyph = np.array([int(dot) for dot in _DIGITS[int(digit)]]).reshape(5, 3).repeat(8, 0).repeat(8, 1)
        picture[48:88, 16 + place * 32 : 40 + place * 32][glyph == 1] = 255
    for bit in range(10):
        picture[-16:, bit * width // 10 : (bit + 1) * width // 10] = 255 * (index >> bit & 1)
    return picture


def numbered(
    frames: int = FRAMES, width: int = WIDTH, height: int = HEIGHT, *, hidden: int = 0
) -> Iterator[Picture]:
    """Counts from the first frame that will be shown, so the `hidden` ones before it end at 999."""
    return (numbered_picture((index - hidden) % 1000, width, height) for index in range(frames))


def nearly_still(frames: int = FRAMES) -> Iterator[Picture]:
    """Only a faint, small counter changes, so neighbouring frames are over 40 dB apart."""
    for index in range(frames):
        picture = backdrop(WIDTH, HEIGHT)
        picture[96:120, 96:160] += numbered_picture(index)[48:96:2, :128:2] // 255 * 24
        yield picture


def encode(
    path: Path,
    pictures: Iterable[Picture],
    codec: str = "h264",
    *,
    x264: str = "",
    stamps: Sequence[int] | None = None,
    pixel_format: str = "yuv420p",
    bt709: bool = False,
    full_range: bool = False,
    rotation: int = 0,
    crf: int = 24,
    muxer: dict[str, str] | None = None,
    tags: dict[str, str] | None = None,
) -> Path:
    """`stamps` are in frames."""
    encoders = {
        "h264": ("libx264", {"crf": str(crf), "x264-params": f"{_X264}:{x264}".rstrip(":")}),
        "vp9": ("libvpx-vp9", {"crf": str(crf + 8), "b": "0", "g": str(GOP_FRAMES), "auto-alt-ref": "0"}),
    }
    name, options = encoders.get(codec, (codec, {}))
    with av.open(str(path), "w", options={"fflags": "+bitexact", **(muxer or {})}) as output:
        output.metadata.update(tags or {})
        stream: Any = output.add_stream(name, rate=RATE, options=options)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.thread_count = pixel_format, 1
        if bt709:
            encoder.colorspace = 1
        if full_range:
            encoder.color_range = 2
        if rotation:
            stream.set_display_rotation(rotation)
        for index, picture in enumerate(pictures):
            if index == 0:
                encoder.height, encoder.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame = frame.reformat(
                format=pixel_format,
                dst_colorspace="ITU709" if bt709 else None,
                dst_color_range=2 if full_range else 0,
            )
            frame.pts, frame.time_base = index if stamps is None else stamps[index], Fraction(1, RATE)
            frame.pict_type = av.video.frame.PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


def remux(
    source: Path, path: Path, *, keep: Callable[[int], bool] = lambda number: True, shift_frames: int = 0
) -> Path:
    """Copy the packets that `keep` chooses. In MP4, frames shifted before 0 are hidden by an edit list."""
    with av.open(str(source)) as given, av.open(str(path), "w", options={"fflags": "+bitexact"}) as output:
        stream = output.add_stream_from_template(given.streams.video[0])
        shift = int(shift_frames / (RATE * given.streams.video[0].time_base))
        for number, packet in enumerate(given.demux(video=0)):
            if packet.size and keep(number):
                packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                output.mux(packet)
    return path


def write_samples(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    index_first = {"movflags": "+faststart"}
    uneven = [index + 3 * (index // 10) for index in range(FRAMES)]
    for codec in ("h264", "vp9"):
        clean = encode(folder / f"{codec}_clean.mp4", numbered(), codec, muxer=index_first)
        whole = encode(folder / "whole.mp4", numbered(hidden=10), codec)
        remux(whole, folder / f"{codec}_edit_list.mp4", shift_frames=-10)
        encode(folder / f"{codec}_variable_rate.mp4", numbered(), codec, stamps=uneven, x264="bframes=0")
        lost = folder / f"{codec}_lost_keyframe.mp4"
        whole = encode(folder / "whole.mp4", numbered(), codec, x264="bframes=0")
        remux(whole, lost, keep=lambda number: number != GOP_FRAMES)
        whole.unlink()
        (folder / f"{codec}_truncated.mp4").write_bytes(clean.read_bytes()[: clean.stat().st_size * 6 // 10])
    clean = folder / "h264_clean.mp4"
    whole = encode(folder / "whole.mp4", numbered(hidden=GOP_FRAMES))
    remux(whole, folder / "h264_no_leading_keyframe.mp4", keep=lambda number: number >= 6)
    remux(clean, folder / "h264_transport_stream.ts")
    encode(folder / "h264_nearly_still.mp4", nearly_still())
    encode(folder / "h264_open_gop.mp4", numbered(), x264="open-gop=1")
    encode(folder / "h264_bt709.mp4", numbered(), bt709=True)
    encode(folder / "h264_rotated.mp4", numbered(), rotation=90)
    encode(folder / "h264_b_frames.avi", numbered())
    whole = encode(folder / "whole.mp4", numbered(432, hidden=136), x264="keyint=500", crf=30)
    remux(whole, folder / "h264_long_preroll.mp4", shift_frames=-136)
    whole.unlink()
    spoiled = bytearray(clean.read_bytes())
    spoiled[len(spoiled) // 2 : len(spoiled) // 2 + 400] = bytes(400)
    (folder / "h264_corrupt.mp4").write_bytes(spoiled)
    (folder / "error_page.mp4").write_text("<!doctype html><title>404</title>Not found\n")


def write_known_clips(folder: Path) -> None:
    """Still at first, so that a loader's first picture shows its conversion even if it is the wrong frame.

    Then numbered, so that a loader which gives wrong frames of any video does so here.

    Tagged BT.709, so that it also shows whether the loader follows the tag. The height is no multiple of 16,
    since DALI would hand the decoder of such a clip to a later video of the same coded size, and spoil it.
    """
    folder.mkdir(exist_ok=True)
    for codec in ("h264", "vp9"):
        pictures = (numbered_picture(0 if index < 8 else index, 320, 232) for index in range(FRAMES))
        encode(folder / f"{codec}.mp4", pictures, codec, x264="qp=20:ipratio=1.4:bframes=0", bt709=True)
    (folder / "frame.png").write_bytes(encode_image(numbered_picture(0, 160, 112), "png"))


if __name__ == "__main__":
    here = Path(__file__).parent
    write_samples(Path(sys.argv[1]) if sys.argv[1:] else here)
    if not sys.argv[1:]:
        write_known_clips(here.parent / "vidcheck" / "loaders" / "known_clips")
