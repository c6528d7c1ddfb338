"""What differs between the stock of an original and that of its copy, each in the words that `fix` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from vidcheck.checks.traits.encoding import shown_pixel_aspect, shown_size
from vidcheck.checks.traits.planner import BRIEF_LEAD_SECONDS
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.sound import IN_STEP_SECONDS, picture_span
from vidcheck.media.scan import Scan
from vidcheck.media.stock import Stock, Track
from vidcheck.media.tags import UNSPECIFIED_TAGS
from vidcheck.results.aspects import Aspect
from vidcheck.system.wording import codec_name, count_of, first_few

_Found = Iterator[tuple[Aspect, str]]

_ASPECT_TOLERANCE = 1e-3  # a codec stores a pixel's shape as a fraction of small numbers


def differences(old: Stock, new: Stock) -> dict[Aspect, str]:
    """Return each aspect in which a copy is not like its original, with words that follow "not kept:"."""
    finders = (_in_geometry, _in_pixels, _in_metadata, _in_sound, _in_other_streams)
    return {aspect: text for find in finders for aspect, text in find(old, new)}


def _in_geometry(old: Stock, new: Stock) -> _Found:
    before, after = old.scan, new.scan
    size, new_size = ("{}x{}".format(*shown_size(scan)) for scan in (before, after))
    if len(before.sizes) > len(after.sizes):
        yield Aspect.SIZE_CHANGES, f"the changes of size (all is now {new_size})"
    if max(abs(was - now) for was, now in zip(shown_size(before), shown_size(after), strict=True)) > 1:
        yield Aspect.SIZE, f"the size ({size} is now {new_size})"
    elif size != new_size:
        yield Aspect.ODD_SIZE, f"an odd edge ({size} is now {new_size})"
    if before.tags.orientation != after.tags.orientation:
        yield Aspect.ROTATION, f"the rotation tag (the pictures themselves are now {before.tags.orientation})"
    if abs(shown_pixel_aspect(after) / shown_pixel_aspect(before) - 1) > _ASPECT_TOLERANCE:
        yield Aspect.PIXEL_ASPECT, f"the pixels' shape ({before.pixel_aspect} is now {after.pixel_aspect})"


def _in_pixels(old: Stock, new: Stock) -> _Found:
    before, after = old.scan, new.scan
    if before.codec != after.codec:
        yield Aspect.CODEC, f"the codec ({codec_name(before.codec)} is now {codec_name(after.codec)})"
    if old.has_alpha and not new.has_alpha:
        yield Aspect.ALPHA, "the alpha channel"
    loses_depth = before.bit_depth > after.bit_depth
    loses_chroma = after.chroma == "4:2:0" and before.chroma not in ("4:2:0", "monochrome")
    if loses_depth:
        yield Aspect.BIT_DEPTH, f"bit depth ({before.bit_depth} is now {after.bit_depth})"
    if loses_chroma:
        yield Aspect.CHROMA, "chroma resolution (now 4:2:0)"
    old_format, new_format = ((scan.pixel_format or "").replace("yuvj", "yuv") for scan in (before, after))
    if old_format != new_format and not (loses_depth or loses_chroma):
        yield Aspect.PIXEL_FORMAT, f"the pixel format ({before.pixel_format} is now {after.pixel_format})"
    if before.tags.full_range != after.tags.full_range and _is_yuv(before) and _is_yuv(after):
        ranges = "full is now limited" if before.tags.full_range else "limited is now full"
        yield Aspect.COLOUR_RANGE, f"the colour range ({ranges})"
    if before.tags.interlaced != after.tags.interlaced:
        yield Aspect.INTERLACING, "the interlacing flag (both fields stay woven in each frame)"


def _is_yuv(scan: Scan) -> bool:
    return (scan.pixel_format or "").startswith(("yu", "uy", "nv"))


def _in_metadata(old: Stock, new: Stock) -> _Found:
    before, after = old.scan.tags, new.scan.tags
    pairs = [(before.primaries, after.primaries), (before.transfer, after.transfer)]
    is_retagged = any(was != now and was not in UNSPECIFIED_TAGS for was, now in pairs)
    if is_retagged or (before.matrix != after.matrix and _is_yuv(old.scan) and _is_yuv(new.scan)):
        yield Aspect.COLOUR_TAGS, "the colour tags"
    # An encoder may state light levels of 0, which says that they are not known.
    if (old.mastering or new.mastering) != new.mastering or (
        any(old.light_levels or ()) and old.light_levels != new.light_levels
    ):
        yield Aspect.HDR, "HDR's mastering display and light levels"
    if gone := sorted(old.side_data - new.side_data):
        yield Aspect.SIDE_DATA, f"side data ({', '.join(name.lower().replace('_', ' ') for name in gone)})"
    if old.scan.container != new.scan.container:
        container = (
            "MOV"
            if new.scan.codec == "ffv1" or any(one.codec.startswith("pcm") for one in new.sound)
            else "MP4"
        )
        yield Aspect.CONTAINER, f"the container ({old.scan.container} is now {container})"
    if old.chapters != new.chapters:
        yield Aspect.CHAPTERS, count_of(old.chapters, "chapter")
    if names := sorted({name for _, name, _ in old.tags - new.tags}):
        yield Aspect.TAGS, f"the tags {first_few(names, 12)}"


def _in_sound(old: Stock, new: Stock) -> _Found:
    if _layouts(old.sound) != _layouts(new.sound):
        yield Aspect.SOUND_TRACKS, f"the sound ({_layouts(old.sound)} is now {_layouts(new.sound)})"
        return
    if changed := _codecs_changed(old.sound, new.sound):
        yield Aspect.SOUND_CODEC, f"the sound's codec ({changed})"
    cut_seconds = sound_lead_seconds(old) - sound_lead_seconds(new)
    if cut_seconds > IN_STEP_SECONDS:
        is_brief = cut_seconds <= BRIEF_LEAD_SECONDS + picture_span(Timeline(old.scan)).reorder_delay_seconds
        yield (
            Aspect.SOUND_START if is_brief else Aspect.EARLY_SOUND,
            f"{cut_seconds:.2f} s of sound before the first frame",
        )


def _layouts(tracks: Sequence[Track]) -> str:
    facts = (track.sound for track in tracks if track.sound)
    return (
        " and ".join(f"{count_of(one.channels or 0, 'channel')} at {one.rate} Hz" for one in facts) or "none"
    )


def _codecs_changed(old: Sequence[Track], new: Sequence[Track]) -> str:
    pairs = ((was.codec, now.codec) for was, now in zip(old, new, strict=True) if was.codec != now.codec)
    return ", ".join(f"{codec_name(was)} is now {codec_name(now)}" for was, now in dict.fromkeys(pairs))


def sound_lead_seconds(stock: Stock) -> float:
    """Return for how long sound is heard before the first frame."""
    starts = [
        one.sound.start_seconds for one in stock.sound if one.sound and one.sound.start_seconds is not None
    ]
    return max(0.0, picture_span(Timeline(stock.scan)).start_seconds - min(starts)) if starts else 0.0


def _in_other_streams(old: Stock, new: Stock) -> _Found:
    old_cues, new_cues = ([len(set(track.cue_seconds)) for track in one.subtitles] for one in (old, new))
    if len(old_cues) != len(new_cues) or any(now < was for was, now in zip(old_cues, new_cues, strict=True)):
        yield Aspect.SUBTITLES, f"the subtitles ({sum(new_cues):,} of {sum(old_cues):,} remain)"
    elif changed := _codecs_changed(old.subtitles, new.subtitles):
        yield Aspect.SUBTITLE_FORMAT, f"the subtitles' format and styles ({changed})"
    if len(old.other_videos) != len(new.other_videos):
        yield Aspect.VIDEO_STREAMS, "the other video streams"
    gone = Counter(one.codec for one in old.other_streams) - Counter(one.codec for one in new.other_streams)
    if gone:
        yield Aspect.OTHER_STREAMS, " and ".join(count_of(count, kind) for kind, count in gone.items())
