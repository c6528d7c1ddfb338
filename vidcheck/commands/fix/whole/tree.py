"""Every folder and file of a corpus, and whether all its storage is there."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.sources.addresses import Address
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.folders import walk
from vidcheck.sources.storage import remote
from vidcheck.sources.storage.urls import is_url, name_of
from vidcheck.system.index import Index


class Tree(NamedTuple):
    """All that lies in the folders of a corpus."""

    folders: list[str]
    files: Index[str, None]


def tree_of(corpus: Corpus) -> Tree:
    """Search the corpus's folders. Raises OSError if a remote one cannot be listed."""
    tree = Tree([], Index())
    for top in corpus.folders:
        if is_url(top):
            subfolders, files = remote.tree_under(corpus.storage.file_at(top))
            tree.folders.extend(subfolders)
            for stored in files:
                tree.files.add(corpus.storage.note(stored.location, stored.known_stamp), None)
            continue
        for folder, names in walk(top):
            tree.folders.append(folder)
            for name in names or ():
                tree.files.add(os.path.join(folder, name), None)
    return tree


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
        listed = set(map(unquote, tree_of(checked.corpus).files))
    except OSError as error:
        return f"{tops[0]} cannot be listed: {error}"
    for base in known:
        if base.startswith(tops) and unquote(base) not in listed and _is_there(checked, base):
            return f"{base} exists, but the server does not list it, and so may hide other files"
    return None
