"""Has a loader's behaviour on a video changed? `diff` and the pytest plugin both ask here."""

from collections import Counter
from collections.abc import Iterable, Sequence

from vidcheck.loaders.releases import version_of
from vidcheck.loaders.specs import name_in
from vidcheck.results.baseline import Behaviour, KnownFault
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Finding, Record

# Stale memory can show another frame in one run and no frame in the next.
_WRONG_PICTURE = ("wrong-frame", "pixels-diverge")
_NOT_BEHAVIOUR = ("slow", "too-short")  # which follow from the machine's load, and from a setting
_BREAKS = ("loader-error", "hang", "crash")


def findings_for(record: Record, loader_id: str | None) -> list[Finding]:
    """What was seen of the file itself, and of this loader."""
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
        if finding.severity != "note" and finding.code not in _NOT_BEHAVIOUR
    ]
    # A race shows in one run and not in the next, so its prediction stands for whatever was seen of it.
    races = [
        KnownFault(finding.code, finding.stage)
        for finding in record.findings
        if (finding.loader, finding.basis, finding.stage) == (loader_id, "predicted", "probe")
    ]
    faults = (*(fault for fault in seen if _kind(fault) not in map(_kind, races)), *races)
    result = next((result for result in record.loaders if result.id == loader_id), None)
    checked = not any(finding.code in (COULD_NOT_CHECK, NOT_DECODED) for finding in findings)
    if result is None:
        return Behaviour(
            checked=checked and not record.loaders, file_digest=record.file.digest, faults=faults
        )
    return Behaviour(
        checked=checked,
        outcome=result.outcome,
        version=result.version,
        device=result.device,
        file_digest=record.file.digest,
        frames=record.frames,
        frames_declared=result.frames_declared,
        frames_decoded=result.frames_decoded,
        pixels_digest=result.pixels_digest,
        conversion=result.conversion,
        faults=faults,
    )


def new_faults(before: Behaviour, after: Behaviour) -> list[KnownFault]:
    """Those of a new kind, or that come at another index, or that reach more frames."""
    known, present = _places(before.faults), _places(after.faults)

    def is_known(kind: tuple[str, str | None]) -> bool:
        return (
            kind in known and bool(present[kind][0] & known[kind][0]) and present[kind][1] <= known[kind][1]
        )

    return [fault for fault in after.faults if not is_known(_kind(fault))]


def changed_counts(before: Behaviour, after: Behaviour) -> list[str]:
    # Where a read breaks off, the count only repeats the fault's index.
    broke_off = any(f.stage == "order" and f.code in _BREAKS for f in (*before.faults, *after.faults))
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


def conversion_change(before: str | None, after: str | None) -> str:
    old, new = (before or "").split(", "), (after or "").split(", ")
    gone, come = [part for part in old if part not in new], [part for part in new if part not in old]
    if not gone and not come:
        return "the fitted conversion is the same, so it rounds or decodes differently"
    return f"the conversion went from {', '.join(gone) or 'plain'} to {', '.join(come) or 'plain'}"


def predecessor(loader_id: str, version: str | None, earlier: dict[str, str | None]) -> str | None:
    """Among earlier ids and their versions: the same id, else the release of it that is next below."""
    if loader_id in earlier:
        return loader_id
    namesakes = sorted(
        (other for other in earlier if name_in(other) == name_in(loader_id)),
        key=lambda other: version_of(earlier[other]),
    )
    older = [other for other in namesakes if version_of(earlier[other]) <= version_of(version)]
    return older[-1] if older else next(iter(namesakes), None)


def _kind(fault: KnownFault) -> tuple[str, str | None]:
    return _WRONG_PICTURE[0] if fault.code in _WRONG_PICTURE else fault.code, fault.stage


def _places(faults: Sequence[KnownFault]) -> dict[tuple[str, str | None], tuple[set[int | None], int]]:
    """For each kind, where it first shows and how many frames it reaches."""
    counts: Counter[tuple[str, str | None]] = Counter()
    for fault in faults:
        counts[_kind(fault)] += fault.count or 0

    def indices(kind: tuple[str, str | None]) -> Iterable[int | None]:
        return (fault.index for fault in faults if _kind(fault) == kind)

    return {kind: (set(indices(kind)), count) for kind, count in counts.items()}
