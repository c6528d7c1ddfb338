"""What each writer of a run set out to do, and so what the run may still lack."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.results.records import Record
from vidcheck.results.settings import EXTENT_MEANINGS, Environment, Settings
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import atomic_file

PIPE_PREFIXES = ("/dev/fd/", "/dev/stdin", "/proc/")

# The sources of each reader of one pipeline, which pairs the readers' videos by position.
Lockstep = tuple[tuple[str, ...], ...]


class DaliClips(msgspec.Struct, frozen=True):
    """How DALI's readers cut the ranges of a `file_list` into clips."""

    sequence_length: int
    stride: int = 1
    pads: bool = False  # so a range of one frame gives a clip
    rounds_outwards: bool = False  # `file_list_include_preceding_frame`


class StoredList(msgspec.Struct, frozen=True):
    """A list among the sources, as it was when the run began."""

    source: str
    copy: str  # relative to the run folder. It is not there if the list holds signed URLs
    base_dir: str  # where its relative paths start
    meaning: str  # of the numbers after a path
    is_guess: bool = False  # the user did not give the meaning
    dali: DaliClips | None = None  # set if its rows were held to DALI's readers

    @property
    def is_piped(self) -> bool:
        return self.source == "standard input" or self.source.startswith(PIPE_PREFIXES)


class Together(msgspec.Struct, frozen=True):
    """The failures that `--together` found. It is of a whole corpus, so the next one replaces all of it."""

    records: tuple[Record, ...]
    remarks: tuple[str, ...]


class PipelineFacts(msgspec.Struct, frozen=True):
    """What is known of training because a run took its reader from a DALI pipeline."""

    dali_version: str | None = None
    by_reader: Lockstep = ()  # the sources of each reader, if there are several that differ
    has_file_root: bool = False  # training reads the folders themselves, so a filtered list is of no use
    is_watched: bool = False  # it was seen in a running job


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """What one writer of a run was asked to check, and with what."""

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
    unread_rows: int = 0  # which should name a video, but from which none could be taken
    lockstep: tuple[Lockstep, ...] = ()
    pipeline: PipelineFacts = PipelineFacts()
    # The words after `vidcheck` that check all of these sources in full, without --out. There are none if
    # they cannot be shown or run again.
    full_command: tuple[str, ...] = ()
    has_unseen_reads: bool = False  # of a watched job


def store_list(run_dir: Path, stored: StoredList, path: str) -> None:
    """Copy a list into the run folder. It is named for its content, so that all writers share one copy."""
    if not (run_dir / stored.copy).exists():
        with open(path, "rb") as original, atomic_file(run_dir / stored.copy) as file:
            shutil.copyfileobj(original, file)


def copy_name(path: str) -> str:
    with open(path, "rb") as original:
        return f"lists/{hashlib.file_digest(original, 'sha256').hexdigest()[:24]}"


def writers_of(run_dir: Path, sources_digest: str) -> set[str]:
    """Return the names of the writers that were given these sources."""
    return {name for name, manifest in _by_writer(run_dir) if manifest.sources_digest == sources_digest}


def writers_of_other_shards(run_dir: Path, shard: tuple[int, int]) -> set[str]:
    """Return the names of the writers that took another part of the same division."""
    return {
        name
        for name, manifest in _by_writer(run_dir)
        if manifest.shard and manifest.shard[1] == shard[1] and manifest.shard != shard
    }


def read_manifests(*run_dirs: Path) -> list[Manifest]:
    """Return the manifests of these run folders, the oldest first."""
    manifests = (manifest for run_dir in run_dirs for _, manifest in _by_writer(run_dir))
    return sorted(manifests, key=lambda manifest: manifest.started_at_ns)


def _by_writer(run_dir: Path) -> Iterator[tuple[str, Manifest]]:
    for path in (run_dir / "writers").glob("*.json"):
        try:
            yield path.stem, from_json(path.read_bytes(), Manifest)
        except ValueError as error:
            raise UsageError(f"{path} is damaged: {error}") from None


def manifest_of(run_dir: Path, fingerprint: str | None = None) -> Manifest:
    """Return the newest manifest with this fingerprint, else the newest of all."""
    manifests = read_manifests(run_dir)
    if not manifests:
        raise UsageError(f"{run_dir} has lost its writers folder, which says how it was checked")
    return ([manifest for manifest in manifests if manifest.fingerprint == fingerprint] or manifests)[-1]


def together_in(manifests: Sequence[Manifest]) -> Together | None:
    """Return what `--together` found, joined from the newest result of each partition."""
    newest = {manifest.shard: manifest.together for manifest in manifests if manifest.together}.values()
    records = tuple(record for part in newest for record in part.records)
    remarks = tuple(dict.fromkeys(remark for part in newest for remark in part.remarks))
    return Together(records, remarks) if newest else None


def gaps_in(manifests: Sequence[Manifest]) -> list[str]:
    """Return the reasons why the run may lack records that it was meant to have."""
    newest = {(manifest.sources_digest, manifest.shard): manifest for manifest in manifests}
    gaps: list[str] = []
    # The newest division of a corpus replaces earlier ones.
    for corpus, last in {manifest.sources_digest: manifest for manifest in manifests}.items():
        if last.shard is not None:
            count = last.shard[1]
            gaps += _gaps_among_partitions([newest.get((corpus, (index, count))) for index in range(count)])
        elif not last.finished:
            gaps.append("the check has not finished")
        elif last.has_unseen_reads:
            gaps.append("some of the job's reads were not seen")
    return gaps


def _gaps_among_partitions(partitions: Sequence[Manifest | None]) -> Iterator[str]:
    """Yield what keeps the partitions of a corpus from making a whole. None is one that never began."""
    if len({_what_was_asked(manifest) for manifest in partitions if manifest}) > 1:
        yield "its shards were checked with different settings or loaders"
    by_name = {f"{index}/{len(partitions)}": manifest for index, manifest in enumerate(partitions)}
    if missing := [name for name, manifest in by_name.items() if manifest is None]:
        yield f"{shards_as_subject(missing)} missing"
    if unfinished := [name for name, manifest in by_name.items() if manifest and not manifest.finished]:
        yield f"{shards_as_subject(unfinished)} not finished"


def shards_as_subject(names: Sequence[str]) -> str:
    """Return the start of a sentence about these partitions, such as "shards 0/4, 1/4 are"."""
    if len(names) == 1:
        return f"shard {names[0]} is"
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"shards {', '.join(names[:10])}{more} are"


def _what_was_asked(manifest: Manifest) -> bytes:
    """Return a writer's settings and loaders, without the timeout: more time asks the same question."""
    loaders = sorted(
        (info.id, info.version or "", info.device or "") for info in manifest.environment.loaders
    )
    return to_json([replace(manifest.settings, timeout_seconds=1, loaders=()), loaders])


def extent_of(manifests: Sequence[Manifest]) -> str | None:
    """Say which reads a verdict of "good" holds for, unless that is all of them."""
    extents = sorted({one.settings.extent for one in manifests if one.settings.extent})
    return " and ".join(EXTENT_MEANINGS[one] for one in extents) or None
