"""Learn how a loader converts to RGB, and measure its pictures against the reference converted that way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import VideoFrame

from vidcheck.compare import pixels
from vidcheck.compare.verdicts import ROUNDING_LEVELS, UPSAMPLING_MARGIN, Difference
from vidcheck.media.conversion import UPSAMPLINGS, Conversion, Picture, convert
from vidcheck.media.scan import Scan
from vidcheck.media.tags import AS_STORED, Orientation, read_tags

Shape = tuple[int, int]

_ORDINARY_TAGS = (0, 1, 2, 3)  # BT.709, or not stated
_TONE_MAPPED_ERROR = 2.0  # mean squared; a smaller one is rounding or chroma


class AppearanceWarning(NamedTuple):
    """A way in which right frames look different."""

    code: str
    message: str
    cause: str | None = None


@dataclass
class Rendering:
    picture: Picture

    @cached_property
    def checksum(self) -> int:
        return pixels.checksum(self.picture)

    @cached_property
    def signature(self) -> pixels.Grid:
        return pixels.signature(self.picture)


class ReferenceFrame:
    """One decoded frame. Loaders that convert alike share its renderings."""

    def __init__(self, frame: VideoFrame, orientation: Orientation) -> None:
        self._frame = frame
        self._renderings: dict[tuple[Conversion, Shape], Rendering] = {}
        self.tags = read_tags(frame, orientation)
        self.layout = (frame.height, frame.width, frame.format.name)

    def natural_shape(self, orientation: Orientation) -> Shape:
        height, width = self.layout[:2]
        return (width, height) if orientation.quarter_turns % 2 else (height, width)

    def render(self, conversion: Conversion, shape: Shape) -> Rendering:
        if (conversion, shape) not in self._renderings:
            self._renderings[conversion, shape] = Rendering(self.convert(conversion, shape))
        return self._renderings[conversion, shape]

    def convert(self, conversion: Conversion, shape: Shape) -> Picture:
        """As `render`, but not kept."""
        return convert(self._frame, self.tags, conversion, shape)

    def upsampling_gap(self, conversion: Conversion, shape: Shape) -> pixels.Grid:
        """For each block, how far apart two correct upsamplings are."""
        coarse = self.render(conversion._replace(upsampling="nearest"), shape)
        smooth = self.render(conversion._replace(upsampling="accurate-bilinear"), shape)
        return pixels.spread_to_neighbours(pixels.block_errors(coarse.picture, smooth.picture))


@dataclass
class _Witness:
    """The latest picture that matched. A new conversion must explain it too."""

    frame: ReferenceFrame
    picture: Picture
    difference: Difference | None


class Fitter:
    """The conversion changes only for one that fits far better, so a wrong frame cannot mislead it."""

    def __init__(
        self, scan: Scan, conversion: Conversion, expects_exact: bool, beat: Callable[[], None]
    ) -> None:
        self._scan = scan
        self._expects_exact = expects_exact
        self._beat = beat
        self._witness: _Witness | None = None
        self._misses = 0
        self._last_matched = True
        self._frames_seen = 0
        self._looks: dict[str, AppearanceWarning] = {}
        self.conversion = self._usual = conversion
        self.shape: Shape | None = None

    def follow(
        self, frame: ReferenceFrame, picture: Picture, checksum: int
    ) -> tuple[Rendering, Difference | None]:
        """Measure the next picture of the in-order read, fitting on the way."""
        is_first, self.shape = self.shape is None, _shape(picture)
        if is_first and frame.tags.orientation != AS_STORED:
            self.conversion = min(
                self._orientations(frame, picture), key=lambda way: _error(frame, way, picture)
            )
        rendering, difference = self.measure(frame, picture, checksum)
        if difference is not None and self._is_worth_refitting(difference):
            self.conversion = self._refit(frame, picture, difference.mean_squared_error)
            rendering, difference = self.measure(frame, picture, checksum)
        self._last_matched = difference is None or difference.is_small
        self._frames_seen += 1
        if self._last_matched:
            kept = rendering.picture if difference is None else picture.copy()
            self._witness = _Witness(frame, kept, difference)
            if _is_power_of_two(self._frames_seen) or self._frames_seen % 256 == 0:
                self._note_looks(frame, rendering.picture)
        return rendering, difference

    def render(self, frame: ReferenceFrame) -> Rendering:
        """The picture that the loader should give, where it gave none."""
        return frame.render(self.conversion, self.shape or frame.natural_shape(self.conversion.orientation))

    def measure(
        self, frame: ReferenceFrame, picture: Picture, checksum: int
    ) -> tuple[Rendering, Difference | None]:
        rendering = frame.render(self.conversion, _shape(picture))
        if rendering.checksum == checksum:
            return rendering, None
        mean_squared_error, max_error = pixels.errors(rendering.picture, picture)
        if max_error <= ROUNDING_LEVELS:
            return rendering, Difference(mean_squared_error, max_error)
        gap = frame.upsampling_gap(self.conversion, _shape(picture))
        is_proven = self._is_proven(frame, float(gap.max()))
        blocks = pixels.block_errors(rendering.picture, picture)
        excess = blocks if is_proven else blocks - UPSAMPLING_MARGIN * gap
        worst, common = float(excess.max()), float(np.quantile(blocks, 0.75))
        return rendering, Difference(
            mean_squared_error, max_error, worst, common, is_proven, pixels.signature(picture)
        )

    def looks(self) -> list[AppearanceWarning]:
        if self._witness is not None:
            self._note_looks(self._witness.frame, self._witness.picture)
        return list(self._looks.values())

    def _is_proven(self, frame: ReferenceFrame, gap_levels: float) -> bool:
        """Whether the conversion has matched on a frame whose chroma was about as hard as this one's."""
        witness = self._witness
        if witness is None or witness.frame.layout != frame.layout:
            return False
        if witness.difference is not None and witness.difference.max_error > ROUNDING_LEVELS:
            return False
        return (
            2 * float(witness.frame.upsampling_gap(self.conversion, _shape(witness.picture)).max())
            >= gap_levels
        )

    def _is_worth_refitting(self, difference: Difference) -> bool:
        if difference.max_error <= ROUNDING_LEVELS and not self._expects_exact:
            return False
        self._misses += 1
        return _is_power_of_two(self._misses) or (self._last_matched and not difference.is_small)

    def _refit(self, frame: ReferenceFrame, picture: Picture, error: float) -> Conversion:
        best = self.conversion
        tried = {best}
        while error:
            improved = best
            for candidate in self._neighbours(best, frame, picture, error):
                if candidate in tried:
                    continue
                tried.add(candidate)
                self._beat()
                candidate_error = _error(frame, candidate, picture)
                # A change of colour is reported, so it needs more evidence than a change of upsampling.
                same_colours = candidate._replace(upsampling=best.upsampling) == best
                gains = candidate_error < error * (0.8 if same_colours else 0.5) or not candidate_error
                if gains and self._explains_witness(candidate):
                    improved, error = candidate, candidate_error
                    break
            if improved == best:
                break
            best = improved
        return best

    def _neighbours(
        self, base: Conversion, frame: ReferenceFrame, picture: Picture, error: float
    ) -> Iterator[Conversion]:
        """The conversions that differ from this one in one respect, the likeliest first."""
        tags = frame.tags
        # Each tone-mapped conversion takes seconds to set up, so it is tried late and never varied.
        if not base.tone_mapped:
            yield from (base._replace(upsampling=name) for name in UPSAMPLINGS)
            for matrix in (tags.matrix, "bt601", "bt709", "bt2020"):
                yield base._replace(matrix=None if matrix == tags.matrix else matrix)
            yield base._replace(full_range=not tags.full_range if base.full_range is None else None)
        yield base._replace(red_blue_swapped=not base.red_blue_swapped)
        if tags.orientation != AS_STORED:
            yield from (
                base._replace(orientation=way.orientation) for way in self._orientations(frame, picture)
            )
        is_tagged = tags.transfer not in _ORDINARY_TAGS or tags.primaries not in _ORDINARY_TAGS
        if is_tagged and (base.tone_mapped or error > _TONE_MAPPED_ERROR):
            yield self._usual._replace(orientation=base.orientation, tone_mapped=not base.tone_mapped)

    def _orientations(self, frame: ReferenceFrame, picture: Picture) -> list[Conversion]:
        tagged = frame.tags.orientation
        every = [Orientation(turns, mirrored) for turns in range(4) for mirrored in {False, tagged.mirrored}]
        every = list(dict.fromkeys([tagged, AS_STORED, *every]))
        fitting = [way for way in every if frame.natural_shape(way) == _shape(picture)]
        return [self.conversion._replace(orientation=way) for way in fitting or every]

    def _explains_witness(self, candidate: Conversion) -> bool:
        witness = self._witness
        if witness is None:
            return True
        allowed = 2 * witness.difference.mean_squared_error + 0.5 if witness.difference else 0
        return _error(witness.frame, candidate, witness.picture) <= allowed

    def _note_looks(self, frame: ReferenceFrame, picture: Picture) -> None:
        """Name each way in which the conversion departs from the file's tags, once it shows in a picture."""
        fitted, tags, shape = self.conversion, frame.tags, _shape(picture)
        stated_range, taken_range = ("full", "limited") if tags.full_range else ("limited", "full")
        departures = {
            "wrong-matrix": (
                fitted._replace(matrix=None) if fitted.matrix not in (None, tags.matrix) else fitted,
                f"it converts with {fitted.matrix} and the file is {tags.matrix}",
            ),
            "wrong-range": (
                fitted._replace(full_range=None),
                f"it takes {stated_range} range for {taken_range}",
            ),
            "tone-mapped": (fitted._replace(tone_mapped=False), "it maps the colours to BT.709"),
            "channels-swapped": (fitted._replace(red_blue_swapped=False), "it gives BGR, not RGB"),
        }
        for code, (faithful, text) in departures.items():
            if faithful != fitted and code not in self._looks:
                error, max_error = pixels.errors(
                    frame.convert(faithful, shape), frame.render(fitted, shape).picture
                )
                if max_error > 2 * ROUNDING_LEVELS:
                    message = f"the frames are right, but {text} ({pixels.psnr_db(error):.1f} dB apart)"
                    self._looks[code] = AppearanceWarning(code, message, "hdr" if tags.is_hdr else None)
        if fitted.orientation != tags.orientation:
            message = f"it gives the frames {fitted.orientation}, and a player shows them {tags.orientation}"
            self._looks["rotation-ignored"] = AppearanceWarning("rotation-ignored", message, "rotation")
        if shape != frame.natural_shape(fitted.orientation) and len(self._scan.sizes) == 1:
            message = f"it gives {shape[1]}x{shape[0]} and the video is {frame.layout[1]}x{frame.layout[0]}"
            self._looks["resized"] = AppearanceWarning("resized", message)


def _error(frame: ReferenceFrame, conversion: Conversion, picture: Picture) -> float:
    try:
        return pixels.errors(frame.convert(conversion, _shape(picture)), picture)[0]
    except av.FFmpegError:  # swscale cannot do every conversion for every format
        return float("inf")


def _shape(picture: Picture) -> Shape:
    return picture.shape[0], picture.shape[1]


def _is_power_of_two(number: int) -> bool:
    return number & (number - 1) == 0
