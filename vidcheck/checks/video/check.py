"""Check one video, from its file to its record. Runs in a worker."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.checks.traits.causes import with_cause, with_gpu_cause
from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.encoding import display_size
from vidcheck.checks.traits.encoding_choice import FixOptions
from vidcheck.checks.traits.fix_plans import suggest
from vidcheck.checks.traits.predictions.predictor import Predictor
from vidcheck.checks.traits.requirements import find_unmet_requirement, longest_seek_frames
from vidcheck.checks.traits.risks import RISKY_TRAITS
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.attempts import AttemptRunner, ways_to_read
from vidcheck.checks.video.evidence import with_evidence
from vidcheck.checks.video.expectation_check import ExpectationCheck, Observed
from vidcheck.checks.video.expectations import checks_for
from vidcheck.checks.video.findings import judge_loader
from vidcheck.checks.video.fix_planner import FixTarget, default_keep, plans_for
from vidcheck.checks.video.in_order import InOrderReader
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.checks.video.loader_side import NewSink
from vidcheck.checks.video.own_faults import mark_own_faults
from vidcheck.checks.video.seen_causes import with_seen_cause
from vidcheck.checks.video.sound import check_sound, describe_sound
from vidcheck.checks.video.times import fps_of, frame_seconds, furthest_from_rate
from vidcheck.checks.video.wrong_times import warn_of_times
from vidcheck.errors import BadFileError, OverLimitError, told_plainly
from vidcheck.loaders.context import CheckContext
from vidcheck.media.opening import holds_still_picture, regular_file
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.media.scan import Scan, scan_video
from vidcheck.media.steadiness import note_unsteady_picture
from vidcheck.media.stock import take_stock
from vidcheck.results.assessment import has_lost_data, needs_fix
from vidcheck.results.catalogue import STILL_PICTURE
from vidcheck.results.records import (
    NOT_DECODED,
    FileInfo,
    Finding,
    LoaderResult,
    Record,
    VideoInfo,
    damage_of,
    not_checked,
    with_findings,
)
from vidcheck.sources.expectations import samplings_in
from vidcheck.sources.items import Item, LocalItem

_ONLY_SCANNED = Finding(code=NOT_DECODED, severity="note", message="only its packets were scanned")


class CheckedVideo(NamedTuple):
    record: Record
    runs: Sequence[LoaderRun] = ()


# Given the item, its local path and its record so far, returns what was found. It may raise BadFileError.
Examine = Callable[[Item, str, Record], CheckedVideo]


def check_video(
    context: CheckContext,
    item: Item,
    *,
    only_if_suspect: bool = False,
    new_sink: NewSink = lambda _: None,
    examine: Examine | None = None,
) -> CheckedVideo:
    """Check a video, and return a record whatever is wrong with the file or the machine.

    `examine` takes the place of the usual reads.
    """
    record = Record(path=item.key, status="unchecked")
    examine = examine or functools.partial(
        _check_file, context, only_if_suspect=only_if_suspect, new_sink=new_sink
    )
    try:
        context.beat("read", None)
        context.show_step("reading the file and its packets", 0, 0)
        with context.made_local(item) as path:
            record = replace(record, file=_file_info(context, item, path))
            checked = _check_or_blame_file(context, item, path, record, examine)
            # Decoders report failing storage, or a file that is still being written, as damage.
            if checked.record.status != "error" or _has_digest(context, path, record.file.digest):
                return checked if isinstance(item, LocalItem) else _without_path(checked, path)
            record = replace(checked.record, loaders=(), fix=None)
            finding = not_checked("the file changed while it was being checked")
    except BadFileError as error:
        finding = damage_of(error)
    except OverLimitError as error:
        finding = not_checked(str(error))
    except (OSError, MemoryError) as error:
        record = Record(path=item.key, status="unchecked")
        finding = not_checked(f"the machine or its storage failed, not the video: {told_plainly(error)}")
    return CheckedVideo(with_findings(record, [finding]))


def _file_info(context: CheckContext, item: Item, path: str) -> FileInfo:
    facts, digest = regular_file(path), context.digest_of(path)
    if isinstance(item, LocalItem):
        return FileInfo(bytes=facts.st_size, mtime_ns=facts.st_mtime_ns, digest=digest)
    stamp = item.stamp()  # of the original, and not of the copy
    return FileInfo(bytes=facts.st_size, mtime_ns=stamp.mtime_ns, digest=digest, etag=stamp.etag)


def _has_digest(context: CheckContext, path: str, digest: str | None) -> bool:
    return os.path.exists(path) and context.digest_of(path) == digest


def _check_or_blame_file(
    context: CheckContext, item: Item, path: str, record: Record, examine: Examine
) -> CheckedVideo:
    """Check a local file. If that breaks off, no loader is left in the middle of an answer."""
    try:
        return examine(item, path, record)
    except BaseException as error:
        for supervisor in context.supervisors:
            supervisor.process.abandon_request()
        if not isinstance(error, BadFileError):
            raise
        return CheckedVideo(with_findings(record, [damage_of(error)]))


def _check_file(
    context: CheckContext, item: Item, path: str, record: Record, only_if_suspect: bool, new_sink: NewSink
) -> CheckedVideo:
    """Take a video through its steps: scan, decode and compare, probe, judge, record."""
    settings, video = context.settings, Video(path, _scan_unless_picture(context, path), context.beat)
    timeline = Timeline(video.scan)
    checks = checks_for(item.expectations, timeline, context)
    samplings = samplings_in(item.expectations)
    if settings.quick or only_if_suspect:
        traits = find_traits(timeline, None, settings)
        time_warnings = warn_of_times(timeline, None, traits, samplings, settings)
        predictor = Predictor(timeline, traits, settings)
        predictions = predictor.forecast(context.forecasts)
        is_suspect = bool(predictions or time_warnings) or any(one.code in RISKY_TRAITS for one in traits)
        if settings.quick or not is_suspect:
            findings = _judged(
                checks, [*traits, _ONLY_SCANNED, *predictions, *time_warnings], Observed(traits)
            )
            return CheckedVideo(finish_record(context, item, record, path, predictor, findings, None))

    reader = InOrderReader(settings, new_sink, context.show_step, context.has_spare_core)
    runs: list[LoaderRun] = []
    for supervisors in context.turns():
        ways = {one: ways_to_read(one.facts, samplings) for one in supervisors}
        reference, reads = reader.read_through_all({one: ways[one][0] for one in supervisors}, video)
        if any(read.run.in_order.faults for read in reads):
            note_unsteady_picture(video, reference)
        traits = find_traits(timeline, reference, settings)
        time_probes = tuple(probe for check in checks for probe in check.probes(Observed(traits, reference)))
        for supervisor, read in zip(supervisors, reads, strict=True):
            runner = AttemptRunner(supervisor, reader, video, traits, time_probes)
            runs.append(runner.worst_of(read, ways[supervisor][1:]))

    predictor = Predictor(timeline, traits, settings)
    results, findings = _judge_loaders(context, runs, predictor, record.path)
    findings += warn_of_times(timeline, reference, traits, samplings, settings, runs)
    findings = _judged(checks, [*traits, *findings], Observed(traits, reference, runs))
    record = replace(record, frames=reference.frames, loaders=tuple(results))
    return CheckedVideo(finish_record(context, item, record, path, predictor, findings, reference), runs)


def _scan_unless_picture(context: CheckContext, path: str) -> Scan:
    """Scan a video. Raises BadFileError, also for a picture that `fn.readers.video` would be given."""

    def refuse_picture() -> None:
        if context.needs.has_legacy_reader and holds_still_picture(path):
            raise BadFileError(STILL_PICTURE, "it is a picture, on which fn.readers.video hangs or raises")

    try:
        scan = scan_video(path, context.beat)
    except BadFileError:
        refuse_picture()
        raise
    if len(scan.packets) == 1:
        refuse_picture()
    return scan


def _judged(checks: Sequence[ExpectationCheck], findings: list[Finding], observed: Observed) -> list[Finding]:
    """Return the video's findings together with those of its expectations."""
    for check in checks:
        findings = check.judged(findings, observed)
    return findings


def _judge_loaders(
    context: CheckContext, runs: Sequence[LoaderRun], predictor: Predictor, key: str
) -> tuple[list[LoaderResult], list[Finding]]:
    """Return each loader's result, and all that was observed or is predicted of the loaders."""
    results: list[LoaderResult] = []
    findings: list[Finding] = []
    for supervisor, run in zip(context.supervisors, runs, strict=True):
        result, observed = judge_loader(run)
        results.append(with_evidence(result, run, observed, context, key))
        if observed:
            observed = mark_own_faults(observed, run, supervisor)
            observed = with_seen_cause(observed, run, predictor.traits, context.beat)
            findings += _with_causes(observed, run, predictor)
    findings += predictor.forecast(context.forecasts)
    for run in runs:
        if run.opened and run.settings.seeks:
            findings += predictor.races(run.loader)
    return results, findings


def _with_causes(findings: Sequence[Finding], run: LoaderRun, predictor: Predictor) -> Iterator[Finding]:
    """Yield a loader's findings, each with what explains it in the GPU, the loader's release or the file."""
    timeline, traits, outlook = predictor.timeline, predictor.traits, predictor.outlook_of(run.loader)
    for finding in findings:
        if not finding.is_loaders_own:
            finding = with_gpu_cause(finding, run.loader, timeline, traits, run.wrong_indices(finding.stage))
            finding = with_cause(finding, traits, outlook, run.failures)
        yield finding


def finish_record(
    context: CheckContext,
    item: Item,
    record: Record,
    path: str,
    predictor: Predictor,
    findings: Sequence[Finding],
    reference: ReferenceFacts | None,
) -> Record:
    """Return the record with its findings, the video's facts, and the command that should mend it."""
    timeline, fix = predictor.timeline, None
    record = replace(record, sound=describe_sound(timeline))
    if context.settings.requires_sound:
        context.show_step("decoding the sound", 0, 0)
        findings = [*findings, *check_sound(path, timeline, context.beat)]
    findings = [*findings, *find_unmet_requirement(timeline, context.settings.target)]
    # What is only unusual about the file comes after all that was seen or is predicted.
    findings = sorted(findings, key=lambda finding: finding.severity == "note" and finding.stage == "scan")
    if needs_fix(findings) and not has_lost_data(findings):
        stock = take_stock(Video(path, timeline.scan, context.beat))
        is_timed = stock.refers_to_time or any(one.refers_to_time for one in item.expectations)
        keep = default_keep(context.loaders, is_timed)
        target = FixTarget(context.loaders, context.forecasts, context.settings.device, FixOptions(), keep)
        fix = suggest(plans_for(target, timeline, stock, findings, reference), findings, path, record.path)
    if context.needs.has_legacy_reader and any(finding.code in RISKY_TRAITS for finding in findings):
        record = replace(record, hangs_dali_before=predictor.hangs_before(findings))
    return with_findings(replace(record, video=_video_info(timeline, reference), fix=fix), findings)


def _video_info(timeline: Timeline, reference: ReferenceFacts | None) -> VideoInfo:
    scan, fps = timeline.scan, fps_of(timeline)
    furthest = furthest_from_rate(frame_seconds(timeline, reference), fps)
    return VideoInfo(
        codec=scan.codec,
        width=scan.sizes[0][0],
        height=scan.sizes[0][1],
        pixel_format=scan.pixel_format,
        frames_from_packets=timeline.frames,
        duration_seconds=timeline.duration_seconds,
        coded_width=scan.coded_size[0],
        coded_height=scan.coded_size[1],
        reference_frames=scan.reference_frames,
        fps=fps,
        time_error_seconds=round(furthest.seconds, 6) if furthest else None,
        longest_seek_frames=longest_seek_frames(scan),
        display_width=display_size(scan)[0],
        display_height=display_size(scan)[1],
    )


def _without_path(checked: CheckedVideo, copy: str) -> CheckedVideo:
    """Return the record without the path of a temporary copy, which is gone before anyone reads it."""
    record = checked.record
    findings = tuple(
        replace(found, message=found.message.replace(copy, "<video>")) for found in record.findings
    )
    return checked._replace(
        record=replace(record, findings=findings, fix=record.fix and replace(record.fix, command=()))
    )
