"""What changed between two runs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from vidcheck.commands.diff.behaviour import (
    behaviour_of,
    changed_counts,
    conversion_change,
    findings_for,
    gpu_change,
    has_other_pixels,
    is_checked_as_far,
    new_faults,
    predecessor,
)
from vidcheck.commands.diff.upgrade import Upgrades
from vidcheck.curation.verdicts import Policy, drop_for, judge_original
from vidcheck.results.assessment import Blocker, first_blocking
from vidcheck.results.baseline import Behaviour
from vidcheck.results.decisions import Drop, Reason
from vidcheck.results.manifests import gaps_in, read_manifests
from vidcheck.results.records import Finding, Record
from vidcheck.results.run_folder import RecordReader, Run
from vidcheck.results.settings import EXTENT_MEANINGS
from vidcheck.system.wording import codec_name, count_of, first_few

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
        """Return the errors, and also the failures that are warnings only because they need a setting."""
        fails = self.behaviour.outcome not in (None, "agrees")
        return [f for f in self.findings if f.severity == "error" or (fails and f.loader and f.stage)]


class Differ:
    def __init__(self, run_a: Run, run_b: Run, fails_on_added: bool = False) -> None:
        self._run_a, self._run_b, self._fails_on_added = run_a, run_b, fails_on_added
        self.added_bad = self.added_unchecked = 0  # known once `changes` has ended
        self.upgrades = Upgrades()  # whole before the first change that many videos share
        self._shared: dict[Change, list[str]] = defaultdict(list)
        self._refused: dict[tuple[str | None, str | None, str], list[tuple[_Side, _Side]]] = defaultdict(list)
        self._decoded_codecs: set[tuple[str | None, str]] = set()

    def changes(self) -> Iterator[Change]:
        gaps = gaps_in(read_manifests(self._run_b.path))
        with RecordReader(self._run_b) as later:
            for before in self._run_a:
                if after := later.get(before.path):
                    yield from self._compare_records(before, after)
                elif gaps and before.status != "unchecked":
                    message = f"in the second run {gaps[0]}"
                    self._share_change(
                        Change(change="no-longer-checked", regression=True, path=before.path, message=message)
                    )
                else:
                    yield Change(change="removed", path=before.path, message="only in the first run")
        yield from self._report_added()
        yield from self._report_lost_codecs()
        for change, paths in self._shared.items():
            yield replace(change, paths=tuple(paths))

    def _report_added(self) -> Iterator[Change]:
        """Yield a change for each video that only the second run has. The bad ones come first."""
        others = []
        for record in (record for record in self._run_b if record.path not in self._run_a):
            message = f"only in the second run, where its status is {record.status}"
            decision = judge_original(record, Policy())
            if record.status == "error":  # which its row's range can be, too
                decision = drop_for(Reason.ERRORS, record.findings[0])
            if isinstance(decision, Drop) and not decision.lacks_verdict:
                self.added_bad += 1
                message += f" ({decision.detail or decision.reason})"
                yield Change(
                    change="added", regression=self._fails_on_added, path=record.path, message=message
                )
            else:
                self.added_unchecked += isinstance(decision, Drop)
                others.append(Change(change="added", path=record.path, message=message))
        yield from others

    def _compare_records(self, before: Record, after: Record) -> Iterator[Change]:
        if None not in (before.file.digest, after.file.digest) and before.file.digest != after.file.digest:
            yield _describe_changed_bytes(before, after)
        for ids in _pair_loaders(before, after):
            a, b = (
                _Side(record, name, behaviour_of(record, name), findings_for(record, name))
                for record, name in zip((before, after), ids, strict=True)
            )
            if a.loader_id and b.loader_id:
                self.upgrades.between(a.loader_id, b.loader_id).add(before.path, a.behaviour, b.behaviour)
            if message := gpu_change(a.behaviour, b.behaviour):
                self._share_change(_make_change(a, b, "other-gpu", message))
            codec = after.video.codec if after.video else ""
            if b.behaviour.frames_decoded:
                self._decoded_codecs.add((b.loader_id, codec))
            if _was_decoded(a) and b.behaviour.outcome == "unsupported":
                self._refused[a.loader_id, b.loader_id, codec].append((a, b))
            else:
                yield from self._compare_sides(a, b)

    def _compare_sides(self, a: _Side, b: _Side) -> Iterator[Change]:
        """Yield this video's own changes between two loaders, and note those that many videos may share."""
        if is_checked_as_far(a.behaviour, b.behaviour):
            yield from self._compare_errors(a, b)
            yield from self._compare_frames(a, b)
        elif _was_decoded(a):
            unchecked = first_blocking(b.findings, Blocker.UNCHECKED)
            reason = unchecked.message if unchecked else "the second run did not use this loader"
            if b.behaviour.extent:
                reason = f"the second run holds only for {EXTENT_MEANINGS[b.behaviour.extent]}"
            self._share_change(_make_change(a, b, "no-longer-checked", reason, regression=True))

    def _compare_errors(self, a: _Side, b: _Side) -> Iterator[Change]:
        if b.errors and not a.errors:
            message = _format_finding(b.errors[0])
            if not a.behaviour.checked:
                message += " (it was not checked before)"
            yield _make_change(a, b, "newly-failing", message, regression=True)
        elif not _was_decoded(a) and not b.errors:
            self._share_change(_make_change(a, b, "newly-checked", "the first run did not decode them"))
        elif a.errors and not b.errors:
            yield _make_change(a, b, "fixed", f"it was {_format_finding(a.errors[0])}")
        elif fresh := _find_new_errors(a, b):
            yield _make_change(a, b, "new-fault", _format_finding(fresh[0]), regression=True)

    def _compare_frames(self, a: _Side, b: _Side) -> Iterator[Change]:
        old, new = a.behaviour, b.behaviour
        same_bytes = old.file_digest == new.file_digest
        if counts := changed_counts(old, new):
            is_fixed = bool(a.errors) and not b.errors
            regression = same_bytes and not is_fixed
            yield _make_change(a, b, "frame-count", "; ".join(counts), regression=regression)
        elif has_other_pixels(old, new):
            message = conversion_change(old.conversion, new.conversion)
            self._share_change(_make_change(a, b, "different-pixels", message))

    def _share_change(self, change: Change) -> None:
        """Keep one video's change back, to give it once for all the videos that have it."""
        assert change.path is not None
        self._shared[replace(change, path=None)].append(change.path)

    def _report_lost_codecs(self) -> Iterator[Change]:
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


def _make_change(a: _Side, b: _Side, kind: str, message: str, *, regression: bool = False) -> Change:
    return Change(
        change=kind,
        regression=regression,
        path=a.record.path,
        loader_a=a.loader_id,
        loader_b=b.loader_id,
        message=message,
    )


def _was_decoded(side: _Side) -> bool:
    return side.behaviour.checked and side.behaviour.outcome != "unsupported"


def _pair_loaders(before: Record, after: Record) -> list[tuple[str | None, str | None]]:
    """Pair the loaders of two records by id, and then by name.

    Two runs of one loader each are compared whatever the names.
    """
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


def _find_new_errors(a: _Side, b: _Side) -> list[Finding]:
    fresh = {(fault.code, fault.stage) for fault in new_faults(a.behaviour, b.behaviour)}
    return [finding for finding in b.errors if (finding.code, finding.stage) in fresh]


def _format_finding(finding: Finding) -> str:
    return f"{finding.code}: {finding.message}"


def _describe_changed_bytes(before: Record, after: Record) -> Change:
    old, new = before.file.frame_digests, after.file.frame_digests
    if old is None or new is None:
        message = f"it had {before.file.bytes:,} bytes and has {after.file.bytes:,}, with another digest"
        return Change(change="bytes-changed", path=before.path, message=message)
    names = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    message = f"{count_of(len(names), 'frame')} changed: {first_few(names, _MAX_NAMED_FRAMES)}"
    return Change(change="bytes-changed", path=before.path, frames=tuple(names), message=message)
