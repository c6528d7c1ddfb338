"""Whether the test of one video and one `--vidcheck-loader` fails."""

from collections.abc import Iterator, Sequence

import click
from msgspec.structs import replace

from vidcheck.commands.diff.behaviour import (
    behaviour_of,
    changed_counts,
    conversion_change,
    gpu_change,
    new_faults,
    predecessor,
)
from vidcheck.loaders.registry import members_of
from vidcheck.loaders.specs import name_in, split_spec
from vidcheck.reports.item_text import describe_finding
from vidcheck.results.baseline import Behaviour
from vidcheck.results.records import Record


def behaviours(record: Record, spec: str) -> dict[str, Behaviour]:
    """Return each loader's behaviour by its id, or under the spec itself if no loader saw the file."""
    if not record.loaders:
        return {spec: behaviour_of(record, None)}
    return {result.id: behaviour_of(record, result.id) for result in record.loaders}


def common_part(runs: Sequence[dict[str, Behaviour]]) -> dict[str, Behaviour]:
    """Return what several runs agree on. A loader that reads uninitialised memory differs in each."""
    varying = dict.fromkeys(("outcome", "frames_decoded", "pixels_digest", "conversion"))
    return {
        loader_id: first
        if all(run.get(loader_id) == first for run in runs)
        else replace(first, **varying, faults=(), unstable=True)
        for loader_id, first in runs[0].items()
    }


def entries_of(spec: str, known: dict[str, Behaviour]) -> set[str]:
    """Return the ids in a video's baseline that this spec would record."""
    name, environment = split_spec(spec)
    suffix = f"@{environment}" if environment else ""
    return known.keys() & {member + suffix for member in (name, *members_of(name))}


def _relatives(spec: str, known: dict[str, Behaviour]) -> dict[str, Behaviour]:
    """Return a video's entries for this spec's loaders, in any environment."""
    name = split_spec(spec)[0]
    return {key: known[key] for key in known if name_in(key) in (name, *members_of(name))}


def _pairs(
    record: Record, spec: str, known: dict[str, Behaviour]
) -> Iterator[tuple[str, Behaviour, Behaviour]]:
    """Yield each loader's id, the entry of the video's baseline that it is held to, and what it does now."""
    relatives = _relatives(spec, known)
    versions = {key: behaviour.version for key, behaviour in relatives.items()}
    for loader_id, now in behaviours(record, spec).items():
        earlier = predecessor(loader_id, now.version, versions)
        if earlier is None and not record.loaders:
            earlier = max(relatives, key=lambda key: relatives[key].checked, default=None)
        yield loader_id, relatives[earlier] if earlier else Behaviour(checked=False), now


def departures(record: Record, spec: str, known: dict[str, Behaviour]) -> list[str] | None:
    """Return how the record departs from the video's baseline, or None if that lacks this loader."""
    if not _relatives(spec, known):
        return None
    found = lost_checks(record, spec, known)
    for loader_id, before, now in _pairs(record, spec, known):
        if now.checked or not before.checked:
            found += [f"{loader_id}: {text}" for text in _differences(before, now)]
    return found


def lost_checks(record: Record, spec: str, known: dict[str, Behaviour]) -> list[str]:
    """Return a line for each loader that the video's baseline has as checked, and that did not check it."""
    lost = [
        f"{loader_id}: the baseline has it as checked, and now it is not"
        for loader_id, before, now in _pairs(record, spec, known)
        if before.checked and not now.checked
    ]
    if not record.loaders:
        return lost
    ran = {result.name for result in record.loaders}
    for key in sorted(entries_of(spec, known) or _relatives(spec, known)):
        if known[key].checked and known[key].device and name_in(key) not in ran:
            lost.append(f"{key}: the baseline has it as checked, and it did not run")
    return lost


def gpu_remarks(record: Record, spec: str, known: dict[str, Behaviour]) -> Iterator[str]:
    """Yield a line for each loader that ran on a GPU, or whose baseline was recorded on one."""
    for loader_id, before, now in _pairs(record, spec, known):
        if now.device is None:
            continue
        if before.gpu and before.gpu != now.gpu:
            yield f"{loader_id} ran on {now.gpu or 'the CPU'}, but its baseline was recorded on {before.gpu}"
        elif now.gpu and before.device == "gpu" and not before.gpu:
            yield f"{loader_id} ran on {now.gpu}, and its baseline does not say on which GPU it was recorded"
        elif now.gpu:
            yield f"{loader_id} ran on {now.gpu}"


def unrecorded_warnings(record: Record, has_baseline: bool) -> bool:
    """Return whether a warning is new to the baseline, which holds what was seen but no forecast."""
    warnings = (finding for finding in record.findings if finding.severity == "warning")
    return any(not has_baseline or finding.stage == "forecast" for finding in warnings)


def cautions(record: Record) -> Iterator[str]:
    """Yield the warnings and predictions that a passing test must still show."""
    yield from (click.unstyle(describe_finding(f)) for f in record.findings if f.severity == "warning")
    if release := record.hangs_dali_before:
        yield f"it would hang dali-reader before DALI {release}; see --vidcheck-forecast-dali"


def _differences(before: Behaviour, now: Behaviour) -> Iterator[str]:
    """Yield what got worse or changed for one loader, and then what may explain it."""
    faults = [fault for fault in new_faults(before, now) if not before.unstable or fault.code == "hang"]
    found = [f"new fault: {fault.code}" for fault in faults] + changed_counts(before, now)
    if before.pixels_digest and now.pixels_digest and before.pixels_digest != now.pixels_digest:
        found.append(f"the pixels changed; {conversion_change(before.conversion, now.conversion)}")
    yield from dict.fromkeys(found)
    if found:
        yield from _changed_circumstances(before, now)


def _changed_circumstances(before: Behaviour, now: Behaviour) -> Iterator[str]:
    """Yield a line if the file has changed, and for a change of the loader's version, device or GPU."""
    if before.checked and before.file_digest != now.file_digest:
        yield "the file's bytes are not those of the baseline"
    if before.version and (before.version, before.device) != (now.version, now.device):
        yield f"it was {before.version} on the {before.device}, and is {now.version} on the {now.device}"
    if change := gpu_change(before, now):
        yield change
