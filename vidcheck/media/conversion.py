"""Turn a decoded frame into RGB in any of the ways that loaders do."""

import functools
import random
import threading
from typing import Any, NamedTuple, cast

import av.filter
import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from vidcheck.media.native.pictures import convert_yuv420
from vidcheck.media.resizing import resize
from vidcheck.media.tags import AS_STORED, Orientation, PictureTags, is_grey

Picture = NDArray[np.uint8]  # height, width, RGB

DALI_UPSAMPLING = "accurate-bilinear"  # its own on the CPU, and the nearest to both of its GPU kernels

_UNSPECIFIED = 2
_PLAIN_FORMATS = ("yuv420p", "yuvj420p")


class _Scaler(NamedTuple):
    options: str
    writes_bgr: bool = False  # swscale rounds differently when it does


_SITINGS = {"sited": "left", "centred": "center"} | {
    f"{location}-sited": location for location in ("topleft", "top", "bottomleft", "bottom")
}
# The names are stored in records and baselines.
UPSAMPLINGS = {
    "fast-bilinear": _Scaler("flags=bilinear:in_chroma_loc=center"),  # decord; DALI 1.35 on the CPU
    "accurate-bilinear": _Scaler("flags=bilinear+full_chroma_int+accurate_rnd:in_chroma_loc=center"),  # DALI
    "fast-bicubic": _Scaler("flags=bicubic:in_chroma_loc=center"),  # torchcodec
    # What decord's older swscale does outside 8-bit 4:2:0, in all but the last row.
    "older-bilinear": _Scaler("flags=bilinear:in_chroma_loc=bottom"),
    # PyAV and OpenCV follow the file's tag for where chroma sits, which not every PyAV shows.
    **{
        f"{siting}-{kind}": _Scaler(
            f"flags={kind}:interl=-1:in_chroma_loc={location}", writes_bgr=kind == "bicubic"
        )
        for siting, location in _SITINGS.items()
        for kind in ("bilinear", "bicubic")
    },
    "accurate-sited-bilinear": _Scaler("flags=bilinear+full_chroma_int+accurate_rnd:in_chroma_loc=left"),
    "accurate-bicubic": _Scaler("flags=bicubic+full_chroma_int+accurate_rnd:in_chroma_loc=center"),
    "nearest": _Scaler("flags=neighbor:interl=-1"),
    # The one flag with which swscale halves the chroma of 4:4:4 too.
    "coarse-bilinear": _Scaler("flags=fast_bilinear:interl=-1"),
}


class Conversion(NamedTuple):
    """One way to turn a frame into RGB. A field that is None follows the file's tag."""

    upsampling: str = "fast-bilinear"
    matrix: str | None = None
    full_range: bool | None = None
    tone_mapped: bool = False
    orientation: Orientation = AS_STORED
    red_blue_swapped: bool = False
    size: tuple[int, int] | None = None  # height and width after any turn, if it scales the frames
    resizer: str | None = None  # of RESIZERS; by default swscale scales as it converts

    def as_tagged(self, tags: PictureTags) -> "Conversion":
        """Return this conversion with None for each field that only repeats the tags."""
        matrix = None if self.matrix == tags.matrix else self.matrix
        return self._replace(
            matrix=matrix, full_range=None if self.full_range == tags.full_range else self.full_range
        )

    def describe(self, tags: PictureTags) -> str:
        full_range = tags.full_range if self.full_range is None else self.full_range
        parts = [self.matrix or tags.matrix, "full range" if full_range else "limited range"]
        parts.append(f"{self.upsampling} chroma upsampling")
        if self.tone_mapped:
            parts.append("tone-mapped")
        if self.red_blue_swapped:
            parts.append("BGR")
        if self.orientation != AS_STORED:
            parts.append(str(self.orientation))
        if self.size:
            parts.append(f"resized to {self.size[1]}x{self.size[0]} by {self.resizer or 'swscale'}")
        return ", ".join(parts)


def convert(frame: VideoFrame, tags: PictureTags, conversion: Conversion) -> Picture:
    if conversion.size and conversion.resizer:
        whole = convert(frame, tags, conversion._replace(size=None))
        return np.ascontiguousarray(resize(whole, conversion.resizer, conversion.size))
    picture = _convert_in_c(frame, tags, conversion)
    if picture is None:
        picture = _run_swscale(frame, tags, conversion)
    if UPSAMPLINGS[conversion.upsampling].writes_bgr != conversion.red_blue_swapped:
        picture = np.stack([picture[..., channel] for channel in (2, 1, 0)], axis=-1)
    turns, mirrored = conversion.orientation
    if mirrored:
        picture = picture[:, ::-1]
    return np.ascontiguousarray(np.rot90(picture, turns) if turns else picture)


def _convert_in_c(frame: VideoFrame, tags: PictureTags, conversion: Conversion) -> Picture | None:
    """Return what `_run_swscale` would, four times as fast, if this is DALI's conversion of a plain frame."""
    if conversion.upsampling != DALI_UPSAMPLING or conversion.size or conversion.tone_mapped:
        return None
    matrix = conversion.matrix or tags.matrix
    full_range = tags.full_range if conversion.full_range is None else conversion.full_range
    return convert_yuv420(frame, matrix, full_range) if _c_equals_swscale(matrix, full_range) else None


@functools.cache
def _c_equals_swscale(matrix: str, full_range: bool) -> bool:
    """Return whether the two give the same bytes for noise. Another release of FFmpeg may round otherwise."""
    noise = np.frombuffer(random.Random(0).randbytes(192 * 128), np.uint8).reshape(192, 128)
    frame = VideoFrame.from_ndarray(noise, format="yuv420p")
    picture = convert_yuv420(frame, matrix, full_range)
    conversion = Conversion(DALI_UPSAMPLING, matrix, full_range)
    return picture is not None and np.array_equal(picture, _run_swscale(frame, PictureTags(), conversion))


def _run_swscale(frame: VideoFrame, tags: PictureTags, conversion: Conversion) -> Picture:
    """Return the frame converted and scaled, but not yet turned, in the scaler's order of channels."""
    height, width = conversion.size or (frame.height, frame.width)
    if conversion.size and conversion.orientation.quarter_turns % 2:
        height, width = width, height
    if conversion.full_range is False:
        frame = _in_limited_format(frame)
    options = f"{width}:{height}:{_build_scale_options(frame, tags, conversion)}"
    if conversion.tone_mapped:
        frame.color_trc, frame.color_primaries = tags.transfer, tags.primaries
        cached_graph = _tone_mapping_graph
    else:
        # swscale refuses tags that it does not know, even where it would not use them.
        frame.color_trc = frame.color_primaries = _UNSPECIFIED
        cached_graph = _plain_graph
    output = _choose_output_format(frame, conversion)
    graph = cached_graph(frame.width, frame.height, frame.format.name, options, output, threading.get_ident())
    graph.push(frame)
    return cast(Picture, cast(VideoFrame, graph.pull()).to_ndarray())


def _in_limited_format(frame: VideoFrame) -> VideoFrame:
    """Return the same values in a format that swscale will take for limited range when it is told so.

    It takes JPEG's formats and grey ones for full range in any case.
    """
    if frame.format.name.startswith("yuvj"):
        return _from_planes(planes_of(frame, np.uint8), frame.format.name.replace("yuvj", "yuv"))
    if not is_grey(frame):
        return frame
    bits = min(16, frame.format.components[0].bits)
    grey = frame.reformat(format="gray" if bits == 8 else f"gray{bits}le")  # without any alpha
    luma = planes_of(grey, np.uint8 if bits == 8 else np.uint16)[0].astype(np.uint16) << (16 - bits)
    neutral = np.full_like(luma, 1 << 15)
    return _from_planes([luma, neutral, neutral], "yuv444p16le")


def _build_scale_options(frame: VideoFrame, tags: PictureTags, conversion: Conversion) -> str:
    options = UPSAMPLINGS[conversion.upsampling].options
    if not frame.format.is_rgb and not frame.format.has_palette:
        full_range = tags.full_range if conversion.full_range is None else conversion.full_range
        options += (
            f":in_color_matrix={conversion.matrix or tags.matrix}:in_range={'pc' if full_range else 'tv'}"
        )
    if conversion.tone_mapped:
        options += ":out_primaries=bt709"
        if tags.is_hdr:
            options += ":out_transfer=bt709"
    return options


def _choose_output_format(frame: VideoFrame, conversion: Conversion) -> str:
    scaler = UPSAMPLINGS[conversion.upsampling]
    is_plain = frame.format.name in _PLAIN_FORMATS and not (conversion.size or conversion.tone_mapped)
    is_even = frame.width % 2 == 0 and frame.height % 2 == 0
    if is_plain and is_even and "full_chroma_int" in scaler.options:
        return "gbrp"
    return "bgr24" if scaler.writes_bgr else "rgb24"


def has_subsampled_chroma(frame: VideoFrame) -> bool:
    side = 16
    return min(frame.format.chroma_height(side), frame.format.chroma_width(side)) < side


def chroma_extremes(frame: VideoFrame, reach_pixels: int) -> list[VideoFrame]:
    """Return copies of the frame with the least and the most chroma around each pixel.

    Any upsampling lies between them.
    """
    is_jpeg = frame.format.name.startswith("yuvj")  # whose range must not be changed on the way
    wide = frame.reformat(format="yuvj444p" if is_jpeg else "yuv444p16le", interpolation="POINT")
    luma, *chroma = planes_of(wide, np.uint8 if is_jpeg else np.uint16)

    def spread(plane: NDArray[Any], pick: np.ufunc) -> NDArray[Any]:
        for _ in range(2):  # down the rows, and then, turned, along them
            padded = np.pad(plane, ((reach_pixels, reach_pixels), (0, 0)), mode="edge")
            plane = pick.reduce(
                [padded[shift : shift + len(plane)] for shift in range(2 * reach_pixels + 1)]
            ).T
        return plane

    least, most = ([spread(plane, pick) for plane in chroma] for pick in (np.minimum, np.maximum))
    # swscale turns the brightest blue to none, so a third frame has chroma that only just saturates it.
    saturating = np.iinfo(luma.dtype).max // 4 * 3
    nearly_most = [high.clip(max=saturating).clip(min=low) for low, high in zip(least, most, strict=True)]
    return [_from_planes([luma, *planes], wide.format.name) for planes in (least, nearly_most, most)]


def planes_of(frame: VideoFrame, kind: type[np.unsignedinteger[Any]]) -> list[NDArray[Any]]:
    return [
        np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def _from_planes(planes: list[NDArray[Any]], pixel_format: str) -> VideoFrame:
    frame = VideoFrame(planes[0].shape[1], planes[0].shape[0], pixel_format)
    for target, plane in zip(planes_of(frame, planes[0].dtype.type), planes, strict=True):
        target[...] = plane
    return frame


def _build_graph(
    width: int, height: int, pixel_format: str, scale_options: str, output: str, _thread: int
) -> av.filter.Graph:
    """Build a filter graph for one thread. It holds the frame that is in it, so it cannot be shared."""
    # swscale's accurate conversion takes half the time as planes, and at an even size gives the same bytes.
    # The flag `unstable` would pack them a little faster, but it crashes now and then on small pictures.
    packing = [("scale", "flags=neighbor"), ("format", "rgb24")] if output == "gbrp" else []
    graph = av.filter.Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add(
            "buffer", f"video_size={width}x{height}:pix_fmt={pixel_format}:time_base=1/1:pixel_aspect=1/1"
        ),
        graph.add("scale", scale_options),
        graph.add("format", output),
        *(graph.add(*step) for step in packing),
        graph.add("buffersink"),
    ).configure()
    return graph


_plain_graph = functools.lru_cache(maxsize=2 * len(UPSAMPLINGS))(_build_graph)
# Apart, so that trying the cheap ones never pushes out one that took seconds to build.
_tone_mapping_graph = functools.lru_cache(maxsize=len(_SITINGS) + 2)(_build_graph)
