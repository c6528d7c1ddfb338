"""What `fix` did, as text. It stays short however many videos there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import click
from rich.filesize import decimal

from vidcheck.errors import without_errno
from vidcheck.loaders.needs import needs_of
from vidcheck.results.manifests import extent_of, gaps_in
from vidcheck.results.records import COULD_NOT_CHECK
from vidcheck.results.repairs import Repair
from vidcheck.run.merged import MergedRuns
from vidcheck.system.shell import printable
from vidcheck.system.wording import codec_name, count_of

OUTCOME_COLOURS = {
    "fixed": "green",
    "salvaged": "yellow",
    "skipped": "cyan",
    "unproved": "cyan",
    "frames-gone": "red",
    "failed": "red",
}
_MAX_OF_EACH = 15


class RepairReport:
    def __init__(self, runs: MergedRuns, is_uniform: bool) -> None:
        manifests = runs.manifests
        extent = extent_of(manifests[-1:])
        self.remarks = [f"The other videos are good only for {extent}."] if extent else []
        self.gaps = gaps_in(manifests)  # why the result covers only a part of the corpus
        self.has_other_faults = False  # beyond those of the repairs
        self.source_bytes = self.output_bytes = 0
        self._retimed = self._reindexed = self._restarted = 0
        self.outcomes: Counter[str] = Counter()
        self._shown: dict[str, list[Repair]] = defaultdict(list)
        self._output_codecs: set[str] = set()
        self._kept_codecs: Counter[str] = Counter()
        environments = [manifest.environment for manifest in manifests]
        self._concerns_dali = not is_uniform and any(
            needs_of(one.loaders, one.forecasts).has_legacy_reader for one in environments
        )
        self._lacks_a_check = False  # one that was asked for, unlike the decode that --quick leaves out
        for record in runs:
            if not record.fix and record.status != "error":
                if record.video and not is_uniform:
                    self._kept_codecs[record.video.codec] += 1
                self._lacks_a_check |= any(finding.code == COULD_NOT_CHECK for finding in record.findings)

    def speak_of_one_shard(self, last_step: str) -> None:
        """Leave what concerns the whole corpus to the last step, and name that command."""
        self.gaps, self._lacks_a_check, self._concerns_dali = [], False, False
        self.remarks = [f"Next, when every shard has finished: {last_step}"]

    def add(self, repair: Repair) -> None:
        self.outcomes[repair.outcome] += 1
        if self.outcomes[repair.outcome] <= _MAX_OF_EACH:
            self._shown[repair.outcome].append(repair)
        if repair.source_bytes and repair.output_bytes:
            self.source_bytes += repair.source_bytes
            self.output_bytes += repair.output_bytes
        self._retimed += repair.retimed
        self._reindexed += repair.reindexed
        self._restarted += repair.old_start_seconds is not None
        if repair.codec:
            self._output_codecs.add(repair.codec)

    def lines(self) -> Iterator[str]:
        return self.lines_for(OUTCOME_COLOURS)

    def lines_for(self, outcomes: Iterable[str]) -> Iterator[str]:
        """Yield the first videos with each of these outcomes."""
        for outcome in outcomes:
            colour = OUTCOME_COLOURS.get(outcome)
            for repair in sorted(self._shown[outcome], key=lambda repair: repair.path):
                yield f"{click.style(outcome, fg=colour, bold=True)}  {printable(repair.path)}"
                details = [repair.reason, *(f"not kept: {loss}" for loss in repair.not_kept)]
                if repair.source_bytes and repair.output_bytes:
                    details.append(compare_sizes(repair.source_bytes, repair.output_bytes))
                if repair.timestamps:
                    details.append(f"old timestamps: {repair.timestamps}")
                if repair.output:
                    details.append(f"-> {repair.output}")
                yield from (f"    {printable(without_errno(detail))}" for detail in details)
            if (unshown := self.outcomes[outcome] - _MAX_OF_EACH) > 0:
                yield f"… and {unshown:,} more {outcome}; --format jsonl lists all."
            if self.outcomes[outcome]:
                yield ""

    def totals(self) -> Iterator[str]:
        if (
            self._concerns_dali
            and self._output_codecs
            and len(self._output_codecs | self._kept_codecs.keys()) > 1
        ):
            outputs = " and ".join(map(codec_name, sorted(self._output_codecs)))
            rest = ", ".join(
                f"{count:,} {codec_name(codec)}" for codec, count in self._kept_codecs.most_common()
            )
            beside = f" and the rest of the corpus has {rest}" if rest else ""
            yield f"Warning: the outputs are {outputs}{beside}. dali-reader refuses to mix codecs."
            yield "--uniform re-encodes all to the commonest."
        if self.source_bytes:
            sizes = compare_sizes(self.source_bytes, self.output_bytes)
            yield f"In all, {sizes}. A higher --crf gives smaller files."
        yield from self._what_moved()
        yield from map(printable, self.remarks)
        yield from (f"The run is not whole: {gap}." for gap in self.gaps)
        counts = [
            f"{self.outcomes[o]:,} {o.replace('-', ' ')}"
            for o in (*OUTCOME_COLOURS, "unchecked", "too-short", "not-needed")
            if self.outcomes[o]
        ]
        yield ", ".join(counts) or "The run has no records."

    def _what_moved(self) -> Iterator[str]:
        if self._retimed:
            yield (
                f"Times moved in {count_of(self._retimed, 'video')}, so labels in seconds no longer fit "
                "there. --keep times repeats frames instead."
            )
        if self._reindexed:
            yield (
                f"Indices moved in {count_of(self._reindexed, 'video')}, so labels that count frames "
                "no longer fit there. --keep indices moves the times instead."
            )
        if self._restarted:
            yield (
                f"The first frame moved to time 0 in {count_of(self._restarted, 'video')}. "
                "Times that count from it still fit, and those by the file's old clock do not."
            )

    def exit_code(self) -> int:
        if self.gaps:
            return 3
        if any(self.outcomes[outcome] for outcome in ("failed", "frames-gone", "salvaged", "skipped")):
            return 1
        if self.outcomes["unproved"] or self._lacks_a_check:
            return 3
        return 1 if self.has_other_faults else 0


def compare_sizes(source_bytes: int, output_bytes: int) -> str:
    return f"{decimal(source_bytes)} became {decimal(output_bytes)} ({output_bytes / source_bytes:.1f} times)"
