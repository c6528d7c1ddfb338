"""Check one video, from its file to its record. Runs in a worker."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.compare.comparison import PictureSink
from vidcheck.errors import BadFileError, OverLimitError, told_plainly
from vidcheck.loaders.client import LoaderClient
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.registry import DALI, FORECAST_LOADER
from vidcheck.machine.ffmpeg import has_fps_mode
from vidcheck.media.opening import regular_file
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.results.records import (
    NOT_DECODED,
    FileInfo,
    Finding,
    Record,
    VideoInfo,
    not_checked,
    with_findings,
)
from vidcheck.results.settings import Forecast
from vidcheck.sources.items import Item, LocalItem
from vidcheck.traits.causes import RISKY_TRAITS, with_cause
from vidcheck.traits.detection import find_traits
from vidcheck.traits.fix_plans import (
    FixOptions,
    FixPlan,
    Readers,
    has_lost_frames,
    needs_fix,
    plan_fixes,
    suggest,
)
from vidcheck.traits.forecast import forecast, hangs_before
from vidcheck.traits.timing import Timeline
from vidcheck.video.evidence import FirstWrongPicture, with_evidence
from vidcheck.video.findings import judge_loader, race_predictions
from vidcheck.video.in_order import read_in_order
from vidcheck.video.labels import Labels
from vidcheck.video.loader_run import LoaderRun, Reading
from vidcheck.video.probing import probe
from vidcheck.video.retries import best_explained, settle

NewSink = Callable[[LoaderClient], PictureSink | None]

_ONLY_SCANNED = Finding(code=NOT_DECODED, severity="note", message="only its packets were scanned")


class CheckedVideo(NamedTuple):
    record: Record
    runs: Sequence[LoaderRun] = ()


def check_video(
    context: CheckContext, item: Item, *, only_if_suspect: bool = False, new_sink: NewSink | None = None
) -> CheckedVideo:
    """Gives a record whatever is wrong with the file or the machine."""
    record = Record(path=item.key, status="unchecked")
    new_sink = new_sink or (lambda _: FirstWrongPicture() if context.run_dir else None)
    try:
        context.beat("read", None)
        context.show_step("reading the file and its packets", 0, 0)
        with context.made_local(item) as path:
            facts, digest = regular_file(path), context.digest_of(path)
            file = FileInfo(bytes=facts.st_size, mtime_ns=facts.st_mtime_ns, digest=digest)
            if not isinstance(item, LocalItem):
                file = replace(file, mtime_ns=item.stamp().mtime_ns, etag=item.stamp().etag)
            record = replace(record, file=file)
            try:
                checked = _check_file(context, item, path, record, only_if_suspect, new_sink)
            except BaseException as error:
                for client in context.clients:
                    client.abandon_request()
                if not isinstance(error, BadFileError):
                    raise
                checked = CheckedVideo(with_findings(record, [_damage(error)]))
            # Decoders report failing storage, or a file that is still being written, as damage.
            if checked.record.status != "error" or (
                os.path.exists(path) and context.digest_of(path) == digest
            ):
                return checked if isinstance(item, LocalItem) else _without_path(checked, path)
            record = replace(checked.record, loaders=(), fix=None)
            finding = not_checked("the file changed while it was being checked")
    except BadFileError as error:
        finding = _damage(error)
    except OverLimitError as error:
        finding = not_checked(str(error))
    except (OSError, MemoryError) as error:
        record = Record(path=item.key, status="unchecked")
        finding = not_checked(f"the machine or its storage failed, not the video: {told_plainly(error)}")
    return CheckedVideo(with_findings(record, [finding]))


def _check_file(
    context: CheckContext, item: Item, path: str, record: Record, only_if_suspect: bool, new_sink: NewSink
) -> CheckedVideo:
    """The story of a video: scan, decode and compare, probe, judge, record."""
    settings, video = context.settings, Video(path, scan_video(path, context.beat), context.beat)
    timeline = Timeline(video.scan)
    labels = Labels(context, item, timeline)
    if settings.quick or only_if_suspect:
        traits = find_traits(timeline, None, settings)
        predictions = _predictions(context, timeline, traits)
        if settings.quick or not (predictions or any(trait.code in RISKY_TRAITS for trait in traits)):
            findings = labels.judged([*traits, _ONLY_SCANNED, *predictions], None, traits, ())
            return CheckedVideo(_recorded(context, record, path, timeline, findings))

    runs: list[LoaderRun] = []
    for clients in context.turns():
        reference, read = read_in_order(
            Reading(video, settings, new_sink, context.show_step, context.has_spare_core), clients
        )
        traits = find_traits(timeline, reference, settings)
        time_probes = labels.time_probes(reference, traits)
        runs += [settle(probe(best_explained(run.asking(time_probes)), traits), traits) for run in read]

    results, findings = [], list(traits)
    for run in runs:
        result, found = judge_loader(run)
        results.append(with_evidence(result, run, found, context.run_dir, record.path))
        known = _forecast_for(run, timeline, traits) if found else []
        findings += [with_cause(finding, traits, known) for finding in found]
    findings += _predictions(context, timeline, traits)
    findings += [prediction for run in runs for prediction in race_predictions(run, traits)]
    findings = labels.judged(findings, reference, traits, runs)

    record = replace(record, frames=reference.frames, loaders=tuple(results))
    return CheckedVideo(_recorded(context, record, path, timeline, findings), runs)


def fix_plans_for(
    context: CheckContext, timeline: Timeline, findings: Sequence[Finding], options: FixOptions
) -> list[FixPlan]:
    # Where the CPU only stands in, the GPU will take H.264, but a VP9 video is better kept provable.
    lack_h264 = any(
        client.info.lacks_h264 and (timeline.scan.codec == "vp9" or not client.spec.cpu_replaces_gpu)
        for client in context.clients
    )
    has_nvdec = bool(context.forecasts) or any(
        c.spec.uses_gpu and c.spec.loader.library == DALI for c in context.clients
    )
    return plan_fixes(timeline, findings, Readers(has_nvdec, lack_h264), options, has_fps_mode())


def _predictions(context: CheckContext, timeline: Timeline, traits: Sequence[Finding]) -> list[Finding]:
    codes = {trait.code for trait in traits}
    return [
        found for target in context.forecasts for found in forecast(timeline, codes, target, context.settings)
    ]


def _forecast_for(run: LoaderRun, timeline: Timeline, traits: Sequence[Finding]) -> list[Finding]:
    """For the reader that can be forecast, though here it really ran."""
    info, codes = run.client.info, {trait.code for trait in traits}
    if info.name != FORECAST_LOADER or info.version is None:
        return []
    return forecast(timeline, codes, Forecast(info.id, info.version), run.reading.settings)


def _recorded(
    context: CheckContext,
    record: Record,
    path: str,
    timeline: Timeline,
    findings: Sequence[Finding],
) -> Record:
    scan, fix = timeline.scan, None
    # What is only unusual about the file comes after all that was seen or is predicted.
    findings = sorted(findings, key=lambda finding: finding.severity == "note" and finding.stage == "scan")
    if needs_fix(findings) and not has_lost_frames(findings):
        fix = suggest(fix_plans_for(context, timeline, findings, FixOptions()), findings, path, record.path)
    info = VideoInfo(
        codec=scan.codec,
        width=scan.sizes[0][0],
        height=scan.sizes[0][1],
        pixel_format=scan.pixel_format,
        frames_from_packets=timeline.frames,
        duration_seconds=timeline.duration_seconds,
        coded_width=scan.coded_size[0],
        coded_height=scan.coded_size[1],
        reference_frames=scan.reference_frames,
    )
    concerns_dali = context.forecasts or any(
        client.spec.name == FORECAST_LOADER for client in context.clients
    )
    if concerns_dali and any(finding.code in RISKY_TRAITS for finding in findings):
        record = replace(record, hangs_dali_before=hangs_before(timeline, findings, context.settings))
    return with_findings(replace(record, video=info, fix=fix), findings)


def _without_path(checked: CheckedVideo, copy: str) -> CheckedVideo:
    """The copy is gone by the time that anyone reads the record."""
    record = checked.record
    findings = tuple(
        replace(found, message=found.message.replace(copy, "<video>")) for found in record.findings
    )
    return checked._replace(
        record=replace(record, findings=findings, fix=record.fix and replace(record.fix, command=()))
    )


def _damage(error: BadFileError) -> Finding:
    return Finding(code=error.code, severity="error", stage="scan", message=str(error))
