"""What a worker is asked to check: one item, or several together."""

import time
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from vidcheck.checks.together.examples import Example
from vidcheck.checks.watched.calls import WatchedVideo
from vidcheck.results.ignoring import with_ignored
from vidcheck.results.records import Finding, Record, not_checked, with_findings
from vidcheck.sources.expectations import judged_by, labels_digest
from vidcheck.sources.items import FlawedShard, Item
from vidcheck.sources.storage.stored_files import NO_LENGTH

if TYPE_CHECKING:
    from vidcheck.loaders.context import CheckContext


class CheckTask(msgspec.Struct, frozen=True):
    item: Item
    only_if_suspect: bool = False
    fingerprint: str | None = None  # of the run, if there is one
    # When the record that this one replaces was made. That machine's clock may have been ahead.
    replaces_ns: int = 0
    ignored_codes: tuple[str, ...] = ()
    watched: WatchedVideo | None = None  # the reads to judge, in place of vidcheck's own

    def run(self, context: "CheckContext") -> Record:
        """Check the item in the worker's process, which alone pays for importing the decoders."""
        from vidcheck.checks.frame_folders.check import check_folder
        from vidcheck.checks.video.check import check_video
        from vidcheck.checks.watched.check import check_watched

        if isinstance(self.item, FlawedShard):
            return self.record_of(*self.item.findings)
        if self.watched is not None:
            return self.finished(check_watched(context, self.item, self.watched).record)
        if self.item.kind == "frame-folder":
            return self.finished(check_folder(context, self.item))
        return self.finished(check_video(context, self.item, only_if_suspect=self.only_if_suspect).record)

    def record_of(self, *findings: Finding) -> Record:
        """Return the record of an item of which only these findings are known."""
        return self.finished(with_findings(Record(path=self.item.key, status="unchecked"), findings))

    def judged(self, record: Record) -> Record:
        """Return the record as the list and the ignores judge it now. They can change without the video."""
        heeded = with_ignored(record, ())
        return with_ignored(judged_by(self.item.expectations, heeded), self.ignored_codes)

    def finished(self, record: Record) -> Record:
        """Return the record with all that the task adds to a check, ready to be stored."""
        if self.item.may_be_cut() and (damage := _damage_in(self.judged(record))):
            return self.record_of(not_checked(f"{NO_LENGTH} ({damage.message})"))
        for expectation in self.item.expectations:
            record = expectation.noted_in(record)
        return replace(
            self.judged(record),
            kind=self.item.kind,
            checked_at_ns=max(time.time_ns(), self.replaces_ns + 1),
            fingerprint=self.fingerprint,
            labels_digest=labels_digest(self.item.expectations) if record.file.digest else None,
        )


def _damage_in(record: Record) -> Finding | None:
    """Return the first error that is the file's own, and no loader's."""
    for finding in record.findings:
        if finding.loader is None and "error" in (finding.severity, finding.ignored):
            return finding
    return None


class MixTask(msgspec.Struct, frozen=True):
    examples: dict[str, list[Example]]  # by loader
    items: dict[str, Item]  # by key

    def run(self, context: "CheckContext") -> list[Record]:
        from vidcheck.checks.together.check import check_mixes

        return check_mixes(context, self.examples, self.items)
