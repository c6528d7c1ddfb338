"""Plan the ffmpeg commands that bring a video to a target."""

from collections.abc import Iterator, Sequence

from vidcheck.checks.traits.carrying import Cargo
from vidcheck.checks.traits.conforming import Conforming, Recipe, geometry_for
from vidcheck.checks.traits.encoding import display_size
from vidcheck.checks.traits.encoding_choice import (
    FfmpegBuild,
    FixOptions,
    Readers,
    choose_keyframe_interval,
    usual_codec,
)
from vidcheck.checks.traits.planner import BRIEF_LEAD_SECONDS, UNHEARD_SECONDS, FixPlan, Pace, Planner
from vidcheck.checks.traits.predictions.nvdec import nvdec_takes_size
from vidcheck.checks.traits.rates import choose_repeats, constant_rate, repeats_at_rate
from vidcheck.checks.traits.timing import Timeline
from vidcheck.errors import NoPlanError
from vidcheck.media.stock import Stock
from vidcheck.results.records import Finding, is_depth_format
from vidcheck.system.wording import codec_name

# The finer ones are for frames that are too noisy or too alike to prove at the first.
_CRFS = (18.0, 12.0, 4.0)


def plan_encodes(
    timeline: Timeline,
    stock: Stock,
    findings: Sequence[Finding],
    readers: Readers,
    options: FixOptions,
    build: FfmpegBuild,
    frame_seconds: Sequence[float],
) -> list[FixPlan]:
    """Return the plans to try for the recipe in `options`, in their order. Raises NoPlanError."""
    recipe, scan = options.recipe, timeline.scan
    assert recipe is not None
    if is_depth_format(scan.pixel_format):
        raise NoPlanError(
            f"its {scan.bit_depth}-bit grey values are taken for depths, which 8 bits would ruin"
        )
    geometry, codec = geometry_for(display_size(scan), recipe), usual_codec(readers, options, build)
    if geometry.is_enlarged and not recipe.upscales:
        raise NoPlanError("it is only {}x{}, and --upscale would enlarge it".format(*display_size(scan)))
    if readers.has_nvdec and not nvdec_takes_size(codec, *geometry.size):
        raise NoPlanError(
            "NVDEC does not decode {}x{} in {}; give a --size".format(*geometry.size, codec_name(codec))
        )
    pace = _choose_pace(timeline, frame_seconds, recipe)
    interval = choose_keyframe_interval(pace.rate, readers, options)
    first, *finer = (
        Conforming(codec, crf, interval, geometry)
        for crf in (_CRFS if options.crf is None else [options.crf])
    )
    planner = Planner(timeline, stock, findings, build)
    *cheaper, surest = _choose_cargoes(planner, timeline, recipe)
    # Tones are mapped by the reference's FFmpeg, since many builds of ffmpeg lack the filters for that.
    is_fed = scan.tags.is_hdr_or_wide_gamut
    plans = [planner.encode(pace, first, cargo, is_fed=is_fed) for cargo in (*cheaper, surest)]
    plans += [planner.encode(pace, one, surest, is_fed=True) for one in ([] if is_fed else [first]) + finer]
    if surest.subtitles:
        plans.append(planner.encode(pace, first, surest._replace(subtitles=()), is_fed=is_fed))
    return plans


def _choose_pace(timeline: Timeline, frame_seconds: Sequence[float], recipe: Recipe) -> Pace:
    rate = recipe.target.fps
    if len(frame_seconds) < 2:
        return Pace(rate or constant_rate(timeline))
    repeats = (
        repeats_at_rate(timeline, frame_seconds, rate) if rate else choose_repeats(timeline, frame_seconds)
    )
    assert repeats is not None
    if repeats.is_excessive:
        raise NoPlanError(
            f"its {len(repeats.counts):,} frames would become {repeats.frames:,}; its timestamps may jump"
        )
    return Pace(repeats.rate, repeats=repeats)


def _choose_cargoes(planner: Planner, timeline: Timeline, recipe: Recipe) -> Iterator[Cargo]:
    """Yield the sound as it is, if its packets say that it is in step, and then padded."""
    cargo = planner.cargoes[0]._replace(other_videos=(), pads_sound=False)
    if not recipe.keeps_sound or not cargo.sound:
        yield cargo._replace(sound=())
        return
    tracks = [track.sound for track in cargo.sound if track.sound]
    starts_late = any((one.start_seconds or 0) - timeline.start_seconds > UNHEARD_SECONDS for one in tracks)
    if not (starts_late or planner.lead_seconds > BRIEF_LEAD_SECONDS or any(one.gaps for one in tracks)):
        yield cargo
    yield cargo._replace(pads_sound=True)
