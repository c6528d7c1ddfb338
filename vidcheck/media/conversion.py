"""Turn a decoded frame into RGB in any of the ways that loaders do."""

import functools
from typing import NamedTuple, cast

import av.filter
import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

from vidcheck.media.tags import AS_STORED, Orientation, PictureTags

Picture = NDArray[np.uint8]  # height, width, RGB

_UNSPECIFIED = 2


class _Scaler(NamedTuple):
    options: str
    writes_bgr: bool = False  # swscale rounds differently when it does


# The names are stored in records and baselines.
UPSAMPLINGS = {
    "fast-bilinear": _Scaler("flags=bilinear:in_chroma_loc=center"),  # decord; DALI 1.35 on the CPU
    "accurate-bilinear": _Scaler("flags=bilinear+full_chroma_int+accurate_rnd:in_chroma_loc=center"),  # DALI
    "fast-bicubic": _Scaler("flags=bicubic:in_chroma_loc=center"),  # torchcodec
    "sited-bilinear": _Scaler("flags=bilinear:interl=-1"),  # PyAV
    "sited-bicubic": _Scaler("flags=bicubic:interl=-1", writes_bgr=True),  # OpenCV
    "nearest": _Scaler("flags=neighbor:interl=-1"),
}


class Conversion(NamedTuple):
    """None follows the file's tag."""

    upsampling: str = "fast-bilinear"
    matrix: str | None = None
    full_range: bool | None = None
    tone_mapped: bool = False
    orientation: Orientation = AS_STORED
    red_blue_swapped: bool = False

    def describe(self, tags: PictureTags) -> str:
        full_range = tags.full_range if self.full_range is None else self.full_range
        parts = [self.matrix or tags.matrix, "full range" if full_range else "limited range"]
        parts.append(f"{self.upsampling} chroma upsampling")
        parts += ["tone-mapped"] * self.tone_mapped + ["BGR"] * self.red_blue_swapped
        parts += [str(self.orientation)] * (self.orientation != AS_STORED)
        return ", ".join(parts)


def convert(
    frame: VideoFrame, tags: PictureTags, conversion: Conversion, shape: tuple[int, int] | None = None
) -> Picture:
    """`shape` is the height and width wanted after any turn; by default the frame is not scaled."""
    turns, mirrored = conversion.orientation
    height, width = (frame.height, frame.width) if shape is None else shape[:: -1 if turns % 2 else 1]
    scaler = UPSAMPLINGS[conversion.upsampling]
    options = f"{width}:{height}:{scaler.options}"
    if not frame.format.is_rgb and not frame.format.has_palette:
        full_range = tags.full_range if conversion.full_range is None else conversion.full_range
        options += (
            f":in_color_matrix={conversion.matrix or tags.matrix}:in_range={'pc' if full_range else 'tv'}"
        )
    if conversion.tone_mapped:
        options += ":out_transfer=bt709:out_primaries=bt709"
    # swscale refuses tags that it does not know, even where it would not use them.
    frame.color_trc = tags.transfer if conversion.tone_mapped else _UNSPECIFIED
    frame.color_primaries = tags.primaries if conversion.tone_mapped else _UNSPECIFIED
    cached_graph = _tone_mapping_graph if conversion.tone_mapped else _plain_graph
    graph = cached_graph(frame.width, frame.height, frame.format.name, options, scaler.writes_bgr)
    graph.push(frame)
    picture = cast(Picture, cast(VideoFrame, graph.pull()).to_ndarray())
    if scaler.writes_bgr != conversion.red_blue_swapped:
        picture = np.stack([picture[..., channel] for channel in (2, 1, 0)], axis=-1)
    if mirrored:
        picture = picture[:, ::-1]
    return np.ascontiguousarray(np.rot90(picture, turns) if turns else picture)


def _graph(width: int, height: int, pixel_format: str, scale_options: str, bgr: bool) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add(
            "buffer", f"video_size={width}x{height}:pix_fmt={pixel_format}:time_base=1/1:pixel_aspect=1/1"
        ),
        graph.add("scale", scale_options),
        graph.add("format", "bgr24" if bgr else "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph


_plain_graph = functools.lru_cache(maxsize=12)(_graph)
# Apart, so that trying the cheap ones never pushes out one that took seconds to build.
_tone_mapping_graph = functools.lru_cache(maxsize=4)(_graph)
