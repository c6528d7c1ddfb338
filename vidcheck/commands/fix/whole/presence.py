"""Whether all of a corpus's storage is there. A corpus that is not mounted would look empty."""

import itertools
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.curation.labels.reach import checked_folders
from vidcheck.sources.addresses import Address
from vidcheck.sources.storage.urls import is_url, name_of
from vidcheck.system.index import Index


def absent_part(checked: CheckedCorpus, seen_before: Iterable[str]) -> str | None:
    """Say what part of the corpus has vanished as it does when its storage is away, if any has.

    A check that ran meanwhile knows no such files, so `seen_before` names those of earlier times.
    """
    if checked.unreached_source:
        return checked.unreached_source
    root, known = checked.corpus.root, Index[str, None]()
    for base in itertools.chain(seen_before, _files_that_were_read(checked)):
        known.add(base, None)
    for part in dict.fromkeys([root, *checked.corpus.folders]):
        first = None
        for base, _ in known.by_key("" if part == root else f"{part}/"):
            if _is_there(checked, base):
                break
            first = first or base
        else:
            if first is not None:
                why = checked.storage_error_of(first) or "is its storage mounted?"
                return f"none of the videos of {part} can be found ({why})"
    return _unlisted_file(checked, known)


def _files_that_were_read(checked: CheckedCorpus) -> Iterator[str]:
    runs = checked.runs
    return (Address.of_key(runs.root, record.path).base for record in runs if record.file.digest)


def _is_there(checked: CheckedCorpus, base: str) -> bool:
    return not checked.storage_error_of(base) and checked.storage.has(base)


def _unlisted_file(checked: CheckedCorpus, known: Iterable[str]) -> str | None:
    """Say which remote file exists though its folder does not show it, as behind a maintenance page."""
    tops = tuple(f"{name_of(top)}/" for top in checked.corpus.folders if is_url(top))
    if not tops:
        return None
    try:
        listed = {unquote(file) for folder in checked_folders(checked.corpus) for file in folder.files}
    except OSError as error:
        return f"{tops[0]} cannot be listed: {error}"
    for base in known:
        if base.startswith(tops) and unquote(base) not in listed and _is_there(checked, base):
            return f"{base} exists, but the server does not list it, and so may hide other files"
    return None
