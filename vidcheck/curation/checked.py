"""The corpus of some runs as it is now, beside the records of what it was."""

import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Iterator

from vidcheck.curation.stored_lists import stored_lists
from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, UsageError
from vidcheck.results.journal import CorpusName
from vidcheck.results.manifests import PIPE_PREFIXES, Manifest
from vidcheck.results.records import Record
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address, located
from vidcheck.sources.archives.listing import Listing, Listings
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.collector import Collector
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.discovery import STDIN, CorpusSpec, Search
from vidcheck.sources.storage.files import Storage
from vidcheck.sources.storage.urls import is_url, without_file_scheme
from vidcheck.system.files import stream_digest


class CheckedCorpus:
    """Some runs with their corpus, which is searched again since what was never checked has no record.

    A brief one, as for a report, neither reads an archive through nor asks about each remote video.
    """

    def __init__(self, runs: MergedRuns, *, is_brief: bool = False) -> None:
        self.runs, self.is_brief = runs, is_brief
        self.manifests = list({manifest.sources_digest: manifest for manifest in runs.manifests}.values())
        # A run folder may be read on a machine that lacks the videos.
        self.is_on_this_machine = is_url(runs.root) or os.path.exists(runs.root)
        self.unreached_source: str | None = None  # why one of the sources cannot be searched now
        self._has_asked_storage = False
        self.corpus = self._search_again()
        self.storage = self.corpus.storage

    def name(self) -> CorpusName:
        """Return what tells this corpus from another, as the journal of a destination stores it."""
        sources = {source for manifest in self.runs.manifests for source in _absolute_sources(manifest)}
        return CorpusName(root=self.runs.root, sources=tuple(sorted(sources)))

    @functools.cached_property
    def changed_lists(self) -> list[str]:
        """The lists that are no longer those that were checked, as the user named them."""
        return [one.stored.source for one in self.corpus.lists if one.has_changed]

    def storage_error_of(self, base: str) -> OSError | None:
        """Return why a recorded remote file gives no stamp. The first call asks about all of them."""
        if not is_url(base):
            return None
        if not self._has_asked_storage:
            self._has_asked_storage = True
            self.storage.ask_about(base for base, _ in itertools.groupby(self._remote_files()))
        return self.storage.error_of(base)

    def is_unchanged(self, address: Address, record: Record | None) -> bool | None:
        """Return whether the item is there with the bytes of any record, or None if that cannot be told."""
        if self.is_brief if address.is_remote else not self.is_on_this_machine:
            return None
        try:
            if error := self.storage_error_of(address.base):
                raise error
            item = self.corpus.item_at(address)
            if record is not None and record.file.digest is not None:
                return item.is_unchanged_since(record)
            item.stamp()
        except OSError as error:
            is_unreachable = address.is_remote and not isinstance(error, FileNotFoundError)
            return None if is_unreachable else False
        return True

    def known_listing(self, base: str) -> Listing | None:
        """Return the members of an archive, if a check has read these very bytes to their end."""
        with contextlib.suppress(OSError, UsageError):
            if not self.storage_error_of(base):
                return self.corpus.listings.known(self.storage.file_at(base))
        return None

    def read_listing(self, base: str) -> Listing | None:
        """Read an archive for its members. Returns None if its storage does not give it."""
        with contextlib.suppress(OSError, OverLimitError):
            if not self.is_brief and not self.storage_error_of(base):
                return self.corpus.listings.read(self.storage.file_at(base))
        return None

    def member_digests(self, base: str) -> dict[str, str]:
        """Read an archive, and return the digest of each video that it gives."""
        digests = {}
        with contextlib.suppress(BadFileError, OverLimitError, OSError):
            for entry in ArchiveReader().entries(self.storage.file_at(base)):
                if entry.is_video:
                    with contextlib.suppress(BadFileError, OverLimitError, OSError), entry.open() as content:
                        digests[entry.name] = stream_digest(content)
        return digests

    def _remote_files(self) -> Iterator[str]:
        for address in self.runs.addresses():
            # An archive's stamp leads to its listing, so a brief look needs that too.
            if address.is_remote and (address.member is not None or not self.is_brief):
                yield address.base

    def _search_again(self) -> Corpus:
        runs = self.runs
        kind = runs.manifests[-1].settings.kind if runs.manifests else "video"
        timeout_seconds = max((one.settings.timeout_seconds for one in self.manifests), default=30.0)
        found = Collector(kind, Storage(timeout_seconds), Listings(*(run.path for run in runs.runs)))
        for manifest in self.manifests:
            search = Search(CorpusSpec((), manifest.root, manifest.working_dir, kind), found)
            for source in _searchable_sources(manifest):
                if self.is_brief and is_url(source):
                    self.unreached_source = f"{source} was not searched again"
                    continue
                try:
                    search.add(source)
                except CannotCheckError as error:
                    self.unreached_source = str(error)
                except (UsageError, OSError):
                    pass  # it has gone, which each of its records will show
        corpus, lists = found.corpus(runs.root), stored_lists(runs, kind)
        for video_list in lists:
            if video_list.has_secrets:
                for _ in video_list.rows(on_url=corpus.storage.note):
                    pass
        folders = dict.fromkeys(folder for manifest in runs.manifests for folder in manifest.folders)
        others = [one for one in corpus.lists if all(one.original != known.original for known in lists)]
        return dataclasses.replace(corpus, folders=tuple(folders), lists=(*lists, *others))


def _searchable_sources(manifest: Manifest) -> Iterator[str]:
    """Yield the sources that are no lists, of which the run has copies."""
    listed = {STDIN, *(stored.source for stored in manifest.lists)}
    for source in map(without_file_scheme, manifest.sources):
        if source not in listed and not source.startswith(PIPE_PREFIXES):
            yield source


def _absolute_sources(manifest: Manifest) -> list[str]:
    piped = [stored for stored in manifest.lists if stored.is_piped]
    sources = [stored.copy for stored in piped]
    for source in manifest.sources:
        if source != STDIN and all(source != stored.source for stored in piped):
            path = located(manifest.working_dir, source)
            sources.append(path.rstrip("/") if is_url(path) else path)
    return sources
