"""What webdataset and Hugging Face's datasets make of a shard's members, and where that goes wrong."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from vidcheck.results.records import Finding, Severity
from vidcheck.sources.archives.sidecars import format_of_sidecar, is_decoded
from vidcheck.sources.folders import is_video_name
from vidcheck.system.wording import count_of

REPEATED_MEMBER, SPLIT_SAMPLE, BROKEN_LABEL = "repeated-member", "split-sample", "unreadable"

_SEVERITIES: dict[str, Severity] = {
    REPEATED_MEMBER: "error",
    BROKEN_LABEL: "error",
    SPLIT_SAMPLE: "warning",
}
_METADATA = re.compile(r"__[^/]*__(/.*)?", re.DOTALL)
_MIN_SHARE_WITH_SIDECARS = 0.1  # below it, a shard is a plain tar of videos with a few notes
_FAULTS_NAMED = 3


class Packed(NamedTuple):
    """A regular file in a shard."""

    name: str  # as records give it
    stored_name: str  # as readers see it, which may start with "./"
    decodes: bool = True


class SampleFault(NamedTuple):
    """Something that a reader of shards gets wrong, with the members that it concerns."""

    code: str
    members: list[str]
    message: str


class _Part(NamedTuple):
    key: str  # of its sample
    field: str
    member: Packed

    @property
    def is_video(self) -> bool:
        return is_video_name(self.member.stored_name) and not is_passed_over(self.member.stored_name)


def is_passed_over(stored_name: str) -> bool:
    """Return whether a member is hidden or is metadata, like the `._a.mp4` that macOS adds."""
    return stored_name.rpartition("/")[2].startswith(".") or bool(_METADATA.fullmatch(stored_name))


def faults_of(members: Sequence[Packed], is_cut: bool) -> list[SampleFault]:
    """Return all that is wrong with a shard's samples. The last may be incomplete if the shard `is_cut`."""
    parts = [part for member in members if (part := _as_part(member))]
    faults = list(_repeated(parts))
    samples: dict[str, list[_Part]] = defaultdict(list)
    for part in parts:
        samples[part.key.removeprefix("./")].append(part)
    if is_cut and parts:
        del samples[parts[-1].key.removeprefix("./")]
    with_videos = [sample for sample in samples.values() if any(part.is_video for part in sample)]
    labelled = [sample for sample in with_videos if not all(part.is_video for part in sample)]
    if _is_labelled(labelled, len(with_videos)):
        faults += _broken_labels([part for sample in labelled for part in sample])
        faults += _split(parts, samples, _usual_fields(labelled, with_videos))
    return faults


def findings_of(faults: Sequence[SampleFault]) -> tuple[Finding, ...]:
    """Return one finding for each kind of fault, the worst first."""
    findings = []
    for code, severity in _SEVERITIES.items():
        messages = [fault.message for fault in faults if fault.code == code]
        if len(messages) > _FAULTS_NAMED:
            messages[_FAULTS_NAMED:] = [f"and {count_of(len(messages) - _FAULTS_NAMED, 'other')}"]
        if messages:
            findings.append(Finding(code=code, severity=severity, message="; ".join(messages)))
    return tuple(findings)


def _is_labelled(with_sidecars: Sequence[Sequence[_Part]], samples: int) -> bool:
    """Return whether a shard's videos are meant to have sidecars. One stray subtitle does not make it so."""
    if len(with_sidecars) == 1 and not any(is_decoded(part.field) for part in with_sidecars[0]):
        return False
    return bool(with_sidecars) and len(with_sidecars) >= _MIN_SHARE_WITH_SIDECARS * samples


def _as_part(member: Packed) -> _Part | None:
    """Return a member's place in a sample, or None if webdataset passes over it."""
    folder, slash, file = member.stored_name.rpartition("/")
    stem, dot, field = file.partition(".")
    if not dot or _METADATA.fullmatch(member.stored_name):
        return None
    # webdataset skips `._a.mp4`, but takes `clips/._a.mp4` for a part of the sample `clips/`.
    if not stem and (not slash or "." in folder.rpartition("/")[2]):
        return None
    return _Part(folder + slash + stem, field, member)


def _repeated(parts: Sequence[_Part]) -> Iterator[SampleFault]:
    copies = defaultdict(list)
    for part in parts:
        copies[part.key.removeprefix("./"), part.field.lower()].append(part.member.name)
    for names in copies.values():
        if len(names) > 1:
            yield SampleFault(REPEATED_MEMBER, names, f"{names[0]} is in the shard {len(names)} times")


def _broken_labels(parts: Sequence[_Part]) -> Iterator[SampleFault]:
    # Where no `.cls` is a number, say, the dataset has a decoder of its own.
    decoded_fields = {part.field for part in parts if part.member.decodes}
    for _, field, member in parts:
        if not member.decodes and (field in decoded_fields or format_of_sidecar(field) == "json"):
            message = f"{member.name} is not what its ending says, so a reader that decodes it raises"
            yield SampleFault(BROKEN_LABEL, [member.name], message)


def _fields(sample: Sequence[_Part]) -> frozenset[str]:
    return frozenset(part.field for part in sample)


def _usual_fields(
    labelled: Sequence[Sequence[_Part]], with_videos: Sequence[Sequence[_Part]]
) -> Collection[str]:
    """Return the fields that most samples have. There are none if dots give each video a field of its own."""
    counts = Counter(map(_fields, labelled))
    video_fields = Counter(part.field for sample in with_videos for part in sample if part.is_video)
    candidates = [
        fields
        for fields in counts
        if any(video_fields[field] > 1 or (field in video_fields and "." not in field) for field in fields)
    ]
    if len(with_videos) == 1:
        candidates = list(counts)
    return max(candidates, key=lambda fields: (counts[fields], len(fields)), default=frozenset())


def _split(
    parts: Sequence[_Part], samples: dict[str, list[_Part]], usual: Collection[str]
) -> Iterator[SampleFault]:
    runs = itertools.groupby(part.key for part in parts)
    pieces = Counter(key.removeprefix("./") for key, _ in runs)
    for key, sample in samples.items():
        fields = _fields(sample)
        if pieces[key] > 1:
            problem = f"comes in {pieces[key]} pieces"
        elif not usual:
            problem = "ends its name at the first dot, so no other has its fields"
        elif lacking := sorted(set(usual) - fields):
            problem = f"has {', '.join(sorted(fields))}, and no {' or '.join(lacking)} as its neighbours do"
        elif extra := sorted(fields.difference(usual)):
            problem = f"has {', '.join(extra)}, which its neighbours lack"
        else:
            continue
        yield SampleFault(SPLIT_SAMPLE, [part.member.name for part in sample], f"the sample {key} {problem}")
