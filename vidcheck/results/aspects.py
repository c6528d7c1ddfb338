"""The ways in which a mended copy can differ from its original, apart from its times and its indices."""

from enum import StrEnum


class Aspect(StrEnum):
    """One thing about a file that a plan must declare before its copy may change it."""

    LOSSLESS = "lossless"
    ALPHA = "alpha"
    HDR = "hdr"  # the mastering display and the light levels
    ODD_SIZE = "odd-size"
    SUBTITLES = "subtitles"
    SOUND_TRACKS = "sound-tracks"
    EARLY_SOUND = "early-sound"  # from before the first frame
    VIDEO_STREAMS = "video-streams"

    CODEC = "codec"
    CONTAINER = "container"
    SIZE = "size"
    SIZE_CHANGES = "size-changes"
    ROTATION = "rotation"
    PIXEL_ASPECT = "pixel-aspect"
    PIXEL_FORMAT = "pixel-format"  # how the same values are laid out
    BIT_DEPTH = "bit-depth"
    CHROMA = "chroma"
    COLOUR_RANGE = "colour-range"
    COLOUR_TAGS = "colour-tags"
    INTERLACING = "interlacing"
    SIDE_DATA = "side-data"  # such as dynamic HDR metadata
    SOUND_CODEC = "sound-codec"
    SOUND_START = "sound-start"  # a moment of it, from just before the first frame
    SUBTITLE_FORMAT = "subtitle-format"
    OTHER_STREAMS = "other-streams"  # data, attachments and cover pictures
    CHAPTERS = "chapters"
    TAGS = "tags"


# A copy that changes one of these is kept only if `--allow-loss` names it. Any other change is just listed.
GUARDED = frozenset(
    {
        Aspect.LOSSLESS,
        Aspect.ALPHA,
        Aspect.HDR,
        Aspect.ODD_SIZE,
        Aspect.SUBTITLES,
        Aspect.SOUND_TRACKS,
        Aspect.EARLY_SOUND,
        Aspect.VIDEO_STREAMS,
    }
)
OF_GEOMETRY = frozenset(
    {Aspect.SIZE, Aspect.ODD_SIZE, Aspect.SIZE_CHANGES, Aspect.ROTATION}
)  # which sizes and boxes go by
OF_SOUND = frozenset({Aspect.SOUND_TRACKS, Aspect.EARLY_SOUND})
