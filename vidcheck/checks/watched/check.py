"""Judge all that a job did with one video, from its file to its record. Runs in a worker."""

import bisect
import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.checks.compare.naming import WrongPicture
from vidcheck.checks.traits.causes import with_cause
from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.predictions.legacy_reader import Outlook
from vidcheck.checks.traits.predictions.predictor import Predictor
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.check import CheckedVideo, check_video, finish_record
from vidcheck.checks.video.times import frame_seconds
from vidcheck.checks.watched.calls import Asked, Session, WatchedVideo
from vidcheck.checks.watched.findings import (
    Blamed,
    JudgedVideo,
    WrongRead,
    error_findings,
    loss_finding,
    stall_findings,
    with_jobs_own_marked,
    wrong_read_findings,
)
from vidcheck.checks.watched.pictures import Got, Repetition, Verdicts, checksum_in_job
from vidcheck.errors import BadFileError
from vidcheck.loaders.context import CheckContext
from vidcheck.loaders.specs import spec_in
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.media.scan import scan_video
from vidcheck.results.records import Finding, Outcome, Record, not_checked, result_of, with_findings
from vidcheck.sources.items import Item, VideoFile
from vidcheck.system.encoding import to_json

_ROUNDING_SECONDS = 1e-6
_NO_INDICES = "PyAV gives frames with times, and the job counts them itself, so no index can be seen"
_OUTCOMES: dict[str, Outcome] = {
    "hang": "hang",
    "crash": "crash",
    "loader-error": "error",
    "swallowed-error": "error",
    **dict.fromkeys(("wrong-frame", "pixels-diverge", "frame-count"), "differs"),
    "not-checked": "unavailable",
}


def check_watched(context: CheckContext, item: Item, watched: WatchedVideo) -> JudgedVideo:
    """Return a video's record by the reads that a job made, whatever is wrong with file or machine."""
    judge = _Judge(context, watched)
    if _has_changed(item, watched):
        finding = not_checked("it has changed or gone since the job read it")
        record = with_findings(Record(path=item.key, status="unchecked"), [finding])
    else:
        record = check_video(context, item, examine=judge.examine).record
    if record.loaders:
        return JudgedVideo(record, judge.blamed)
    blamed = [one for loader_id in judge.by_loader for one in judge.failed_calls(loader_id, None)]
    return JudgedVideo(with_findings(record, [*record.findings, *(one.finding for one in blamed)]), blamed)


def _has_changed(item: Item, watched: WatchedVideo) -> bool:
    stamps = {session.opening.stamp for session in watched.sessions} - {None}
    try:
        return isinstance(item, VideoFile) and bool(stamps - {(item.stamp().bytes, item.stamp().mtime_ns)})
    except OSError:
        return bool(stamps)


class _Judge:
    def __init__(self, context: CheckContext, watched: WatchedVideo) -> None:
        self._context, self._uncaught = context, watched.uncaught
        self._supervisors = {one.spec.id: one for one in context.supervisors}
        self.by_loader: dict[str, list[Session]] = defaultdict(list)
        for session in watched.sessions:
            self.by_loader[spec_in(session.opening.library, session.opening.python)].append(session)
        self.blamed: list[Blamed] = []

    def failed_calls(self, loader_id: str, frames: int | None) -> list[Blamed]:
        """Return the findings on one loader's calls that raised, failed or stalled."""
        sessions = self.by_loader[loader_id]
        found = [
            *stall_findings(sessions, self._context.settings.timeout_seconds),
            *error_findings(sessions, frames, self._uncaught),
        ]
        return [one._replace(finding=replace(one.finding, loader=loader_id)) for one in found]

    def examine(self, item: Item, path: str, record: Record) -> CheckedVideo:
        """Judge the job's reads of a local file. Raises BadFileError if no frame of it decodes."""
        context, results = self._context, []

        @functools.cache
        def stream_at(index: int | None) -> _Stream:
            sessions = [
                one for some in self.by_loader.values() for one in some if _stream_index(one) == index
            ]
            return _Stream(
                Video(path, scan_video(path, context.beat, index), context.beat), self._ways(sessions)
            )

        main = stream_at(None)
        traits = find_traits(main.timeline, main.reference, context.settings)
        for loader_id, sessions in self.by_loader.items():
            blamed = self.failed_calls(loader_id, main.reference.frames)
            wrong: list[WrongRead] = []
            for supervisor, alike in self._ways(sessions):
                blamed += self._judge_pictures(supervisor, alike, stream_at(_stream_index(alike[0])), wrong)
            blamed += wrong_read_findings(wrong, sessions, main.reference.frames)
            for finding, calls in (with_jobs_own_marked(one, sessions) for one in blamed):
                finding = replace(finding, loader=loader_id)
                if not finding.is_jobs_own:
                    finding = with_cause(finding, traits, Outlook([]), ())
                self.blamed.append(Blamed(finding, calls))
            codes = {one.finding.code for one in blamed if one.finding.severity != "warning"}
            outcome: Outcome = next((_OUTCOMES[code] for code in _OUTCOMES if code in codes), "agrees")
            result = result_of(self._supervisors[loader_id].facts.info, outcome)
            pictures = sum(len(call.checksums) for session in sessions for call in session.calls)
            version = sessions[0].opening.version
            results.append(replace(result, version=version, frames_decoded=pictures, extent="watched"))
        findings: list[Finding] = [*traits, *(one.finding for one in self.blamed)]
        record = replace(record, frames=main.reference.frames, loaders=tuple(results))
        predictor = Predictor(main.timeline, traits, context.settings)
        return CheckedVideo(finish_record(context, item, record, path, predictor, findings, main.reference))

    def _ways(self, sessions: Sequence[Session]) -> list[tuple[LoaderSupervisor, list[Session]]]:
        """Return the sessions in groups that opened the video alike, each with its loader."""
        groups = defaultdict(list)
        for session in sessions:
            opening = session.opening
            groups[spec_in(opening.library, opening.python), to_json(opening.options)].append(session)
        return [(self._supervisors[loader_id], alike) for (loader_id, _), alike in groups.items()]

    def _judge_pictures(
        self, supervisor: LoaderSupervisor, sessions: list[Session], stream: "_Stream", wrong: list[WrongRead]
    ) -> Iterator[Blamed]:
        """Add the wrong pictures of sessions that opened the video alike, and yield what else was found."""
        opening, frames = sessions[0].opening, stream.reference.frames
        if opening.library == "pyav":
            if calls := [call for one in sessions for call in one.calls if call.is_opaque]:
                yield Blamed(not_checked(_NO_INDICES), calls)
            return
        reads = [
            [step for step in one.steps() if step.call.checksums or step.call.is_opaque] for one in sessions
        ]
        got = [
            {
                Got(index, checksum)
                for step in steps
                for asked, checksum in zip(step.asked, step.call.checksums, strict=False)
                for index in stream.indices_for(asked)
                if index < frames
            }
            for steps in reads
        ]
        verdicts = stream.right_pictures(supervisor, set().union(*got))
        repetition = Repetition(self._context, supervisor, stream.video, sessions)
        if opening.can_be_repeated:
            repetition.judge(got, verdicts)
        else:
            repetition.why_unjudged = "the job gives its reader an argument that cannot be repeated here"
        unjudged = defaultdict(list)
        for step in (step for steps in reads for step in steps):
            if step.call.is_opaque or len(step.asked) != len(step.call.checksums):
                unjudged["they came in a form that is not known"].append(step.call)
                continue
            for asked, checksum in zip(step.asked, step.call.checksums, strict=True):
                indices = stream.indices_for(asked)
                faults = [verdicts[one] for index in indices if (one := Got(index, checksum)) in verdicts]
                if not indices:
                    unjudged["it cannot be seen which frames were asked for"].append(step.call)
                elif None in faults:
                    continue
                elif indices[0] >= frames or faults:
                    wrong.append(WrongRead(step.call, indices[0], next(filter(None, faults), WrongPicture())))
                else:
                    unjudged[repetition.why_unjudged].append(step.call)
        for reason, some in unjudged.items():
            yield Blamed(not_checked(f"some of the job's pictures were not judged: {reason}"), some)
        for number, failure in repetition.failures.items():
            last = sessions[number].calls[-1]
            is_named_already = last.seconds > self._context.settings.timeout_seconds
            if failure.how in ("hang", "crash") and not last.has_returned and not is_named_already:
                yield loss_finding(sessions[number], failure)


def _stream_index(session: Session) -> int | None:
    index = session.opening.options.get("stream_index")
    return index if isinstance(index, int) and session.calls[0].error is None else None


@dataclasses.dataclass
class _Stream:
    """One stream of the video, decoded once, with the checksums that the job's right pictures would have."""

    video: Video
    ways: dataclasses.InitVar[Sequence[tuple[LoaderSupervisor, Sequence[Session]]]]

    def __post_init__(self, ways: Sequence[tuple[LoaderSupervisor, Sequence[Session]]]) -> None:
        self.timeline = Timeline(self.video.scan)
        self._shown_at = frame_seconds(self.timeline, None)
        wanted: dict[LoaderSupervisor, set[int]] = defaultdict(set)
        for supervisor, sessions in ways:
            steps = (step for session in sessions for step in session.steps() if step.call.checksums)
            wanted[supervisor].update(
                index for step in steps for one in step.asked for index in self.indices_for(one)
            )
        self._expected: dict[LoaderSupervisor, set[Got]] = defaultdict(set)
        decode = self.video.decode()
        for index, decoded in enumerate(decode.frames):
            frame = ReferenceFrame(decoded, self.video.scan.tags.orientation)
            for supervisor in (one for one in wanted if index in wanted[one]):
                picture = frame.convert(supervisor.facts.calibration.conversion._replace(size=None))
                self._expected[supervisor].add(Got(index, checksum_in_job(picture, supervisor.spec.name)))
        self.reference: ReferenceFacts = decode.facts
        if not self.reference.frames:
            raise BadFileError("unreadable", "not one frame decodes")
        self._shown_at = frame_seconds(self.timeline, self.reference)

    def right_pictures(self, supervisor: LoaderSupervisor, got: set[Got]) -> Verdicts:
        """Return the verdicts on those pictures that are their frames to the bit."""
        return dict.fromkeys(got & self._expected[supervisor])

    def indices_for(self, asked: Asked | None) -> list[int]:
        """Return the frames that would be right for a request. A time may lie on the border of two."""
        if asked is None or asked.seconds is None:
            return [asked.frames_on] if asked and asked.frames_on >= 0 else []
        if not self._shown_at:
            return []
        seconds = asked.seconds + (self._shown_at[0] if asked.counts_from_first_frame else 0)
        early, late = (
            max(0, bisect.bisect(self._shown_at, seconds + margin) - 1) + asked.frames_on
            for margin in (-_ROUNDING_SECONDS, _ROUNDING_SECONDS)
        )
        return list(dict.fromkeys([late, late + 1 if asked.counts_from_first_frame else early]))
