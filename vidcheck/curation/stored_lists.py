"""The lists among the sources of some runs, as they were when they were checked."""

import dataclasses
import functools
import os
from collections import defaultdict
from collections.abc import Iterator

from vidcheck.results.manifests import copy_name, read_manifests
from vidcheck.results.settings import Kind
from vidcheck.run.merged import MergedRuns
from vidcheck.sources.addresses import Address, located
from vidcheck.sources.lists.rows import Resolver
from vidcheck.sources.lists.video_list import VideoList
from vidcheck.sources.storage import urls


def stored_lists(runs: MergedRuns, kind: Kind) -> list[VideoList]:
    """Return the newest version of each list. Its rows name the runs' records, wherever this is run."""

    def recorded_files(_folder: str) -> Iterator[str]:
        return (str(Address.of_key(runs.root, record.path)) for record in runs if record.file.digest)

    def was_checked(address: Address) -> bool:
        return runs.has(address) or (address.is_archive and bool(runs.members_of(address.base)))

    shared_formers = functools.cache(lambda: _shared_former_addresses(list(newest.values())))

    def address_of(url: str) -> str:
        address, formers = urls.public(url), urls.former_addresses(url)
        if formers and not runs.has(Address(address)):
            for former in formers:
                if runs.has(Address(former)) and former not in shared_formers():
                    return former
        return address

    found = [(manifest, run.path) for run in runs.runs for manifest in read_manifests(run.path)]
    versions = {
        located(manifest.working_dir, stored.source): (stored, run_dir / stored.copy)
        for manifest, run_dir in sorted(found, key=lambda pair: pair[0].started_at_ns)
        for stored in manifest.lists
    }
    newest: dict[str, VideoList] = {}
    for original, (stored, copy) in versions.items():
        path: str | None = str(copy)
        if not copy.exists():
            path = original if os.path.isfile(original) and copy_name(original) == stored.copy else None
        newest[original] = VideoList(
            stored=stored,
            original=original,
            path=path,
            resolver=Resolver(stored.base_dir, was_checked, recorded_files, address_of=address_of),
            kind=kind,
            has_secrets=not copy.exists(),
        )
    return list(newest.values())


def _shared_former_addresses(lists: list[VideoList]) -> set[str]:
    """Return the keys that an earlier release gave to several videos. Their records speak for none."""
    videos: dict[str, set[str]] = defaultdict(set)

    def note(url: str) -> None:
        address = urls.public(url)
        for key in (address, *urls.former_addresses(url)):
            videos[key].add(address)

    for video_list in lists:
        plain = dataclasses.replace(video_list.resolver, address_of=urls.public)
        for _ in dataclasses.replace(video_list, resolver=plain).rows(on_url=note):
            pass
    return {former for former, addresses in videos.items() if len(addresses) > 1}
