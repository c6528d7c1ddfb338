"""The journal of a destination of `fix --whole`: whose corpus it holds, and what vidcheck has put there."""

import contextlib
import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from vidcheck.errors import UsageError
from vidcheck.results.repairs import Kept
from vidcheck.results.run_folder import refuse_if_newer
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import atomic_file, file_digest

FORMAT = 1


class Answers(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the user has said of a corpus's labels, and of the form of its destination."""

    by_name: tuple[str, ...] = ()  # patterns of files that do not go by position
    base_dirs: tuple[str, ...] = ()  # where those start, beside the corpus's root
    by_position: tuple[str, ...] = ()  # absolute paths or patterns
    keep: Kept | None = None
    makes_copies: bool | None = None


class CorpusName(msgspec.Struct, frozen=True, kw_only=True):
    """The journal's first line: whose corpus the destination holds, and on which answers it was made."""

    format: int = FORMAT
    root: str
    sources: tuple[str, ...]  # absolute. A list from a pipe goes by the digest of its content
    answers: Answers = Answers()


class Origin(msgspec.Struct, frozen=True):
    """The file of the corpus that a copy was made from. If that has changed, the copy may be the last."""

    address: str
    version: str | None = None  # None if it is not known


class Placed(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A link, a file or a folder, with enough to know it again."""

    name: str  # relative to the destination
    is_folder: bool = False
    target: str | None = None  # of a symbolic link
    size_bytes: int | None = None
    digest: str | None = None
    origin: Origin | None = None  # None for what vidcheck composes, such as left-out.tsv
    made_from: str | None = None  # equal values give equal content, so it need not be written again

    def is_at(self, path: Path) -> bool:
        """Return whether what lies at this path is still this very thing."""
        try:
            facts = path.lstat()
            if self.is_folder:
                return stat.S_ISDIR(facts.st_mode)
            if stat.S_ISLNK(facts.st_mode):
                return os.readlink(path) == self.target
            is_alike = stat.S_ISREG(facts.st_mode) and facts.st_size == self.size_bytes
            return is_alike and file_digest(path) == self.digest
        except OSError:
            return False


def journal_beside(dest_dir: Path) -> Path:
    """Return where a destination's journal is, unless nothing can be written beside the destination."""
    return Path(f"{dest_dir}.vidcheck", "journal.jsonl")


def corpus_in_journal(path: Path) -> CorpusName | None:
    """Return whose corpus a journal is of, or None if there is no journal."""
    try:
        with open(path, "rb") as lines:
            corpus = from_json(lines.readline(), CorpusName)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}); give --dest a new folder") from None
    refuse_if_newer(corpus.format, FORMAT, path)
    return corpus


def entries_in_journal(path: Path) -> Iterator[Placed]:
    with open(path, "rb") as lines:
        for line in itertools.islice(lines, 1, None):
            with contextlib.suppress(ValueError):  # torn by a kill or a full disk
                yield from_json(line, Placed)


def write_journal(path: Path, corpus: CorpusName, entries: Iterable[Placed]) -> None:
    with atomic_file(path) as file:
        file.writelines(to_json(line) + b"\n" for line in itertools.chain([corpus], entries))


def append_to_journal(path: Path, entry: Placed) -> None:
    with open(path, "ab") as file:
        file.write(to_json(entry) + b"\n")
