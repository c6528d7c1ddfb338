"""Check one video, from its file to its record. Runs in a supervised process."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from vidcheck.checking.comparison import Attempt, Comparison
from vidcheck.checking.evidence import FirstWrongPicture, save_evidence
from vidcheck.checking.loader_session import LoaderSession
from vidcheck.checking.trial import PictureSink, Video
from vidcheck.judging.causes import RISKY_TRAITS, with_cause
from vidcheck.judging.cures import Cure, has_lost_frames, needs_cure, plan_cures, suggest
from vidcheck.judging.forecast import forecast
from vidcheck.judging.loader_findings import judge_loader, race_predictions, unavailable
from vidcheck.judging.timing import Timeline
from vidcheck.judging.traits import find_traits
from vidcheck.media.opening import BadFileError, Beat, OverLimitError, file_digest, regular_file
from vidcheck.media.scan import scan_video
from vidcheck.results.records import (
    NOT_DECODED,
    FileInfo,
    Finding,
    LoaderResult,
    Record,
    VideoInfo,
    not_checked,
    with_findings,
)
from vidcheck.results.settings import Forecast, Settings
from vidcheck.sources.items import Item
from vidcheck.workers.ffmpeg import has_fps_mode

NewSink = Callable[[LoaderSession], PictureSink | None]


@dataclass
class VideoChecker:
    settings: Settings
    sessions: Sequence[LoaderSession]
    forecasts: Sequence[Forecast]
    run_dir: str | None
    beat: Beat

    def check(self, item: Item, new_sink: NewSink | None = None) -> tuple[Record, list[Attempt]]:
        record = Record(path=item.name, status="unchecked")
        attempts: list[Attempt] = []
        try:
            self.beat("read", None)
            facts = regular_file(item.path)
            digest = file_digest(item.path, self.beat)
            file = FileInfo(bytes=facts.st_size, mtime_ns=facts.st_mtime_ns, digest=digest)
            record = msgspec.structs.replace(record, file=file)
            try:
                record, attempts = self._check_content(item, record, new_sink or self._evidence_sink)
            except BadFileError as error:
                record = with_findings(record, [_damage(error)])
            if record.status == "error" and not self._still_reads_the_same(item.path, digest):
                record = with_findings(record, [not_checked("the file changed while it was being checked")])
                record = msgspec.structs.replace(record, loaders=(), fix=None)
        except BadFileError as error:
            record = with_findings(record, [_damage(error)])
        except OverLimitError as error:
            record = with_findings(record, [not_checked(str(error))])
        except (OSError, MemoryError) as error:
            reason = f"the machine failed, not the video: {str(error) or 'out of memory'}"
            record = with_findings(Record(path=item.name, status="unchecked"), [not_checked(reason)])
        return record, attempts

    def plan_cures(self, timeline: Timeline, findings: Sequence[Finding]) -> list[Cure]:
        # Where the CPU only stands in, the GPU will take H.264, but a VP9 video is better kept provable.
        avoid_h264 = any(
            session.info.lacks_h264 and (timeline.scan.codec == "vp9" or not session.spec.cpu_stands_in)
            for session in self.sessions
        )
        return plan_cures(timeline, findings, has_fps_mode=has_fps_mode(), avoid_h264=avoid_h264)

    def _check_content(self, item: Item, record: Record, new_sink: NewSink) -> tuple[Record, list[Attempt]]:
        scan = scan_video(item.path, self.beat)
        timeline = Timeline(scan)
        traits = find_traits(timeline, None, self.settings)
        may_skip = self.settings.quick or item.only_if_suspect
        predictions = self._predictions(timeline, traits) if may_skip else []
        is_suspect = bool(predictions) or any(trait.code in RISKY_TRAITS for trait in traits)
        attempts, results, frames = [], [], None
        if self.settings.quick or (may_skip and not is_suspect):
            observed = [Finding(code=NOT_DECODED, severity="note", message="only its packets were scanned")]
        else:
            video = Video(item.path, scan, self.settings, self.beat)
            attempts = Comparison(video, new_sink).run(self.sessions)
            frames = video.reference.frames
            traits = find_traits(timeline, video.reference, self.settings)
            predictions = self._predictions(timeline, traits)
            observed = []
            for attempt in attempts:
                result, findings = self._judge(item, attempt)
                results.append(result)
                observed += [with_cause(finding, traits) for finding in findings]
                if attempt.seen and attempt.seen.opened:
                    session = attempt.session
                    predictions += race_predictions(session.info, session.features["seek_races"], traits)
        findings = [*(trait for trait in traits if trait.severity != "note"), *observed, *predictions]
        findings += [trait for trait in traits if trait.severity == "note"]
        fix = None
        if needs_cure(findings) and not has_lost_frames(findings):
            fix = suggest(self.plan_cures(timeline, findings)[0], item.path, item.name)
        video_info = VideoInfo(
            codec=scan.codec,
            width=scan.sizes[0][0],
            height=scan.sizes[0][1],
            pixel_format=scan.pixel_format,
            frames_from_packets=timeline.frames,
            duration_seconds=timeline.duration_seconds,
        )
        record = msgspec.structs.replace(
            record, frames=frames, video=video_info, loaders=tuple(results), fix=fix
        )
        return with_findings(record, findings), attempts

    def _predictions(self, timeline: Timeline, traits: Sequence[Finding]) -> list[Finding]:
        codes = {trait.code for trait in traits}
        return [
            finding
            for target in self.forecasts
            for finding in forecast(timeline, codes, target, self.settings)
        ]

    def _judge(self, item: Item, attempt: Attempt) -> tuple[LoaderResult, list[Finding]]:
        session, video = attempt.session, attempt.video
        if attempt.seen is None:
            return unavailable(session.info, attempt.unavailable or "")
        keyframes = video.reference.keyframe_indices
        result, findings = judge_loader(
            session.info, attempt.seen, keyframes, video.scan.codec, session.spec.cpu_stands_in
        )
        if self.run_dir and result.outcome != "agrees" and isinstance(attempt.sink, FirstWrongPicture):
            evidence = save_evidence(
                self.run_dir, item.name, result.id, attempt.seen, keyframes, attempt.sink
            )
            result = msgspec.structs.replace(result, evidence=evidence)
        return result, [*findings, attempt.slowness] if attempt.slowness else findings

    def _evidence_sink(self, _session: LoaderSession) -> PictureSink | None:
        return FirstWrongPicture() if self.run_dir else None

    def _still_reads_the_same(self, path: str, digest: str) -> bool:
        """Decoders report failing storage, or a file that is still being written, as damage."""
        return os.path.exists(path) and file_digest(path, self.beat) == digest


def _damage(error: BadFileError) -> Finding:
    return Finding(code=error.code, severity="error", stage="scan", message=str(error))
