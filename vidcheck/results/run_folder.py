"""The run folder. Each writer appends to a file of its own, so nothing needs a lock."""

import functools
import itertools
import os
import socket
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace

from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.results.manifests import (
    Manifest,
    Together,
    read_manifests,
    together_in,
    writers_of_other_shards,
)
from vidcheck.results.records import SCHEMA, Record
from vidcheck.results.stored_records import read_record
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import write_atomically
from vidcheck.system.index import Index

FORMAT = 1

_SYNC_SECONDS = 5.0
_MAX_OPEN_FILES = 64
_FORGOTTEN_PER_FILE = 10_000  # since each file is read whole


class _Header(msgspec.Struct):
    format: int
    root: str = ""


class _Stamp(msgspec.Struct):
    path: str
    schema: int = SCHEMA
    checked_at_ns: int | None = None


# When a record was made, the number of its file, and its offset there. The greatest is the newest.
_Position = tuple[int, int, int]


class Written(NamedTuple):
    """When and by which writer the current record of a path was made."""

    path: str
    checked_at_ns: int
    writer: str


class Run:
    """The records of a run folder: the newest for each path, in the order of their paths."""

    def __init__(self, path: str | os.PathLike[str], shard: tuple[int, int] | None = None) -> None:
        """With `shard`, what the other shards of that division wrote is not read."""
        self.path = Path(path)
        root = read_root(self.path)
        self.root: Path | str = Path(root) if root.startswith("/") else root  # which is then a URL
        others = writers_of_other_shards(self.path, shard) if shard else set()
        self._files = sorted(one for one in (self.path / "records").glob("*.jsonl") if one.stem not in others)
        self._positions: Index[str, _Position] = Index()
        for file_number, file in enumerate(self._files):
            self._index(file_number, file)
        for file in (self.path / "forgotten").glob("*.json"):
            for key, checked_at_ns in from_json(file.read_bytes(), list[tuple[str, int]]):
                self._positions.add(key, (checked_at_ns, len(self._files), 0))  # which outranks that record

    def __reduce__(self) -> tuple[type["Run"], tuple[Path]]:
        return Run, (self.path,)  # the index belongs to this process

    def __len__(self) -> int:
        return self._count

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self._position_of(path) is not None

    def __iter__(self) -> Iterator[Record]:
        with RecordReader(self) as reader:
            yield from (reader.read(path, position) for path, position in self._current())

    def written(self, prefix: str = "") -> Iterator[Written]:
        """Yield an entry for each record whose path starts with the prefix, without reading any."""
        writers = [file.stem for file in self._files]
        for path, (checked_at_ns, file_number, _) in self._current(prefix):
            yield Written(path, checked_at_ns, writers[file_number])

    @property
    def mixes(self) -> tuple[Record, ...]:
        """Return the failures that the newest `--together` found."""
        together = together_in(read_manifests(self.path))
        return together.records if together else ()

    def get(self, path: str) -> Record | None:
        """Return the record with this `path`, if there is one."""
        with RecordReader(self) as reader:
            return reader.get(path)

    @functools.cached_property
    def _count(self) -> int:
        return sum(1 for _ in self._current())

    def _current(self, prefix: str = "") -> Iterator[tuple[str, _Position]]:
        for path, positions in self._positions.by_key(prefix):
            if position := self._unforgotten(positions):
                yield path, position

    def _position_of(self, path: str) -> _Position | None:
        return self._unforgotten(self._positions.values_of(path))

    def _unforgotten(self, positions: list[_Position]) -> _Position | None:
        newest = max(positions, default=None)
        return newest if newest and newest[1] < len(self._files) else None

    def _index(self, file_number: int, file: Path) -> None:
        offset = 0
        with open(file, "rb") as lines:
            for line in lines:
                start, offset = offset, offset + len(line)
                try:
                    stamp = from_json(line, _Stamp)
                except ValueError:
                    continue  # torn by a kill or a full disk
                refuse_if_newer(stamp.schema, SCHEMA, file)
                self._positions.add(stamp.path, (stamp.checked_at_ns or 0, file_number, start))


class RecordReader:
    """Looks up many records of a run without opening a file for each."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._open_files: dict[int, BinaryIO] = {}

    def __enter__(self) -> "RecordReader":
        return self

    def __exit__(self, *_: object) -> None:
        while self._open_files:
            self._open_files.popitem()[1].close()

    def get(self, path: str) -> Record | None:
        position = self._run._position_of(path)
        return None if position is None else self.read(path, position)

    def read(self, path: str, position: _Position) -> Record:
        _, file_number, offset = position
        if file_number not in self._open_files:
            if len(self._open_files) >= _MAX_OPEN_FILES:
                self._open_files.popitem()[1].close()
            self._open_files[file_number] = open(self._run._files[file_number], "rb")  # noqa: SIM115
        file = self._open_files[file_number]
        file.seek(offset)
        try:
            return read_record(file.readline())
        except ValueError as error:
            raise UsageError(f"the record of {path} in {file.name} is damaged: {error}") from None


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a run folder. Iterate over it for its records; their paths are relative to its `root`.

    Raises ValueError if the folder is not a run, or was written by a later vidcheck.
    """
    return Run(path)


def read_root(run_dir: Path) -> str:
    try:
        header = from_json((run_dir / "run.json").read_bytes(), _Header)
    except (OSError, ValueError):
        raise UsageError(f"{run_dir} is not a vidcheck run folder: it has no readable run.json") from None
    refuse_if_newer(header.format, FORMAT, run_dir)
    return header.root


def is_run(run_dir: Path) -> bool:
    """Return whether the folder is a run. Raises UsageError if it is not, and cannot become one."""
    try:
        names = [name for name in os.listdir(run_dir) if not name.startswith(".")]
    except FileNotFoundError:
        return False
    except OSError as error:
        raise UsageError(f"{run_dir} cannot be a run folder: {error.strerror}") from None
    if (run_dir / "run.json").exists():
        return True
    if names:
        raise UsageError(f"{run_dir} is neither empty nor a vidcheck run folder")
    return False


def create_run(run_dir: Path, root: str) -> None:
    try:
        write_atomically(run_dir / "run.json", to_json(_Header(FORMAT, root)) + b"\n")
    except OSError as error:
        raise UsageError(f"the run folder {run_dir} cannot be made: {error.strerror}") from None


class RunWriter:
    """Appends to a run folder. Where it cannot, it raises CannotCheckError, and what it wrote stays whole."""

    def __init__(self, run_dir: Path, manifest: Manifest) -> None:
        self._run_dir = run_dir
        self._manifest = manifest
        self._name = f"{time.strftime('%Y%m%d-%H%M%S')}-{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._file: BinaryIO | None = None
        self._synced_at = time.monotonic()
        self._write_manifest()

    def append(self, record: Record) -> None:
        try:
            if self._file is None:
                (self._run_dir / "records").mkdir(exist_ok=True)
                self._file = open(self._run_dir / "records" / f"{self._name}.jsonl", "ab", buffering=0)  # noqa: SIM115
            unwritten = to_json(record) + b"\n"
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
            if time.monotonic() - self._synced_at > _SYNC_SECONDS:
                os.fsync(self._file.fileno())  # a pre-empted machine loses what only its cache held
                self._synced_at = time.monotonic()
        except OSError as error:
            raise self._cannot_write(error) from None

    def forget(self, records: Iterable[tuple[str, int]]) -> None:
        """Withdraw these records. Each is named by path and time, so a later record of the path counts."""
        rest = iter(records)
        try:
            while some := list(itertools.islice(rest, _FORGOTTEN_PER_FILE)):
                name = f"{self._name}-{uuid.uuid4().hex[:8]}.json"
                write_atomically(self._run_dir / "forgotten" / name, to_json(some))
        except OSError as error:
            raise self._cannot_write(error) from None

    def finish(self, items: int, together: Together | None) -> None:
        self._manifest = replace(self._manifest, items=items, together=together, finished=True)
        self._write_manifest()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _write_manifest(self) -> None:
        try:
            write_atomically(
                self._run_dir / "writers" / f"{self._name}.json", to_json(self._manifest) + b"\n"
            )
        except OSError as error:
            raise self._cannot_write(error) from None

    def _cannot_write(self, error: OSError) -> CannotCheckError:
        return CannotCheckError(
            f"{self._run_dir} cannot be written to: {error.strerror}. What was finished is kept, "
            "and the same command goes on from there"
        )


def refuse_if_newer(found: int, known: int, path: Path) -> None:
    if found > known:
        raise UsageError(f"{path} has format {found}, from a later vidcheck; this one reads up to {known}")
