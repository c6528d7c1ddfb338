"""What a job reads from its run folder and writes to it. Without a folder, it keeps nothing."""

import contextlib
import os
import time

import xxhash

from vidcheck.results.manifests import (
    Manifest,
    PipelineFacts,
    Together,
    read_manifests,
    store_list,
    writers_of,
)
from vidcheck.results.records import Record
from vidcheck.results.run_folder import RecordReader, Run, RunWriter, Written, create_run, is_run
from vidcheck.results.settings import Environment, Settings
from vidcheck.run.request import Scope
from vidcheck.run.resume import fingerprint_of
from vidcheck.sources.addresses import Address
from vidcheck.sources.corpus import Corpus
from vidcheck.sources.discovery import STDIN
from vidcheck.sources.items import Item
from vidcheck.sources.partitions import PartitionSelector
from vidcheck.sources.storage.urls import holds_secret, public
from vidcheck.system.encoding import to_json
from vidcheck.system.index import Index, Spool


class RunStore:
    """Reads and appends a job's records."""

    def __init__(self, scope: Scope, corpus: Corpus) -> None:
        self._scope, self._corpus, self._run_dir = scope, corpus, scope.out
        self._sources_digest = xxhash.xxh3_64_hexdigest(to_json(sorted(corpus.sources)))
        self._open_files = contextlib.ExitStack()
        self._run: Run | None = None  # as it was before this job
        self._earlier: RecordReader | None = None
        self._writers: list[RunWriter] = []  # one for each group of items; the last is in use
        # True for the key of each earlier record whose item was met, and False for the key that an earlier
        # release gave such an item.
        self._met: Index[str, bool] = Index()
        self._met_count = 0

    def begin(
        self, settings: Settings, environment: Environment, items: int, sample_cutoff: int | None
    ) -> Manifest:
        """Store and return the manifest of the records that follow. The first call makes the run folder."""
        scope, corpus, run_dir = self._scope, self._corpus, self._run_dir
        if run_dir is not None and self._earlier is None:
            if not is_run(run_dir):
                create_run(run_dir, corpus.root)
            self._run = Run(run_dir, scope.shard)
            self._earlier = self._open_files.enter_context(RecordReader(self._run))
            for video_list in corpus.lists:
                if video_list.path is not None and not video_list.has_secrets:
                    store_list(run_dir, video_list.stored, video_list.path)
        videos = scope.taken.videos if scope.taken else None
        is_piped = any(
            one.stored.source in scope.full_command and one.stored.is_piped for one in corpus.lists
        )
        can_repeat = (
            not is_piped
            and STDIN not in scope.full_command
            and not any(map(holds_secret, scope.full_command))
        )
        manifest = Manifest(
            started_at_ns=time.time_ns(),
            working_dir=os.getcwd(),
            sources=tuple(map(public, scope.sources)),
            root=scope.root and public(scope.root, is_folder=True),
            sources_digest=self._sources_digest,
            items=items,
            folders=corpus.folders,
            remarks=corpus.remarks,
            unread_rows=corpus.unread_rows,
            settings=settings,
            environment=environment,
            fingerprint=fingerprint_of(settings, environment),
            lockstep=tuple(videos.lockstep) if videos else (),
            pipeline=scope.taken.facts if scope.taken else PipelineFacts(),
            full_command=tuple(scope.full_command) if can_repeat else (),
            has_unseen_reads=scope.has_unseen_reads,
            shard=scope.shard,
            suspects=scope.suspects,
            sample_cutoff=sample_cutoff,
            lists=tuple(video_list.stored for video_list in corpus.lists),
        )
        if run_dir is not None:
            self._writers.append(RunWriter(run_dir, manifest))
            self._open_files.callback(self._writers[-1].close)
        return manifest

    def manifests(self) -> list[Manifest]:
        return read_manifests(self._run_dir) if self._run_dir else []

    def meet(self, item: Item) -> Record | None:
        """Note that the sources still hold an item, and return its earlier record if it has one."""
        if self._earlier is None:
            return None
        if record := self._earlier.get(item.key):
            self._met.add(item.key, True)
            self._met_count += 1
        for former in self._corpus.former_keys(item.address):
            self._met.add(former, False)
        return record

    def keep(self, record: Record) -> Record:
        """Append the record to the run folder, and return it."""
        if self._writers:
            self._writers[-1].append(record)
        return record

    def forget_departed(self, partition: PartitionSelector) -> int:
        """Forget the records of the items that have left these sources, and return their number.

        Other sources may share the run folder, and their records stay.
        """
        run, corpus = self._run, self._corpus
        if run is None or self._met_count == len(run):
            return 0
        writers_of_these_sources = writers_of(run.path, self._sources_digest)
        searched = tuple(f"{folder}/" for folder in corpus.folders)

        def has_left(written: Written) -> bool:
            address = Address.of_key(corpus.root, written.path)
            if not partition.has(address) or address.base in corpus.listings.unreached:
                return False
            if meetings := self._met.values_of(written.path):
                return not any(meetings)
            if written.writer in writers_of_these_sources:
                return True
            if address.member is not None and address.base in corpus.archives:
                return True
            return address.base.startswith(searched) and not address.is_local_file

        departed = Spool((one.path, one.checked_at_ns) for one in filter(has_left, run.written()))
        if departed:
            self._writers[-1].forget(departed)
        return len(departed)

    def finish(self, items: int, together: Together | None) -> None:
        """Mark every manifest of this job as finished. Until then the run counts as partial."""
        for writer in self._writers:
            writer.finish(items, together)

    def close(self) -> None:
        self._open_files.close()
