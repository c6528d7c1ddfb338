"""Plan the ffmpeg commands that should mend a video, the gentlest first."""

import os
from collections.abc import Iterator, Sequence
from fractions import Fraction

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.media.scan import Scan
from vidcheck.media.tags import AS_STORED, PictureTags
from vidcheck.results.catalogue import FRAMES_GONE
from vidcheck.results.records import Finding, Fix
from vidcheck.traits.timing import Timeline

# A new container is no help against these: they are in the pictures or in their order.
_NEEDS_ENCODING = frozenset(
    {
        *("edit-list", "non-idr-keyframe", "missing-timestamps", "repeated-timestamps", "variable-rate"),
        *(
            "size-change",
            "odd-size",
            "interlaced",
            "nvdec-format",
            "unsupported",
            "invisible-frames",
            *FRAMES_GONE,
        ),
    }
)
_CURED_BY_CONTAINER = frozenset(
    {
        "no-seek-index",
        "late-start",
        "header-count",
        "several-video-streams",
        "no-leading-keyframe",
        "refused",
        "rounded-timestamps",
        "no-frame-rate",
        "sparse-video",
        "non-utf8-tag",
    }
)
_COPIED_VIDEO = ("h264", "hevc", "vp9")
_COPIED_AUDIO = ("aac", "mp3", "ac3", "eac3", "alac")
_COMMON_RATES = tuple(Fraction(rate * 1000, 1001) for rate in (12, 15, 24, 30, 48, 60, 120))
_KEYFRAME_INTERVAL = "15"  # what NVIDIA's notes ask for
_ENCODERS = {
    "h264": ("-c:v", "libx264", "-preset", "fast", "-bf", "0"),
    "vp9": ("-c:v", "libvpx-vp9", "-b:v", "0", "-cpu-used", "4", "-auto-alt-ref", "0"),
}
_USUAL_CRF = "14"
_FINE_CRF = "4"  # for frames too alike to tell apart at the usual one
_MATRIX_TAGS = {"bt601": "smpte170m", "bt2020": "bt2020nc"}
_UNSPECIFIED_TAGS = (0, 2, 3)


class FixPlan(msgspec.Struct, frozen=True, kw_only=True):
    lossless: bool
    codec: str
    before_input: tuple[str, ...] = ()
    after_input: tuple[str, ...]
    not_kept: tuple[str, ...] = ()
    rate: Fraction
    # ffmpeg's decoder can count frames differently from the reference, whose pictures are then fed to it.
    is_fed: bool = False
    audio_offset_seconds: float | None = None  # if set, the audio comes from a second input

    def command(self, source: str, destination: str) -> tuple[str, ...]:
        """Both paths must start with `/` or `./`, so that ffmpeg takes neither for a flag or a protocol."""
        quiet = ("-nostdin", "-v", "error", "-n")
        inputs = [*self.before_input, "-i", "pipe:0" if self.is_fed else source]
        if self.audio_offset_seconds is not None:
            inputs += ["-itsoffset", f"{self.audio_offset_seconds:.6f}", "-i", source]
        return ("ffmpeg", *quiet, *inputs, *self.after_input, destination)


def needs_fix(findings: Sequence[Finding]) -> bool:
    """Whether a loader fails on the video, or is predicted to, in a way that a new file could end."""
    return any(
        finding.loader is not None
        and finding.cause != "too-short"
        and (finding.severity == "error" or (finding.severity == "warning" and finding.stage is not None))
        for finding in findings
    )


def has_lost_frames(findings: Sequence[Finding]) -> bool:
    return any(finding.code in FRAMES_GONE for finding in findings)


def suggest(plan: FixPlan, source: str, name: str) -> Fix:
    """The output goes to the current folder, under a name that no other video of the run gets."""
    stem = os.path.splitext(os.path.basename(name))[0][:50]
    destination = f"./{stem}.{xxhash.xxh32_hexdigest(os.fsencode(name))}.fixed.mp4"
    return Fix(command=plan.command(source, destination), lossless=plan.lossless)


def plan_fixes(
    timeline: Timeline, findings: Sequence[Finding], *, has_fps_mode: bool, avoid_h264: bool
) -> list[FixPlan]:
    scan = timeline.scan
    rate = constant_rate(timeline)
    codes = {code for finding in findings for code in (finding.code, finding.cause)}
    plans = [
        _encode(timeline, rate, has_fps_mode, "vp9" if avoid_h264 else "h264", crf, is_fed)
        for crf, is_fed in ((_USUAL_CRF, False), (_USUAL_CRF, True), (_FINE_CRF, True))
    ]
    if scan.codec in _COPIED_VIDEO and codes & _CURED_BY_CONTAINER and not codes & _NEEDS_ENCODING:
        frame_pts = 1 / (rate * scan.time_base)
        # Where the old timestamps were rounded, only a time base of one frame rounds them back.
        if frame_pts.denominator == 1 and all(step == frame_pts for step in timeline.steps):
            plans.insert(0, _remux(scan, rate, _timescale(rate)))
        elif rate.denominator == 1:
            plans.insert(0, _remux(scan, rate, rate.numerator))
    if "non-utf8-tag" in codes:
        return [
            replace(
                plan,
                after_input=(*plan.after_input, "-map_metadata", "-1"),
                not_kept=(*plan.not_kept, "the tags"),
            )
            for plan in plans
        ]
    return plans


def constant_rate(timeline: Timeline) -> Fraction:
    """The video's own rate or, where that varies, the one that keeps its duration."""
    scan = timeline.scan
    span_seconds = sum(timeline.steps) * scan.time_base
    if not span_seconds:
        return (scan.rate_from_header or Fraction(25)).limit_denominator(1001)
    mean = len(timeline.steps) / span_seconds
    slack = mean * scan.time_base / span_seconds  # what one tick of rounding does to the mean
    stated = (scan.rate_from_header or mean).limit_denominator(1001)
    usual = [Fraction(round(mean) or 1), *_COMMON_RATES]
    rates = [*[stated] * (stated in usual), *usual, stated]
    return next(
        (rate for rate in rates if abs(rate - mean) <= slack), mean.limit_denominator(1001) or Fraction(1)
    )


def _timescale(rate: Fraction) -> int:
    return rate.numerator * -(-10_000 // rate.numerator)


def shown_size(scan: Scan) -> tuple[int, int]:
    """Width and height, turned as a player turns them."""
    width, height = scan.sizes[0]
    return (height, width) if scan.tags.orientation.quarter_turns % 2 else (width, height)


def _streams(scan: Scan, timescale: int, video_stream: int, audio_input: int = 0) -> tuple[str, ...]:
    audio_codec = "copy" if _copies_audio(scan) else "aac"
    audio = ("-map", f"{audio_input}:a", "-c:a", audio_codec) if scan.audio else ()
    muxing = ("-map_chapters", "-1", "-write_tmcd", "0", "-video_track_timescale", str(timescale))
    return ("-map", f"0:{video_stream}", *audio, *muxing)


def _copies_audio(scan: Scan) -> bool:
    return all(audio.codec in _COPIED_AUDIO for audio in scan.audio)


def _stream_losses(scan: Scan) -> Iterator[str]:
    if scan.other_stream_indices:
        yield "the other video streams"
    if not _copies_audio(scan):
        yield "the audio's codec (now AAC)"


def _remux(scan: Scan, rate: Fraction, timescale: int) -> FixPlan:
    return FixPlan(
        lossless=True,
        codec=scan.codec,
        after_input=(*_streams(scan, timescale, scan.stream_index), "-c:v", "copy"),
        not_kept=tuple(_stream_losses(scan)),
        rate=rate,
    )


def _encode(
    timeline: Timeline, rate: Fraction, has_fps_mode: bool, codec: str, crf: str, is_fed: bool
) -> FixPlan:
    scan = timeline.scan
    # The picture will start at 0, so sound that began before it must move back as far.
    audio_lead_seconds = timeline.start_seconds - min(
        (audio.start_seconds for audio in scan.audio), default=0
    )
    moves_audio = bool(scan.audio) and (is_fed or audio_lead_seconds > 0.5 / rate)
    raw_input = ("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "{}x{}".format(*shown_size(scan)))
    return FixPlan(
        lossless=False,
        codec=codec,
        # The input rate numbers the decoded frames afresh, and passthrough then neither adds nor drops one.
        before_input=(*raw_input, "-framerate", str(rate)) if is_fed else ("-r", str(rate)),
        after_input=(
            *_streams(scan, _timescale(rate), 0 if is_fed else scan.stream_index, int(moves_audio)),
            *(
                "-vf",
                ",".join(_filters(scan, is_fed)),
                "-fps_mode" if has_fps_mode else "-vsync",
                "passthrough",
            ),
            *(*_ENCODERS[codec], "-crf", crf, "-g", _KEYFRAME_INTERVAL, *_colour_tags(scan.tags)),
        ),
        not_kept=(*_stream_losses(scan), *_picture_losses(scan)),
        rate=rate,
        is_fed=is_fed,
        audio_offset_seconds=-max(0, audio_lead_seconds) if moves_audio else None,
    )


def _even_size(scan: Scan) -> tuple[int, int]:
    width, height = shown_size(scan)
    return max(2, width - width % 2), max(2, height - height % 2)


def _filters(scan: Scan, is_fed: bool) -> Iterator[str]:
    tags, (width, height), (even_width, even_height) = scan.tags, shown_size(scan), _even_size(scan)
    if len(scan.sizes) > 1:
        yield f"scale={width}:{height}"
    if (even_width, even_height) != (width, height):
        yield f"crop={min(width, even_width)}:{min(height, even_height)}:0:0:exact=1"
    scale = f"scale={even_width}:{even_height}"
    if is_fed:
        yield f"{scale}:out_color_matrix={tags.matrix}:out_range=tv:flags=bicubic+accurate_rnd"
        aspect = 1 / scan.pixel_aspect if tags.orientation.quarter_turns % 2 else scan.pixel_aspect
        yield f"setsar={aspect}:max=10000"
    elif tags.full_range or tags.matrix != "bt601" or scan.chroma == "other" or min(width, height) == 1:
        matrices = f"in_color_matrix={tags.matrix}:out_color_matrix={tags.matrix}"
        yield f"{scale}:{matrices}:in_range={'pc' if tags.full_range else 'tv'}:out_range=tv"
    yield "format=yuv420p"
    if tags.interlaced:
        yield "setfield=prog"


def _colour_tags(tags: PictureTags) -> Iterator[str]:
    if tags.full_range:
        yield from ("-color_range", "tv")
    if tags.colorspace not in _UNSPECIFIED_TAGS:
        yield from ("-colorspace", _MATRIX_TAGS.get(tags.matrix, tags.matrix))
    for flag, value in (("-color_primaries", tags.primaries), ("-color_trc", tags.transfer)):
        if value not in _UNSPECIFIED_TAGS:
            yield from (flag, str(value))


def _picture_losses(scan: Scan) -> Iterator[str]:
    size, even_size = ("{}x{}".format(*sides) for sides in (shown_size(scan), _even_size(scan)))
    if len(scan.sizes) > 1:
        yield f"the changes of size (all is now {even_size})"
    if size != even_size:
        yield f"an odd edge ({size} is now {even_size})"
    if scan.tags.orientation != AS_STORED:
        yield f"the rotation tag (the pictures themselves are now {scan.tags.orientation})"
    if scan.tags.interlaced:
        yield "the interlacing flag (both fields stay woven in each frame)"
    if scan.bit_depth > 8:
        yield f"bit depth ({scan.bit_depth} is now 8)"
    if scan.chroma not in ("4:2:0", "monochrome"):
        yield "chroma resolution (now 4:2:0)"
