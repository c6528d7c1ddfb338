"""The encoding that brings any video to a target: upright, progressive, 8-bit BT.601 with square pixels."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from vidcheck.checks.traits.encoding import build_turning_filters, encoder_flags, range_of
from vidcheck.media.scan import Scan
from vidcheck.media.stock import Stock
from vidcheck.results.aspects import Aspect
from vidcheck.results.target import Fit, Target

_BT601_TAGS = (
    "setparams=field_mode=prog:range=tv:colorspace=smpte170m:color_primaries=unknown:color_trc=unknown"
)
_OF_THE_PICTURES = (
    *(Aspect.CODEC, Aspect.LOSSLESS, Aspect.ALPHA, Aspect.HDR, Aspect.SIDE_DATA, Aspect.INTERLACING),
    *(Aspect.SIZE, Aspect.ODD_SIZE, Aspect.SIZE_CHANGES, Aspect.ROTATION, Aspect.PIXEL_ASPECT),
    *(Aspect.PIXEL_FORMAT, Aspect.BIT_DEPTH, Aspect.CHROMA, Aspect.COLOUR_RANGE, Aspect.COLOUR_TAGS),
)


class Recipe(NamedTuple):
    """What `encode` is asked for: a target, and how to get there."""

    target: Target
    fit: Fit = "crop"
    upscales: bool = False
    keeps_sound: bool = True


class Geometry(NamedTuple):
    """How an upright picture is scaled, and then cut or padded about its middle. Widths come first."""

    scaled: tuple[int, int]
    size: tuple[int, int]
    is_enlarged: bool = False


def geometry_for(display: tuple[int, int], recipe: Recipe) -> Geometry:
    """Return what becomes of a picture that has this size in square pixels."""
    (width, height), target = display, recipe.target
    if target.size:
        factors = Fraction(target.size[0], width), Fraction(target.size[1], height)
        factor = max(factors) if recipe.fit == "crop" else min(factors)
        return Geometry((_even(width * factor), _even(height * factor)), target.size, factor > 1)
    if target.short_side:
        factor = Fraction(target.short_side, min(display))
        size = _even(width * factor), _even(height * factor)
        return Geometry(size, size, factor > 1)
    # An odd edge is cut off, which blurs nothing.
    return Geometry((max(2, width), max(2, height)), (max(2, width - width % 2), max(2, height - height % 2)))


def margin_of(longer: int, shorter: int) -> int:
    """Return how many pixels lie before a side centred in a longer one. It is even, as 4:2:0 needs."""
    return (longer - shorter) // 4 * 2


def is_deinterlaced(scan: Scan) -> bool:
    return scan.tags.interlaced and len(scan.sizes) == 1


class Conforming(NamedTuple):
    codec: str
    crf: float
    keyframe_interval: int
    geometry: Geometry

    def filters(self, stock: Stock, is_fed: bool) -> Iterator[str]:
        """Yield the filters for frames that are progressive, and tone-mapped RGB if they needed that."""
        tags, (scaled, size, _) = stock.scan.tags, self.geometry
        if is_fed:  # ffmpeg itself turns a file that has the tag
            yield from build_turning_filters(tags.orientation)
        colours = (
            f"in_color_matrix={tags.matrix}:in_range={range_of(tags)}:out_color_matrix=bt601:out_range=tv"
        )
        yield "scale={}:{}:{}:flags=bicubic+accurate_rnd".format(*scaled, colours)
        # At an odd size each chroma sample stands for less than two pixels, so the edge is cut in 4:4:4.
        is_odd = any(side % 2 for side in scaled)
        yield from ("format=yuv444p" if is_odd else "format=yuv420p", _BT601_TAGS)
        if scaled[0] > size[0] or scaled[1] > size[1]:
            yield "crop={}:{}:{}:{}:exact=1".format(*size, *map(margin_of, scaled, size))
        elif scaled != size:
            yield "pad={}:{}:{}:{}".format(*size, *map(margin_of, size, scaled))
        if is_odd:
            yield from ("scale=flags=bicubic+accurate_rnd", "format=yuv420p")
        yield "setsar=1"

    def arguments(self, stock: Stock) -> Iterator[str]:
        yield from (*encoder_flags(self.codec, self.crf, None), "-g", str(self.keyframe_interval))
        yield from (
            "-color_range",
            "tv",
            "-colorspace",
            "smpte170m",
            "-color_primaries",
            "2",
            "-color_trc",
            "2",
        )

    def changes(self, stock: Stock) -> Iterator[Aspect]:
        """Yield what this encoding may not keep."""
        return iter(_OF_THE_PICTURES)


def _even(side: Fraction) -> int:
    return max(2, 2 * math.floor(side / 2 + Fraction(1, 2)))
