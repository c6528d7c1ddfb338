"""The decisions on the members of one archive, where a sample stays or leaves whole."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from vidcheck.curation.decisions import CHANGED, Decision, Drop, Reason
from vidcheck.curation.inventory import Inventory
from vidcheck.results.records import Record
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives import webdataset
from vidcheck.sources.archives.formats import ArchiveFormat, archive_format
from vidcheck.sources.archives.listing import Listing

ByRecord = Callable[[Address, Record | None], Decision]


@dataclass
class ArchiveDecisions:
    videos: dict[str, Decision]  # by member
    listing: Listing | None = None  # None if the archive could not be read, or was not worth a download
    sidecars_left_out: set[str] = field(default_factory=set)
    unlisted_rest: Decision | None = None  # on what cannot be named, such as all that lies behind damage
    unconfirmed: list[str] = field(default_factory=list)  # the storage did not say if they have changed


def decide_archive(inventory: Inventory, base: str, by_record: ByRecord) -> ArchiveDecisions:
    """Decide on every member of an archive. `by_record` decides on a video that is what was checked."""
    records = {
        name: inventory.runs.get(f"{base}#{name}") for name in inventory.recorded_members.get(base, ())
    }
    own_record = inventory.runs.get(base)
    archive = ArchiveDecisions({name: by_record(Address(base, name), one) for name, one in records.items()})
    listing = archive.listing = _listing_of(inventory, base, records, archive)
    _drop_changed_members(inventory, base, records, archive)
    for name in listing.names if listing else ():
        if name not in archive.videos:
            archive.videos[name] = by_record(Address(base, name), None)
    if listing is not None and listing.damage is not None:
        archive.unlisted_rest = Drop(Reason.ERRORS, ": ".join(listing.damage))
    elif listing is None and (own_record or not records):
        archive.unlisted_rest = by_record(Address(base), own_record)
    faulty: dict[str, Drop] = {}
    if listing is None:
        _drop_all_if_samples_were_faulty(archive, own_record)
    elif own_record or not inventory.lists:  # rows that name members are not read by webdataset
        faulty = _faulty_members(listing, own_record)
    _drop_spoiled_samples(archive_format(inventory.stored_file_at(base)), archive, faulty)
    return archive


def _drop_for(code: str, message: str) -> Drop:
    return Drop(
        Reason.SPLIT_SAMPLE if code == webdataset.SPLIT_SAMPLE else Reason.ERRORS, f"{code}: {message}"
    )


def _faulty_members(listing: Listing, own_record: Record | None) -> dict[str, Drop]:
    """Return the members that a reader of shards gets wrong, but for faults that the user has accepted."""
    ignored = {finding.code for finding in own_record.findings if finding.ignored} if own_record else ()
    return {
        name: _drop_for(fault.code, fault.message)
        for fault in reversed(listing.faults())  # so that a member's worst fault is given
        if fault.code not in ignored
        for name in fault.members
    }


def _drop_all_if_samples_were_faulty(archive: ArchiveDecisions, own_record: Record | None) -> None:
    """Drop every video of a shard that had faulty samples, where no listing says which those are."""
    for finding in own_record.findings if own_record else ():
        if finding.code in (webdataset.REPEATED_MEMBER, webdataset.SPLIT_SAMPLE) and not finding.ignored:
            archive.unlisted_rest = drop = _drop_for(finding.code, finding.message)
            archive.videos |= {
                name: drop for name, one in archive.videos.items() if not isinstance(one, Drop)
            }
            return


def _listing_of(
    inventory: Inventory, base: str, records: Mapping[str, Record | None], archive: ArchiveDecisions
) -> Listing | None:
    """Return the archive's members. A remote one is read only to learn the samples of videos that stay."""
    known = inventory.known_listing(base)
    if known is not None and known.is_current:
        return known
    if Address(base).is_remote:
        staying = [name for name, decision in archive.videos.items() if not isinstance(decision, Drop)]
        if not staying or inventory.is_unchanged(Address(base, staying[0]), records[staying[0]]) is False:
            return known
    return inventory.read_listing(base) or known


def _drop_changed_members(
    inventory: Inventory, base: str, records: Mapping[str, Record | None], archive: ArchiveDecisions
) -> None:
    """Drop the videos that are not the checked ones. Where a local file's stamp cannot say, it is read."""
    is_local = Address(base).is_local_file
    names_other_files = archive.listing is not None and archive.listing.names_other_files
    digests = functools.cache(lambda: inventory.member_digests(base))
    for name, record in records.items():
        if record is None or isinstance(archive.videos[name], Drop):
            continue
        is_unchanged = inventory.is_unchanged(Address(base, name), record)
        is_in_doubt = is_unchanged is None or (is_unchanged and names_other_files)
        if is_in_doubt and is_local and record.file.digest:
            is_unchanged = digests().get(name) == record.file.digest
        if is_unchanged is None:
            archive.unconfirmed.append(name)
        elif not is_unchanged:
            archive.videos[name] = CHANGED


def _drop_spoiled_samples(form: ArchiveFormat, archive: ArchiveDecisions, faulty: Mapping[str, Drop]) -> None:
    """Drop each sample that has a faulty member or loses a video, or in which the archive breaks off."""
    listing = archive.listing or Listing(list(archive.videos))
    sample_of = form.samples(listing.names, listing.sidecars or [])
    spoiled = {
        sample_of[name]: Drop(Reason.PARTNER, f"{name} is left out")
        for name in listing.names
        if isinstance(archive.videos[name], Drop)
    }
    spoiled |= {sample_of[name]: drop for name, drop in faulty.items()}
    if isinstance(archive.unlisted_rest, Drop) and form.damage_can_split_a_sample and sample_of:
        spoiled.setdefault(sample_of[listing.last_member or listing.names[-1]], Drop(Reason.CUT_SAMPLE))
    for name, sample in sample_of.items():
        if sample not in spoiled:
            continue
        if name not in archive.videos:
            archive.sidecars_left_out.add(name)
        elif not isinstance(archive.videos[name], Drop):
            archive.videos[name] = spoiled[sample]
