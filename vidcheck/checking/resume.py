"""Which of a run's earlier records still stand."""

import json
import os

import msgspec
import xxhash

from vidcheck.results.records import COULD_NOT_CHECK, NOT_DECODED, Record
from vidcheck.results.settings import Environment, Settings
from vidcheck.sources.folders import is_frame_name
from vidcheck.sources.items import Item


def fingerprint_of(settings: Settings, environment: Environment) -> str:
    """The loaders count as they were found, not as they were named."""
    found = msgspec.structs.replace(
        environment, loaders=tuple(sorted(environment.loaders, key=lambda info: info.id))
    )
    parts = msgspec.to_builtins([msgspec.structs.replace(settings, loaders=()), found])
    return xxhash.xxh3_64_hexdigest(json.dumps(parts, sort_keys=True).encode())


def still_stands(record: Record, item: Item, fingerprint: str, needs_decoding: bool) -> bool:
    codes = {finding.code for finding in record.findings}
    if record.fingerprint != fingerprint or record.file.digest is None or COULD_NOT_CHECK in codes:
        return False
    if NOT_DECODED in codes and needs_decoding:
        return False
    try:
        return (
            _folder_is_unchanged(record, item)
            if record.kind == "frame-folder"
            else _is_unchanged(record, item)
        )
    except OSError:
        return False


def _is_unchanged(record: Record, item: Item) -> bool:
    facts = os.stat(item.path)
    if (facts.st_size, facts.st_mtime_ns) != (record.file.bytes, record.file.mtime_ns):
        return False
    if facts.st_ctime_ns < (record.checked_at_ns or 0):
        return True
    # Either its owner or links changed, or it was rewritten with its old time, as `cp -p` and rsync do.
    from vidcheck.media.opening import file_digest

    return file_digest(item.path, lambda *_: None) == record.file.digest


def _folder_is_unchanged(record: Record, item: Item) -> bool:
    with os.scandir(item.path) as entries:
        changed_at_ns = {
            entry.name: entry.stat().st_ctime_ns for entry in entries if is_frame_name(entry.name)
        }
    has_same_files = changed_at_ns.keys() == (record.file.frame_digests or {}).keys()
    return has_same_files and max(changed_at_ns.values(), default=0) < (record.checked_at_ns or 0)
