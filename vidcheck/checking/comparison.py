"""Put a video through its loaders beside one reference decode, and try again where a failure calls for it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from vidcheck.checking.fitting import ReferenceFrame
from vidcheck.checking.loader_session import LoaderSession, LoaderUnavailableError
from vidcheck.checking.trial import PictureSink, Trial, Video
from vidcheck.judging.causes import RISKY_TRAITS
from vidcheck.judging.observation import Look, Observation
from vidcheck.judging.probes import Probe, ProbePlanner
from vidcheck.judging.timing import Timeline
from vidcheck.judging.traits import find_traits
from vidcheck.media.opening import BadFileError
from vidcheck.media.reference import ReferenceFacts, decode_reference
from vidcheck.media.scan import scan_video
from vidcheck.results.records import Finding

# Decoded before any loader is waited for, so that its first deadline rests on a known pace.
_PACE_FRAMES = 4


@dataclass
class Attempt:
    """One loader's go at one video."""

    session: LoaderSession
    video: Video
    seen: Observation | None = None
    unavailable: str | None = None
    sink: PictureSink | None = None
    slowness: Finding | None = None


class Comparison:
    def __init__(self, video: Video, new_sink: Callable[[LoaderSession], PictureSink | None]) -> None:
        self._video = video
        self._new_sink = new_sink

    def run(self, sessions: Sequence[LoaderSession]) -> list[Attempt]:
        """Fills the video's reference facts. Raises BadFileError if no frame decodes."""
        attempts = self._attempt(sessions, self._video)
        for improve in (self._retry_if_lost, self._retry_without_padding, self._try_other_streams):
            attempts = [improve(attempt, attempt.seen) if attempt.seen else attempt for attempt in attempts]
        return attempts

    def _attempt(
        self,
        sessions: Sequence[LoaderSession],
        video: Video,
        *,
        fresh: bool = False,
        patience: float = 1,
        padded: bool = True,
    ) -> list[Attempt]:
        frames = decode_reference(video.path, video.scan, video.reference, video.beat)
        first_frames = list(itertools.islice(frames, _PACE_FRAMES))
        if not first_frames:
            reason = next(iter(video.reference.damage.values()), "the decoder gives no picture")
            raise BadFileError("unreadable", f"not one frame decodes: {reason}")
        attempts, trials = [], []
        for session in sessions:
            try:
                session.prepare_for_video(fresh)
            except LoaderUnavailableError as error:
                attempts.append(Attempt(session, video, unavailable=str(error)))
                continue
            sink = self._new_sink(session)
            trials.append(Trial(session, video, sink, patience, padded))
            attempts.append(Attempt(session, video, trials[-1].seen, sink=sink))
        try:
            for trial in trials:
                trial.begin()
            for decoded in itertools.chain(first_frames, frames):
                frame = ReferenceFrame(decoded, video.scan.tags.orientation)
                for trial in trials:
                    trial.compare_next(frame)
            traits = find_traits(Timeline(video.scan), video.reference, video.settings)
            for trial in trials:
                trial.finish_reading()
                trial.probe(_plan_probes(trial, video, traits))
        except BaseException:
            for trial in trials:  # each is in the middle of a request
                trial.session.close()
            raise
        return attempts

    def _again(
        self, attempt: Attempt, *, patience: float = 1, padded: bool = True, fresh: bool = False
    ) -> Attempt:
        video = replace(attempt.video, reference=ReferenceFacts())
        return self._attempt([attempt.session], video, fresh=fresh, patience=patience, padded=padded)[0]

    def _retry_if_lost(self, first: Attempt, seen: Observation, padded: bool = True) -> Attempt:
        lost = next(
            (failure for failure in seen.failures if failure.how in ("hang", "crash", "machine")), None
        )
        if lost is None:
            return first
        first_wait_seconds = first.session.process.longest_wait_seconds
        second = self._again(first, patience=2, padded=padded, fresh=True)
        if second.seen is None:
            return second  # the known-good clip now fails too, so it is the machine
        failures = second.seen.failures
        failures[:] = [
            replace(failure, repeats=failure.how == lost.how) if failure.how in ("hang", "crash") else failure
            for failure in failures
        ]
        if any(failure.how in (lost.how, "hang") for failure in failures):
            return second
        if lost.how == "crash":
            failures.append(replace(lost, repeats=False))
        elif lost.how == "hang":
            stalled = second.session.process.longest_wait_seconds < first_wait_seconds / 2
            then = "a fresh process had no such delay" if stalled else "with twice the time it finished"
            second.slowness = Finding(
                code="slow",
                severity="warning" if stalled else "note",
                loader=first.session.info.id,
                stage=lost.stage,
                index=lost.index,
                repeats=False,
                message=f"{lost.text}; {then}",
            )
        return second

    def _retry_without_padding(self, padded: Attempt, seen: Observation) -> Attempt:
        """A failure in the padded last clip is one that the user's own settings may never meet."""
        setting = padded.session.features["padding_setting"]
        failure = next((failure for failure in seen.failures if failure.stage == "order"), None)
        if not setting or failure is None or failure.how in ("machine", "unsupported"):
            return padded
        # The GPU readers work a few clips ahead.
        if (failure.index or 0) < (seen.frames_declared or 0) - 4 * padded.video.settings.sequence_length:
            return padded
        plain = self._again(padded, padded=False)
        plain = self._retry_if_lost(plain, plain.seen, padded=False) if plain.seen else plain
        if plain.seen is None or any(other.stage in ("open", "order") for other in plain.seen.failures):
            return padded
        plain.seen.failures.append(replace(failure, setting=setting))
        return plain

    def _try_other_streams(self, best: Attempt, seen: Observation) -> Attempt:
        """A loader that reads another stream is judged against that one, if that explains it better."""
        scan = best.video.scan
        if (
            not seen.faults
            and len(seen.read.delivered) in (0, len(seen.read.expected))
            and not seen.is_resized
        ):
            return best
        for stream_index in scan.other_stream_indices:
            try:
                other_scan = scan_video(best.video.path, best.video.beat, stream_index)
                other = self._again(replace(best, video=replace(best.video, scan=other_scan)))
            except BadFileError:
                continue
            if other.seen is not None and _misfit(other.seen) < _misfit(seen):
                message = f"it reads stream #{stream_index}, and FFmpeg prefers #{scan.stream_index}"
                other.seen.looks.append(Look("other-stream", message, "several-video-streams"))
                best, seen = other, other.seen
        return best


def _misfit(seen: Observation) -> tuple[int, int]:
    return seen.fault_count, len(seen.looks)


def _plan_probes(trial: Trial, video: Video, traits: Sequence[Finding]) -> list[Probe]:
    seen, features = trial.seen, trial.session.features
    if not seen.opened or any(failure.how in ("unsupported", "machine") for failure in seen.failures):
        return []
    _, width, height = video.reference.size_changes[0]
    is_plausible = seen.frames_declared is not None and 0 < seen.frames_declared < 2**31
    return ProbePlanner(
        frames=seen.frames_declared or 0 if is_plausible else len(seen.read.delivered),
        frame_pixels=width * height,
        keyframes=video.reference.keyframe_indices,
        suspects=sorted({trait.index for trait in traits if trait.index is not None}),
        is_risky=any(trait.code in RISKY_TRAITS for trait in traits),
        sequence_length=video.settings.sequence_length,
        stride=video.settings.stride,
        clips_only=features["clips_only"],
        rewinds=features["rewinds"],
    ).plan()
