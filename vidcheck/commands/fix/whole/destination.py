"""The folder that `fix --whole` fills. Only what is still as it was put there is replaced or removed."""

import contextlib
import fcntl
import io
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO

from vidcheck.commands.fix.whole.layout import Layout
from vidcheck.errors import CannotCheckError, SourceChangedError
from vidcheck.results.journal import CorpusName, Origin, Placed, append_to_journal, write_journal
from vidcheck.sources.addresses import Address
from vidcheck.system.files import file_digest, is_partial_name, partial_beside
from vidcheck.system.index import Index

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Writer = Callable[[BinaryIO], object]

_FICLONE = 0x40049409  # Linux's request for a reflink


class OccupiedError(Exception):
    """Something that vidcheck did not write is in the way."""


class Destination:
    """The folder of a delivered corpus. Each entry goes into the journal before its file appears.

    `version_of` gives what a file of the corpus is now, as an `Origin` holds it.
    """

    def __init__(
        self,
        layout: Layout,
        corpus: CorpusName,
        earlier: Iterable[Placed],
        version_of: Callable[[str], str | None],
    ) -> None:
        self.layout, self._corpus, self._version_of = layout, corpus, version_of
        self.set_aside: list[Path] = []
        # After a kill, a name may hold what either of two entries says.
        self._earlier: Index[str, Placed] = Index()
        for entry in earlier:
            self._earlier.add(entry.name, entry)
        self._placed: Index[str, Placed | None] = Index()  # None for the user's own file of the right content
        self._folders = {""}

    def start_over(self) -> None:
        """Take what this run has put there for an earlier run's, so that it can be replaced or removed."""
        for entry in self._own_entries():
            self._earlier.add(entry.name, entry)
        self._placed, self._folders = Index(), {""}

    def has(self, name: str) -> bool:
        """Return whether this run has put a file at this name."""
        return name in self._placed and name not in self._folders

    def make_folder(self, name: str) -> None:
        """Make a folder and its parents.

        Raises OccupiedError for a file in the way, or a link, which might lead into the corpus.
        """
        if name in self._folders:
            return
        self.make_folder(os.path.dirname(name))
        path, entry = self.layout.dest_dir / name, Placed(name=name, is_folder=True)
        if not os.path.lexists(path):
            with writing_to(path):
                append_to_journal(self.layout.journal, entry)
                path.mkdir()
            self._placed.add(name, entry)
        elif not entry.is_at(path):
            raise OccupiedError(str(path))
        elif entry in self._earlier.values_of(name):
            self._placed.add(name, entry)
        self._folders.add(name)

    def link(self, name: str, target: str) -> None:
        """Put a symbolic link to an original, which changes nothing of it. Raises OccupiedError."""
        entry = Placed(name=name, target=target)
        if earlier := self._find_reusable(name, lambda found: found == entry):
            self._keep_entry(earlier)
            return
        with self._partial_for(name) as partial:
            try:
                os.symlink(target, partial)
            except OSError:  # not every file system has links
                _fill(partial, name, self.layout, lambda file: copy_file(target, file))
                entry = _describe(name, partial, self._origin(target), None)
            self._publish(entry, partial)

    def hard_link(self, name: str, mended: str, origin: str) -> None:
        """Put a mended file, which takes no more room if the work folder is on the same file system."""
        digest = file_digest(mended)
        if earlier := self._find_reusable(name, lambda found: found.digest == digest):
            self._keep_entry(earlier)
            return
        with self._partial_for(name) as partial:
            try:
                os.link(mended, partial)
            except OSError:
                _fill(partial, name, self.layout, lambda file: copy_file(mended, file))
            self._publish(_describe(name, partial, self._origin(origin), None), partial)

    def write(
        self,
        name: str,
        writer: Writer,
        *,
        origin: str | None = None,
        made_from: str | None = None,
        digest: str | None = None,
    ) -> None:
        """Put what `writer` writes, unless the file there has this `digest` or was made from the same.

        Raises OccupiedError, SourceChangedError if it comes out with another digest, and the writer's errors.
        """
        earlier = None
        if made_from:
            earlier = self._find_reusable(name, lambda found: found.made_from == made_from)
        if digest and earlier is None:
            earlier = self._find_reusable(name, lambda found: found.digest == digest)
        if earlier is not None:
            self._keep_entry(earlier)
            return
        with self._partial_for(name) as partial:
            _fill(partial, name, self.layout, writer)
            entry = _describe(name, partial, self._origin(origin) if origin else None, made_from)
            if digest and entry.digest != digest:
                raise SourceChangedError
            self._publish(entry, partial)

    def finish(self) -> list[str]:
        """Remove what an earlier run put here and this one did not. Returns the names of other files."""
        folders = []
        for name, entries in self._earlier.by_key():
            if name not in self._placed and (entry := entry_at(self.layout, entries)):
                if entry.is_folder:
                    folders.append(entry)
                else:
                    self._remove(entry)
        for folder in reversed(folders):
            self._remove(folder)
        foreign_names = []
        for name in names_in(self.layout):
            if is_partial_name(os.path.basename(name)):
                (self.layout.dest_dir / name).unlink()
            elif name not in self._placed and name not in self._folders:
                foreign_names.append(name)
        with writing_to(self.layout.journal):
            write_journal(self.layout.journal, self._corpus, self._own_entries())
        if self.layout.works_inside and self.layout.work_dir.exists():
            shutil.rmtree(self.layout.work_dir)
        return foreign_names

    def _own_entries(self) -> Iterator[Placed]:
        return (entry for _, (*_, entry) in self._placed.by_key() if entry)

    def _find_reusable(self, name: str, is_wanted: Callable[[Placed], bool]) -> Placed | None:
        """Return what an earlier run put at this name, if it is still there and will do."""
        if name in self._placed or not any(map(is_wanted, self._earlier.values_of(name))):
            return None
        entry = self._entry_at(name)
        return entry if entry is not None and is_wanted(entry) else None

    def _keep_entry(self, entry: Placed) -> None:
        self.make_folder(os.path.dirname(entry.name))
        self._placed.add(entry.name, entry)

    @contextlib.contextmanager
    def _partial_for(self, name: str) -> Iterator[Path]:
        path = self.layout.dest_dir / name
        if name in self._placed or name in self._folders or self.layout.is_own(name):
            raise OccupiedError(str(path))
        self.make_folder(os.path.dirname(name))
        partial = partial_beside(path)
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)

    def _publish(self, entry: Placed, partial: Path) -> None:
        path = self.layout.dest_dir / entry.name
        there = self._entry_at(entry.name)
        if there is None and os.path.lexists(path):
            if not _has_same_content(path, partial):
                raise OccupiedError(str(path))
            self._placed.add(entry.name, None)
            return
        if there is not None and there.is_folder:
            raise OccupiedError(str(path))
        # The original may by now be a link to this very file.
        if there is not None and there.digest and entry.target and _is_same_file(path, partial):
            self._placed.add(entry.name, None)
            return
        with writing_to(path):
            append_to_journal(self.layout.journal, entry)
            if there is not None and self._may_be_last_copy(there) and not _has_same_content(path, partial):
                self._remove(there)
            os.replace(partial, path)
        self._placed.add(entry.name, entry)

    def _entry_at(self, name: str) -> Placed | None:
        """Return what an earlier run put at this name, if it is still there and unchanged."""
        return entry_at(self.layout, self._earlier.values_of(name))

    def _remove(self, entry: Placed) -> None:
        path = self.layout.dest_dir / entry.name
        if entry.is_folder:
            with contextlib.suppress(OSError):  # it holds a file of the user's
                path.rmdir()
        elif not self._is_easy_to_make_again(entry):
            aside = self.layout.set_aside_path(entry.name)
            with writing_to(aside):
                aside.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, aside)
            self.set_aside.append(aside)
        else:
            path.unlink()

    def _may_be_last_copy(self, entry: Placed) -> bool:
        if entry.origin is None:
            return False
        return entry.origin.version is None or entry.origin != self._origin(entry.origin.address)

    def _is_easy_to_make_again(self, entry: Placed) -> bool:
        """Return whether a file that nothing replaces can go. A server may answer, and yet give no file."""
        is_fetched = entry.origin is not None and Address(entry.origin.address).is_remote
        return not is_fetched and not self._may_be_last_copy(entry)

    def _origin(self, address: str) -> Origin:
        return Origin(address, self._version_of(address))


def entry_at(layout: Layout, entries: Iterable[Placed]) -> Placed | None:
    """Return the first of these entries that is in the destination, with no link on the way to it."""
    for entry in entries:
        path = layout.dest_dir / entry.name
        folders = itertools.accumulate(entry.name.split("/")[:-1], os.path.join)
        if entry.is_at(path) and not any(os.path.islink(f"{layout.dest_dir}/{one}") for one in folders):
            return entry
    return None


def names_in(layout: Layout) -> Iterator[str]:
    """Yield the name of everything in the destination, but for vidcheck's working files."""
    for folder, subfolders, files in os.walk(layout.dest_dir):
        prefix = "" if folder == str(layout.dest_dir) else f"{os.path.relpath(folder, layout.dest_dir)}/"
        subfolders[:] = [name for name in subfolders if not layout.is_own(prefix + name)]
        yield from (prefix + name for name in (*subfolders, *files) if not layout.is_own(prefix + name))


def copy_file(path: str, output: BinaryIO) -> None:
    with open(path, "rb") as source:
        copy_stream(source, output)


def copy_stream(source: IO[bytes], output: BinaryIO) -> None:
    """Copy an open file, as a reflink if the file system has those."""
    try:
        fcntl.ioctl(output.fileno(), _FICLONE, source.fileno())
    except OSError:
        shutil.copyfileobj(source, output)


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Name the path in an error such as a full disk's, which the system does not."""
    try:
        yield
    except OSError as error:
        raise CannotCheckError(
            f"{path} cannot be written: {error.strerror}. What was finished is kept; run again to go on"
        ) from None


class _Output(io.FileIO):
    """A file whose errors cannot be taken for those of the source that is being copied into it."""

    def __init__(self, partial: Path, path: Path) -> None:
        self._path = path
        with writing_to(path):
            super().__init__(partial, "xb")

    def write(self, data: "ReadableBuffer") -> int:
        with writing_to(self._path):
            return super().write(data)


def _fill(partial: Path, name: str, layout: Layout, writer: Writer) -> None:
    with io.BufferedWriter(_Output(partial, layout.dest_dir / name)) as file:
        writer(file)


def _describe(name: str, path: Path, origin: Origin | None, made_from: str | None) -> Placed:
    return Placed(
        name=name,
        size_bytes=path.stat().st_size,
        digest=file_digest(path),
        origin=origin,
        made_from=made_from,
    )


def _is_same_file(one: Path, other: Path) -> bool:
    return one.exists() and other.exists() and one.samefile(other)


def _has_same_content(one: Path, other: Path) -> bool:
    if _is_same_file(one, other):
        return True
    return one.is_file() and other.is_file() and file_digest(one) == file_digest(other)
