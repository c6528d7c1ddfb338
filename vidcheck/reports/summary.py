"""Totals over a stream of records, in memory that does not grow with their number."""

import bisect
from collections import Counter, defaultdict
from typing import NamedTuple

from vidcheck.checks.traits.risks import RISKY_TRAITS
from vidcheck.loaders.registry import DALI, library_of
from vidcheck.reports.profile import Profile
from vidcheck.results.catalogue import OUTCOME_MEANINGS
from vidcheck.results.episodes import EpisodeTally
from vidcheck.results.records import COULD_NOT_CHECK, MIX, NOT_DECODED, Finding, Record, Speed, VideoInfo
from vidcheck.sources.partitions import is_in_sample

RISK_ADVICE = "No fault was seen, but loaders can misread these. --suspects without --quick decodes them."

_MAX_REASONS = 8
_MAX_SIZES = 1000
_MAX_EXAMPLES = 5


class Cause(NamedTuple):
    """What is behind findings: a trait, damage or, where nothing explains it, the failure itself."""

    severity: str
    code: str


class LoaderKey(NamedTuple):
    id: str
    version: str | None
    device: str | None
    gpu: str | None

    @property
    def ran_on(self) -> str | None:
        return f"{self.device} ({self.gpu})" if self.gpu else self.device


class Summary:
    def __init__(self, sample_cutoff: int | None = None) -> None:
        self._sample_cutoff = sample_cutoff
        self.sampled: Counter[str] = Counter()  # statuses
        self.codecs: Counter[str] = Counter()
        self.sizes: Counter[str] = Counter()
        self.profile = Profile()
        self.kind = "video"
        self.statuses: Counter[str] = Counter()
        self.mixes: Counter[str] = Counter()  # their statuses; they are no items
        self.episodes = EpisodeTally()
        self.causes: Counter[Cause] = Counter()  # in items, not findings
        self.effects: dict[Cause, Counter[str]] = defaultdict(Counter)
        self.outcomes: dict[LoaderKey, Counter[str]] = defaultdict(Counter)
        self.speeds: dict[LoaderKey, Speed] = defaultdict(Speed)
        self.cautions: Counter[tuple[str, str]] = Counter()  # see cautions_of
        self.ignored: Counter[str] = Counter()  # in items, by code
        self.hangs_dali_before: Counter[str] = Counter()
        self.risks: Counter[str] = Counter()  # in items, by trait; see risks_of
        self.risk_examples: dict[str, list[tuple[str, str]]] = defaultdict(list)  # paths and messages
        self.without_sound = self.sound_looks_short = self.sound_looks_out_of_step = 0  # in videos
        self.not_checked = 0
        self.reasons_not_checked: Counter[str] = Counter()
        self._severities: set[str] = set()

    def add(self, record: Record) -> None:
        if record.kind == MIX:
            self.mixes[record.status] += 1
        else:
            self.kind = record.kind
            self.statuses[record.status] += 1
            if self._sample_cutoff is not None and is_in_sample(record.path, self._sample_cutoff):
                self.sampled[record.status] += 1
        self.episodes.add(record)
        if record.video and record.kind == "video":
            self.profile.add(record.path, record.video)
        if record.video and record.kind == "video" and not _only_lerobot_reads(record):
            self._count_format(record.video)
        if record.findings:
            self._count_findings(record)
        if record.hangs_dali_before:
            self.hangs_dali_before[record.hangs_dali_before] += 1
        for result in record.loaders:
            key = LoaderKey(result.id, result.version, result.device, result.gpu)
            self.outcomes[key][result.outcome] += 1
            if result.speed:
                self.speeds[key] += result.speed
        self._count_sound(record)

    def _count_findings(self, record: Record) -> None:
        for cause, effects in causes_of(record).items():
            self.causes[cause] += 1
            self.effects[cause].update(effects)
        self.cautions.update(cautions_of(record))
        self.ignored.update({f.code for f in record.findings if f.ignored})
        self._severities.update(finding.severity for finding in record.findings)
        self._count_not_checked(record)
        self._count_risks(record)

    def _count_sound(self, record: Record) -> None:
        if record.sound is None or record.episodes:  # a robot's cameras record none
            return
        self.without_sound += not record.sound
        self.sound_looks_short += any(track.looks_short for track in record.sound)
        self.sound_looks_out_of_step += any(track.looks_out_of_step for track in record.sound)

    def _count_risks(self, record: Record) -> None:
        for code, message in risks_of(record).items():
            self.risks[code] += 1
            bisect.insort(self.risk_examples[code], (record.path, message))
            del self.risk_examples[code][_MAX_EXAMPLES:]

    def _count_format(self, video: VideoInfo) -> None:
        self.codecs[video.codec] += 1
        size = f"{video.width}x{video.height}"
        self.sizes[size if size in self.sizes or len(self.sizes) < _MAX_SIZES else "other sizes"] += 1

    def _count_not_checked(self, record: Record) -> None:
        unchecked = [finding for finding in record.findings if finding.code == COULD_NOT_CHECK]
        if unchecked:
            self.not_checked += 1
        for finding in unchecked:
            reason = f"{finding.loader}: {finding.message}" if finding.loader else finding.message
            is_listed = reason in self.reasons_not_checked or len(self.reasons_not_checked) < _MAX_REASONS
            self.reasons_not_checked[reason if is_listed else "other reasons"] += 1

    @property
    def total(self) -> int:
        return self.statuses.total()

    def gpu_names(self) -> list[str]:
        return sorted({key.gpu for key in self.outcomes if key.gpu})

    def outcomes_seen(self) -> list[str]:
        return [name for name in OUTCOME_MEANINGS if any(counts[name] for counts in self.outcomes.values())]

    def ranked_causes(self) -> list[tuple[Cause, int]]:
        return sorted(self.causes.items(), key=lambda entry: (entry[0].severity, -entry[1], entry[0].code))

    def ranked_risks(self) -> list[tuple[str, int]]:
        return sorted(self.risks.items(), key=lambda entry: (-entry[1], entry[0]))

    def effects_of(self, cause: Cause) -> str:
        effects = self.effects[cause]
        return ", ".join(sorted(effects, key=lambda label: (label.startswith("predicted"), label)))

    def exit_code(self, fail_on: str = "error") -> int:
        if self._severities & {"error", fail_on}:
            return 1
        return 3 if self.not_checked or not self.total else 0


def _only_lerobot_reads(record: Record) -> bool:
    """Return whether it is a dataset's video that DALI did not read, and so shares no reader of DALI's."""
    return record.episodes is not None and all(library_of(one.name) != DALI for one in record.loaders)


def code_and_basis(finding: Finding) -> str:
    """Return a finding's code, after the word "predicted" if it was not seen to happen."""
    return f"predicted {finding.code}" if finding.basis == "predicted" else finding.code


def label_of(finding: Finding) -> str:
    """Return what a finding is called where people read it."""
    return "may hang" if finding.code == "unpredictable" else code_and_basis(finding)


def causes_of(record: Record) -> dict[Cause, set[str]]:
    """Return each cause in a record once, at its worst severity, with what it leads to."""
    found: dict[str, tuple[Cause, set[str]]] = {}
    for finding in record.findings:  # the worst come first
        if finding.severity != "note":
            code = finding.cause or finding.code
            _, effects = found.setdefault(code, (Cause(finding.severity, code), set()))
            effects.update({label_of(finding)} - {code})
    return dict(found.values())


def risks_of(record: Record) -> dict[str, str]:
    """Return the risky traits of a video that was only scanned, each with its message.

    The cause of a prediction is left out, and so is a video with an error, since both are reported anyway.
    """
    if record.status == "error" or all(finding.code != NOT_DECODED for finding in record.findings):
        return {}
    told = {finding.cause for finding in record.findings}
    return {
        finding.code: finding.message
        for finding in record.findings
        if finding.code in RISKY_TRAITS - told and finding.severity == "note"
    }


def cautions_of(record: Record) -> set[tuple[str, str]]:
    """Return each loader with its "warning" or "predicted", which its outcome does not show."""
    return {
        (finding.loader, "predicted" if finding.basis == "predicted" else "warning")
        for finding in record.findings
        if finding.loader and finding.severity == "warning"
    }
