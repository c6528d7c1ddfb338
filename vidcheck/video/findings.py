"""From what a loader was seen to do to its result and its findings."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vidcheck.compare.naming import Fault
from vidcheck.compare.pixels import digest_of, recorded_psnr_db
from vidcheck.compare.seeks import ProbeFault
from vidcheck.loaders.failures import FAILURE_CODES, Failure
from vidcheck.plumbing.wording import count_of
from vidcheck.results.records import Finding, LoaderResult, Outcome, not_checked, result_of
from vidcheck.video.loader_run import LoaderRun

_SIZE_OPTION = re.compile("^size$|resize|scale|width|height|resolution")
_PLACES = {
    "open": "while opening",
    "order": "reading in order",
    "probe": "after a seek",
    "close": "while closing",
}


def judge_loader(run: LoaderRun) -> tuple[LoaderResult, list[Finding]]:
    info, spec, codec = run.client.info, run.client.spec, run.reading.video.scan.codec
    if run.unavailable:
        return result_of(info, "unavailable"), [not_checked(run.unavailable, loader=info.id)]
    failures = {failure.how: failure for failure in run.failures}
    if "unsupported" in failures and spec.cpu_replaces_gpu and spec.loader.library:
        release = f"{spec.loader.library.title} {info.version}"
        reason = f"{release} does not decode this {codec} video on the CPU, and there is no GPU to try"
        return result_of(info, "unsupported"), [not_checked(reason, loader=info.id, cause="unsupported")]

    differences = [*_count_findings(run), *_in_order_findings(run), *_probe_findings(run)]
    findings = [*_failure_findings(run.failures, codec), *differences]
    if findings and (stated := run.stated_reason):
        quote = "" if stated.line in findings[0].message else f" (it printed: {stated.line})"
        findings[0] = replace(findings[0], message=findings[0].message + quote)
        findings = [
            replace(finding, cause=stated.cause) if finding.stage else finding for finding in findings
        ]
    outcomes: tuple[Outcome, ...] = ("hang", "crash", "unsupported", "error")
    if run.in_order.unconfirmed and not differences:
        which = (
            f"{count_of(len(run.in_order.unconfirmed), 'frame')}, first index {run.in_order.unconfirmed[0]}"
        )
        findings.append(not_checked((run.in_order.doubt or "").format(which)))
    is_unknown = "machine" in failures or run.in_order.unconfirmed
    otherwise: Outcome = "differs" if differences else "unavailable" if is_unknown else "agrees"
    outcome = next((name for name in outcomes if name in failures), otherwise)
    findings += [
        Finding(code=warning.code, severity="warning", cause=warning.cause, message=warning.message)
        for warning in run.in_order.warnings
        if warning.code != "resized" or not _is_resize_expected(run)
    ]
    if run.cpu_fallback:
        message = f"it decoded this video on the CPU, and raised nothing: {run.cpu_fallback}"
        findings.append(Finding(code="cpu-fallback", severity="warning", message=message))
        info = replace(info, device="cpu")
    findings += filter(None, [run.first_try])
    findings = [replace(finding, loader=info.id) for finding in findings]
    if not run.opened:
        return result_of(info, outcome), findings

    read = run.in_order
    result = replace(
        result_of(info, outcome),
        frames_declared=run.frames_declared,
        frames_decoded=len(read.delivered),
        frames_identical=min(len(read.delivered), len(read.expected)) - len(read.errors),
        min_psnr_db=recorded_psnr_db(max(read.errors.values(), default=0)),
        pixels_digest=_pixels_digest(run),
        conversion=run.in_order.conversion,
        probes=tuple(map(str, run.probes)),
    )
    return result, findings


def _is_resize_expected(run: LoaderRun) -> bool:
    """Whether an option of the user's asks for one, or the video's own changes of size force one."""
    options = run.client.features.options if run.client.features else []
    size = run.comparison.explanation.conversion.size if run.comparison else None
    given = {key: re.findall(r"\d+", str(run.reading.settings.loader_options[key])) for key in options}
    names_size = any(str(side) in numbers for numbers in given.values() for side in size or ())
    return names_size or any(map(_SIZE_OPTION.search, given)) or len(run.reading.video.scan.sizes) > 1


def race_predictions(run: LoaderRun, traits: Sequence[Finding]) -> list[Finding]:
    """Whatever the probes saw, since they pass or fail by luck."""
    info, races = run.client.info, run.client.spec.loader.seek_races if run.opened else {}
    return [
        Finding(
            code="wrong-frame",
            severity="warning",
            basis="predicted",
            loader=info.id,
            stage="probe",
            index=trait.index,
            cause=trait.code,
            message=f"{info.id}: {races[trait.code]}; that is a race, which one check often misses",
        )
        for trait in traits
        if trait.code in races
    ]


def describe_fault(index: int, fault: Fault) -> str:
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
    """Of the frames judged right. A wrong one may be stale memory, and differ from run to run."""
    compared = run.in_order.delivered[: len(run.in_order.expected)]
    return digest_of(checksum for index, checksum in enumerate(compared) if index not in run.in_order.faults)


def _failure_findings(failures: Sequence[Failure], codec: str) -> Iterator[Finding]:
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
    if run.frames_declared not in (None, frames):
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
    compared = min(len(run.in_order.delivered), len(run.in_order.expected))
    yield from _fault_findings(
        [(i, fault, None) for i, fault in run.in_order.faults.items()], "order", compared
    )


def _probe_findings(run: LoaderRun) -> Iterator[Finding]:
    def entry(found: ProbeFault) -> tuple[int, Fault, str | None]:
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
    entries: list[tuple[int, Fault, str | None]], stage: str, compared: int
) -> Iterator[Finding]:
    """One finding for other frames and one for pictures that are no frame, each with its first case."""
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
    """Keyframes that came at no index, though the loader read past them."""
    if not run.in_order.faults and len(run.in_order.delivered) >= len(run.in_order.expected):
        return []
    compared = range(min(len(run.in_order.delivered), len(run.in_order.expected)))
    faults = {index: fault for index, fault in run.in_order.faults.items() if not fault.below_floor}
    returned = [faults[i].returned_index if i in faults else i for i in compared] + [
        *run.in_order.extra_frames.values()
    ]
    indices = {index for index in returned if index is not None}
    pictures = {run.in_order.expected[index] for index in indices}  # an identical frame is as good
    furthest = max(indices, default=-1)
    if run.reached_end and furthest == len(run.in_order.expected) - 2:
        furthest += 2  # only the last frame is missing

    def is_only_spoiled(index: int) -> bool:
        return index in faults and faults[index].returned_index is None and not faults[index].is_black

    return [
        index
        for index in run.reference.keyframe_indices
        if index < furthest and run.in_order.expected[index] not in pictures and not is_only_spoiled(index)
    ]


def _only_with(setting: str | None) -> str:
    return f"; only with {setting}, which you did not ask for" if setting else ""
