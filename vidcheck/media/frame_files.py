"""One PNG or JPEG frame: read it, test its structure, and decode the reference picture."""

import contextlib
import mmap
import os
import struct
import zlib

import av
from av.video.frame import VideoFrame

from vidcheck.errors import BadFileError
from vidcheck.media.opening import MAX_FRAME_PIXELS, ffmpeg_errors, find_logged, refuse_if_too_large

PNG_START = b"\x89PNG\r\n\x1a\n"
JPEG_START = b"\xff\xd8"

_DIRECT_BLOCK_BYTES = 1 << 20
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type; a palette gives RGB
_JPEG_DAMAGE = ("overread", "error count", "error dc", "bad vlc", "error y=")

ImageShape = tuple[int, int, int]  # width, height, channels


def read_past_cache(path: str) -> tuple[bytes, bool]:
    """Return a file's bytes, and whether they surely came from the storage and not the page cache."""
    with contextlib.suppress(OSError), mmap.mmap(-1, _DIRECT_BLOCK_BYTES) as aligned:
        with open(os.open(path, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
            blocks = [aligned[: file.readinto(aligned)]]
            while len(blocks[-1]) == _DIRECT_BLOCK_BYTES:
                blocks.append(aligned[: file.readinto(aligned)])
        return b"".join(blocks), True
    with open(path, "rb") as buffered:
        with contextlib.suppress(OSError):
            os.posix_fadvise(buffered.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return buffered.read(), False


def stated_shape(data: bytes) -> ImageShape:
    """Return the shape that an image's header states. Raises BadFileError if its structure is damaged."""
    if not data:
        raise BadFileError("empty-frame", "the file is empty")
    if data.startswith(PNG_START):
        return _png_shape(data)
    if data.startswith(JPEG_START):
        return _jpeg_shape(data)
    if PNG_START.startswith(data) or JPEG_START.startswith(data):
        raise _cut_short(data)
    raise BadFileError("undecodable-frame", "it is neither a PNG nor a JPEG")


def decode_frame(data: bytes, shape: ImageShape) -> VideoFrame:
    """Decode one PNG or JPEG. Raises BadFileError or OverLimitError."""
    refuse_if_too_large(*shape[:2])
    decoder = av.CodecContext.create("png" if data.startswith(PNG_START) else "mjpeg", "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count, decoder.options = 1, {"max_pixels": str(MAX_FRAME_PIXELS)}
    with ffmpeg_errors() as log:
        try:
            frames = [*decoder.decode(av.Packet(data)), *decoder.decode(None)]
        except av.FFmpegError as error:
            raise BadFileError("undecodable-frame", f"it does not decode: {error.strerror}") from None
    damage = find_logged(log, _JPEG_DAMAGE)
    if damage or not frames:
        raise BadFileError("undecodable-frame", f"it does not decode cleanly: {damage or 'no picture'}")
    return frames[0]


def _cut_short(data: bytes) -> BadFileError:
    return BadFileError("truncated-frame", f"the file is truncated after {len(data):,} bytes")


def _png_shape(data: bytes) -> ImageShape:
    position, view, name = len(PNG_START), memoryview(data), b""
    while name != b"IEND":
        end = position + 8 + int.from_bytes(view[position : position + 4])
        if end + 4 > len(data):
            raise _cut_short(data)
        name = data[position + 4 : position + 8]
        if zlib.crc32(view[position + 4 : end]) != int.from_bytes(view[end : end + 4]):
            chunk = name.decode() if name.isalpha() else "damaged"
            raise BadFileError("crc-error", f"the {chunk} chunk at byte {position:,} fails its CRC")
        position = end + 4
    if data[8:16] != b"\0\0\0\x0dIHDR":
        raise BadFileError("undecodable-frame", "the PNG has no header")
    width, height, _, colour_type = struct.unpack_from(">IIBB", data, 16)
    return width, height, _PNG_CHANNELS.get(colour_type, 0)


def _jpeg_shape(data: bytes) -> ImageShape:
    position, shape = len(JPEG_START), None
    # Decoders pass over stray bytes between segments, and so does this.
    while 0 <= (position := data.find(b"\xff", position)) <= len(data) - 10:
        marker = data[position + 1]
        if marker in (0x00, 0x01, 0xFF) or 0xD0 <= marker <= 0xD9:
            position += 1
        elif marker != 0xDA:
            if marker in _JPEG_FRAME_MARKERS:
                height, width, channels = struct.unpack_from(">HHB", data, position + 5)
                shape = width, height, channels
            position += 2 + int.from_bytes(data[position + 2 : position + 4])
        elif shape is None:
            raise BadFileError("undecodable-frame", "the JPEG has no header")
        elif data.find(b"\xff\xd9", position) >= 0:
            return shape
        else:
            break
    raise _cut_short(data)
