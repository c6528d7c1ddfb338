"""What a job reads from its run folder and writes to it. Without a folder, it keeps nothing."""

import contextlib
import os
import time
from pathlib import Path

import xxhash

from vidcheck.errors import UsageError
from vidcheck.results.manifests import Manifest, Together, read_manifests, store_list, writers_of
from vidcheck.results.records import Record
from vidcheck.results.run_folder import RecordReader, Run, RunWriter, create_run, is_run, read_root
from vidcheck.results.settings import Environment, Settings
from vidcheck.run.request import Scope
from vidcheck.run.resume import fingerprint_of
from vidcheck.sources.addresses import address_under, is_inside, split_member
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.selection import PartitionSelector
from vidcheck.sources.storage.urls import public
from vidcheck.system.encoding import to_json


class RunStore:
    """Creating one gives the corpus the root of the run that the folder already holds, if there is one."""

    def __init__(self, scope: Scope, corpus: Corpus) -> None:
        self._scope, self._corpus, self._run_dir = scope, corpus, scope.out
        self._sources_digest = xxhash.xxh3_64_hexdigest(to_json(sorted(corpus.sources)))
        self._open_files = contextlib.ExitStack()
        self._earlier: RecordReader | None = None
        self._writers: list[RunWriter] = []  # one for each group of items; the last is in use
        self._unseen_keys: set[str] = set()  # of the earlier records whose items this job has not met
        self._former_keys: set[str] = set()  # that an earlier release gave the URLs which it has met
        self._is_new = False
        if scope.out is not None:
            _refuse_inside_corpus(scope.out, corpus)
            self._is_new = not is_run(scope.out)
            if not self._is_new:
                corpus.root = _root_to_join(scope.out, corpus)

    def begin(
        self, settings: Settings, environment: Environment, items: int, sample_cutoff: int | None
    ) -> Manifest:
        """Store and return the manifest of the records that follow. The first call makes the run folder."""
        scope, corpus, run_dir = self._scope, self._corpus, self._run_dir
        if run_dir is not None and self._earlier is None:
            if self._is_new:
                create_run(run_dir, corpus.root)
            self._earlier = self._open_files.enter_context(RecordReader(Run(run_dir)))
            self._unseen_keys = self._earlier.paths()
        manifest = Manifest(
            started_at_ns=time.time_ns(),
            working_dir=os.getcwd(),
            sources=tuple(map(public, scope.sources)),
            root=scope.root and public(scope.root, is_folder=True),
            sources_digest=self._sources_digest,
            items=items,
            folders=tuple(corpus.folders),
            remarks=tuple(corpus.remarks),
            unread_rows=corpus.unread_rows,
            settings=settings,
            environment=environment,
            fingerprint=fingerprint_of(settings, environment),
            shard=scope.shard,
            suspects=scope.suspects,
            sample_cutoff=sample_cutoff,
            lists=tuple(store_list(run_dir, *found) for found in corpus.lists) if run_dir else (),
        )
        if run_dir is not None:
            self._writers.append(RunWriter(run_dir, manifest))
            self._open_files.callback(self._writers[-1].close)
        return manifest

    def manifests(self) -> list[Manifest]:
        return read_manifests(self._run_dir) if self._run_dir else []

    def earlier_record(self, key: str) -> Record | None:
        return self._earlier.get(key) if self._earlier else None

    def note_present(self, key: str) -> None:
        """Note that the sources still hold this item, so that its record is not forgotten."""
        self._unseen_keys.discard(key)
        if self._unseen_keys and "?" in key:
            former = self._corpus.former_key(key)
            if former in self._unseen_keys:
                self._former_keys.add(former)

    def keep(self, record: Record) -> Record:
        """Append the record to the run folder, and return it."""
        if self._writers:
            self._writers[-1].append(record)
        return record

    def forget_departed(self, partition: PartitionSelector) -> int:
        """Forget the records of the items that have left these sources, and return their number.

        Other sources may share the run folder, and their records stay.
        """
        earlier, corpus = self._earlier, self._corpus
        if self._run_dir is None or earlier is None or not self._unseen_keys:
            return 0
        writers_of_these_sources = writers_of(self._run_dir, self._sources_digest)
        searched = (*(f"{one}/" for one in corpus.folders), *(f"{one}#" for one in corpus.archives))

        def has_left(key: str) -> bool:
            if not partition.has(key) or split_member(key)[0] in corpus.listings.unreached:
                return False
            if key in self._former_keys or earlier.writer_of(key) in writers_of_these_sources:
                return True
            address = address_under(corpus.root, key)
            return address.startswith(searched) and not os.path.lexists(address)

        departed = [(key, earlier.checked_at_ns(key)) for key in sorted(filter(has_left, self._unseen_keys))]
        if departed:
            self._writers[-1].forget(departed)
        return len(departed)

    def finish(self, items: int, together: Together | None) -> None:
        """Mark every manifest of this job as finished. Until then the run counts as partial."""
        for writer in self._writers:
            writer.finish(items, together)

    def close(self) -> None:
        self._open_files.close()


def _refuse_inside_corpus(run_dir: Path, corpus: Corpus) -> None:
    for folder in corpus.folders:
        if is_inside(run_dir, folder):
            raise UsageError(
                f"the run folder {run_dir} is inside the corpus {folder}, which is never written to"
            )


def _root_to_join(run_dir: Path, corpus: Corpus) -> str:
    """Return the root of the run in this folder. Raises UsageError if the corpus lies outside it."""
    root = read_root(run_dir)
    if not is_inside(corpus.root, root) and not corpus.lists:
        raise UsageError(f"{run_dir} holds a run of {root}, and these sources are in {corpus.root}")
    return root
