"""Hold every picture that a loader reads in order to one explanation."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from vidcheck.checks.compare import pixels, tolerances
from vidcheck.checks.compare.appearance import AppearanceWarning, appearance_warnings
from vidcheck.checks.compare.fitting import Explanation, ReferenceFrame, fit, match_size, reference_frames
from vidcheck.checks.compare.lookalikes import equal_frames, find_lookalikes
from vidcheck.checks.compare.naming import FramesByChecksum, FramesBySignature, WrongPicture
from vidcheck.checks.compare.tolerances import (
    ANY_UPSAMPLING,
    ANY_UPSAMPLING_ON_GPU,
    CROPPED_LATE,
    EXACT,
    NARROW_BANDS,
    ONE_LEVEL,
    OTHER_PATH,
    Band,
)
from vidcheck.loaders.facts import LoaderFacts
from vidcheck.media.conversion import Conversion, Picture
from vidcheck.media.reference import Video

# Is shown the stage, the index, the expected picture, the returned one, and whether that is right.
PictureSink = Callable[[str, int, Picture, Picture, bool], None]

_MAX_SAMPLES = 3  # of the pictures that are not explained; each costs a search
_RESIZE_DOUBT = "it resizes, and no known resize explains {}; check once more without the resize"
_FIXED_RESIZE_DOUBT = (
    "its resize does not explain {}; check once more with the loader that it decodes through"
)
_HDR_DOUBT = (
    "the video is HDR or wide-gamut, and no known tone mapping explains {}; "
    "check once more without tone mapping, or look at the pictures with `vidcheck inspect --dump`"
)


@dataclass(frozen=True)
class InOrderVerdict:
    """What came of comparing a loader's in-order read with the reference, as plain values."""

    expected: Sequence[int] = ()  # checksums of the reference, converted as the loader converts
    delivered: Sequence[int] = ()
    errors: Mapping[int, float] = field(default_factory=dict)  # mean squared, where the two differ
    faults: Mapping[int, WrongPicture] = field(default_factory=dict)
    unconfirmed: Sequence[int] = ()  # neither explained nor surely wrong
    doubt: str | None = None  # why not
    extra_frames: Mapping[int, int | None] = field(default_factory=dict)  # past the end: which frame each is
    conversion: str | None = None
    warnings: Sequence[AppearanceWarning] = ()
    # Of a sample, the indices that were compared. At the others, both checksums are one placeholder.
    sampled: Sequence[int] | None = None
    explanation: Explanation | None = None  # None unless the video opened
    first_wrong: tuple[int, Picture] | None = None  # the first picture that was not explained, and its index

    @property
    def compared(self) -> Sequence[int]:
        """The indices at which a picture was held to a frame."""
        if self.sampled is not None:
            return self.sampled
        return range(min(len(self.expected), len(self.delivered)))


class Comparison:
    """The comparison of a loader's in-order read with the reference, by one unchanging explanation.

    Unless it is given, the explanation is fitted to the first picture.
    """

    def __init__(
        self, video: Video, loader: LoaderFacts, sink: PictureSink | None, given: Explanation | None = None
    ) -> None:
        usual, self._is_on_gpu = loader.calibration, loader.spec.uses_gpu
        self.video, self.sink, self._usual, self._is_settled = video, sink, usual, given is not None
        self.usual_band = tolerances.band_named(usual.band)
        self.explanation = given or Explanation(
            usual.conversion._replace(size=None), self.usual_band or ONE_LEVEL
        )
        self.codec_levels = 0 if video.scan.codec in tolerances.EXACT_CODECS else tolerances.TRANSFORM_LEVELS
        self._expected, self._delivered = array("Q"), array("Q")
        self._errors: dict[int, float] = {}
        self._unexplained: dict[int, pixels.Grid] = {}  # their signatures
        self._samples: list[tuple[ReferenceFrame, Picture]] = []  # of those
        # Whether a frame with coloured detail has been explained, and whether one has been to the bit.
        self._is_confirmed = self._is_confirmed_exactly = False
        self._warnings: dict[str, AppearanceWarning] = {}
        self._passed_over: set[int] = set()
        self._always_resizes = loader.features.always_resizes

    def pass_over(self) -> None:
        """Go on to the next frame, since the loader's sample does not have this one."""
        index = len(self._expected)
        self._passed_over.add(index)
        self._expected.append(index)
        self._delivered.append(index)

    def add(self, frame: ReferenceFrame | None, picture: Picture | None) -> None:
        """Compare the next picture of the in-order read. The side that ends first gives None from then on."""
        if picture is not None:
            self._delivered.append(pixels.checksum(picture))
        if frame is None:
            return
        if picture is not None and not self._is_settled:
            self._is_settled = True
            self.explanation = self._fit_first(frame, picture)
        index = len(self._expected)
        self._expected.append(frame.render(self.explanation.conversion)[1])
        if picture is None:
            return
        is_exact = self._expected[index] == self._delivered[index]
        expected, is_right = frame.rendered_like(picture, self.explanation.conversion), is_exact
        if not is_exact:
            gap, (conversion, band) = pixels.gap(picture, expected), self.explanation
            self._errors[index] = gap.mean_squared_error
            # The band as it stands is the strictest case, and settles nearly every picture.
            is_right = (
                expected is frame.render(conversion)[0] and gap.is_within(band.below, band.above)
            ) or frame.explains(picture, self.explanation, self.codec_levels)
        if not is_right:
            self._unexplained[index] = pixels.signature(picture)
            if _is_examined(len(self._unexplained)):
                self._samples[_MAX_SAMPLES - 1 :] = [(frame, picture.copy())]
        elif _is_examined(self._frames_compared - len(self._unexplained)):
            self._examine_right_frame(frame, is_exact)
        if self.sink:
            self.sink("order", index, expected, picture, is_right)

    def _examine_right_frame(self, frame: ReferenceFrame, is_exact: bool) -> None:
        """Note the warnings that a frame shows, and whether it confirms the explanation."""
        for warning in appearance_warnings(frame, self.explanation.conversion):
            self._warnings.setdefault(warning.code, warning)
        adds_evidence = not self._is_confirmed or (is_exact and not self._is_confirmed_exactly)
        if adds_evidence and frame.has_colour_detail:
            self._is_confirmed, self._is_confirmed_exactly = True, is_exact

    def prepare(self, frame: ReferenceFrame) -> None:
        """Convert a frame as `add` would, so that another thread can do it ahead."""
        # Each thread would set up a tone mapping of its own, which takes seconds.
        if self._is_settled and not self.explanation.conversion.tone_mapped:
            frame.render(self.explanation.conversion)

    def other_explanation(self) -> Explanation | None:
        """Return another explanation to read the video again with, if one fits.

        The first picture may have been blank, or itself wrong.
        """
        conversion, band = self.explanation
        if self._is_confirmed_exactly and band not in (EXACT, CROPPED_LATE) and self.usual_band == EXACT:
            return Explanation(conversion, EXACT)
        for frame, picture in self._samples:
            other, other_band = fit(frame, picture, conversion, self._choose_bands(), self.codec_levels)
            if other_band is not None:
                return Explanation(other, other_band)
        return None

    def finish(self, min_psnr_db: float | None) -> InOrderVerdict:
        """Name each wrong picture, now that the read has ended, and return the verdict."""
        expected, delivered, (conversion, band) = self._expected, self._delivered, self.explanation
        right = (pair for pair in enumerate(delivered[: len(expected)]) if pair[0] not in self._unexplained)
        self._known_pictures = known = FramesByChecksum(
            {*enumerate(expected), *right, *self._checksums_passed_over()}
        )
        faults, unconfirmed, lookalikes = {}, [], self._find_lookalikes()
        for index, error in self._errors.items():
            self.video.beat("compare", index)
            fault = None
            if index in self._unexplained:
                fault = self.name(index, delivered[index], self._unexplained[index])
                if fault is None:
                    unconfirmed.append(index)
            elif index in lookalikes:
                fault = WrongPicture(lookalikes[index])
            elif min_psnr_db is not None and pixels.psnr_db(error) < min_psnr_db:
                fault = WrongPicture(below_floor=True)
            if fault:
                repeats = index > 0 and delivered[index] == delivered[index - 1]
                faults[index] = replace(fault, repeats_previous=repeats, psnr_db=pixels.psnr_db(error))
        extra = {i: known.nearest(delivered[i], i) for i in range(len(expected), len(delivered))}
        described = conversion.describe(self.video.scan.tags)
        if band != EXACT:
            described += f", {band.name}"
        is_explained = len(self._unexplained) < self._frames_compared
        return InOrderVerdict(
            expected=expected,
            delivered=delivered,
            errors=self._errors,
            faults=faults,
            unconfirmed=unconfirmed,
            doubt=self._doubt,
            extra_frames=extra,
            conversion=described if is_explained else None,
            warnings=list(self._warnings.values()) if self._is_conversion_established else [],
            sampled=sorted({*range(len(expected))} - self._passed_over) if self._passed_over else None,
            explanation=self.explanation,
            first_wrong=(min(self._unexplained), self._samples[0][1]) if self._samples else None,
        )

    def name(self, index: int, checksum: int, signature: pixels.Grid) -> WrongPicture | None:
        """Return the fault of a picture outside the band, or None if it may be right after all."""
        is_named_freely = self._doubt or self._is_conversion_established
        if not is_named_freely and self._signatures.differs_in_brightness_alone(index, signature):
            return WrongPicture()  # an unknown conversion could make it look like any frame of a fade
        if (other := self._known_pictures.nearest(checksum, index)) not in (None, index) and not self._doubt:
            return WrongPicture(other)
        if self._doubt and not (self.explanation.conversion.size and self._is_confirmed):
            return None  # a signature means nothing without the conversion
        fault = self._signatures.name(index, signature)
        return fault if not self._doubt or fault.is_black or fault.returned_index is not None else None

    @property
    def _frames_compared(self) -> int:
        return min(len(self._expected), len(self._delivered)) - len(self._passed_over)

    def _checksums_passed_over(self) -> Iterator[tuple[int, int]]:
        """Yield the index and checksum of each frame outside the sample, if a wrong picture may equal one."""
        if self._passed_over and self._unexplained and not self.explanation.conversion.resizer:
            for index, picture in enumerate(self._expected_pictures()):
                if index in self._passed_over:
                    yield index, pixels.checksum(picture)

    @property
    def _doubt(self) -> str | None:
        if self.explanation.conversion.size and len(self.video.scan.sizes) == 1:
            if not self._always_resizes:
                return _RESIZE_DOUBT
            # The known clip has shown its one way to resize, and how it converts the plain formats.
            if not (self.usual_band and self._is_plain_format):
                return _FIXED_RESIZE_DOUBT
        return _HDR_DOUBT if self.video.scan.tags.is_hdr_or_wide_gamut and not self._is_confirmed else None

    @property
    def _is_conversion_established(self) -> bool:
        """Whether this video, or for a plain format the known clip, has shown how the loader converts."""
        if self._is_confirmed or not self._unexplained:
            return True
        if self.usual_band is None:
            return False
        explains_most = 2 * len(self._unexplained) <= self._frames_compared
        return self._is_plain_format or explains_most or self.never_rounds

    @property
    def _has_odd_size(self) -> bool:
        return any(side % 2 for size in self.video.scan.sizes for side in size)

    @property
    def _is_plain_format(self) -> bool:
        scan = self.video.scan
        return (scan.bit_depth, scan.chroma, len(scan.sizes)) == (8, "4:2:0", 1) and not self._has_odd_size

    @cached_property
    def never_rounds(self) -> bool:
        """Whether the loader is exact, and each picture that is not its own frame is another to the bit.

        Ask only once the read has ended. A wider band would then hide wrong frames, and allow for nothing.
        """
        errors = self._errors
        if self.usual_band != EXACT or not errors:
            return False
        others = equal_frames(self._expected, self._delivered, errors)
        if len(others) < len(errors):
            return False
        # In a flat fade, a curve of brightness also gives other frames, but from ever further away.
        if len({other - index for index, other in others.items()}) > tolerances.MISPLACED_OFFSETS:
            return False
        is_often = len(errors) > tolerances.ROUNDED_SHARE * (len(self._expected) - len(self._passed_over))
        drops_low_bits = self.video.scan.bit_depth > 8 and is_often and max(errors.values()) <= 1
        return not drops_low_bits

    def _find_lookalikes(self) -> dict[int, int]:
        """Return, for each index whose picture lies within the band and yet is another frame, that frame."""
        explained = {index: error for index, error in self._errors.items() if index not in self._unexplained}
        if not explained:
            return {}
        if self.explanation.band == EXACT or self.never_rounds:
            return equal_frames(self._expected, self._delivered, explained)
        return find_lookalikes(self._expected, self._delivered, explained, self._expected_pictures)

    def _may_choose_conversion(self, frame: ReferenceFrame, fitted: Conversion) -> bool:
        """Return whether a first picture may settle the conversion and the band.

        A flat one that is slightly wrong would choose whichever hides it best. If the loader does convert
        otherwise, `other_explanation` finds that.
        """
        if self._is_plain_format or self.usual_band != EXACT or fitted.size:
            return True
        return frame.has_colour_detail

    def _expected_pictures(self) -> Iterator[Picture]:
        return (frame.convert(self.explanation.conversion) for frame in reference_frames(self.video))

    @cached_property
    def _signatures(self) -> FramesBySignature:
        signatures, band = map(pixels.signature, self._expected_pictures()), self.explanation.band
        return FramesBySignature(signatures, max(1, band.reach) if self._is_confirmed else OTHER_PATH.reach)

    def _fit_first(self, frame: ReferenceFrame, picture: Picture) -> Explanation:
        usual, band = self._usual.conversion, self.explanation.band
        # Tagged frames are first tried as a player shows them, which most loaders follow.
        start = self.explanation.conversion._replace(
            orientation=frame.tags.orientation, resizer=usual.resizer
        )
        plain = start._replace(resizer=None, orientation=usual.orientation)
        if self._always_resizes:  # to search for its resizer in each video would take longer than the check
            plain = match_size(frame, picture, start._replace(orientation=usual.orientation))
        if frame.tags.orientation == usual.orientation and frame.explains(
            picture, Explanation(plain, band), self.codec_levels
        ):
            return Explanation(plain, band)
        fitted, fitted_band = fit(frame, picture, start, self._choose_bands(), self.codec_levels)
        if fitted_band is not None and not self._may_choose_conversion(frame, fitted):
            fitted_band = None
        if fitted_band is None:  # the picture may be wrong, so only its size and orientation are believed
            fitted = start._replace(
                orientation=fitted.orientation,
                size=fitted.size,
                resizer=usual.resizer if fitted.size else None,
            )
        return Explanation(fitted, fitted_band or band)

    def _choose_bands(self) -> list[Band]:
        """Return the loader's own bands, and wider ones if the format allows and it has not proved exact."""
        bands = [self.usual_band] if self.usual_band else list(NARROW_BANDS)
        if self._is_plain_format:
            return bands
        scan = self.video.scan
        is_padded = scan.coded_size[1] > scan.sizes[0][1]
        # An exact frame does not rule this out, since its padding may have had the colours of its last row.
        if self.usual_band == EXACT and is_padded and not self.explanation.conversion.size:
            bands.append(CROPPED_LATE)
        if self._is_confirmed_exactly and self.usual_band == EXACT:
            return bands
        # Once a frame with coloured detail has shown how it upsamples, it is held to that.
        # At an odd size no frame does.
        if self._has_odd_size or not self._is_confirmed:
            return [*bands, OTHER_PATH, ANY_UPSAMPLING_ON_GPU if self._is_on_gpu else ANY_UPSAMPLING]
        return [*bands, OTHER_PATH]


def _is_examined(count: int) -> bool:
    """Return whether to look closer at the picture with this count.

    That happens ever more seldom, so that a long video costs little more than a short one.
    """
    return count & (count - 1) == 0 or count % 256 == 0
