"""From a job's calls to one video, and the verdicts on their pictures, to findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.checks.compare.naming import WrongPicture
from vidcheck.checks.watched.calls import Call, Session, Step
from vidcheck.loaders.failures import FAILURE_CODES, Failure, reason_of
from vidcheck.results.records import Finding, Record
from vidcheck.system.wording import count_of, first_few

SWALLOWED = "swallowed-error"

_MAX_LISTED = 1000  # of the wrong pictures in a finding's details


class Blamed(NamedTuple):
    """A finding, with the calls that it is about."""

    finding: Finding
    calls: Sequence[Call] = ()


class JudgedVideo(NamedTuple):
    """A video's record, and its loaders' findings with the calls that each is about."""

    record: Record
    blamed: list[Blamed]


class WrongRead(NamedTuple):
    call: Call
    frame_index: int
    fault: WrongPicture


def describe_call(step: Step) -> str:
    """Return a call as code would have it, or for one that names no frame, with the index that was due."""
    call = step.call
    if call.method == "open":
        return "opening it"
    indices = [one.frames_on for one in step.asked if one and one.seconds is None]
    if not call.arguments:
        return f"{call.method}()" + (f" at index {indices[0]}" if indices else "")
    texts = (f"[{first_few(one)}]" if isinstance(one, list) else str(one) for one in call.arguments)
    return f"{call.method}({first_few(indices) if isinstance(call.arguments[0], dict) else ', '.join(texts)})"


def wrong_read_findings(
    wrong: Sequence[WrongRead], sessions: Sequence[Session], frames: int
) -> Iterator[Blamed]:
    """Yield a finding each for other frames, for pictures that are no frame, and for those past the end."""
    steps = [step for session in sessions for step in session.steps() if step.call.checksums]
    reads, stage = len(steps), "probe" if any(step.seeks for step in steps) else "order"
    by_code = defaultdict(list)
    for one in wrong:
        code = "pixels-diverge" if one.fault.returned_index is None else "wrong-frame"
        by_code["frame-count" if one.frame_index >= frames else code].append(one)
    for code, cases in sorted(by_code.items(), reverse=True):
        _, index, fault = cases[0]
        other = "a black picture" if fault.is_black else "a picture that is no frame of the video"
        what = {
            "wrong-frame": f"frame {fault.returned_index} for index {index}",
            "pixels-diverge": f"{other} for index {index}",
            "frame-count": f"a picture for index {index}, though the video has {count_of(frames, 'frame')}",
        }[code]
        calls = list({id(one.call): one.call for one in cases}.values())
        pairs = list(dict.fromkeys((one.frame_index, one.fault.returned_index) for one in cases))
        others = (
            f"; {count_of(len(pairs) - 1, 'other picture is', 'other pictures are')} wrong too"
            if pairs[1:]
            else ""
        )
        finding = Finding(
            code=code,
            severity="error",
            stage=stage,
            index=index,
            returned_index=fault.returned_index,
            count=len(cases),
            message=f"your job got {what}, in {len(calls):,} of {count_of(reads, 'read')}{others}",
            details={"wrong_reads": len(calls), "asked_and_got": pairs[:_MAX_LISTED]},
        )
        yield Blamed(finding, calls)


def with_jobs_own_marked(blamed: Blamed, sessions: Iterable[Session]) -> Blamed:
    """Return the finding as the job's own, if each of its calls has a cause other than the video."""
    causes: dict[int, str] = {}  # by the call's id
    for session in sessions:
        for call in session.calls[1:] if session.is_inherited else session.calls:
            if session.is_inherited:
                causes[id(call)] = "its reader was opened before the job forked, so workers share its place"
            elif (call.error or "").startswith("TypeError"):
                causes[id(call)] = "the loader takes no such argument"
            elif call.method == "open" and not session.opening.can_be_repeated:
                causes[id(call)] = "the job asks for a device or a back end that may be missing"
    finding, calls = blamed
    if finding.code == "slow":  # the job may have been paused, or have waited for its storage
        return Blamed(replace(finding, is_jobs_own=True), calls)
    if finding.severity == "note" or not calls or any(id(call) not in causes for call in calls):
        return blamed
    message = f"{finding.message}; {causes[id(calls[0])]}"
    return Blamed(replace(finding, is_jobs_own=True, message=message), calls)


def error_findings(sessions: Iterable[Session], frames: int | None, uncaught: str) -> Iterator[Blamed]:
    """Yield a finding for each line of the job at which calls failed. `frames` is None if none decodes."""
    by_line: dict[tuple[str, str | None], list[Step]] = defaultdict(list)
    for session in sessions:
        for step in _failed_steps(session, frames):
            is_fatal = step.call.error is not None and step.call.error.partition(": ")[2][:200] in uncaught
            by_line["loader-error" if uncaught and is_fatal else SWALLOWED, step.call.line].append(step)
    for (code, line), steps in by_line.items():
        first = steps[0]
        how = f"raised {reason_of(first.call.error)}" if first.call.error else "failed"
        reaction = "went on" if code == SWALLOWED else "ended with it"
        # The video is as good as any if the job asks for a frame beyond the length that it was told.
        is_beyond = all(step.is_out_of_range for step in steps)
        finding = Finding(
            code=code,
            severity="warning" if is_beyond else "error",
            stage=None if is_beyond else _stage_of(first),
            is_jobs_own=is_beyond,
            index=first.first_index,
            count=len(steps),
            message=f"{describe_call(first)} {how}; your job {reaction} ({count_of(len(steps), 'time')})",
            details={"line": line, "source": first.call.source} if line else None,
        )
        yield Blamed(finding, [step.call for step in steps])


def _failed_steps(session: Session, frames: int | None) -> Iterator[Step]:
    """Yield the calls that failed, but for those by which a job learns that the video has ended."""
    declared, is_open = session.calls[0].value or 0, True
    for step in session.steps():
        call, asked = step.call, step.asked[0] if len(step.asked) == 1 else None
        tells_the_end = call.has_failed or (call.error or "").startswith(
            ("StopIteration", "IndexError", "EOFError")
        )
        if call.method == "open" and (call.error or call.has_failed):
            is_open = False
            yield step
        elif not is_open or not (call.error or call.has_failed):
            is_open &= call.method != "release"
        elif not tells_the_end or (call.error and len(step.asked) > 1):
            yield step
        elif asked and asked.seconds is None:
            # A seek to an index that the loader has promised is no way to find the end.
            is_sought = step.seeks and (asked.frames_on < declared or call.error is not None)
            if frames is None or asked.frames_on < frames or is_sought:
                yield step


def stall_findings(sessions: Iterable[Session], timeout_seconds: float) -> Iterator[Blamed]:
    """Yield a finding for the calls that never returned, and one for those that did after the timeout."""
    late = [step for one in sessions for step in one.steps() if step.call.seconds > timeout_seconds]
    for has_returned in (False, True):
        if steps := [step for step in late if step.call.has_returned == has_returned]:
            first = steps[0]
            how = "returned only after" if has_returned else "had not returned after"
            finding = Finding(
                code="slow" if has_returned else "hang",
                severity="warning" if has_returned else "error",
                stage=_stage_of(first),
                index=first.first_index,
                message=f"in your job, {describe_call(first)} {how} {first.call.seconds:.0f} s",
            )
            yield Blamed(finding, [step.call for step in steps])


def loss_finding(session: Session, failure: Failure) -> Blamed:
    """Return the finding for a call during which the job's process ended, and which fails here too."""
    *_, last = session.steps()
    message = f"a process of your job ended in {describe_call(last)}; the same calls here: {failure.text}"
    finding = Finding(
        code=FAILURE_CODES[failure.how], severity="error", stage=_stage_of(last), message=message
    )
    return Blamed(finding, [last.call])


def _stage_of(step: Step) -> str:
    if step.call.method == "open":
        return "open"
    return "probe" if step.seeks or step.call.arguments else "order"
