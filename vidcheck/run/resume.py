"""Which of a run's earlier records are still current."""

import json
from collections.abc import Container, Iterable

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.results.manifests import Manifest
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Record
from vidcheck.results.settings import Environment, Settings
from vidcheck.sources.expectations import labels_digest
from vidcheck.sources.items import Item

# Format 1 lacks these. They count only where they are set, so that a stored run keeps its fingerprint.
_LATER_FIELDS = frozenset({"gpu", "tells_times", "backend", "has_own_tolerance", "skips_forecast"})


def fingerprint_of(settings: Settings, environment: Environment) -> str:
    """Return a digest of how a run checks. The loaders count as they were found, not as they were named."""
    found = replace(environment, loaders=tuple(sorted(environment.loaders, key=lambda info: info.id)))
    parts = msgspec.to_builtins([replace(settings, loaders=()), found])
    for fields in (parts[0], *parts[1]["loaders"]):
        for name in _LATER_FIELDS & fields.keys():
            if not fields[name]:
                del fields[name]
    return xxhash.xxh3_64_hexdigest(json.dumps(parts, sort_keys=True).encode())


def shorter_timeout_fingerprints(present: Manifest, earlier: Iterable[Manifest]) -> set[str]:
    """Return the fingerprints of the earlier runs that differ from this one only by a shorter timeout."""
    seconds = present.settings.timeout_seconds
    return {
        manifest.fingerprint
        for manifest in earlier
        if manifest.settings.timeout_seconds < seconds
        and fingerprint_of(replace(manifest.settings, timeout_seconds=seconds), manifest.environment)
        == present.fingerprint
    }


def ran_on(record: Record, gpu_names: Container[str | None]) -> bool:
    """Return whether each loader that used a GPU used one of these.

    The fingerprint has only the first worker's, and a run's workers can have different cards.
    """
    return all(result.gpu in gpu_names for result in record.loaders if result.gpu)


def is_current(
    record: Record,
    item: Item,
    fingerprint: str,
    shorter_timeouts: Container[str | None],
    needs_decoding: bool,
) -> bool:
    """Return whether an earlier record still answers for an item, so that it need not be checked again."""
    codes = {finding.code for finding in record.findings}
    needed_no_more_time = record.fingerprint in shorter_timeouts and not any(
        f.code in ("hang", "slow") and f.basis == "observed" for f in record.findings
    )
    if record.fingerprint != fingerprint and not needed_no_more_time:
        return False
    if record.file.digest is None or COULD_NOT_CHECK in codes:
        return False
    if record.labels_digest != labels_digest(item.expectations):
        return False
    if NOT_DECODED in codes and needs_decoding:
        return False
    try:
        return bool(item.is_unchanged_since(record))
    except OSError:
        return False
