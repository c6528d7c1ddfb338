"""The samples of one archive, as units, and which of its videos are still those that were checked."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from vidcheck.curation.checked import CheckedCorpus
from vidcheck.results.decisions import Drop, Reason
from vidcheck.results.records import Record
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives import webdataset
from vidcheck.sources.archives.formats import archive_format
from vidcheck.sources.archives.listing import Listing
from vidcheck.sources.units import Unit, UnitKind, VideoRef


@dataclass(frozen=True)
class CheckedArchive:
    """An archive with the records of its members."""

    checked: CheckedCorpus
    base: str
    records: Mapping[Address, Record | None]  # of the members that have one
    own_record: Record | None
    listing: Listing | None  # None if it could not be read, or was not worth a download

    @classmethod
    def of(
        cls,
        checked: CheckedCorpus,
        base: str,
        records: Mapping[Address, Record | None],
        staying: Address | None,
    ) -> "CheckedArchive":
        """Find an archive's members. A remote one is read only if a video such as `staying` is of use."""
        listing = checked.known_listing(base)
        if listing is None or not listing.is_current:
            is_of_use = staying is not None and checked.is_unchanged(staying, records[staying]) is not False
            if is_of_use or not Address(base).is_remote:
                listing = checked.read_listing(base) or listing
        return cls(checked, base, records, checked.runs.get(Address(base)), listing)

    def is_unchanged(self, member: Address) -> bool | None:
        """Return whether a video is the checked one. Where a local file's stamp cannot say, it is read."""
        record = self.records.get(member)
        if record is None:
            return True
        is_unchanged = self.checked.is_unchanged(member, record)
        names_other_files = self.listing is not None and self.listing.names_other_files
        is_in_doubt = is_unchanged is None or (is_unchanged and names_other_files)
        if is_in_doubt and member.is_local_file and record.file.digest:
            return self._digests.get(member.member or "") == record.file.digest
        return is_unchanged

    def units(self) -> Iterator[tuple[Unit, list[str]]]:
        """Yield each sample with the names of its sidecars. A recorded video that has gone stands alone."""
        listing = self.listing or Listing([address.member or "" for address in self.records])
        form = archive_format(self.checked.storage.file_at(self.base))
        sample_of = form.samples(listing.names, listing.sidecars or [])
        faults: dict[str, list[Drop]] = defaultdict(list)
        for name, drop in self._faulty_members():
            faults[sample_of[name]].append(drop)
        if self.breaks_off and form.damage_can_split_a_sample and sample_of:
            faults[sample_of[listing.last_member or listing.names[-1]]].append(Drop(Reason.CUT_SAMPLE))
        members: dict[str, list[str]] = defaultdict(list)
        for name, sample in sample_of.items():
            members[sample].append(name)
        video_names = set(listing.names)
        for sample, names in members.items():
            videos = tuple(VideoRef(Address(self.base, name)) for name in names if name in video_names)
            unit = Unit(UnitKind.SAMPLE, videos, self.base, sample, tuple(faults[sample]))
            yield unit, [name for name in names if name not in video_names]
        for address in self.records:
            if address.member not in video_names:
                yield Unit(UnitKind.SAMPLE, (VideoRef(address),), self.base, address.member or ""), []

    @property
    def breaks_off(self) -> bool:
        """Whether it is known to hold more than can be named, as behind damage."""
        if self.listing is None:
            return self.own_record is not None and self.own_record.status != "ok"
        return self.listing.damage is not None

    def _faulty_members(self) -> Iterator[tuple[str, Drop]]:
        """Yield the members that a reader of shards gets wrong, but for faults that the user has accepted."""
        findings = self.own_record.findings if self.own_record else ()
        ignored = {finding.code for finding in findings if finding.ignored}
        if self.listing is None:  # so nothing says which samples were the faulty ones
            every = [address.member or "" for address in self.records]
            of_samples = (webdataset.REPEATED_MEMBER, webdataset.SPLIT_SAMPLE)
            faults = [
                webdataset.SampleFault(f.code, every, f.message) for f in findings if f.code in of_samples
            ]
        elif self.own_record or self.base in self.checked.corpus.archives:
            faults = self.listing.faults()
        else:
            faults = []  # rows that name members are not read by webdataset
        for code, names, message in faults:
            if code not in ignored:
                reason = Reason.SPLIT_SAMPLE if code == webdataset.SPLIT_SAMPLE else Reason.ERRORS
                yield from ((name, Drop(reason, f"{code}: {message}")) for name in names)

    @functools.cached_property
    def _digests(self) -> dict[str, str]:
        return self.checked.member_digests(self.base)
