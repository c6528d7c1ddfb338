"""Listing URLs. Every failure leaves here as an OSError whose text holds no secret."""

from collections.abc import Callable, Iterator
from urllib.parse import unquote, urlsplit

from vidcheck.sources import patterns
from vidcheck.sources.folders import TOOL_FOLDERS
from vidcheck.sources.storage import index_pages
from vidcheck.sources.storage.connections import filesystem_of, translated
from vidcheck.sources.storage.stored_files import NO_LENGTH, Stamp, StorageError, StoredFile
from vidcheck.sources.storage.transfers import WebStream, stamp_from
from vidcheck.sources.storage.urls import is_http, name_of, public, split_query, with_query


def files_under(folder: StoredFile) -> list[StoredFile]:
    """Return all files in order, with any stamps that the listing gives.

    Raises StorageError if any part cannot be listed.
    """
    return [stored for stored in _walk(folder) if not _is_folder(stored)]


def files_matching(pattern: StoredFile) -> list[StoredFile]:
    """Return the files that match, or the one that has this very name. Raises as `files_under` does."""
    path, query, _ = split_query(pattern.location)
    top, parts = patterns.split_pattern(path)

    def names_of(stored: StoredFile) -> list[str]:
        return name_of(stored.location).rstrip("/").split("/")[top.count("/") :]

    def is_worth_listing(folder: StoredFile) -> bool:
        return patterns.may_match_below(names_of(folder), parts)

    folder = StoredFile(with_query(top, query), None, pattern.timeout_seconds)
    try:
        found = _walk(folder, None if parts[0] == patterns.ANY_DEPTH else is_worth_listing)
    except FileNotFoundError:
        return []
    matches = [
        stored for stored in found if not _is_folder(stored) and patterns.matches(names_of(stored), parts)
    ]
    return [stored for stored in matches if names_of(stored) == parts] or matches


def tree_under(folder: StoredFile) -> tuple[list[str], list[StoredFile]]:
    """Return the addresses of all subfolders, empty ones too, and all files.

    Raises StorageError if any part cannot be listed.
    """
    found = _walk(folder)
    files = [stored for stored in found if not _is_folder(stored)]
    return sorted({name_of(stored.address).rstrip("/") for stored in found if _is_folder(stored)}), files


def _is_folder(stored: StoredFile) -> bool:
    return name_of(stored.location).endswith("/")


def _is_tools(stored: StoredFile, top: StoredFile) -> bool:
    below = name_of(stored.location).removeprefix(name_of(top.location))
    return not TOOL_FOLDERS.isdisjoint(below.split("/"))


def _walk(top: StoredFile, is_worth_listing: Callable[[StoredFile], bool] | None = None) -> list[StoredFile]:
    """Return the files and folders below, in order. fsspec's own walk takes a folder that fails for empty."""
    if not is_http(top.location) and is_worth_listing is None:
        objects = (stored for stored in _objects_in(top, at_any_depth=True) if not _is_tools(stored, top))
        return sorted(objects, key=lambda stored: stored.location)
    found: dict[str, StoredFile] = {}
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            entries = list(_links_in(folder) if is_http(top.location) else _objects_in(folder))
        except OSError as error:
            if folder is top:
                raise
            raise StorageError(f"{name_of(folder.address)} cannot be listed: {error}") from None
        for stored in (stored for stored in entries if not _is_tools(stored, top)):
            # A page links to a folder again for each order in which it can be shown.
            key = name_of(stored.address) if _is_folder(stored) else stored.address
            is_new = found.setdefault(key, stored) is stored
            if is_new and _is_folder(stored) and (is_worth_listing is None or is_worth_listing(stored)):
                waiting.append(stored)
    return [found[key] for key in sorted(found)]


def _objects_in(folder: StoredFile, at_any_depth: bool = False) -> Iterator[StoredFile]:
    """Yield what a store lists. For any depth it gives one flat listing, which fails as a whole."""
    filesystem, url = filesystem_of(folder), folder.location.rstrip("/")
    with translated(folder):
        if at_any_depth:
            entries = filesystem.find(url, withdirs=True, detail=True).values()
        else:
            entries = filesystem.ls(url, detail=True)
    for facts in entries:
        location = f"{url.partition(':')[0]}://{facts['name']}"
        if facts["type"] == "file" and not location.endswith("/"):
            yield StoredFile(location, stamp_from(facts), folder.timeout_seconds)
        elif location.rstrip("/") != url:
            yield StoredFile(location.rstrip("/") + "/", None, folder.timeout_seconds)


def _links_in(folder: StoredFile) -> Iterator[StoredFile]:
    path, query, _ = split_query(folder.location)
    page = StoredFile(with_query(path.rstrip("/") + "/", query), Stamp(), folder.timeout_seconds)
    with WebStream(page) as stream:
        answer = stream.response
        reached = str(answer.url.with_query(None))
        if (name := _folder_name(path)) and name != _folder_name(reached):  # such as a page to log in
            raise StorageError(f"the server leads to {public(reached)} instead")
        if "html" not in answer.headers.get("Content-Type", "html"):
            raise StorageError(f"the server gives {answer.content_type}, and no page of links")
        text = stream.readall().decode(errors="surrogateescape")
    if page.may_be_cut and "</html>" not in text.lower():
        raise StorageError(f"{NO_LENGTH}, and the page does not end")
    for url in index_pages.urls_below(page.location, text):
        yield StoredFile(url, None, folder.timeout_seconds)


def _folder_name(url: str) -> str:
    return unquote(urlsplit(url).path).rstrip("/").rpartition("/")[2]
