"""What to know of a run beyond its findings: what did not run, and what holds for the whole corpus."""

import math
from collections import Counter
from collections.abc import Collection, Iterator

from vidcheck.loaders import arguments
from vidcheck.loaders.needs import needs_of
from vidcheck.loaders.registry import DALI, LOADERS, library_of
from vidcheck.loaders.specs import installed_but_unchecked
from vidcheck.reports.loader_names import release_names, where_they_ran
from vidcheck.reports.summary import Summary
from vidcheck.results.manifests import Manifest, Together
from vidcheck.system.interpreters import active_python, advice_on_environment
from vidcheck.system.wording import codec_name, count_of, ran_elsewhere

_Z_95 = 1.96


def remarks(
    summary: Summary, manifest: Manifest, together: Together | None, is_verbose: bool
) -> Iterator[str]:
    """Yield the remarks on a run. Unless it `is_verbose`, only those that could change what the user does."""
    settings, environment = manifest.settings, manifest.environment
    yield from summary.profile.lines()
    if is_verbose and (borrowed := [info for info in environment.loaders if info.python]):
        yield ran_elsewhere([info.id for info in borrowed], borrowed[0].python or "")
    yield from where_they_ran(release_names(environment.loaders))
    yield from (f"{info.id} decoded through {info.backend}." for info in environment.loaders if info.backend)
    if gpus := summary.gpu_names():
        yield f"Decoded on: {', '.join(gpus)}."
    if what_ran := [*_remark_on_what_did_not_run(manifest), *_remark_on_forecasts(manifest)]:
        yield " ".join(what_ran)
    yield from _remark_on_old_releases(summary)
    if summary.ignored:
        counts = ", ".join(f"{code} in {count:,}" for code, count in summary.ignored.most_common())
        yield f"Ignored: {counts}."
    yield from _remark_on_ignored_options(manifest)
    yield from _remark_on_cpu_only_loaders(manifest)
    if manifest.suspects and not settings.quick:
        yield "With --suspects only videos with a risky trait were decoded; the rest count as unchecked."
    if manifest.sample_cutoff is not None:
        yield _estimate_fault_rate(summary, is_partial=settings.quick or manifest.suspects)
    yield from manifest.remarks
    if not settings.requires_sound:
        yield from _remark_on_sound(summary, is_verbose)
    yield from _remark_on_episodes(summary)
    if together:
        yield from together.remarks
    if not manifest.pipeline.by_reader:  # or else only the corpus can say which videos share a reader
        yield from remark_on_mixed_formats(summary.codecs, summary.sizes, manifest, together)


def remark_on_unchecked_loaders(checked: Collection[str]) -> Iterator[str]:
    """Name the installed libraries that are not among these video loaders, unless no loader ran at all."""
    if checked and (names := installed_but_unchecked(checked, active_python())):
        flags = " ".join(f"--loader {name}" for name in names)
        yield f"Installed, but not checked: {', '.join(names)}. If training uses one, add {flags}"


def _remark_on_ignored_options(manifest: Manifest) -> Iterator[str]:
    environment, known = manifest.environment, LOADERS[manifest.settings.kind]
    given = manifest.settings.loader_options.keys()
    ignored = set(arguments.DALI_IGNORED) if environment.forecasts else set()
    for info in environment.loaders:
        ignored |= known[info.name].ignored_options if info.name in known else set()
    if names := sorted(given & ignored):
        # Another library may take an option of the same name, as decord does `num_threads`.
        is_mixed = len({library_of(info.name) for info in environment.loaders}) > 1
        where = "wherever" if is_mixed else "since"
        yield f"Loader options ignored, {where} decoding does not depend on them: {', '.join(names)}."
    unforecast = sorted(given & arguments.LEGACY_READER_OPTIONS - set(arguments.FORECAST_OPTIONS))
    if unforecast and environment.forecasts:
        yield f"The forecast does not depend on {', '.join(unforecast)}."


def _remark_on_forecasts(manifest: Manifest) -> Iterator[str]:
    environment = manifest.environment
    if environment.forecasts:
        versions = ", ".join(dict.fromkeys(forecast.version for forecast in environment.forecasts))
        reader = f"dali-reader (fn.readers.video of DALI {versions})"
        yield f"{reader} did not run here, so its failures are predicted."


def _remark_on_old_releases(summary: Summary) -> Iterator[str]:
    if older := summary.hangs_dali_before:
        counts = " and ".join(
            f"{count_of(older[release], 'video')} before {release}" for release in sorted(older, reverse=True)
        )
        yield f"On an old DALI, dali-reader would hang on {counts}; --forecast-dali 1.13 shows which."


def _remark_on_what_did_not_run(manifest: Manifest) -> Iterator[str]:
    settings, loaders = manifest.settings, manifest.environment.loaders
    dali = [info for info in loaders if library_of(info.name) == DALI]
    if settings.quick and manifest.pipeline.is_watched:
        return
    if settings.quick:
        yield "With --quick no loader ran, so no video counts as checked."
    elif settings.kind == "frame-folder":
        if not loaders:
            yield "No image decoder is installed, so only the reference read the frames."
    elif not settings.loaders and all(info.name == "pyav" for info in loaders):
        yield (
            "DALI is not installed, nor is torchcodec, decord or OpenCV, so only PyAV's own seeking was "
            f"checked. {advice_on_environment()}, or choose one with --loader."
        )
    elif not settings.loaders and not dali:
        names = ", ".join(info.name for info in loaders)
        yield f"No loader was named and DALI is not installed, so these were checked: {names}."
    elif settings.device == "auto" and any(info.device == "cpu" for info in dali):
        yield "No GPU is visible, so DALI decoded on the CPU. Its GPU decoders can behave differently."


def _remark_on_cpu_only_loaders(manifest: Manifest) -> Iterator[str]:
    on_cpu = [info.id for info in manifest.environment.loaders if info.device == "cpu"]
    if manifest.settings.device == "gpu" and on_cpu:
        yield f"These have no GPU path, and ran on the CPU in spite of --device gpu: {', '.join(on_cpu)}."


def _remark_on_sound(summary: Summary, is_verbose: bool) -> Iterator[str]:
    if summary.total == summary.without_sound == 1 and not is_verbose:  # as its owner knows
        return
    counts = (
        ("is missing", summary.without_sound),
        ("looks short", summary.sound_looks_short),
        ("looks out of step", summary.sound_looks_out_of_step),
    )
    if parts := [f"{fault} in {count_of(count, 'video')}" for fault, count in counts if count]:
        yield f"Sound {', '.join(parts)}. If training uses it, add --require sound"


def _remark_on_episodes(summary: Summary) -> Iterator[str]:
    if episodes := summary.episodes.counts():
        counts = ", ".join(
            f"{episodes[status]:,} {status}"
            for status in ("error", "warning", "unchecked", "ok")
            if episodes[status]
        )
        yield f"{count_of(episodes.total(), 'episode')}: {counts}."


def remark_on_mixed_formats(
    codecs: Counter[str], sizes: Counter[str], manifest: Manifest, together: Together | None
) -> Iterator[str]:
    """Yield a warning for each way in which the videos of one reader differ, and that was not tried."""
    environment = manifest.environment
    if together and not environment.forecasts:  # a reader that is only forecast was not tried together either
        return
    hazards = needs_of(environment.loaders, environment.forecasts).mixing_hazards
    if together:
        advice = "only a GPU can try that"
    else:
        advice = "--together tries that on a GPU" if environment.forecasts else "--together tries that"
    if "codec" in hazards and len(codecs) > 1:
        counts = ", ".join(f"{count:,} {codec_name(codec)}" for codec, count in codecs.most_common(5))
        yield f"Warning: mixed codecs ({counts}). One dali-reader refuses such a mix; {advice}."
    if "size" in hazards and len(sizes) > 1:
        counts = ", ".join(f"{count:,} at {size}" for size, count in sizes.most_common(3))
        more = ", …" if len(sizes) > 3 else ""
        yield f"Warning: mixed sizes ({counts}{more}). Such a mix can break a DALI reader on a GPU; {advice}."


def refuses_its_codecs(codecs: Collection[str], manifest: Manifest, is_strict: bool) -> bool:
    """Return whether videos of several codecs share one `fn.readers.video`: surely or, if strict, maybe."""
    needs, pipeline = (
        needs_of(manifest.environment.loaders, manifest.environment.forecasts),
        manifest.pipeline,
    )
    is_one_reader = not pipeline.by_reader and bool(
        pipeline.dali_version or pipeline.has_file_root or is_strict
    )
    return len(codecs) > 1 and needs.has_legacy_reader and is_one_reader


def wilson_interval(faulty: int, checked: int) -> tuple[float, float]:
    """Return the 95% interval of a fault rate. Unlike the usual one, it holds for a sample with no fault."""
    centre = (faulty + _Z_95**2 / 2) / (checked + _Z_95**2)
    margin = _Z_95 * math.sqrt(faulty * (checked - faulty) / checked + _Z_95**2 / 4) / (checked + _Z_95**2)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def _estimate_fault_rate(summary: Summary, is_partial: bool) -> str:
    faulty, unchecked = summary.sampled["error"], summary.sampled["unchecked"]
    checked = summary.sampled.total() - unchecked
    if is_partial or not checked:
        return "The fault rate is not estimated, since the sample was not checked in full."
    low, high = wilson_interval(faulty, checked)
    left_out = (
        f" {unchecked:,} more of the sample could not be checked and are left out." if unchecked else ""
    )
    return (
        f"Sample: {faulty:,} of {checked:,} have errors. The estimated fault rate is {faulty / checked:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}), or about {round(summary.total * faulty / checked):,} of "
        f"{summary.total:,}.{left_out}"
    )
