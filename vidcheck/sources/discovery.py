"""From the user's sources to a corpus: files, folders, patterns, lists, archives and URLs."""

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from braceexpand import braceexpand

from vidcheck.errors import CannotCheckError, OverLimitError, UsageError
from vidcheck.results.manifests import DaliClips
from vidcheck.results.settings import Kind
from vidcheck.sources import addresses, patterns
from vidcheck.sources.addresses import Address, is_archive_name, located
from vidcheck.sources.archives.listing import Listings
from vidcheck.sources.collector import Collector
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.folders import is_apple_double, is_video_name
from vidcheck.sources.lerobot.opening import INFO
from vidcheck.sources.lists.detection import LIST_ENDINGS, is_list, likeliest_base
from vidcheck.sources.lists.rows import Resolver
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.lists.video_list import VideoList
from vidcheck.sources.storage import remote, urls
from vidcheck.sources.storage.connections import require_library
from vidcheck.sources.storage.files import Storage
from vidcheck.sources.storage.stored_files import RefusedError, StorageError, StoredFile
from vidcheck.sources.storage.urls import is_url, public

STDIN = "-"
_MAX_EXPANDED = 1_000_000


@dataclass(frozen=True)
class CorpusSpec:
    """All that says which corpus is meant. The same value finds it again from any folder."""

    sources: Sequence[str]
    root: str | None = None  # if the user gave one
    working_dir: str = field(default_factory=os.getcwd)
    kind: Kind = "video"
    list_format: str | None = None
    dali: DaliClips | None = None  # given if DALI is a loader or is forecast
    timeout_seconds: float = 30.0
    allow_empty: bool = False  # so a pattern need not match
    videos: Container[str] = ()  # the sources that are videos whatever their names, and even if missing
    list_base_dir: str | None = None  # where a list's relative paths start, if that is known


class _NoMatchError(UsageError):
    """A pattern matches nothing."""


def find_corpus(spec: CorpusSpec, run_dir: Path | None = None) -> Corpus:
    """Search the sources. Raises UsageError, or CannotCheckError if storage does not answer."""
    found = Collector(
        spec.kind, Storage(spec.timeout_seconds), Listings(*filter(None, [run_dir])), spec.videos
    )
    search = Search(spec, found)
    if search.root is not None and not is_url(search.root) and not os.path.isdir(search.root):
        raise UsageError(f"the root {spec.root} is not a folder")
    for source in spec.sources:
        search.add(source)
    given_root = public(search.root or "", is_folder=True)
    return found.corpus(given_root or addresses.common_root(found.bases) or spec.working_dir)


class Search:
    """Works out what each source is, and hands what it holds to a collector."""

    def __init__(self, spec: CorpusSpec, found: Collector) -> None:
        self._spec, self._found, self._storage = spec, found, found.storage
        self.root = spec.root and located(spec.working_dir, spec.root)
        if self.root and is_url(self.root):
            self.root = addresses.joined(self.root, ".")

    def add(self, source: str) -> None:
        """Add one source. Raises UsageError, or CannotCheckError if its storage does not answer."""
        try:
            if source in self._spec.videos:
                self._found.add_file(source)
            else:
                self._add(urls.without_file_scheme(source))
        except _NoMatchError:
            if not self._spec.allow_empty:
                raise
        except FileNotFoundError:
            raise UsageError(f"{public(source)} does not exist") from None
        except (StorageError, OverLimitError) as error:
            raise CannotCheckError(f"{public(source)} cannot be read: {error}") from None

    def _add(self, source: str) -> None:
        working_dir = self._spec.working_dir
        self._found.sources.append(source if source == STDIN else public(located(working_dir, source)))
        if source == STDIN:
            self._add_list("standard input", self._found.spool(sys.stdin.buffer), [working_dir])
        elif self._existing(source) or (expanded := _expanded(source)) == [source]:
            self._add_source(source, must_exist=True)
        else:
            for one in expanded:  # one that is not there is a finding, like a row of a list
                self._add_source(one, must_exist=not (is_archive_name(one) or is_video_name(one)))

    def _existing(self, source: str) -> Address | None:
        """Return the local file or member that a source names, from the current folder or else the root."""
        folders = filter(None, [self._spec.working_dir, self.root])
        choices = (Address.under(folder, source, located) for folder in folders)
        return next((address for address in choices if address.is_local_file), None)

    def _add_source(self, source: str, must_exist: bool) -> None:
        if address := self._existing(source):
            if address.member is None:
                self._add_path(address.base, source)
            else:
                self._found.add_file(*address)
            return
        address = Address.under(self.root or self._spec.working_dir, source, located)
        if address.is_remote and address.member is None:
            self._add_url(address.base)
        elif not address.is_remote and patterns.is_pattern(source):
            top = located(self._spec.working_dir, patterns.split_pattern(source, self._spec.working_dir)[0])
            matches = patterns.local_matches(source, self._spec.working_dir)
            self._add_matches(source, top, list(map(StoredFile, matches)))
        elif address.is_remote or not must_exist:
            self._found.add_file(*address)
        else:
            raise FileNotFoundError

    def _add_path(self, path: str, source: str) -> None:
        if os.path.isdir(path):
            self._found.add_folder(path)
        elif self._found.holds_videos(path) or not is_list(path):
            self._found.add_file(path)
        elif os.path.isfile(path) or not os.path.exists(path):
            self._add_list(source, path, [os.path.dirname(path), self._spec.working_dir])
        else:
            with open(path, "rb") as pipe:
                self._add_list(source, self._found.spool(pipe), [self._spec.working_dir])

    def _add_url(self, url: str) -> None:
        name = urls.name_of(public(url))
        if not patterns.is_pattern(name):
            self._add_named_url(url)
            return
        require_library(url)
        matches = remote.files_matching(StoredFile(url, None, self._storage.timeout_seconds))
        self._add_matches(name, patterns.split_pattern(name)[0].rstrip("/"), matches)

    def _add_named_url(self, url: str) -> None:
        address = self._found.note(url)
        if is_video_name(address) or self._found.holds_videos(url):
            self._found.add_file(url)
        elif urls.name_of(address).lower().endswith(LIST_ENDINGS):
            stored = self._storage.file_at(address)
            with stored.open(seekable=stored.fetched is not None) as listed:
                stored.fetched = None
                copy = self._found.spool(listed)
            stored.confirm_end_of_list(copy)
            self._add_list(address, copy, [addresses.folder_of(address)])
        else:
            self._add_url_without_ending(self._storage.file_at(address))

    def _add_url_without_ending(self, stored: StoredFile) -> None:
        top, name = addresses.joined(stored.location, "."), urls.name_of(stored.address)
        refusal = None
        try:
            if self._found.add_dataset(top):
                return
        except RefusedError as error:
            refusal = error  # which may mean only that there is no dataset
        if urls.is_http(top) and not name.endswith("/") and name.count("/") > 2:
            self._found.add_file(stored.location)
            return
        files = remote.files_under(stored)
        if refusal and public(addresses.joined(top, INFO)) in (one.address for one in files):
            raise refusal
        if not files:
            raise FileNotFoundError
        if [one.address for one in files] == [name.rstrip("/")]:
            self._found.add_file(stored.location)
        else:
            self._found.add_remote_folder(stored, files)

    def _add_list(self, source: str, path: str, base_dirs: list[str]) -> None:
        """Add the list that the user called `source`, and that can be read at `path`."""
        spec, text = self._spec, ListText(path, source)
        base_dir = self.root or spec.list_base_dir or likeliest_base(text, base_dirs)
        resolver = (
            _remote_resolver(base_dir, spec.timeout_seconds) if is_url(base_dir) else Resolver(base_dir)
        )
        original = source if is_url(source) else path
        self._found.add_list(VideoList.read(text, original, resolver, spec.kind, spec.list_format, spec.dali))

    def _add_matches(self, pattern: str, top: str, matches: list[StoredFile]) -> None:
        if not matches:
            raise _NoMatchError(f"nothing matches {pattern}")
        self._found.bases.add(top)
        for stored in matches:
            path = self._found.note(stored.location, stored.known_stamp)
            is_named = (
                is_video_name(path) or self._found.is_archive(path) or pattern.lower().endswith(LIST_ENDINGS)
            )
            if is_apple_double(path):
                self._found.pass_over(path)
            elif is_named and is_url(path):
                self._add_named_url(path)
            elif is_named or os.path.isdir(path):
                self._add_path(path, path)
            else:
                self._found.pass_over(path)


def _remote_resolver(base_dir: str, timeout_seconds: float) -> Resolver:
    @functools.cache
    def files() -> set[str]:
        """List the folder, which is needed only where a row can mean several files. Most servers refuse."""
        with contextlib.suppress(OSError):
            return {one.address for one in remote.files_under(StoredFile(base_dir, None, timeout_seconds))}
        return set()

    return Resolver(base_dir, lambda address: address.base in files(), lambda _: files())


def _expanded(source: str) -> list[str]:
    """Return the names that braces stand for, as in WebDataset's `shard-{000000..000146}.tar`."""
    try:
        expanded = list(itertools.islice(braceexpand(source, escape=False), _MAX_EXPANDED + 1))
    except ValueError:  # its braces do not pair
        return [source]
    if len(expanded) > _MAX_EXPANDED:
        raise UsageError(f"{public(source)} stands for more than {_MAX_EXPANDED:,} files")
    return expanded
