"""What each writer of a run set out to do, and so what the run may still lack."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.plumbing.encoding import from_json, to_json
from vidcheck.plumbing.files import atomic_file
from vidcheck.results.records import Record
from vidcheck.results.settings import Environment, Settings

PIPE_PREFIXES = ("/dev/fd/", "/dev/stdin", "/proc/")


class StoredList(msgspec.Struct, frozen=True):
    """A list among the sources, as it was when the run began."""

    source: str
    copy: str  # relative to the run folder. It is not there if the list holds signed URLs
    base_dir: str  # where its relative paths start
    meaning: str  # of the numbers after a path

    @property
    def is_piped(self) -> bool:
        return self.source == "standard input" or self.source.startswith(PIPE_PREFIXES)


class Together(msgspec.Struct, frozen=True):
    """What `--together` found. It is of a whole corpus, so the next one replaces all of it."""

    records: tuple[Record, ...]
    remarks: tuple[str, ...]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    started_at_ns: int
    working_dir: str
    sources: tuple[str, ...]
    root: str | None = None  # if the user gave one
    sources_digest: str  # the same wherever the command was typed
    items: int
    settings: Settings
    environment: Environment
    fingerprint: str  # of all that must be the same for a record to be reused
    shard: tuple[int, int] | None = None  # which one, of how many
    suspects: bool = False
    sample_cutoff: int | None = None
    lists: tuple[StoredList, ...] = ()
    folders: tuple[str, ...] = ()  # among the sources
    remarks: tuple[str, ...] = ()  # on what the sources held that was not checked
    together: Together | None = None
    finished: bool = False


def store_list(
    run_dir: Path, source: str, path: str, base_dir: str, meaning: str, has_secrets: bool
) -> StoredList:
    """Named for its content, so that shards and later runs share one copy."""
    copy = copy_name(path)
    if not has_secrets and not (run_dir / copy).exists():
        with open(path, "rb") as original, atomic_file(run_dir / copy) as file:
            shutil.copyfileobj(original, file)
    return StoredList(source, copy, base_dir, meaning)


def copy_name(path: str) -> str:
    with open(path, "rb") as original:
        return f"lists/{hashlib.file_digest(original, 'sha256').hexdigest()[:24]}"


def writers_of(run_dir: Path, sources_digest: str) -> set[str]:
    """The names of those that were given these sources."""
    paths = (run_dir / "writers").glob("*.json")
    return {
        path.stem for path in paths if from_json(path.read_bytes(), Manifest).sources_digest == sources_digest
    }


def read_manifests(*run_dirs: Path) -> list[Manifest]:
    """The oldest first."""
    manifests = []
    for path in (path for run_dir in run_dirs for path in (run_dir / "writers").glob("*.json")):
        try:
            manifests.append(from_json(path.read_bytes(), Manifest))
        except ValueError as error:
            raise UsageError(f"{path} is damaged: {error}") from None
    return sorted(manifests, key=lambda manifest: manifest.started_at_ns)


def manifest_of(run_dir: Path, fingerprint: str | None = None) -> Manifest:
    """The newest with this fingerprint, else the newest of all."""
    manifests = read_manifests(run_dir)
    if not manifests:
        raise UsageError(f"{run_dir} has lost its writers folder, which says how it was checked")
    return ([manifest for manifest in manifests if manifest.fingerprint == fingerprint] or manifests)[-1]


def together_in(manifests: Sequence[Manifest]) -> Together | None:
    """The newest of each shard."""
    newest = {manifest.shard: manifest.together for manifest in manifests if manifest.together}.values()
    records = tuple(record for part in newest for record in part.records)
    remarks = tuple(dict.fromkeys(remark for part in newest for remark in part.remarks))
    return Together(records, remarks) if newest else None


def gaps_in(manifests: Sequence[Manifest]) -> list[str]:
    """Why the run may lack records that it was meant to have."""
    newest = {(manifest.sources_digest, manifest.shard): manifest for manifest in manifests}
    finished = {key: manifest.finished for key, manifest in newest.items()}
    gaps = []
    # The newest division of a corpus stands in for earlier ones.
    for corpus, shard in {manifest.sources_digest: manifest.shard for manifest in manifests}.items():
        if shard is None:
            gaps += [] if finished[corpus, None] else ["the check has not finished"]
            continue
        count = shard[1]
        parts = filter(None, (newest.get((corpus, (n, count))) for n in range(count)))
        if len(set(map(_what_was_asked, parts))) > 1:
            gaps.append("its shards were checked with different settings or loaders")
        for state, text in ((None, "missing"), (False, "not finished")):
            if names := [f"{n}/{count}" for n in range(count) if finished.get((corpus, (n, count))) is state]:
                more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
                subject = f"shards {', '.join(names[:10])}{more} are" if names[1:] else f"shard {names[0]} is"
                gaps.append(f"{subject} {text}")
    return gaps


def _what_was_asked(manifest: Manifest) -> bytes:
    """A shard that was run again with more time has still answered the same question."""
    loaders = sorted(
        (info.id, info.version or "", info.device or "") for info in manifest.environment.loaders
    )
    return to_json([replace(manifest.settings, timeout_seconds=1, loaders=()), loaders])
