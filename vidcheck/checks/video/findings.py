"""From what a loader was seen to do to its result and its findings."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from vidcheck.checks.compare.comparison import InOrderVerdict
from vidcheck.checks.compare.naming import WrongPicture
from vidcheck.checks.compare.pixels import digest_of, recorded_psnr_db
from vidcheck.checks.compare.seeks import WrongAfterSeek
from vidcheck.checks.video.loader_run import LoaderRun
from vidcheck.checks.video.wrong_times import told_time_findings
from vidcheck.loaders.failures import FAILURE_CODES, Failure, StatedReason
from vidcheck.results.records import Finding, LoaderResult, Outcome, Severity, Speed, not_checked, result_of
from vidcheck.system.wording import count_of

_SIZE_OPTION = re.compile("^size$|resize|scale|width|height|resolution")
_WORST_FIRST: tuple[Outcome, ...] = ("hang", "crash", "unsupported", "error")
_PLACES = {
    "open": "while opening",
    "order": "reading in order",
    "sample": "sampling",
    "probe": "after a seek",
    "close": "while closing",
}


def judge_loader(run: LoaderRun) -> tuple[LoaderResult, list[Finding]]:
    """Return a loader's result on a video, and its findings. Their causes are left to `traits.causes`."""
    info = run.loader.info
    if run.unavailable:
        return result_of(info, "unavailable"), [not_checked(run.unavailable, loader=info.id)]
    if reason := _why_only_a_gpu_can_tell(run):
        return result_of(info, "unsupported"), [not_checked(reason, loader=info.id, cause="unsupported")]
    differences = [
        *(_count_findings(run) if run.options.sampling is None else _sample_findings(run)),
        *_in_order_findings(run),
        *_spoiler_findings(run),
        *_probe_findings(run),
        *_appearance_findings(run, "error"),
    ]
    faults = [*_failure_findings(run.failures, run.scan.codec), *differences]
    findings = _with_stated_reason(faults, run.stated_reason)
    if run.in_order.unconfirmed and not differences:
        findings.append(_doubt_finding(run))
    findings += _side_findings(run)
    return _result(run, _outcome(run, bool(differences))), [replace(one, loader=info.id) for one in findings]


def _why_only_a_gpu_can_tell(run: LoaderRun) -> str | None:
    """Return why a video is unchecked, if it was refused by a CPU decoder that training would not use."""
    spec = run.loader.spec
    is_unsupported = any(failure.how == "unsupported" for failure in run.failures)
    if not is_unsupported or not spec.cpu_replaces_gpu or spec.loader.library is None:
        return None
    release = f"{spec.loader.library.title} {run.loader.info.version}"
    return f"{release} does not decode this {run.scan.codec} video on the CPU, and there is no GPU to try"


def _outcome(run: LoaderRun, has_differences: bool) -> Outcome:
    ways_it_failed = {failure.how for failure in run.failures}
    for outcome in _WORST_FIRST:
        if outcome in ways_it_failed:
            return outcome
    if has_differences:
        return "differs"
    if "machine" in ways_it_failed or run.in_order.unconfirmed:
        return "unavailable"
    return "agrees"


def _result(run: LoaderRun, outcome: Outcome) -> LoaderResult:
    info = replace(run.loader.info, device="cpu") if run.cpu_fallback else run.loader.info
    if not run.opened:
        return result_of(info, outcome)
    read = run.in_order
    return replace(
        result_of(info, outcome),
        frames_declared=run.frames_declared,
        frames_decoded=len(read.delivered if read.sampled is None else read.sampled),
        frames_identical=len(read.compared) - len(read.errors),
        min_psnr_db=recorded_psnr_db(max(read.errors.values(), default=0)),
        pixels_digest=_pixels_digest(run),
        conversion=read.conversion,
        probes=tuple(map(str, run.probes)),
        speed=_speed(run),
        extent=run.settings.extent,
    )


def _speed(run: LoaderRun) -> Speed:
    """Return the loader's own times. A read that broke off, as in a hang, does not count."""
    speed = Speed(clips=len(run.clip_seconds), clips_seconds=round(sum(run.clip_seconds), 6))
    if any(failure.stage == run.options.stage for failure in run.failures) or not run.in_order.compared:
        return speed
    if run.options.sampling is not None:
        return Speed(clips=1, clips_seconds=round(run.read_seconds, 6))
    return replace(speed, frames=len(run.in_order.delivered), frames_seconds=round(run.read_seconds, 6))


def _with_stated_reason(faults: list[Finding], stated: StatedReason | None) -> list[Finding]:
    """Return the findings with the cause that the loader itself named, and its words quoted in the first."""
    if not faults or stated is None:
        return faults
    first, *others = faults
    if stated.line not in first.message:
        first = replace(first, message=f"{first.message} (it printed: {stated.line})")
    return [replace(one, cause=stated.cause) if one.stage else one for one in (first, *others)]


def _doubt_finding(run: LoaderRun) -> Finding:
    """Return the finding for pictures that could be shown neither right nor wrong."""
    unconfirmed = run.in_order.unconfirmed
    which = f"{count_of(len(unconfirmed), 'frame')}, first index {unconfirmed[0]}"
    return not_checked((run.in_order.doubt or "").format(which))


def _appearance_findings(run: LoaderRun, severity: Severity) -> Iterator[Finding]:
    """Yield the findings of this severity on how the loader's frames look."""
    for warning in run.in_order.warnings:
        if warning.severity == severity and (warning.code != "resized" or not _is_resize_expected(run)):
            yield Finding(code=warning.code, severity=severity, cause=warning.cause, message=warning.message)


def _side_findings(run: LoaderRun) -> Iterator[Finding]:
    """Yield what is worth knowing though the frames may be right."""
    yield from _appearance_findings(run, "warning")
    if run.cpu_fallback:
        message = f"it decoded this video on the CPU, and raised nothing: {run.cpu_fallback}"
        yield Finding(code="cpu-fallback", severity="warning", message=message)
    if run.told and run.frames_declared not in (None, run.reference.frames):
        message = f"it samples from {run.frames_declared} frames, and the video has {run.reference.frames}"
        yield Finding(code="frame-count", severity="warning", stage="sample", message=message)
    elif run.opened and not run.settings.seeks and run.frames_declared not in (None, run.reference.frames):
        message = f"it declares {run.frames_declared} frames, and the video has {run.reference.frames}"
        yield Finding(code="frame-count", severity="warning", message=f"{message}, so do not count on that")
    if run.first_try:
        yield run.first_try


def _is_resize_expected(run: LoaderRun) -> bool:
    """Return whether an option of the user's asks for a resize, or the video's changes of size force one."""
    if len(run.scan.sizes) > 1 or run.loader.features.always_resizes:
        return True
    explanation = run.in_order.explanation
    size = explanation.conversion.size if explanation else None
    for option in run.loader.features.options:
        numbers = re.findall(r"\d+", str(run.settings.loader_options[option]))
        if _SIZE_OPTION.search(option) or any(str(side) in numbers for side in size or ()):
            return True
    return False


def describe_fault(index: int, fault: WrongPicture) -> str:
    if fault.returned_index is not None:
        repeat = ", repeating the frame before" if fault.repeats_previous else ""
        return f"index {index} returned frame {fault.returned_index}{repeat}"
    if fault.is_black:
        return f"index {index} returned a black frame"
    if fault.mixed_with_index is not None:
        return f"index {index} is mixed with frame {fault.mixed_with_index}"
    if fault.differs_from_own:
        return (
            f"index {index} is not the picture that the loader gave in order ({fault.psnr_db:.1f} dB from it)"
        )
    if fault.below_floor:
        return f"index {index} scores {fault.psnr_db:.1f} dB, below --min-psnr"
    return f"index {index} matches no frame of the video ({fault.psnr_db:.1f} dB from its own)"


def _pixels_digest(run: LoaderRun) -> str | None:
    """Return a digest of the frames judged right. A wrong one may be stale memory, which varies."""
    read = run.in_order
    return digest_of(read.delivered[index] for index in read.compared if index not in read.faults)


def _failure_findings(failures: Sequence[Failure], codec: str) -> Iterator[Finding]:
    """Yield a finding for the first failure of each kind at each stage."""
    reported = set()
    for failure in failures:
        if (failure.how, failure.stage) in reported:
            continue
        reported.add((failure.how, failure.stage))
        if failure.how == "machine":
            yield not_checked(failure.text)
            continue
        place = _PLACES[failure.stage] + (f", at index {failure.index}" if failure.index is not None else "")
        message = f"it cannot decode this {codec} video" if failure.how == "unsupported" else place
        message += f": {failure.text}"
        if failure.repeats is not None:
            message += "; again in a fresh process" if failure.repeats else "; not so in a fresh process"
        yield Finding(
            code=FAILURE_CODES[failure.how],
            severity="warning" if failure.setting else "error",
            stage=failure.stage,
            index=failure.index,
            repeats=failure.repeats,
            message=message + _only_with(failure.setting),
        )


def _count_findings(run: LoaderRun) -> Iterator[Finding]:
    frames, delivered = len(run.in_order.expected), len(run.in_order.delivered)
    counts = []
    if run.frames_declared not in (None, frames) and run.settings.seeks:
        counts.append(f"declares {run.frames_declared}")
    if delivered > frames or (run.reached_end and delivered != frames):
        counts.append(f"delivers {delivered}")
    if not run.opened or not counts:
        return
    message = f"it {' and '.join(counts)} frames, and the video has {frames}"
    if (
        run.in_order.extra_frames
        and not run.in_order.faults
        and run.in_order.extra_frames[frames] == frames - 1
    ):
        message += "; past the end it repeats the last frame"
    stage = "open" if counts[0].startswith("declares") else "order"
    yield Finding(code="frame-count", severity="error", stage=stage, message=message)


def _sample_findings(run: LoaderRun) -> Iterator[Finding]:
    """Yield what is wrong with the indices and the times that a loader tells of its sample."""
    told, frames = run.told, run.reference.frames
    if told is None:
        return
    outside = [index for index in told.indices if not 0 <= index < frames]
    if told.frames_given != told.frames_named or not told.frames_given:
        message = f"it names {count_of(told.frames_named, 'frame')} and gives {told.frames_given}"
        yield Finding(code="frame-count", severity="error", stage="sample", message=f"sampling, {message}")
    elif outside:
        message = f"sampling, it says that a picture is frame {outside[0]}, and the video has {frames}"
        yield Finding(code="frame-count", severity="error", stage="sample", index=outside[0], message=message)
    yield from told_time_findings(run)


def _in_order_findings(run: LoaderRun) -> Iterator[Finding]:
    if dropped := _dropped_keyframes(run):
        fault = run.in_order.faults.get(dropped[0])
        message = f"keyframe {dropped[0]} is never delivered"
        message += f", nor are {len(dropped) - 1} more" if len(dropped) > 1 else ""
        message += f": {describe_fault(dropped[0], fault)}" if fault else ""
        yield Finding(
            code="dropped-keyframe",
            severity="error",
            stage="order",
            index=dropped[0],
            returned_index=fault.returned_index if fault else None,
            message=message,
        )
    entries = [(index, fault, None) for index, fault in run.in_order.faults.items()]
    yield from _fault_findings(entries, run.options.stage, len(run.in_order.compared))


def _spoiler_findings(run: LoaderRun) -> Iterator[Finding]:
    """Yield a finding for the first read that spoils the reader. The reads that it spoils get none."""
    if not run.spoilers:
        return
    first, *others = run.spoilers
    message = f"the read {first} spoils the reader: reads that are right without it are wrong after it"
    if others:
        message += (
            f" (so do {count_of(len(others), 'more read')})" if others[1:] else f" (so does {others[0]})"
        )
    yield Finding(
        code="wrong-frame",
        severity="warning" if first.setting else "error",
        stage="probe",
        index=first.indices[0],
        message=message + _only_with(first.setting),
        spoils_reader=True,
        details={"spoiling_reads": [str(probe) for probe in run.spoilers]},
    )


def _probe_findings(run: LoaderRun) -> Iterator[Finding]:
    def entry(found: WrongAfterSeek) -> tuple[int, WrongPicture, str | None]:
        return found.frame_index, found.fault, found.probe.setting

    # Those that need no setting of vidcheck's own come first, and so decide the severity.
    by_index = [found for found in run.after_seeks.faults if not found.probe.seconds]
    entries = sorted(map(entry, by_index), key=lambda found: found[2] is not None)
    yield from _fault_findings(entries, "probe", run.after_seeks.frames)
    by_time = [found for found in run.after_seeks.faults if found.probe.seconds]
    asked = {
        index: time
        for found in by_time
        for index, time in zip(found.probe.indices, found.probe.seconds, strict=True)
    }
    for finding in _fault_findings(
        list(map(entry, by_time)), "probe", sum(len(probe.seconds) for probe in run.probes)
    ):
        seconds = round(asked[finding.index or 0], 6)
        message = finding.message.replace(_PLACES["probe"], f"asked for {seconds:.3f} s", 1)
        yield replace(finding, message=message, details={"seconds": seconds})


def _fault_findings(
    entries: Sequence[tuple[int, WrongPicture, str | None]], stage: str, compared: int
) -> Iterator[Finding]:
    """Yield one finding for other frames and one for pictures that are no frame, each by its first case."""
    for code in ("wrong-frame", "pixels-diverge"):
        cases = [
            entry for entry in entries if (entry[1].returned_index is None) == (code == "pixels-diverge")
        ]
        if cases:
            index, fault, setting = cases[0]
            noun = "read" if stage == "probe" else "frame"  # seeks read some frames many times
            tally = f" ({len(cases):,} of {count_of(compared, noun)})" if len(cases) > 1 else ""
            yield Finding(
                code=code,
                severity="warning" if setting else "error",
                stage=stage,
                index=index,
                returned_index=fault.returned_index,
                count=len(cases),
                message=f"{_PLACES[stage]}, {describe_fault(index, fault)}{tally}{_only_with(setting)}",
            )


def _dropped_keyframes(run: LoaderRun) -> list[int]:
    """Return the keyframes that came at no index, though the loader read past them."""
    read = run.in_order
    if run.options.sampling is not None or (not read.faults and len(read.delivered) >= len(read.expected)):
        return []
    faults = {index: fault for index, fault in read.faults.items() if not fault.below_floor}
    returned = _frames_returned(read, faults)
    pictures = {read.expected[index] for index in returned}  # an identical frame is as good
    furthest = max(returned, default=-1)
    if run.reached_end and furthest == len(read.expected) - 2:
        furthest += 2  # only the last frame is missing
    only_spoiled = {i for i, fault in faults.items() if fault.returned_index is None and not fault.is_black}
    passed = (index for index in run.reference.keyframe_indices if index < furthest)
    return [index for index in passed if read.expected[index] not in pictures and index not in only_spoiled]


def _frames_returned(read: InOrderVerdict, faults: Mapping[int, WrongPicture]) -> set[int]:
    """Return the index of each frame of the video that came, at whatever place."""
    returned = [faults[index].returned_index if index in faults else index for index in read.compared]
    return {index for index in (*returned, *read.extra_frames.values()) if index is not None}


def _only_with(setting: str | None) -> str:
    return f"; only with {setting}, which you did not ask for" if setting else ""
