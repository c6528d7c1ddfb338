"""One record from those that several runs have of a video. No loader's result hides another's."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vidcheck.results.manifests import Manifest
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Finding, Record, with_findings
from vidcheck.system.encoding import to_json


class Part(NamedTuple):
    """One run's record of a video."""

    record: Record
    run_dir: Path
    manifest: Manifest | None  # of its writer

    def findings_of(self, loader_id: str | None) -> list[Finding]:
        return [finding for finding in self.record.findings if finding.loader == loader_id]


class Merged(NamedTuple):
    """A record, with the run folder that holds the evidence of each of its loaders."""

    record: Record
    run_dirs: dict[str, Path]


def merge(parts: Sequence[Part]) -> Merged:
    """Join the records of one path. Those of bytes that the file has since lost do not count."""
    if len(parts) == 1:
        return Merged(parts[0].record, {one.id: parts[0].run_dir for one in parts[0].record.loaders})
    parts = sorted(parts, key=lambda part: -(part.record.checked_at_ns or 0))
    last_seen = next((part for part in parts if _saw_the_file(part.record)), parts[0])
    digest = last_seen.record.file.digest
    parts = [part for part in parts if part.record.file.digest == digest or not _saw_the_file(part.record)]
    main = next((part for part in parts if part.record.loaders), last_seen)
    loader_ids = [one.id for part in parts for one in part.record.loaders]
    loader_ids += [one.loader for part in parts for one in part.record.findings if one.loader]
    chosen = {loader_id: _part_for(loader_id, parts) for loader_id in dict.fromkeys(loader_ids)}
    results = [one for name, part in chosen.items() for one in part.record.loaders if one.id == name]
    findings = _findings_of_no_loader(main, parts, {one.id for one in results})
    findings += [finding for name, part in chosen.items() for finding in part.findings_of(name)]
    fix = next((part.record.fix for part in (main, *chosen.values()) if part.record.fix), None)
    record = replace(with_findings(main.record, findings), loaders=tuple(results), fix=fix)
    return Merged(record, {name: part.run_dir for name, part in chosen.items()})


def _saw_the_file(record: Record) -> bool:
    return record.file.digest is not None or record.status == "error"


def _part_for(loader_id: str, parts: Sequence[Part]) -> Part:
    """Return the record that speaks for a loader: the newest of each set-up, and of those the worst."""
    newest: dict[bytes, Part] = {}
    for part in parts:
        for result in part.record.loaders:
            if result.id == loader_id and result.outcome != "unavailable":
                settings = part.manifest and part.manifest.settings
                asked = settings and [settings.loader_options, settings.sequence_length, settings.stride]
                newest.setdefault(
                    to_json([result.version, result.device, result.gpu, result.extent, asked]), part
                )
    if not newest:  # it was only forecast, or could not be run
        return next((part for part in parts if part.findings_of(loader_id)), parts[0])

    def badness(part: Part) -> tuple[bool, bool]:
        severities = {finding.severity for finding in part.findings_of(loader_id)}
        return "error" in severities, "warning" in severities

    return max(newest.values(), key=badness)


def _findings_of_no_loader(main: Part, parts: Sequence[Part], answered: set[str]) -> list[Finding]:
    """Return what the main record says of the file, and what the others add from lists of their own."""
    findings = main.findings_of(None)
    for part in parts:
        known = {(finding.code, finding.episode) for finding in findings}
        asked = {info.id for info in part.manifest.environment.loaders} if part.manifest else set()
        has_other_sources = _sources_of(part) != _sources_of(main)
        for finding in part.findings_of(None):
            stands = not asked <= answered if finding.code == COULD_NOT_CHECK else has_other_sources
            if stands and finding.code != NOT_DECODED and (finding.code, finding.episode) not in known:
                findings.append(finding)
    return findings


def _sources_of(part: Part) -> str | None:
    return part.manifest.sources_digest if part.manifest else None
