"""What changed between two runs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from vidcheck.diff.behaviour import (
    behaviour_of,
    changed_counts,
    conversion_change,
    findings_for,
    new_faults,
    predecessor,
)
from vidcheck.plumbing.wording import codec_name, count_of, first_few
from vidcheck.results.baseline import Behaviour
from vidcheck.results.manifests import gaps_in, read_manifests
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Finding, Record
from vidcheck.results.run_folder import RecordReader, Run

_MAX_NAMED_FRAMES = 8


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """A change that many videos share is given once, with `paths` in place of `path`."""

    change: str
    regression: bool = False
    path: str | None = None
    paths: tuple[str, ...] | None = None
    loader_a: str | None = None
    loader_b: str | None = None
    frames: tuple[str, ...] | None = None  # the files of a frame folder
    psnr_db: float | None = None
    message: str


class _Side(NamedTuple):
    record: Record
    loader_id: str | None
    behaviour: Behaviour
    findings: list[Finding]

    @property
    def errors(self) -> list[Finding]:
        """Also the failures that are warnings because they need a setting."""
        fails = self.behaviour.outcome not in (None, "agrees")
        return [f for f in self.findings if f.severity == "error" or (fails and f.loader and f.stage)]


class Differ:
    def __init__(self, run_a: Run, run_b: Run) -> None:
        self._run_a, self._run_b = run_a, run_b
        self._shared: dict[Change, list[str]] = defaultdict(list)
        self._refused: dict[tuple[str | None, str | None, str], list[tuple[_Side, _Side]]] = defaultdict(list)
        self._decoded_codecs: set[tuple[str | None, str]] = set()

    def changes(self) -> Iterator[Change]:
        gaps = gaps_in(read_manifests(self._run_b.path))
        with RecordReader(self._run_b) as later:
            for before in self._run_a:
                if after := later.get(before.path):
                    yield from self._compare(before, after)
                elif gaps and before.status != "unchecked":
                    self._share(before, "no-longer-checked", f"in the second run {gaps[0]}", regression=True)
                else:
                    yield Change(change="removed", path=before.path, message="only in the first run")
        for after in self._run_b:
            if after.path not in self._run_a:
                message = f"only in the second run, where its status is {after.status}"
                yield Change(change="added", path=after.path, message=message)
        yield from self._lost_codecs()
        for change, paths in self._shared.items():
            yield replace(change, paths=tuple(paths))

    def _compare(self, before: Record, after: Record) -> Iterator[Change]:
        if None not in (before.file.digest, after.file.digest) and before.file.digest != after.file.digest:
            yield _bytes_change(before, after)
        for ids in _pair_loaders(before, after):
            a, b = (
                _Side(record, name, behaviour_of(record, name), findings_for(record, name))
                for record, name in zip((before, after), ids, strict=True)
            )
            codec = after.video.codec if after.video else ""
            if b.behaviour.frames_decoded:
                self._decoded_codecs.add((b.loader_id, codec))
            if a.behaviour.checked and a.behaviour.outcome != b.behaviour.outcome == "unsupported":
                self._refused[a.loader_id, b.loader_id, codec].append((a, b))
            else:
                yield from self._compare_sides(a, b)

    def _compare_sides(self, a: _Side, b: _Side) -> Iterator[Change]:
        def change(kind: str, message: str, regression: bool) -> Change:
            return Change(change=kind, regression=regression, path=a.record.path, message=message, **ids)

        ids: dict[str, Any] = {"loader_a": a.loader_id, "loader_b": b.loader_id}
        old, new = a.behaviour, b.behaviour
        if not new.checked:
            if old.checked and old.outcome != "unsupported":
                reasons = (f.message for f in b.findings if f.code in (COULD_NOT_CHECK, NOT_DECODED))
                reason = next(reasons, "the second run did not use this loader")
                self._share(a.record, "no-longer-checked", reason, regression=True, **ids)
            return
        same_bytes = old.file_digest == new.file_digest
        if b.errors and not a.errors:
            unknown = "" if old.checked else " (it was not checked before)"
            yield change("newly-failing", _told(b.errors[0]) + unknown, True)
        elif not old.checked or old.outcome == "unsupported":
            if not b.errors:
                self._share(a.record, "newly-checked", "the first run did not decode them", **ids)
        elif a.errors and not b.errors:
            yield change("fixed", f"it was {_told(a.errors[0])}", False)
        elif fresh := _errors_of_a_new_kind(a, b):
            yield change("new-fault", _told(fresh[0]), True)
        if counts := changed_counts(old, new):
            yield change("frame-count", "; ".join(counts), same_bytes and bool(b.errors or not a.errors))
        elif same_bytes and _reads_right(a) and _reads_right(b) and old.pixels_digest != new.pixels_digest:
            self._share(
                a.record, "different-pixels", conversion_change(old.conversion, new.conversion), **ids
            )

    def _share(self, record: Record, kind: str, message: str, **fields: object) -> None:
        change = replace(Change(change=kind, message=message), **fields)
        self._shared[change].append(record.path)

    def _lost_codecs(self) -> Iterator[Change]:
        for (id_a, id_b, codec), pairs in self._refused.items():
            if (id_b, codec) in self._decoded_codecs:  # then it is something about these files
                yield from (change for a, b in pairs for change in self._compare_sides(a, b))
                continue
            device = (pairs[0][1].behaviour.device or "").upper()
            yield Change(
                change="no-longer-decoded",
                regression=True,
                paths=tuple(a.record.path for a, _ in pairs),
                loader_a=id_a,
                loader_b=id_b,
                message=f"{codec_name(codec)} is no longer decoded on the {device}",
            )


def _pair_loaders(before: Record, after: Record) -> list[tuple[str | None, str | None]]:
    """By id, then by name. Two runs of one loader each are compared whatever the names."""
    earlier = {result.id: result.version for result in before.loaders}
    later = {result.id: result.version for result in after.loaders}
    if len(earlier) <= 1 and len(later) <= 1:
        return [(next(iter(earlier), None), next(iter(later), None))]
    pairs: list[tuple[str | None, str | None]] = [
        (predecessor(name, version, earlier), name) for name, version in later.items()
    ]
    paired = {first for first, _ in pairs}
    return pairs + [
        (name, None) for name in earlier if name not in paired and not predecessor(name, None, later)
    ]


def _errors_of_a_new_kind(a: _Side, b: _Side) -> list[Finding]:
    fresh = {(fault.code, fault.stage) for fault in new_faults(a.behaviour, b.behaviour)}
    return [finding for finding in b.errors if (finding.code, finding.stage) in fresh]


def _reads_right(side: _Side) -> bool:
    """Only then does its digest cover the same frames as the other's."""
    return bool(side.behaviour.pixels_digest) and not any(error.stage == "order" for error in side.errors)


def _told(finding: Finding) -> str:
    return f"{finding.code}: {finding.message}"


def _bytes_change(before: Record, after: Record) -> Change:
    old, new = before.file.frame_digests, after.file.frame_digests
    if old is None or new is None:
        message = f"it had {before.file.bytes:,} bytes and has {after.file.bytes:,}, with another digest"
        return Change(change="bytes-changed", path=before.path, message=message)
    names = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    message = f"{count_of(len(names), 'frame')} changed: {first_few(names, _MAX_NAMED_FRAMES)}"
    return Change(change="bytes-changed", path=before.path, frames=tuple(names), message=message)
