"""Tell the faults that a loader has on any video from those that this video brings about."""

import dataclasses
import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from vidcheck.checks.compare.naming import WrongPicture
from vidcheck.checks.compare.probes import Probe
from vidcheck.checks.video.attempts import AttemptRunner, ways_to_read
from vidcheck.checks.video.findings import judge_loader
from vidcheck.checks.video.in_order import InOrderReader
from vidcheck.checks.video.loader_run import LoaderRun, ReadOptions
from vidcheck.loaders.client import KNOWN_CLIP_SAMPLING
from vidcheck.loaders.facts import Symptom
from vidcheck.loaders.failures import FAILURE_CODES
from vidcheck.loaders.supervisor import LoaderSupervisor
from vidcheck.media.reference import Video
from vidcheck.media.scan import scan_video
from vidcheck.results.records import Finding
from vidcheck.results.settings import Settings

# One wrong picture, count or call, in each of the ways that it can be described. One that matches is enough.
Case = set[Symptom]

_ASCENDING, _UNSORTED = "ascending", "unsorted or repeated"


def mark_own_faults(
    findings: Sequence[Finding], run: LoaderRun, supervisor: LoaderSupervisor
) -> list[Finding]:
    """Return a loader's findings, with those marked that it has on the known clip too.

    The known clip is checked in full only once a video has failed, and once for each worker.
    """
    cases = [_cases_of(finding, run) for finding in findings]
    if not any(cases):
        return list(findings)
    if supervisor.own_symptoms is None:
        supervisor.own_symptoms = _check_known_clip(supervisor, run.settings)
    own = supervisor.own_symptoms or frozenset()
    return [
        _blame_loader(finding) if its_cases and all(case & own for case in its_cases) else finding
        for finding, its_cases in zip(findings, cases, strict=True)
    ]


def _blame_loader(finding: Finding) -> Finding:
    return replace(
        finding,
        cause=None,
        is_loaders_own=True,
        details={**(finding.details or {}), "on_known_clip": True},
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

    shown: set[Symptom] = set()
    for options in ways_to_read(supervisor.facts, [KNOWN_CLIP_SAMPLING]):
        run = check(options)
        if run.fault_count and not run.was_fresh:  # the video before may have spoiled the process
            run = check(dataclasses.replace(options, fresh=True))
        if run.unavailable:
            return None
        shown.update(one for found in judge_loader(run)[1] for case in _cases_of(found, run) for one in case)
    # What goes wrong in ascending reads may do so in any order, where these probes happen not to show it.
    return frozenset(shown | {one._replace(way=_UNSORTED) for one in shown if one.stage == "probe"})


def _cases_of(finding: Finding, run: LoaderRun) -> list[Case]:
    """Return a case for each wrong picture, wrong count or failed call that is behind a finding."""
    if finding.stage is None or finding.code in ("unsupported", "slow"):
        return []
    if finding.stage == "sample" and finding.code in ("wrong-time", "frame-count"):
        return [{Symptom(finding.code, finding.stage, finding.severity)}]
    if finding.code == "frame-count":
        return _miscounts(run)
    if finding.code == "dropped-keyframe":  # which only names what a miscount or a wrong picture has hit
        return _miscounts(run) + _wrong_pictures(run, "order")
    if finding.code in ("wrong-frame", "pixels-diverge"):
        return [case for case in _wrong_pictures(run, finding.stage) if min(case).code == finding.code]
    return _failed_calls(run, finding.code, finding.stage)


def _miscounts(run: LoaderRun) -> list[Case]:
    """Return a case for the declared and for the delivered count, if it is wrong, with how far off it is."""
    frames, delivered = len(run.in_order.expected), len(run.in_order.delivered)
    counts = {"open": run.frames_declared, "order": delivered if run.reached_end else None}
    return [
        {Symptom("frame-count", stage, f"{count - frames:+}")}
        for stage, count in counts.items()
        if count is not None and count != frames
    ]


def _wrong_pictures(run: LoaderRun, stage: str) -> list[Case]:
    """Return a case for each wrong picture after a seek or, for any other stage, in order."""
    keyframes = set(run.reference.keyframe_indices)

    def case_of(index: int, fault: WrongPicture, shape: str) -> Case:
        if fault.returned_index is None:
            return {Symptom("pixels-diverge", stage, shape)}
        ways = {f"{fault.returned_index - index:+}"}
        if fault.returned_index in keyframes:
            ways.add("a keyframe")
        return {Symptom("wrong-frame", stage, way) for way in (ways if shape == _ASCENDING else {shape})}

    if stage != "probe":
        return [case_of(index, fault, _ASCENDING) for index, fault in run.in_order.faults.items()]
    cases = [case_of(index, fault, _name_shape(probe)) for probe, index, fault in run.after_seeks.faults]
    if run.spoilers:
        cases.append({Symptom("wrong-frame", stage, "spoils the reader")})
    return cases


def _failed_calls(run: LoaderRun, code: str, stage: str) -> list[Case]:
    """Return a case for the words of each such failure, and one for the shape of each failed probe."""
    ways = [
        _without_numbers(failure.text.replace(run.path, "")) if failure.how == "error" else ""
        for failure in run.failures
        if (FAILURE_CODES.get(failure.how), failure.stage) == (code, stage)
    ]
    if stage == "probe":
        ways += map(_name_shape, run.failed_probes)
    return [{Symptom(code, stage, way)} for way in ways]


def _without_numbers(error_text: str) -> str:
    """Return a loader's error without the indices, counts and file name that differ between videos."""
    return " ".join(re.findall(r"(?<!\S)[^\W\d]+[,:;]?(?!\S)", error_text))


def _name_shape(probe: Probe) -> str:
    if probe.seconds:
        return "by time"
    if any(first >= second for first, second in pairwise(probe.indices)):
        return _UNSORTED
    return _ASCENDING
