"""Which of a run's earlier records are still current."""

import functools
import json
from collections.abc import Container, Iterable
from pathlib import Path

import msgspec
import xxhash
from msgspec.structs import replace

from vidcheck.results.manifests import Manifest
from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Record
from vidcheck.results.settings import Environment, Settings
from vidcheck.sources.expectations import labels_digest
from vidcheck.sources.items import Item

_PACKAGE_DIR = Path(__file__).parent.parent
# The parts of vidcheck that only show or act on records. A change in any other may change a record.
_NOT_JUDGING = ("cli", "commands", "curation", "pytest_plugin", "reports")
_CODE_ENDINGS = (".py", ".c", ".toml", ".mp4", ".png")  # the last two are the known clips


@functools.cache
def judging_digest(package_dir: Path = _PACKAGE_DIR) -> str:
    """Return a digest of the code that makes a record. Users install from a clone, so no version will do."""
    digest = xxhash.xxh3_64()
    for part in sorted(package_dir.iterdir()):
        for path in () if part.name in _NOT_JUDGING else [part, *sorted(part.rglob("*"))]:
            if path.suffix in _CODE_ENDINGS:
                digest.update(bytes(path.relative_to(package_dir)) + b"\0" + path.read_bytes())
    return digest.hexdigest()


def fingerprint_of(settings: Settings, environment: Environment) -> str:
    """Return a digest of how a run checks. The loaders count as they were found, not as they were named."""
    found = replace(environment, loaders=tuple(sorted(environment.loaders, key=lambda info: info.id)))
    parts = msgspec.to_builtins([replace(settings, loaders=()), found])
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
