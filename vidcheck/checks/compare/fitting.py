"""Which known conversion explains a picture?"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import VideoFrame

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.tolerances import Band
from vidcheck.media.conversion import (
    DALI_UPSAMPLING,
    UPSAMPLINGS,
    Conversion,
    Picture,
    chroma_extremes,
    convert,
    has_subsampled_chroma,
)
from vidcheck.media.reference import Video
from vidcheck.media.resizing import RESIZERS
from vidcheck.media.tags import AS_STORED, Orientation, is_grey, read_tags

_COUNTED_ROWS = 256  # of a large picture, whose colours would take long to count


class Explanation(NamedTuple):
    conversion: Conversion
    band: Band


class ReferenceFrame:
    """One decoded frame. Loaders that convert alike share its rendering."""

    def __init__(self, frame: VideoFrame, orientation: Orientation) -> None:
        self.decoded, self.tags = frame, read_tags(frame, orientation)
        self._renderings: dict[Conversion, tuple[Picture, int]] = {}

    def render(self, conversion: Conversion) -> tuple[Picture, int]:
        """Return the converted picture and its checksum, and keep both for the next caller."""
        if conversion not in self._renderings:
            picture = self.convert(conversion)
            self._renderings[conversion] = picture, pixels.checksum(picture)
        return self._renderings[conversion]

    def convert(self, conversion: Conversion) -> Picture:
        return convert(self.decoded, self.tags, conversion)

    def rendered_like(self, picture: Picture, conversion: Conversion) -> Picture:
        """Return the converted frame at a picture's size, right or not, to lay the two side by side."""
        expected = self.render(conversion)[0]
        if expected.shape == picture.shape:
            return expected
        return self.convert(conversion._replace(size=(picture.shape[0], picture.shape[1])))

    def natural_size(self, orientation: Orientation) -> tuple[int, int]:
        height, width = self.decoded.height, self.decoded.width
        return (width, height) if orientation.quarter_turns % 2 else (height, width)

    @cached_property
    def has_colour_detail(self) -> bool:
        """Whether it has the coloured detail without which any conversion would explain it."""
        coarse = self.convert(Conversion("nearest"))
        if not has_subsampled_chroma(self.decoded):
            step = max(1, len(coarse) // _COUNTED_ROWS)
            needed = tolerances.DETAIL_GREYS if is_grey(self.decoded) else tolerances.DETAIL_COLOURS
            return pixels.count_colours(coarse[::step, ::step]) >= needed
        smooth = self.convert(Conversion("accurate-bilinear"))
        return pixels.errors(coarse, smooth)[1] > tolerances.COLOUR_DETAIL_LEVELS

    def explains(self, picture: Picture, explanation: Explanation, codec_levels: int = 0) -> bool:
        """Return whether every value of the picture lies within the explanation's band."""
        conversion, band = explanation
        band = band.widened(codec_levels + _resize_levels(conversion))
        lowest = highest = self.render(conversion)[0]
        if lowest.shape != picture.shape:
            return False
        is_old_upsampling = conversion.upsampling == tolerances.OLD_UPSAMPLING and not conversion.size
        loose_rows = max(band.loose_last_rows, 1 if is_old_upsampling else 0)
        if self._may_move_chroma(band):
            extremes = chroma_extremes(self.decoded, tolerances.CHROMA_REACH_PIXELS)
            bounds = [lowest, *(convert(frame, self.tags, conversion) for frame in extremes)]
            lowest, highest = np.minimum.reduce(bounds), np.maximum.reduce(bounds)
        elif loose_rows and has_subsampled_chroma(self.decoded):
            loose = tolerances.ANY_UPSAMPLING.widened(
                tolerances.PADDING_LEVELS if band.loose_last_rows else 0
            )
            if not self.explains(picture, Explanation(conversion, loose), codec_levels):
                return False
            turns_back = -conversion.orientation.quarter_turns
            picture, lowest, highest = (
                np.rot90(p, turns_back)[:-loose_rows] for p in (picture, lowest, highest)
            )
        kept = np.s_[:, :-1] if band.skips_last_column else np.s_[:]
        return pixels.is_between(picture[kept], lowest[kept], highest[kept], band.below, band.above)

    def _may_move_chroma(self, band: Band) -> bool:
        """Return whether the band leaves the upsampling open, and the frame has chroma to upsample."""
        if not band.any_upsampling or is_grey(self.decoded):
            return False
        return band.thins_chroma or has_subsampled_chroma(self.decoded)


def reference_frames(video: Video) -> Iterator[ReferenceFrame]:
    """Decode a video anew, and yield its frames."""
    return (ReferenceFrame(frame, video.scan.tags.orientation) for frame in video.decode().frames)


def fit(
    frame: ReferenceFrame, picture: Picture, start: Conversion, bands: Sequence[Band], codec_levels: int = 0
) -> tuple[Conversion, Band | None]:
    """Return the nearest conversion, and the first band in which it explains the picture, if any does."""
    best, error = _find_nearest(frame, picture, start)
    if math.isinf(error):
        return best, None
    mean_error = float(picture.mean() - frame.render(best)[0].mean())
    levels = codec_levels
    if len(bands) > 1:
        # The room for a resize is kept for later pictures, and must not pass a noisy loader off as exact.
        levels -= _resize_levels(best)
    for band in bands:
        # The first is known to be the loader's, whatever this picture's mean.
        is_possible = band is bands[0] or _is_plausible(band, best, mean_error)
        if is_possible and frame.explains(picture, Explanation(best, band), levels):
            return best, band
    return best, None


def _find_nearest(frame: ReferenceFrame, picture: Picture, start: Conversion) -> tuple[Conversion, float]:
    """Return the conversion that comes nearest to the picture, and its mean squared error."""
    best = match_size(frame, picture, start)
    error, tried = _measure_error(frame, picture, best), {best}
    # Colour and geometry hardly affect each other's best, so each is searched in turn, and then once more.
    for vary in (_vary_orientation, _vary_sampling, _vary_colours, _vary_tone_mapping) * 2:
        for candidate in (match_size(frame, picture, way) for way in vary(frame, best)):
            if error and candidate not in tried:
                tried.add(candidate)
                candidate_error = _measure_error(frame, picture, candidate)
                # A change of colour or orientation is reported, so it needs more evidence.
                if candidate_error < error * (1 if vary is _vary_sampling else tolerances.CLEARLY_BETTER):
                    best, error = candidate, candidate_error
    return best, error


def _is_plausible(band: Band, conversion: Conversion, mean_error: float) -> bool:
    is_kernel = band in (tolerances.GPU_KERNEL, tolerances.OLD_GPU_KERNEL)
    if is_kernel and conversion.upsampling != DALI_UPSAMPLING:
        return False
    if band == tolerances.CROPPED_LATE:
        return conversion.upsampling == tolerances.CROPPED_LATE_UPSAMPLING and not conversion.size
    return band.mean_error[0] <= mean_error <= band.mean_error[1]


def _resize_levels(conversion: Conversion) -> int:
    return tolerances.RESIZE_LEVELS if conversion.resizer and "nearest" not in conversion.resizer else 0


def match_size(frame: ReferenceFrame, picture: Picture, conversion: Conversion) -> Conversion:
    """Return the conversion with the picture's size, or without a resize if the frame has that size."""
    size = picture.shape[0], picture.shape[1]
    if size == frame.natural_size(conversion.orientation):
        return conversion._replace(size=None, resizer=None)
    return conversion._replace(size=size)


def _vary_orientation(frame: ReferenceFrame, base: Conversion) -> Iterator[Conversion]:
    if (tagged := frame.tags.orientation) != AS_STORED:
        every = itertools.product(range(4), {False, tagged.mirrored})
        yield from (
            base._replace(orientation=way) for way in (tagged, *itertools.starmap(Orientation, every))
        )


def _vary_sampling(frame: ReferenceFrame, base: Conversion) -> Iterator[Conversion]:
    """Yield each upsampling and resizer to try.

    A tone-mapped conversion takes seconds to set up, so of those only OpenCV's are tried.
    """
    upsamplings = [
        name
        for name in UPSAMPLINGS
        if not base.tone_mapped or name.endswith(("sited-bicubic", "centred-bicubic"))
    ]
    for resizer, upsampling in itertools.product([None, *RESIZERS] if base.size else [None], upsamplings):
        is_likely = upsampling in (base.upsampling, "fast-bilinear", DALI_UPSAMPLING)
        if is_likely or resizer in (None, base.resizer):
            yield base._replace(upsampling=upsampling, resizer=resizer)


def _vary_colours(frame: ReferenceFrame, base: Conversion) -> Iterator[Conversion]:
    """Yield each matrix, range and order of channels to try, the plainest first.

    They vary together, since a change of one alone can make the error larger.
    """
    if not base.tone_mapped:
        matrices = [None, *(name for name in ("bt601", "bt709", "bt2020") if name != frame.tags.matrix)]
        for swapped, full_range, matrix in itertools.product(
            (False, True), (None, not frame.tags.full_range), matrices
        ):
            yield base._replace(matrix=matrix, full_range=full_range, red_blue_swapped=swapped)


def _vary_tone_mapping(frame: ReferenceFrame, base: Conversion) -> Iterator[Conversion]:
    if frame.tags.is_hdr_or_wide_gamut:
        plain = base._replace(upsampling="sited-bicubic", matrix=None, full_range=None)
        yield plain._replace(tone_mapped=not base.tone_mapped)


def _measure_error(frame: ReferenceFrame, picture: Picture, conversion: Conversion) -> float:
    try:
        return pixels.errors(frame.convert(conversion), picture)[0]
    except av.FFmpegError:  # swscale cannot do every conversion for every format
        return math.inf
