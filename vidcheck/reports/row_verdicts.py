"""Is a video fit to train on, as a row of a list means it, or does a fixed file stand in for it?"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.results.records import Record, status_of
from vidcheck.results.repairs import Repair, read_receipt
from vidcheck.sources import expectations
from vidcheck.sources.expectations import Expectation
from vidcheck.sources.items import FrameFolder, Member, video_at
from vidcheck.sources.urls import is_url

# A predicted count only leaves the last frames unread.
_HARMLESS_PREDICTIONS = ("frame-count",)
_IN_SECONDS = (expectations.SECONDS, expectations.SECONDS_OR_FRAMES, expectations.NAMED)


class Verdict(NamedTuple):
    objection: str | None = None
    repair: Repair | None = None


@dataclass(frozen=True)
class RowJudge:
    keep: Collection[str] = ()  # "unchecked", "predicted"
    fixed_dir: Path | None = None
    can_see_corpus: bool = True  # a run folder may be read on a machine that lacks the videos

    def verdict(
        self,
        address: str,
        record: Record | None,
        expectation: Expectation | None = None,
        has_times: bool = False,
    ) -> Verdict:
        has_times |= bool(expectation and expectation.reach and expectation.meaning in _IN_SECONDS)
        verdict = self._as_checked(record, expectation, has_times or bool(record and record.episodes))
        if verdict == Verdict() and self.can_see_corpus and is_stale(address, record):
            return Verdict("gone or changed since the check")
        return verdict

    def _as_checked(self, record: Record | None, expectation: Expectation | None, has_times: bool) -> Verdict:
        if record is None:
            return Verdict(None if "unchecked" in self.keep else "unchecked")
        broken = expectations.unmet_expectation(expectation, record)
        if (
            broken
            and broken.severity == "error"
            and not any(f.ignored and f.code == broken.code for f in record.findings)
        ):
            return Verdict("with a wrong range or count")
        findings = [
            f for f in record.findings if f.code not in expectations.EXPECTATION_CODES and not f.ignored
        ]
        status = status_of(findings)
        is_predicted = any(f.basis == "predicted" and f.code not in _HARMLESS_PREDICTIONS for f in findings)
        objection = None
        if status == "error":
            objection = "with errors"
        elif is_predicted and "predicted" not in self.keep:
            objection = "with a predicted failure"
        elif status == "unchecked" and "unchecked" not in self.keep:
            objection = "unchecked"
        if any(finding.code == "too-short" and finding.severity == "warning" for finding in findings):
            return Verdict(objection or "shorter than a clip")  # and so is its fix
        if (repair := self._repair_of(record)) is None:
            return Verdict(objection)
        if has_times and repair.retimed:
            return Verdict(objection and "fixed, but retimed so that the range in seconds would shift")
        # What is wrong between the labels and the times is as wrong with a file that keeps those times.
        if has_times and any(f.severity == "error" and f.loader is None for f in findings):
            return Verdict(objection, repair if record.episodes else None)
        return Verdict(None, repair)

    def _repair_of(self, record: Record) -> Repair | None:
        if self.fixed_dir is None:
            return None
        receipt = read_receipt(self.fixed_dir, record.path)
        if receipt is None or not receipt.repair.fixed or receipt.source_digest != record.file.digest:
            return None
        output = self.fixed_dir.absolute() / receipt.output_name
        if not output.is_file() or output.stat().st_size != receipt.output_bytes:
            return None
        return replace(receipt.repair, output=str(output))


def is_stale(address: str, record: Record | None) -> bool:
    """Remote storage is not asked, since that takes a request for each row, and credentials."""
    if is_url(address):
        return False
    is_folder = record and record.kind == "frame-folder"
    item = FrameFolder(key="", location=address) if is_folder else video_at(address, "")
    try:
        if record is None or record.file.digest is None:
            return not item.stamp()
        if isinstance(item, Member):
            return item.stamp().mtime_ns != record.file.mtime_ns
        return not item.is_unchanged_since(record)
    except OSError:
        return True
