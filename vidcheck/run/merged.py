"""One or more run folders as one stream of records, judged by all loaders or by one."""

import contextlib
import heapq
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.loaders.registry import members_of
from vidcheck.loaders.specs import name_in
from vidcheck.results.manifests import read_manifests, together_in
from vidcheck.results.records import NOT_DECODED, Record, not_checked, with_findings
from vidcheck.results.run_folder import RecordReader, Run
from vidcheck.sources.addresses import Address, address_under, common_root, name_under
from vidcheck.sources.storage.urls import is_url


class MergedRuns:
    """Paths are relative to the folder that all the roots are in. Of two records of a path the newer wins."""

    def __init__(
        self, stack: contextlib.ExitStack, run_dirs: Sequence[str], loader: str | None = None
    ) -> None:
        self.runs = [Run(run_dir) for run_dir in dict.fromkeys(run_dirs)]
        self.root = common_root([str(run.root) for run in self.runs]) or "/"
        self.manifests = read_manifests(*(run.path for run in self.runs))
        self.together = together_in(self.manifests)
        self._readers = [stack.enter_context(RecordReader(run)) for run in self.runs]
        self.loader = loader  # by which alone the records are judged
        self._loader_ids = None if loader is None else self._ids_named(loader)

    def __iter__(self) -> Iterator[Record]:
        """Yield the record of each item, in the order of their paths."""
        return (record for record, _ in self._items_with_run_dirs())

    def mixes(self) -> list[Record]:
        """Return the failures that `--together` found. Each is about several videos, and is no item."""
        judged = map(self._judged, self.together.records if self.together else ())
        return [record for record in judged if record.findings]

    def items_and_mixes(self) -> Iterator[Record]:
        """Yield all that a report shows: the items, and then the mixes."""
        return itertools.chain(self, self.mixes())

    def with_run_dirs(self) -> Iterator[tuple[Record, Path]]:
        """Yield what `items_and_mixes` does, each with the run folder that holds its evidence."""
        yield from self._items_with_run_dirs()
        for mix in self.mixes():
            yield mix, self.runs[0].path

    def _items_with_run_dirs(self) -> Iterator[tuple[Record, Path]]:
        merged = heapq.merge(*map(self._renamed, self.runs), key=lambda pair: pair[0].path)
        for _, pairs in itertools.groupby(merged, key=lambda pair: pair[0].path):
            record, run_dir = max(pairs, key=lambda pair: pair[0].checked_at_ns or 0)
            yield self._judged(record), run_dir

    def paths(self) -> Iterator[str]:
        """Yield the absolute path of each file that was there to be read."""
        return (address_under(self.root, record.path) for record in self if record.file.digest)

    def addresses(self) -> Iterator[Address]:
        """Yield the address of each record, in order, without reading any."""
        each_run = [
            [Address.of_key(run.root, key) for key in sorted(reader.paths())]
            for run, reader in zip(self.runs, self._readers, strict=True)
        ]
        return iter(dict.fromkeys(itertools.chain(*each_run)))

    def has(self, path: str) -> bool:
        return any(name_under(str(run.root), path) in run for run in self.runs)

    def get(self, path: str) -> Record | None:
        """Return the newest record of this absolute path, under the name that its own run gave it."""
        found = (
            reader.get(name_under(str(run.root), path))
            for run, reader in zip(self.runs, self._readers, strict=True)
        )
        newest = max(filter(None, found), key=lambda record: record.checked_at_ns or 0, default=None)
        return newest and self._judged(newest)

    def _renamed(self, run: Run) -> Iterator[tuple[Record, Path]]:
        """Yield a run's records with paths that start at the common root, each with its run folder."""
        prefix = "" if str(run.root) == self.root else name_under(self.root, f"{run.root}/")
        for record in run:
            yield (
                replace(record, path=prefix + record.path) if prefix and not is_url(record.path) else record,
                run.path,
            )

    def _ids_named(self, loader: str) -> set[str]:
        environments = [manifest.environment for manifest in self.manifests]
        known = {info.id for environment in environments for info in environment.loaders}
        known |= {forecast.loader_id for environment in environments for forecast in environment.forecasts}
        name = name_in(loader)
        wanted = {member + loader[len(name) :] for member in (name, *members_of(name))} & known
        if not wanted:
            raise UsageError(f"the run has no loader {loader}; it has {', '.join(sorted(known)) or 'none'}")
        return wanted

    def _judged(self, record: Record) -> Record:
        """Return the record as it would be with only the chosen loader, if one was chosen."""
        if self._loader_ids is None:
            return record
        results = tuple(result for result in record.loaders if result.id in self._loader_ids)
        findings = [f for f in record.findings if f.loader is None or f.loader in self._loader_ids]
        if record.loaders and not results and all(finding.code != NOT_DECODED for finding in findings):
            findings.append(not_checked("this loader did not read it"))
        needs_fix = any(finding.loader and finding.severity != "note" for finding in findings)
        return replace(
            with_findings(record, findings), loaders=results, fix=record.fix if needs_fix else None
        )
