"""Whether a folder may become this corpus's destination. Nothing is written before all of that is known."""

import contextlib
import fcntl
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from vidcheck.commands.fix.whole import first_format
from vidcheck.commands.fix.whole.destination import entry_at, names_in, writing_to
from vidcheck.commands.fix.whole.layout import Layout
from vidcheck.commands.fix.whole.presence import absent_part
from vidcheck.curation.checked import CheckedCorpus
from vidcheck.errors import CannotCheckError, UsageError
from vidcheck.results.journal import (
    Answers,
    CorpusName,
    Placed,
    corpus_in_journal,
    entries_in_journal,
    journal_beside,
    write_journal,
)
from vidcheck.sources.addresses import Address, is_archive_name
from vidcheck.sources.folders import is_video_name
from vidcheck.sources.globs import PathRules
from vidcheck.system.files import is_partial_name
from vidcheck.system.index import Spool
from vidcheck.system.shell import shell_line
from vidcheck.system.wording import first_few


def claim(
    stack: contextlib.ExitStack, layout: Layout, checked: CheckedCorpus, answers: Answers, *, is_shared: bool
) -> tuple[CorpusName, Spool[Placed]]:
    """Lock the destination, and return its corpus with all answers so far, and what earlier runs put there.

    The lock `is_shared` among shards, which only make copies.
    Raises UsageError if it is not to be had, and CannotCheckError if the corpus is not there.
    """
    for video_list in checked.corpus.lists:
        if video_list.path is None:
            raise CannotCheckError(
                f"{video_list.stored.source} has signed URLs, and has gone or changed since the check. "
                "Check it again into the same run folder, which reuses every verdict"
            )
    refuse_absent_corpus(checked, ())
    if not layout.dest_dir.exists() and not is_shared:
        stack.callback(_remove_if_empty, layout.dest_dir)
    with writing_to(layout.dest_dir):
        layout.dest_dir.mkdir(parents=True, exist_ok=True)
    _lock(stack, layout, fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX)
    corpus = checked.name()
    earlier = _earlier_entries(layout, corpus, checked)
    corpus = replace(corpus, answers=_joined(_earlier_answers(layout, corpus, earlier, checked), answers))
    if earlier:
        refuse_absent_corpus(checked, earlier)
    return corpus, earlier


def take_possession(layout: Layout, corpus: CorpusName, earlier: Iterable[Placed]) -> None:
    """Write the journal, which makes a claimed destination this corpus's and stores the answers."""
    with writing_to(layout.journal):
        write_journal(layout.journal, corpus, earlier)
        first_format.journal_path(layout).unlink(missing_ok=True)


def refuse_absent_corpus(checked: CheckedCorpus, earlier: Iterable[Placed]) -> None:
    """Raise CannotCheckError for a corpus that is not mounted or does not answer, which would look empty."""
    originals = (entry.origin.address if entry.origin else entry.target or "" for entry in earlier)
    absent = absent_part(checked, (one for one in originals if is_video_name(one) or is_archive_name(one)))
    if absent is not None:
        raise CannotCheckError(f"the corpus is not there: {absent}. The destination is as it was")


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _lock(stack: contextlib.ExitStack, layout: Layout, kind: int) -> None:
    descriptor = os.open(layout.dest_dir, os.O_RDONLY | os.O_DIRECTORY)
    stack.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"another `vidcheck fix` is filling {layout.dest_dir}") from None
    except OSError:
        pass  # not every shared file system has locks


def _earlier_entries(layout: Layout, corpus: CorpusName, checked: CheckedCorpus) -> Spool[Placed]:
    """Return the journal's entries, if it is this folder's and this corpus's. An empty folder starts anew."""
    owner = corpus_in_journal(layout.journal)  # which refuses a file that is no journal
    if not any(_finished_names(layout)):
        return Spool()
    entries = Spool(entries_in_journal(layout.journal) if owner else first_format.entries_of(layout, checked))
    if not _describes_folder(layout, entries):
        refusal = f"--whole needs a new or empty folder, and {layout.dest_dir} is neither"
        raise UsageError(f"{refusal}. {_advice_on_renaming(layout)}")
    if owner and not _is_same_corpus(owner, corpus):
        raise UsageError(
            f"{layout.dest_dir} holds another corpus, made from {first_few(owner.sources, 3)}. "
            "Give each its own --dest, or check both in one run"
        )
    return entries


def _finished_names(layout: Layout) -> Iterator[str]:
    return (name for name in names_in(layout) if not is_partial_name(os.path.basename(name)))


def _advice_on_renaming(layout: Layout) -> str:
    """Say how a destination is taken up that was renamed without its work folder."""
    new_work_dir = journal_beside(layout.dest_dir).parent
    for journal in layout.dest_dir.parent.glob("*.vidcheck/journal.jsonl"):
        with contextlib.suppress(OSError, UsageError):
            is_orphan = not journal.parent.with_suffix("").exists() and not new_work_dir.exists()
            if is_orphan and _describes_folder(layout, Spool(entries_in_journal(journal))):
                command = shell_line(["mv", str(journal.parent), str(new_work_dir)])
                return f"It was made under another name. To go on with it, first run: {command}"
    return f"If fix made it under another name, move its work folder NAME.vidcheck to {new_work_dir}"


def _earlier_answers(
    layout: Layout, corpus: CorpusName, earlier: Iterable[Placed], checked: CheckedCorpus
) -> Answers:
    owner = corpus_in_journal(layout.journal) or corpus
    answers = owner.answers if _is_same_corpus(owner, corpus) else Answers()
    if answers.makes_copies is None and not any(entry.target for entry in earlier):
        # An earlier release did not store the flag, and without it would have linked such a file.
        originals = ((Address(entry.origin.address), entry) for entry in earlier if entry.origin)
        for address, entry in originals:
            record = checked.runs.get(address)
            is_copied_shard = address.is_archive and entry.made_from == checked.storage.version_of(
                address.base
            )
            if not address.is_remote and (is_copied_shard or (record and record.file.digest == entry.digest)):
                return replace(answers, makes_copies=True)
    return answers


def _joined(earlier: Answers, now: Answers) -> Answers:
    """Return all the answers. A new one for a file takes the place of its old one."""
    by_name = PathRules(exclude=now.by_name, base_dirs=now.base_dirs)
    standing = [
        path
        for path in earlier.by_position
        if not by_name.excludes(path, Address(path))
        and (Address(path).is_remote or glob.glob(path) or os.path.exists(path))
    ]
    return Answers(
        by_name=tuple(dict.fromkeys([*earlier.by_name, *now.by_name])),
        base_dirs=tuple(dict.fromkeys([*earlier.base_dirs, *now.base_dirs])),
        by_position=tuple(dict.fromkeys([*standing, *now.by_position])),
        keep=now.keep or earlier.keep,
        makes_copies=earlier.makes_copies if now.makes_copies is None else now.makes_copies,
    )


def _describes_folder(layout: Layout, entries: Spool[Placed]) -> bool:
    """Return whether the journal is of this folder, and not left over from one that had its name."""
    if entry_at(layout, (entry for entry in entries if not entry.is_folder)):
        return True
    folders = {entry.name for entry in entries if entry.is_folder}
    return all(name in folders for name in _finished_names(layout))  # it was killed early


def _is_same_corpus(earlier: CorpusName, now: CorpusName) -> bool:
    """Return whether no source has left, but for files that a shell's pattern no longer finds."""
    left = set(earlier.sources) - set(now.sources)
    has_only_lost_files = len(left) < len(earlier.sources) and all(map(_is_deleted_file, left))
    return earlier.root == now.root and (not left or has_only_lost_files)


def _is_deleted_file(source: str) -> bool:
    address = Address(source)
    is_item = is_video_name(source) or is_archive_name(source)
    return is_item and not address.is_remote and not address.is_local_file
