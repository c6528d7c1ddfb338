"""One or more run folders as one stream of records, judged by all loaders or by one."""

import contextlib
import functools
import heapq
import itertools
import os
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from vidcheck.errors import UsageError
from vidcheck.loaders.registry import members_of
from vidcheck.loaders.specs import name_in
from vidcheck.results.assessment import needs_fix
from vidcheck.results.manifests import Manifest, read_manifests, together_in
from vidcheck.results.records import NOT_DECODED, Record, not_checked, with_findings
from vidcheck.results.run_folder import RecordReader, Run
from vidcheck.run.merging import Merged, Part, merge
from vidcheck.sources.addresses import Address, common_root, name_under
from vidcheck.sources.storage.urls import is_url


class MergedRuns:
    """The records of some runs, under paths that start at the folder which all their roots are in."""

    def __init__(
        self, stack: contextlib.ExitStack, run_dirs: Sequence[str], loader: str | None = None
    ) -> None:
        self.runs = [Run(run_dir) for run_dir in dict.fromkeys(run_dirs)]
        self.root = common_root([str(run.root) for run in self.runs]) or "/"
        self.manifests = read_manifests(*(run.path for run in self.runs))
        self.together = together_in(self.manifests)
        self._readers = [stack.enter_context(RecordReader(run)) for run in self.runs]
        self._manifests_by_fingerprint = [
            {manifest.fingerprint: manifest for manifest in read_manifests(run.path)} for run in self.runs
        ]
        self.loader = loader  # by which alone the records are judged
        self._loader_ids = None if loader is None else self._ids_named(loader)

    def __iter__(self) -> Iterator[Record]:
        """Yield the record of each item, in the order of their paths."""
        if len(self.runs) == 1:
            return map(self._judged, self.runs[0])
        return (record for record, _ in self._items_with_run_dirs())

    def mixes(self) -> list[Record]:
        """Return the failures that `--together` found. Each is about several videos, and is no item."""
        judged = map(self._judged, self.together.records if self.together else ())
        return [record for record in judged if record.findings]

    def items_and_mixes(self) -> Iterator[Record]:
        """Yield all that a report shows: the items, and then the mixes."""
        return itertools.chain(self, self.mixes())

    def with_run_dirs(self) -> Iterator[Merged]:
        """Yield what `items_and_mixes` does, each with the run folders that hold its evidence."""
        yield from self._items_with_run_dirs()
        for mix in self.mixes():
            yield Merged(mix, {result.id: self.runs[0].path for result in mix.loaders})

    def with_manifests(self) -> Iterator[tuple[Record, list[Manifest]]]:
        """Yield each item's record, with the manifest of each run's part in it."""
        for parts in self._parts_of_each():
            yield self._judged(self._merged(parts).record), [part.manifest for part in parts if part.manifest]

    def _items_with_run_dirs(self) -> Iterator[Merged]:
        for record, run_dirs in map(self._merged, self._parts_of_each()):
            yield Merged(self._judged(record), run_dirs)

    def _parts_of_each(self) -> Iterator[list[Part]]:
        every = heapq.merge(*map(self._renamed, range(len(self.runs))), key=lambda part: part.record.path)
        return (list(parts) for _, parts in itertools.groupby(every, key=lambda part: part.record.path))

    def names_of(self, path: str) -> list[str]:
        """Return a record's path, and what each of the runs would call that video."""
        address = Address.of_key(self.root, path)
        return list(dict.fromkeys([path, *(address.key_under(str(run.root)) for run in self.runs)]))

    def addresses(self) -> Iterator[Address]:
        """Yield the address of each record without reading any. It comes once for each run that has it."""
        for run in self.runs:
            root = str(run.root)
            yield from (Address.of_key(root, written.path) for written in run.written())

    def members_of(self, archive: str) -> list[Address]:
        """Return the members of an archive that have records."""
        members: dict[Address, None] = {}
        for run in self.runs:
            prefix = Address(archive, "").key_under(str(run.root))
            members |= {Address(archive, one.path.removeprefix(prefix)): None for one in run.written(prefix)}
        return list(members)

    def has(self, address: Address) -> bool:
        return any(address.key_under(str(run.root)) in run for run in self.runs)

    def get(self, address: Address) -> Record | None:
        """Return the record of a video, under the path that it has from the common root."""
        if len(self.runs) == 1:
            record = self._readers[0].get(address.key_under(self.root))
            return record and self._judged(record)
        parts = []
        for number, (run, reader) in enumerate(zip(self.runs, self._readers, strict=True)):
            record = reader.get(address.key_under(str(run.root)))
            if record is None and not address.is_remote:
                record = reader.get(_key_through_links(address, str(run.root)))
            if record is not None:
                parts.append(self._part(number, record))
        if not parts:
            return None
        path = address.key_under(self.root)
        renamed = [part._replace(record=replace(part.record, path=path)) for part in parts]
        return self._judged(self._merged(renamed).record)

    def _merged(self, parts: list[Part]) -> Merged:
        """Join a video's records. It is unchecked if a run of its sources has not seen these bytes of it."""
        record, run_dirs = merge(parts)
        if len(self.runs) == 1 or not record.loaders:
            return Merged(record, run_dirs)
        base, digest = Address.of_key(self.root, record.path).base, record.file.digest
        sources = {part.manifest.sources_digest for part in parts if part.manifest}
        digests = {part.run_dir: part.record.file.digest for part in parts}
        lacking: set[str] = set()
        for run, manifest in self._newest_that_decode:
            folders = tuple(f"{folder}/" for folder in manifest.folders)
            is_covered = run.path in digests or manifest.sources_digest in sources or base.startswith(folders)
            if is_covered and digests.get(run.path, "") not in (digest, None):
                lacking.update(info.id for info in manifest.environment.loaders if not info.unavailable)
        findings = [
            not_checked("the video is new or has changed since this loader's run", loader=loader)
            for loader in sorted(lacking - {result.id for result in record.loaders})
        ]
        return Merged(with_findings(record, [*record.findings, *findings]) if findings else record, run_dirs)

    @functools.cached_property
    def _newest_that_decode(self) -> list[tuple[Run, Manifest]]:
        """Each run's newest manifest, if that was to decode all of its sources."""
        newest = ((run, manifest) for run in self.runs for manifest in read_manifests(run.path)[-1:])
        return [(run, one) for run, one in newest if not one.settings.quick and not one.settings.is_watched]

    def _part(self, number: int, record: Record) -> Part:
        manifest = self._manifests_by_fingerprint[number].get(record.fingerprint or "")
        return Part(record, self.runs[number].path, manifest)

    def _renamed(self, number: int) -> Iterator[Part]:
        """Yield the records of one of the runs, with paths that start at the common root."""
        run = self.runs[number]
        prefix = "" if str(run.root) == self.root else name_under(self.root, f"{run.root}/")
        for record in run:
            if prefix and not is_url(record.path):
                record = replace(record, path=prefix + record.path)
            yield self._part(number, record)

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
        return replace(
            with_findings(record, findings), loaders=results, fix=record.fix if needs_fix(findings) else None
        )


def _key_through_links(address: Address, root: str) -> str:
    """Return a video's key in a run that reached its folder under another name."""
    folder, name = os.path.split(address.base)
    return address._replace(base=os.path.join(os.path.realpath(folder), name)).key_under(
        os.path.realpath(root)
    )
