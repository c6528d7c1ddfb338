"""Judge the frames that a sweep's samples got from their videos, as `watch` does."""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from vidcheck.checks.watched.calls import WatchedVideo
from vidcheck.checks.watched.findings import JudgedVideo
from vidcheck.commands.watch.habits import Habits
from vidcheck.commands.watch.recording import Recording
from vidcheck.results.records import COULD_NOT_CHECK, Finding, Record, not_checked, with_findings
from vidcheck.run.plan import make_plan
from vidcheck.run.pool import WorkerPool
from vidcheck.run.worker import CheckWorker, WorkerLostError
from vidcheck.sources.addresses import Address
from vidcheck.sources.items import video_at
from vidcheck.sources.storage.urls import is_url, public

_NO_SAMPLE = -1


def frame_findings(
    recording: Recording, timeout_seconds: float, jobs: int | None
) -> Iterator[tuple[int, Finding]]:
    """Yield each finding on a video with the index of each sample that it concerns, or -1 for none."""
    if recording.why_cut:
        yield (
            _NO_SAMPLE,
            not_checked(
                f"the later frames were not compared, since the recording ended: {recording.why_cut}"
            ),
        )
    if not recording.videos:
        return
    from vidcheck.checks.watched.check import check_watched  # which brings in the decoders

    plan = make_plan(Habits(recording).settings(timeout_seconds))

    def judge(worker: CheckWorker, task: tuple[str, WatchedVideo]) -> list[tuple[int, Finding]]:
        path, watched = task
        location = path if path.startswith("/") or is_url(path) else str(recording.kept_dir / path)
        try:
            judged = worker.call(check_watched, video_at(Address(location), public(path)), watched)
        except WorkerLostError as error:
            judged = JudgedVideo(
                with_findings(Record(path=public(path), status="unchecked"), [error.finding]), []
            )
        return list(_by_sample(judged, watched))

    with contextlib.closing(WorkerPool(plan, plan.jobs(jobs), judge, recording.videos)) as pool:
        pool.environment()
        for path in recording.paths():
            pool.submit((path, recording.watched(path)))
            yield from (found for some in pool.results() for found in some)
        yield from (found for some in pool.results(waits_for_all=True) for found in some)


def _by_sample(judged: JudgedVideo, watched: WatchedVideo) -> Iterator[tuple[int, Finding]]:
    every_read = [
        call for session in watched.sessions for call in session.calls if call.checksums or call.is_opaque
    ]
    of_file = [one for one in judged.record.findings if one.loader is None]
    of_file = [one for one in of_file if one.severity == "error" or one.code == COULD_NOT_CHECK]
    for finding, calls in [*judged.blamed, *((one, every_read) for one in of_file)]:
        if finding.code == COULD_NOT_CHECK and (finding.loader or "").startswith("pyav"):
            continue  # which a remark says once, since no dataset that uses PyAV could pass otherwise
        named = replace(finding, message=f"{judged.record.path}: {finding.message}")
        for sample in dict.fromkeys(call.sample for call in calls):
            yield _NO_SAMPLE if sample is None else sample, named


def remarks_on_frames(recording: Recording) -> Iterator[str]:
    """Yield what the sweep's samples got that could not be compared with the videos."""
    if recording.pipelines:
        yield "DALI's pictures were not compared with the videos. `vidcheck check --pipeline` does that."
    if any(
        session.opening.library == "pyav"
        for path in recording.paths()
        for session in recording.watched(path).sessions
    ):
        yield "PyAV's pictures were not compared, as no index can be seen. `vidcheck check` does that."
    yield from (f"Not compared: {what}." for what in list(recording.unseen)[:8])
