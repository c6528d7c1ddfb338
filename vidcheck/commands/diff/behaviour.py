"""Has a loader's behaviour on a video changed? `diff` and the pytest plugin both ask here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from vidcheck.loaders.releases import version_of
from vidcheck.loaders.specs import name_in
from vidcheck.results.assessment import Blame, Blocker, assess, first_blocking
from vidcheck.results.baseline import Behaviour, KnownFault
from vidcheck.results.catalogue import is_damage
from vidcheck.results.records import Finding, Record

# Stale memory can show another frame in one run and no frame in the next.
_WRONG_PICTURE = ("wrong-frame", "pixels-diverge")
# These follow from the machine's load, from a setting, and from the conversion, which a baseline holds.
_NOT_BEHAVIOUR = ("slow", "too-short", "washed-out")
_BREAKS = ("loader-error", "hang", "crash")
# What is certain of an unstable entry that names no fault, as those of releases before 0.4 do.
_UNNAMED_FAULTS = ("loader-error", "crash", "frame-count")

_Kind = tuple[str, str | None]  # a fault's code and stage


@dataclass
class _Extent:
    """Where the faults of one kind first show, and how many frames they reach."""

    indices: set[int | None] = field(default_factory=set)
    frames: int = 0


def findings_for(record: Record, loader_id: str | None) -> list[Finding]:
    """Return the findings that were observed of the file itself, and of this loader."""
    return [
        finding
        for finding in record.findings
        if finding.loader in (None, loader_id) and finding.basis == "observed"
    ]


def behaviour_of(record: Record, loader_id: str | None) -> Behaviour:
    findings = findings_for(record, loader_id)
    seen = [
        KnownFault(finding.code, finding.stage, finding.index, finding.count)
        for finding in findings
        if _is_behaviour(finding)
    ]
    # A race shows in one run and not in the next, so its prediction replaces whatever was seen of it.
    races = [
        KnownFault(finding.code, finding.stage)
        for finding in record.findings
        if (finding.loader, finding.basis, finding.stage) == (loader_id, "predicted", "probe")
    ]
    faults = (*(fault for fault in seen if _kind_of(fault) not in map(_kind_of, races)), *races)
    result = next((result for result in record.loaders if result.id == loader_id), None)
    checked = first_blocking(findings, Blocker.UNCHECKED) is None
    if result is None:
        return Behaviour(
            checked=checked and not record.loaders, file_digest=record.file.digest, faults=faults
        )
    return Behaviour(
        checked=checked,
        outcome=result.outcome,
        version=result.version,
        device=result.device,
        gpu=result.gpu,
        file_digest=record.file.digest,
        frames=record.frames,
        frames_declared=result.frames_declared,
        frames_decoded=result.frames_decoded,
        pixels_digest=result.pixels_digest,
        conversion=result.conversion,
        extent=result.extent,
        faults=faults,
    )


def _is_behaviour(finding: Finding) -> bool:
    """Return whether a finding belongs in a baseline."""
    # That a header's rate gives wrong times is no loader's doing, and stored baselines may lack it.
    is_of_header = finding.code == "wrong-time" and assess(finding).blame is Blame.FILE
    return finding.severity != "note" and finding.code not in _NOT_BEHAVIOUR and not is_of_header


def new_faults(before: Behaviour, after: Behaviour) -> list[KnownFault]:
    """Return the faults that are of a new kind, or come at another index, or reach more frames."""
    if before.unstable:
        return [fault for fault in after.faults if not _was_seen_in_unstable(fault, before, after)]
    known, present = _measure_extents(before.faults), _measure_extents(after.faults)

    def is_known(kind: _Kind) -> bool:
        if kind not in known:
            return False
        old, new = known[kind], present[kind]
        return bool(new.indices & old.indices) and new.frames <= old.frames

    return [fault for fault in after.faults if not is_known(_kind_of(fault))]


def _was_seen_in_unstable(fault: KnownFault, before: Behaviour, after: Behaviour) -> bool:
    """Return whether an unstable entry excuses a fault: one of a kind that this very release has shown."""
    if is_damage(fault.code):
        return before.file_digest == after.file_digest
    if (before.version, before.device) != (after.version, after.device):
        return False
    if not before.faults:
        return fault.code in _UNNAMED_FAULTS
    # Where a read breaks off varies, and with it the stage.
    return _kind_of(fault)[0] in {_kind_of(known)[0] for known in before.faults}


def common_part(runs: Sequence[Behaviour]) -> Behaviour:
    """Return what several runs of one loader agree on. One that reads stale memory differs in each."""
    first = runs[0]
    if all(run == first for run in runs):
        return first
    codes = sorted({fault.code for run in runs for fault in run.faults})
    varying = dict.fromkeys(("outcome", "frames_decoded", "pixels_digest", "conversion"))
    return replace(first, **varying, faults=tuple(map(KnownFault, codes)), unstable=True)


def is_checked_as_far(before: Behaviour, after: Behaviour) -> bool:
    """Return whether the later check was made, and covers every kind of read that the earlier did."""
    return after.checked and (not before.checked or after.extent in (None, before.extent))


def leading_right_frames(behaviour: Behaviour) -> int:
    """Return how many frames a loader read rightly in order, before its first wrong one."""
    faults = [fault.index for fault in behaviour.faults if fault.stage == "order" and fault.index is not None]
    return (
        min(behaviour.frames_decoded or 0, behaviour.frames or 0, *faults) if behaviour.pixels_digest else 0
    )


def has_other_pixels(before: Behaviour, after: Behaviour) -> bool:
    """Return whether frames of the same file that both read rightly have different pixels."""
    frames = {leading_right_frames(before), leading_right_frames(after)}
    if before.file_digest != after.file_digest or 0 in frames:
        return False
    if frames == {before.frames_decoded} == {after.frames_decoded}:
        return before.pixels_digest != after.pixels_digest
    return before.conversion != after.conversion  # the digests are of different frames


def changed_counts(before: Behaviour, after: Behaviour) -> list[str]:
    # Where a read breaks off, the count only repeats the fault's index.
    broke_off = any(
        f.stage in ("order", "sample") and f.code in _BREAKS for f in (*before.faults, *after.faults)
    )
    counts = (
        ("the video had {} frames and now has {}", before.frames, after.frames),
        ("it declared {} frames and now declares {}", before.frames_declared, after.frames_declared),
        (
            "it delivered {} frames and now delivers {}",
            before.frames_decoded,
            None if broke_off else after.frames_decoded,
        ),
    )
    return [text.format(old, new) for text, old, new in counts if old != new and None not in (old, new)]


def gpu_change(before: Behaviour, after: Behaviour) -> str | None:
    """Return a sentence if the two ran on different GPUs, or only one of them names its GPU."""
    if before.gpu == after.gpu or None in (before.device, after.device):
        return None
    return f"the GPU was {_describe_gpu(before)}, and is {_describe_gpu(after)}"


def _describe_gpu(behaviour: Behaviour) -> str:
    """Return the GPU that a loader ran on. Earlier releases did not store its name."""
    return behaviour.gpu or ("not recorded" if behaviour.device == "gpu" else "none")


def conversion_change(before: str | None, after: str | None) -> str:
    old, new = (before or "").split(", "), (after or "").split(", ")
    gone, come = [part for part in old if part not in new], [part for part in new if part not in old]
    if not gone and not come:
        return "the fitted conversion is the same, so it rounds or decodes differently"
    return f"the conversion went from {', '.join(gone) or 'plain'} to {', '.join(come) or 'plain'}"


def predecessor(loader_id: str, version: str | None, earlier: dict[str, str | None]) -> str | None:
    """Return the earlier loader to compare this one with, given the earlier ids and their versions.

    That is the same id, or else the release of the same loader that is next below, or else its oldest.
    """
    if loader_id in earlier:
        return loader_id
    namesakes = sorted(
        (other for other in earlier if name_in(other) == name_in(loader_id)),
        key=lambda other: version_of(earlier[other]),
    )
    older = [other for other in namesakes if version_of(earlier[other]) <= version_of(version)]
    return older[-1] if older else next(iter(namesakes), None)


def _kind_of(fault: KnownFault) -> _Kind:
    code = _WRONG_PICTURE[0] if fault.code in _WRONG_PICTURE else fault.code
    return code, fault.stage


def _measure_extents(faults: Sequence[KnownFault]) -> dict[_Kind, _Extent]:
    extents: dict[_Kind, _Extent] = defaultdict(_Extent)
    for fault in faults:
        extent = extents[_kind_of(fault)]
        extent.indices.add(fault.index)
        extent.frames += fault.count or 0
    return dict(extents)
