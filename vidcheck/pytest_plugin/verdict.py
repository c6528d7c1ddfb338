"""Whether the test of one video and one `--vidcheck-loader` fails."""

from collections.abc import Iterator, Sequence

import click
import msgspec

from vidcheck.commands.diff.behaviour import (
    behaviour_of,
    changed_counts,
    conversion_change,
    gpu_change,
    has_other_pixels,
    is_checked_as_far,
    new_faults,
    predecessor,
)
from vidcheck.commands.diff.pixel_change import change_from_baseline, floor_db
from vidcheck.loaders.registry import members_of
from vidcheck.loaders.specs import name_in, split_spec
from vidcheck.reports.item_text import describe_finding
from vidcheck.reports.loader_names import release_names
from vidcheck.results.baseline import Behaviour
from vidcheck.results.records import Record


def behaviours(record: Record, spec: str) -> dict[str, Behaviour]:
    """Return each loader's behaviour by its id, or under the spec itself if no loader saw the file."""
    if not record.loaders:
        return {spec: behaviour_of(record, None)}
    return {result.id: behaviour_of(record, result.id) for result in record.loaders}


def entries_of(spec: str, known: dict[str, Behaviour]) -> set[str]:
    """Return the ids in a video's baseline that this spec would record."""
    name, environment = split_spec(spec)
    suffix = f"@{environment}" if environment else ""
    return known.keys() & {member + suffix for member in (name, *members_of(name))}


def _relatives(spec: str, known: dict[str, Behaviour]) -> dict[str, Behaviour]:
    """Return a video's entries for this spec's loaders, in any environment."""
    name = split_spec(spec)[0]
    return {key: known[key] for key in known if name_in(key) in (name, *members_of(name))}


class Pair(msgspec.Struct, frozen=True):
    """What one loader does with a video now, beside the entry of the baseline that it is held to."""

    loader_id: str
    now: Behaviour
    earlier_id: str | None = None
    before: Behaviour = Behaviour(checked=False)


def pairs_in(record: Record, spec: str, known: dict[str, Behaviour]) -> list[Pair]:
    """Return a pair for each loader of the record. `known` is the video's part of the baseline."""
    relatives = _relatives(spec, known)
    versions = {key: behaviour.version for key, behaviour in relatives.items()}
    pairs = []
    for loader_id, now in behaviours(record, spec).items():
        earlier = predecessor(loader_id, now.version, versions)
        if earlier is None and not record.loaders:
            earlier = max(relatives, key=lambda key: relatives[key].checked, default=None)
        pairs.append(Pair(loader_id, now, earlier, relatives[earlier]) if earlier else Pair(loader_id, now))
    return pairs


def departures(
    record: Record,
    spec: str,
    known: dict[str, Behaviour],
    pairs: Sequence[Pair] | None = None,
    allowed_db: float | None = None,
) -> list[str] | None:
    """Return how the record departs from the video's baseline, or None if that lacks this loader.

    `pairs` are the record's, with the profiles of their pixels. A change of `allowed_db` or more passes.
    """
    if not _relatives(spec, known):
        return None
    found, names = lost_checks(record, spec, known), release_names(record.loaders)
    for pair in pairs or pairs_in(record, spec, known):
        if pair.now.checked or not pair.before.checked:
            name = names.get(pair.loader_id, pair.loader_id)
            found += [f"{name}: {text}" for text in _differences(pair.before, pair.now, allowed_db)]
    return found


def lost_checks(record: Record, spec: str, known: dict[str, Behaviour]) -> list[str]:
    """Return a line for each loader that the video's baseline has as checked, and that did not check it."""
    lost = [
        f"{pair.loader_id}: the baseline has it as checked, and now it is not"
        + (" after seeks" if pair.now.checked else "")
        for pair in pairs_in(record, spec, known)
        if pair.before.checked and not is_checked_as_far(pair.before, pair.now)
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
    names = release_names(record.loaders)
    for pair in pairs_in(record, spec, known):
        loader_id, before, now = names.get(pair.loader_id, pair.loader_id), pair.before, pair.now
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


def _describe_other_pixels(before: Behaviour, now: Behaviour, allowed_db: float | None) -> Iterator[str]:
    """Yield a line if frames that were right before are right with other pixels, beyond what is allowed."""
    digests = {before.pixels_digest, now.pixels_digest}
    is_other_with_same_faults = before.faults == now.faults and len(digests - {None}) == 2
    if not has_other_pixels(before, now) and not is_other_with_same_faults:
        return
    change = change_from_baseline(before, now) if has_other_pixels(before, now) else None
    text = f"the pixels changed; {conversion_change(before.conversion, now.conversion)}"
    if change is None or change.psnr_db is None:
        yield text + ("" if allowed_db is None else "; how far is not known")
    elif allowed_db is None or change.psnr_db < allowed_db:
        yield f"{text}; {'at least ' if change.is_bound else ''}{floor_db(change.psnr_db)} dB apart"


def _differences(before: Behaviour, now: Behaviour, allowed_db: float | None) -> Iterator[str]:
    """Yield what got worse or changed for one loader, and then what may explain it."""
    found = [f"new fault: {fault.code}" for fault in new_faults(before, now)]
    is_cured = now.outcome == "agrees" and before.outcome != "agrees" and before.frames == now.frames
    if not is_cured:
        found += changed_counts(before, now)
    found += _describe_other_pixels(before, now, allowed_db)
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
