"""Tell the faults that a loader has on any video from those that this video brings about."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from vidcheck.compare.probes import Probe
from vidcheck.loaders.facts import Symptom
from vidcheck.loaders.failures import FAILURE_CODES
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.results.records import ON_KNOWN_CLIP, Finding
from vidcheck.results.settings import Settings
from vidcheck.video.attempts import AttemptRunner
from vidcheck.video.findings import judge_loader
from vidcheck.video.in_order import InOrderReader
from vidcheck.video.loader_run import LoaderRun, ReadOptions


def mark_own_faults(
    findings: Sequence[Finding], run: LoaderRun, supervisor: LoaderSupervisor
) -> list[Finding]:
    """Return a loader's findings, with those marked that it has on the known clip too.

    The known clip is checked in full only once a video has failed, and once for each worker.
    """
    symptoms = [_symptoms_of(finding, run) for finding in findings]
    if not any(symptoms):
        return list(findings)
    if supervisor.own_symptoms is None:
        supervisor.own_symptoms = _check_known_clip(supervisor, run.settings)
    own = supervisor.own_symptoms or frozenset()
    return [
        _blame_loader(finding) if shown and shown <= own else finding
        for finding, shown in zip(findings, symptoms, strict=True)
    ]


def _blame_loader(finding: Finding) -> Finding:
    return replace(
        finding,
        cause=None,
        details={**(finding.details or {}), ON_KNOWN_CLIP: True},
        message=f"{finding.message}; a known-good clip fails alike, so the fault is the loader's own",
    )


def _check_known_clip(supervisor: LoaderSupervisor, settings: Settings) -> frozenset[Symptom] | None:
    """Return what goes wrong when the loader reads the known clip, or None if it cannot be tried now."""
    if supervisor.known_clip is None:
        return None
    beat = supervisor.process.beat
    video = Video(supervisor.known_clip, scan_video(supervisor.known_clip, beat), beat)
    reader = InOrderReader(settings, lambda _: None, lambda *_: None, lambda: False)

    def check(options: ReadOptions) -> LoaderRun:
        read = reader.read_through(supervisor, video, options)
        return AttemptRunner(supervisor, reader, video, (), ()).run_to_conclusion(read)

    run = check(ReadOptions())
    if run.fault_count and not run.was_fresh:  # the video before may have spoiled the process
        run = check(ReadOptions(fresh=True))
    if run.unavailable:
        return None
    return frozenset(symptom for finding in judge_loader(run)[1] for symptom in _symptoms_of(finding, run))


def _symptoms_of(finding: Finding, run: LoaderRun) -> set[Symptom]:
    """Return each way in which a finding showed, in terms that are the same from video to video."""
    if finding.stage is None or finding.code in ("unsupported", "slow"):
        return set()
    return {Symptom(finding.code, finding.stage, way) for way in {"", *_ways_it_showed(finding, run)}}


def _ways_it_showed(finding: Finding, run: LoaderRun) -> list[str]:
    if finding.code == "frame-count":
        counts = (run.frames_declared, len(run.in_order.delivered) if run.reached_end else None)
        frames = len(run.in_order.expected)
        return ["more" if count > frames else "fewer" for count in counts if count not in (None, frames)]
    failures = [
        failure
        for failure in run.failures
        if (FAILURE_CODES.get(failure.how), failure.stage) == (finding.code, finding.stage)
    ]
    ways = [_without_numbers(one.text.replace(run.video.path, "")) for one in failures if one.how == "error"]
    if finding.stage == "probe":
        probes = run.failed_probes if failures else [found.probe for found in run.after_seeks.faults]
        ways += map(_name_shape, probes)
    return ways


def _without_numbers(error_text: str) -> str:
    """Return a loader's error without the indices, counts and file name that differ between videos."""
    return " ".join(re.findall(r"(?<!\S)[^\W\d]+[,:;]?(?!\S)", error_text))


def _name_shape(probe: Probe) -> str:
    if probe.seconds:
        return "by time"
    if any(first >= second for first, second in pairwise(probe.indices)):
        return "unsorted or repeated"
    return "ascending"
