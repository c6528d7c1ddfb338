"""Plan the ffmpeg commands that should mend a video, the gentlest first."""

import os
from collections.abc import Sequence
from fractions import Fraction

import xxhash
from msgspec.structs import replace

from vidcheck.checks.traits.carrying import COPIED_VIDEO
from vidcheck.checks.traits.encoding import ENCODERS
from vidcheck.checks.traits.encoding_choice import FfmpegBuild, FixOptions, Readers, choose_encodings
from vidcheck.checks.traits.planner import (
    BRIEF_LEAD_SECONDS,
    FixPlan,
    Pace,
    Planner,
    Remux,
    is_only_the_sound_at_fault,
)
from vidcheck.checks.traits.predictions.nvdec import resizing_for_nvdec
from vidcheck.checks.traits.rates import choose_repeats, constant_rate, is_uneven
from vidcheck.checks.traits.timing import Timeline
from vidcheck.media.stock import Stock
from vidcheck.results.aspects import Aspect
from vidcheck.results.assessment import Cure, assess, needs_true_rate
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Finding, Fix, is_depth_format
from vidcheck.results.repairs import Kept

# A new container is no help against these: they are in the pictures or in their order.
_NEEDS_ENCODING = {
    "edit-list",
    "non-idr-keyframe",
    "missing-timestamps",
    "repeated-timestamps",
    "variable-rate",
    "size-change",
    "odd-size",
    "interlaced",
    "nvdec-format",
    "unsupported",
    "invisible-frames",
    "pictureless-packets",
    "wrong-rotation",
}
_CURED_BY_CONTAINER = frozenset(
    {
        "no-seek-index",
        "late-start",
        "header-count",
        "several-video-streams",
        "no-leading-keyframe",
        "refused",
        "rounded-timestamps",
        "timestamp-jitter",
        "no-frame-rate",
        "sparse-video",
        "non-utf8-tag",
    }
)
# These lie in another stream or in a header, so whatever else is odd about the video may do no harm.
_BESIDE_THE_VIDEO = frozenset({"several-video-streams", "sparse-video", "non-utf8-tag", "no-frame-count"})


def why_size_stays(width: int, height: int, codec: str | None = None) -> str | None:
    """Return why no new file of this size suits NVDEC and what the user can do, or None if one would."""
    remedy = resizing_for_nvdec(width, height, [codec] if codec else list(ENCODERS))
    if remedy is None:
        return None
    in_codec = codec or "any codec that fix writes"
    return (
        f"NVDEC does not decode {width}x{height} in {in_codec}, and fix keeps the size, "
        f"since labels and crops go by it; {remedy}"
    )


def suggest(plans: Sequence[FixPlan], findings: Sequence[Finding], source: str, name: str) -> Fix | None:
    """Return the command of the likeliest plan, unless there is none or the loader should be upgraded.

    Its output goes to the current folder, under a name that no other video gets.
    """
    cures = {assess(finding).cure for finding in findings}
    if not plans or cures.isdisjoint({Cure.NEW_FILE, Cure.TRUE_RATE, Cure.PAD_SOUND}):
        return None
    is_times = any(finding.cause in ("variable-rate", "repeated-timestamps") for finding in findings)
    likely = (one for one in plans if not (one.is_long_shot or (one.keeps_uneven_times and is_times)))
    plan = next(likely, plans[0])
    stem = os.path.splitext(os.path.basename(name))[0][:50]
    destination = f"./{stem}.{xxhash.xxh32_hexdigest(os.fsencode(name))}.fixed.mp4"
    return Fix(
        command=plan.command(source, destination), lossless=plan.lossless, loses=tuple(sorted(plan.costs))
    )


def plan_fixes(
    timeline: Timeline,
    stock: Stock,
    findings: Sequence[Finding],
    readers: Readers,
    options: FixOptions,
    build: FfmpegBuild,
    keep: Kept = "indices",
    frame_seconds: Sequence[float] = (),
) -> list[FixPlan]:
    """Return the plans to try. Those that need no loss come first, and then pictures, depth and times count.

    `frame_seconds` are the times that `keep` may ask for.
    """
    planner, rate = Planner(timeline, stock, findings, build), constant_rate(timeline)
    scan, plans = timeline.scan, []
    keeps_codec = options.codec in (None, scan.codec) or is_depth_format(scan.pixel_format)
    if scan.codec in COPIED_VIDEO and keeps_codec and (remux := _choose_remux(timeline, rate, findings)):
        cargoes = planner.cargoes[:1] if remux.is_long_shot else planner.cargoes
        plans += [planner.remux(remux, rate, cargo) for cargo in cargoes]
        if planner.lead_seconds > BRIEF_LEAD_SECONDS and not planner.pads_sound:
            plans.append(planner.remux(remux._replace(cuts_lead=True), rate, cargoes[0]))
    repeats = choose_repeats(timeline, frame_seconds) if keep == "times" else None
    paces = []
    if not needs_true_rate(findings) and is_uneven(timeline, rate) and not readers.has_nvdec:
        paces.append(Pace(rate, keeps_uneven_times=True))
    if repeats is None or not repeats.is_excessive:
        even = Pace(repeats.rate if repeats else rate, repeats=repeats)
        if planner.lead_seconds > BRIEF_LEAD_SECONDS and not planner.pads_sound:
            paces.append(even._replace(keeps_lead=True))
        paces.append(even)
    if paces:
        for first, *fed in choose_encodings(
            stock, readers, options, build, paces[-1].rate, is_exact=planner.is_exact
        ):
            for cargo in planner.cargoes:
                plans += [planner.encode(pace, first, cargo, is_fed=False) for pace in paces]
            # Frames that are fed have no times.
            for pace in (one for one in paces if not one.keeps_uneven_times):
                plans += [
                    planner.encode(pace, one, planner.cargoes[0], is_fed=True) for one in dict.fromkeys(fed)
                ]
    if readers.has_nvdec:  # which has no FFV1
        plans = [replace(plan, is_long_shot=True) if plan.codec == "ffv1" else plan for plan in plans]
    return sorted(plans, key=lambda plan: (Aspect.SOUND_TRACKS in plan.costs, len(plan.costs)))


def _choose_remux(timeline: Timeline, rate: Fraction, findings: Sequence[Finding]) -> Remux | None:
    """Return how to change only the container, if that could cure the video."""
    if is_only_the_sound_at_fault(findings):
        return Remux()
    codes = {code for finding in findings for code in (finding.code, finding.cause)}
    causes = {f.cause for f in findings if (f.loader and f.severity != "note") or needs_true_rate([f])}
    if "last-frame-duration" in causes:  # a copied packet keeps its duration
        return None
    is_damaged = any(map(is_damage, filter(None, codes)))
    if codes & _CURED_BY_CONTAINER and not is_damaged and codes.isdisjoint(_NEEDS_ENCODING):
        frame_pts = 1 / (rate * timeline.scan.time_base)
        if frame_pts.denominator == 1 and all(step == frame_pts for step in timeline.steps):
            return Remux()
        # Where the old timestamps were rounded, only a time base of one frame rounds them back.
        if rate.denominator == 1:
            return Remux(rate.numerator)
    if needs_true_rate(findings):
        return None
    if causes & _BESIDE_THE_VIDEO:
        return Remux()
    if causes and causes <= {None, *_CURED_BY_CONTAINER} and not is_damaged and "slow" not in codes:
        return Remux(is_long_shot=True)
    return None
