"""Enter the rows of a list into a corpus."""

import contextlib
import itertools
import os
import re

from vidcheck.results.manifests import DaliClips
from vidcheck.sources import addresses, expectations
from vidcheck.sources.collector import Collector
from vidcheck.sources.corpus import FoundList
from vidcheck.sources.folders import videos_under
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.detection import likeliest_base, open_list
from vidcheck.sources.lists.rows import ListFormat, Resolver, Row, RowTally
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.storage import remote, urls
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.sources.storage.urls import is_url, public

_ROWS_GUESSED_FROM = 10_000
_LABEL_AND_RANGE = re.compile(r"[^\s,;|]\s+\d+\s+[-+.\deE]+\s+[-+.\deE]+\s*$")


def add_list(
    found: Collector,
    source: str,
    path: str,
    base_dirs: list[str],
    list_format: str | None,
    dali: DaliClips | None,
) -> None:
    """Add the items of the list at `path`, which the user named as `source`.

    `dali` is given if DALI is a loader or is forecast.
    """
    text, corpus = ListText(path, source), found.corpus
    base_dir = found.root or likeliest_base(text, base_dirs)
    resolver = _resolver(base_dir, corpus.timeout_seconds)
    listed = open_list(text, resolver)
    meaning = _guessed_meaning(found, source, listed) if list_format is None else list_format
    is_guess = list_format is None
    if dali and (corpus.kind != "video" or not _is_file_list(listed, meaning, is_guess)):
        dali = None
    reading = ListReading(meaning, is_guess, dali)
    reading.apply_to(listed)
    common_dir: str | None = None
    tally, names_archives, has_secrets = RowTally(), False, False
    for row in listed.rows():
        tally.add(row)
        has_secrets = has_secrets or urls.holds_secret(str(row.raw))  # in any column
        for item in row.paths:
            if item.startswith("/"):
                common_dir = _widened(common_dir, item, base_dir)
            else:
                url = addresses.split_member(item)[0]
                found.note(resolver.secret_urls.get(url, url))
            if found.is_archive(item):
                corpus.archives.setdefault(item)
                names_archives = True
            else:
                corpus.add(item, reading.expectations_of(row, item))
    corpus.remarks += tally.remarks(source)
    corpus.unread_rows += tally.unread
    base_address = public(base_dir, is_folder=True)
    found.bases.add(os.path.normpath(common_dir) if common_dir else base_address)
    if not names_archives:  # a row of such a list is neither good nor bad as a whole
        has_secrets = has_secrets or bool(resolver.secret_urls)
        corpus.lists.append(FoundList(source, path, base_address, meaning, has_secrets, is_guess, dali))


def _guessed_meaning(found: Collector, source: str, listed: ListFormat) -> str:
    """Return what a list's numbers most likely mean, and remark on it if they are taken for ranges."""
    if listed.names_its_fields and found.corpus.kind == "video":
        return expectations.NAMED
    meaning = found.kind.guess_meaning(itertools.islice(listed.rows(), _ROWS_GUESSED_FROM))
    if meaning in (expectations.SECONDS, expectations.SECONDS_OR_FRAMES):
        found.corpus.remarks.append(
            f"{source} was read as paths with a label and a range in seconds; see --list-format."
        )
    return meaning


def _is_file_list(listed: ListFormat, meaning: str, is_guess: bool) -> bool:
    """Return whether a list is plainly DALI's: the user says so, or most ranged rows have just its form.

    `path label` and whole numbers are not enough. Other readers take those too, and allow spaces in a path.
    """
    if listed.names_its_fields or meaning not in (expectations.SECONDS, expectations.FRAMES):
        return False
    if not is_guess:
        return True
    rows = list(itertools.islice(listed.rows(), _ROWS_GUESSED_FROM))
    if rows[0].is_header and rows[0].raw.strip():
        return False  # DALI would take the title for a video
    has_form = [_has_dali_form(row) for row in rows if len(row.numbers) > 1]
    return 2 * sum(has_form) >= len(has_form)


def _has_dali_form(row: Row) -> bool:
    """Return whether a row ends with a whole label, a start and an end, with only whitespace between them."""
    return len(row.numbers) == 3 and _LABEL_AND_RANGE.search(row.raw) is not None


def _widened(common_dir: str | None, item: str, base_dir: str) -> str:
    """Return the folder, with its slash, that holds this item and all in `common_dir`."""
    if common_dir is not None and item.startswith(common_dir):
        return common_dir
    # Paths below the base keep the names that the list gives them.
    folder = base_dir if item.startswith(f"{base_dir}/") else os.path.dirname(item)
    return os.path.join(os.path.commonpath([folder, common_dir or folder]), "")


def _resolver(base_dir: str, timeout_seconds: float) -> Resolver:
    if not is_url(base_dir):
        return Resolver(base_dir, os.path.lexists, videos_under)
    listing: set[str] = set()

    def files(_: str = "") -> set[str]:
        """Asked only where a row can mean several files. Most web servers list nothing."""
        if not listing:
            listing.add("")
            with contextlib.suppress(OSError):
                folder = StoredFile(base_dir, None, timeout_seconds)
                listing.update(place.address for place in remote.files_under(folder))
        return listing

    return Resolver(base_dir, lambda address: address in files(), files)
