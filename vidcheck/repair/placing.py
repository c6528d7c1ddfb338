"""The folder that `fix --whole` fills. Only what vidcheck has put there is ever replaced or removed."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from vidcheck.errors import UsageError
from vidcheck.plumbing.encoding import from_json, to_json
from vidcheck.plumbing.files import atomic_file


def work_dir_of(dest_dir: Path) -> Path:
    """Beside it, since a reader of class folders would take any folder in it for one more class."""
    dest_dir = Path(os.path.abspath(dest_dir))
    return dest_dir.with_name(f"{dest_dir.name}.vidcheck")


class Placer:
    """Each name is written to a journal before its file is, so a run that was killed leaves none unknown."""

    def __init__(self, dest_dir: Path) -> None:
        self.dest_dir, self._journal_path = dest_dir, work_dir_of(dest_dir) / "placed.jsonl"
        self._earlier: dict[str, str] = {}  # each name with what its file was made from, once it is whole
        self._placed: set[str] = set()
        with contextlib.suppress(FileNotFoundError):
            for line in self._journal_path.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    self._earlier.update([from_json(line, tuple[str, str])])
        if not self._journal_path.exists() and dest_dir.is_dir() and any(dest_dir.iterdir()):
            raise UsageError(f"--whole needs a new or empty folder, and {dest_dir} is neither")

    def has(self, name: str) -> bool:
        return name in self._placed

    def link(self, name: str, target: str, *, is_ours: bool = False) -> None:
        """An original gets a symbolic link, which changes nothing of it. A mended file gets a hard one."""
        path = self._claimed(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.exists(path) and os.path.samefile(path, target):
            return
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            (os.link if is_ours else os.symlink)(target, partial)
        except OSError:  # not every file system has links
            shutil.copyfile(target, partial)
        os.replace(partial, path)

    def write(self, name: str, write: Callable[[BinaryIO], object], made_from: str = "") -> None:
        """Not again, if it was made from the same before."""
        is_done = made_from and self._earlier.get(name) == made_from and (self.dest_dir / name).exists()
        if is_done:
            self._placed.add(name)
            return
        with atomic_file(self._claimed(name)) as file:
            write(file)
        self._note(name, made_from)

    def finish(self) -> None:
        """Removes what an earlier run placed and this one did not."""
        for name in self._earlier.keys() - self._placed:
            (self.dest_dir / name).unlink(missing_ok=True)
        for folder in {(self.dest_dir / name).parent for name in self._earlier}:
            for partial in folder.glob(f".{'?' * 32}.partial"):
                partial.unlink()

    def _claimed(self, name: str) -> Path:
        path = self.dest_dir / name
        if name not in self._earlier and os.path.lexists(path):
            raise UsageError(f"{path} exists, and vidcheck did not write it")
        if self._earlier.get(name) != "":
            self._note(name, "")
        self._placed.add(name)
        return path

    def _note(self, name: str, made_from: str) -> None:
        self._journal_path.parent.mkdir(parents=True, exist_ok=True)
        with open(self._journal_path, "ab") as journal:
            journal.write(b"\n" + to_json((name, made_from)))
        self._earlier[name] = made_from
