"""Every number by which a picture is called right or wrong, with its reason. Levels are 8-bit steps."""

from typing import NamedTuple

Levels = tuple[int, int, int]  # red, green, blue


class Band(NamedTuple):
    """How far each value of a right picture may lie below and above the reference, converted alike."""

    name: str
    below: Levels
    above: Levels
    between_reads: int  # how far two reads of one frame may be apart
    mean_error: tuple[float, float] = (-1.5, 1.5)  # rounding evens out, and a change of brightness does not
    skips_last_column: bool = False
    any_upsampling: bool = False  # where chroma is subsampled, it may be anything between the samples around
    thins_chroma: bool = False  # it is subsampled on the way, even if the file has it in full
    loose_last_rows: int = 0  # these are held only to ANY_UPSAMPLING, widened by PADDING_LEVELS

    @property
    def reach(self) -> int:
        return max(*self.below, *self.above)

    @property
    def repeats_exactly(self) -> bool:
        """Whether the same reads give the same bytes. Only an unknown conversion may have noise."""
        return self in (EXACT, CROPPED_LATE, GPU_KERNEL, OLD_GPU_KERNEL)

    def widened(self, levels: int) -> "Band":
        (a, b, c), (d, e, f) = ([side + levels for side in sides] for sides in (self.below, self.above))
        return self._replace(below=(a, b, c), above=(d, e, f))


# The same swscale gives the same bytes, in any process.
EXACT = Band("exact", (0, 0, 0), (0, 0, 0), 1)
# OpenCV 4 converts the whole coded picture and crops it afterwards, so its bicubic filter carries the chroma
# of the padding into the last three rows.
CROPPED_LATE = EXACT._replace(name="exact above the last 3 rows", loose_last_rows=3)
CROPPED_LATE_UPSAMPLING = "centred-bicubic"
# An encoder may put any colour in the padding, which has a quarter of the weight in the last row.
PADDING_LEVELS = 64
# Arithmetic that rounds otherwise, perhaps not twice alike.
ONE_LEVEL, TWO_LEVELS = (
    EXACT._replace(name="within 1 level", between_reads=2).widened(1),
    EXACT._replace(name="within 2 levels", between_reads=4).widened(2),
)
# DALI's kernel from 1.53 centres chroma on 127.5, which moves R, G and B by +0.85, -0.5 and +1.05.
GPU_KERNEL = Band("DALI's GPU kernel", (1, 2, 1), (2, 1, 2), 1, mean_error=(0.1, 1.5))
# Its older one cuts off the fraction, and samples the last column half a pixel away.
OLD_GPU_KERNEL = Band("DALI's old GPU kernel", (2, 2, 2), (1, 1, 1), 1, (-1.0, -0.25), skips_last_column=True)
# Outside 8-bit 4:2:0 of even size, releases of swscale take other paths, and NVDEC drops the lower bits
# before it converts. Both were seen to stay within 4 levels.
OTHER_PATH = EXACT._replace(name="within 4 levels").widened(4)
# An odd size has no one right way to stretch chroma over the picture.
ANY_UPSAMPLING = OTHER_PATH._replace(name="any chroma upsampling", any_upsampling=True)
# NVDEC hands on MJPEG as 4:2:0, and torchcodec does so with all that it decodes on the CPU for a GPU.
ANY_UPSAMPLING_ON_GPU = ANY_UPSAMPLING._replace(thins_chroma=True)

# The first that holds is the loader's.
NARROW_BANDS = (EXACT, GPU_KERNEL, OLD_GPU_KERNEL, ONE_LEVEL, TWO_LEVELS)
BANDS = (*NARROW_BANDS, OTHER_PATH, ANY_UPSAMPLING)
OLD_UPSAMPLING = "older-bilinear"  # its last row is held only to ANY_UPSAMPLING

# Image libraries resize in fixed point, which can round the first pass the other way; a sharpening filter
# makes two levels of that in the second.
RESIZE_LEVELS = 2
# These standards fix every bit of a picture. The older ones let a decoder round its transform as it likes,
# and the difference adds up until the next keyframe.
EXACT_CODECS, TRANSFORM_LEVELS = ("h264", "hevc", "vp8", "vp9", "av1", "ffv1", "png", "gif", "rawvideo"), 4
# A filter of four taps takes chroma from 3 pixels away, and an odd size can move it by one more.
CHROMA_REACH_PIXELS = 4

# A frame tells upsamplings apart if the coarsest and the smoothest are this far apart in it: four times
# what OTHER_PATH allows, so that a third kind cannot hide in that band.
COLOUR_DETAIL_LEVELS = 16
# Without subsampling, two conversions differ only in their rounding. A frame tells them apart if it has this
# many shades of grey, or, in a format with colour, more colours than there are greys.
DETAIL_GREYS, DETAIL_COLOURS = 64, 257
# Rounding moves all pixels of one colour alike, so it can turn a flat picture into its neighbour in a fade.
# It does not do so with this many colours at once.
COINCIDENT_COLOURS = 16
# A loader that is late, or repeats a frame, gives frames from at most this many distances.
MISPLACED_OFFSETS = 4
# Dropping the bits below the eighth is taken to move at least this share of a flat fade by one level.
ROUNDED_SHARE = 0.2

# Another conversion's colours, or another frame, must leave less than this part of the error to be believed.
CLEARLY_BETTER = 0.5
# Limited-range black that was not expanded is 16.
BLACK_LEVELS = 16

# Folders of frames. Two right decodings of a JPEG differ by their transforms' rounding, here as the root mean
# square of a block, and by chroma upsampling, here as a multiple of the gap between the two usual ways.
IMAGE_BLOCK_LEVELS, IMAGE_UPSAMPLING_GAPS = 3.0, 2.5


def band_named(name: str | None) -> Band | None:
    return next((band for band in BANDS if band.name == name), None)
