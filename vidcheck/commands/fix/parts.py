"""What the tasks of `fix --shard` hand to the last step: a file for each, with its results."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import xxhash

from vidcheck.commands.fix.tasks import FixRequest, FixTask
from vidcheck.curation.mended import repair_in
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.results.manifests import shards_as_subject
from vidcheck.results.repairs import RECEIPTS_DIR, Repair
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import atomic_file, write_atomically
from vidcheck.system.index import Index
from vidcheck.system.shell import shell_line

_WORTH_ANOTHER_TRY = ("unproved", "skipped")


class _Division(msgspec.Struct, frozen=True):
    """What the latest task to start was asked. The parts of any other division do not count."""

    count: int
    request_digest: str

    def file_name(self, index: int) -> str:
        return f"{index}-of-{self.count}-{self.request_digest}.jsonl"


class Parts:
    """The results of the shards that fill one folder of copies."""

    def __init__(self, dest_dir: Path, request: FixRequest) -> None:
        self._dest_dir, self._folder = dest_dir, dest_dir / RECEIPTS_DIR / "parts"
        self._division_path, self._request_digest = self._folder / "division.json", _digest_of(request)
        self._results: Index[str, Repair] = Index()  # by the digest of their task

    @contextlib.contextmanager
    def writing(self, shard: tuple[int, int]) -> Iterator[Callable[[FixTask, Repair], object]]:
        """Give a function that notes a result. The part counts only if the block comes to its end."""
        division = _Division(shard[1], self._request_digest)
        path = self._folder / division.file_name(shard[0])
        write_atomically(self._division_path, to_json(division))
        path.unlink(missing_ok=True)
        with atomic_file(path) as file:
            yield lambda task, repair: file.write(to_json([_task_digest(task), repair]) + b"\n")

    def gather(self) -> None:
        """Read all the parts, if shards have worked here. Raises CannotCheckError while one is missing."""
        if not self._division_path.exists():
            return
        division = from_json(self._division_path.read_bytes(), _Division)
        way_out = f"To do the rest here instead, first run: {shell_line(['rm', '-r', str(self._folder)])}"
        if division.request_digest != self._request_digest:
            raise UsageError(f"the shards were run with other options. {way_out}")
        paths = [self._folder / division.file_name(index) for index in range(division.count)]
        if missing := [f"{index}/{division.count}" for index, path in enumerate(paths) if not path.exists()]:
            raise CannotCheckError(
                f"{shards_as_subject(missing)} not finished with these options, so nothing was assembled. "
                + way_out
            )
        for path in paths:
            with open(path, "rb") as lines:
                for line in lines:
                    self._results.add(*from_json(line, tuple[str, Repair]))

    def result_of(self, task: FixTask) -> Repair | None:
        """Return what a shard made of this very task, if its source and its output are as they were."""
        repair = self._results.newest(_task_digest(task)) if self._results else None
        if repair is None or repair.outcome in _WORTH_ANOTHER_TRY:
            return None
        with contextlib.suppress(OSError):
            if task.item.is_unchanged_since(task.record) is False:
                return None
            if repair.output is None:
                return repair
            proved = repair_in(self._dest_dir, task.record)
            if proved and proved.output == repair.output and proved.reason == repair.reason:
                return repair
        return None

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _task_digest(task: FixTask) -> str:
    record = task.record
    return _digest_of(task.request, record.path, record.file.digest, record.fingerprint, task.reliance)


def _digest_of(request: FixRequest, *more: object) -> str:
    asked = [request.salvage, repr(request.options), request.keep, sorted(request.allowed_losses)]
    return xxhash.xxh3_64_hexdigest(to_json([*asked, *more]))
