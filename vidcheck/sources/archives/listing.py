"""The members of each archive. What a pass has found is kept, so that the archive need not be read again."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import xxhash

from vidcheck.errors import BadFileError, OverLimitError
from vidcheck.results.records import Finding
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives import sidecars, webdataset
from vidcheck.sources.archives.entries import Entry
from vidcheck.sources.archives.reader import ArchiveReader
from vidcheck.sources.items import FlawedShard, Item, Member, Unreadable, as_finding
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import write_atomically
from vidcheck.system.index import Index
from vidcheck.system.wording import count_of

_MAX_DECODED_LABEL_BYTES = 16 << 20


class Listing(msgspec.Struct):
    """What one pass over an archive found in it."""

    names: list[str]  # of its videos, in order
    damage: tuple[str, str] | None = None  # the code and message of what ended it early
    is_out_of_reach: bool = False  # that was no damage, but a Git LFS pointer
    sidecars: list[str] | None = None  # its other members. A stored listing may lack them, and what follows
    last_member: str | None = None
    names_other_files: bool = False  # some of its videos are only paths
    # A shard's regular files in their order; empty for Parquet. An earlier release stored None.
    packed: list[webdataset.Packed] | None = None

    @property
    def is_current(self) -> bool:
        """Whether it has all that a pass finds today. An older one may also lack a column of videos."""
        return self.packed is not None

    def faults(self) -> list[webdataset.SampleFault]:
        """Return what is wrong with the samples of a shard."""
        return webdataset.faults_of(self.packed or (), is_cut=self.damage is not None)


class Listings:
    """The listings of a corpus's archives. They are sought in all the run folders, and kept in the first."""

    def __init__(self, *run_dirs: Path) -> None:
        self._run_dirs = run_dirs
        self._known: Index[str, Listing] = Index()
        self.unreached: set[str] = set()  # the archives that the storage did not give whole
        self._hidden_members: dict[str, int] = {}  # by key
        self._without_videos: dict[str, None] = {}  # their keys

    def remarks(self) -> list[str]:
        """Return what `items` has passed over so far."""
        remarks = []
        if hidden := sum(self._hidden_members.values()):
            remarks.append(f"Passed over {count_of(hidden, 'hidden member')} of shards.")
        if self._without_videos:
            archives, first = count_of(len(self._without_videos), "archive"), next(iter(self._without_videos))
            remarks.append(f"Found no video in {archives}, such as {first}.")
        return remarks

    def has(self, stored: StoredFile) -> bool:
        """Return whether an earlier pass over this very file found videos."""
        listing = self.known(stored)
        return bool(listing and listing.names)

    def known(self, stored: StoredFile) -> Listing | None:
        """Return what an earlier pass over this very file found, if there was one. Raises OSError."""
        if listing := self._known.newest(stored.address):
            return listing
        for path in self._paths(stored):
            with contextlib.suppress(OSError, ValueError):
                return from_json(path.read_bytes(), Listing)
        return None

    def read(self, stored: StoredFile) -> Listing:
        """Read the archive to its end, and return its listing. Raises OverLimitError or OSError."""
        listing = Listing([], sidecars=[], packed=[])
        for _ in self._pass_over(stored, listing, ArchiveReader()):
            pass
        return listing

    def items(self, stored: StoredFile, key: str, reader: ArchiveReader) -> Iterator[Item]:
        """Yield the archive's videos, and then an item for the archive itself if it is faulty."""
        at = Address(stored.address)
        listing = Listing([], sidecars=[], packed=[])
        try:
            with as_finding():
                known = self.known(stored)
                if known and not known.is_current:
                    known = None
                listing = known or listing
                for name in known.names if known else self._pass_over(stored, listing, reader):
                    yield Member(key=f"{key}#{name}", archive=stored, name=name)
        except BadFileError as error:
            yield Unreadable(key=key, at=at, error=error)
        except (OSError, OverLimitError) as error:
            self.unreached.add(at.base)
            where = f"after {listing.names[-1]}, " if listing.names else ""
            yield Unreadable(key=key, at=at, error=type(error)(f"{where}{error}"))
        else:
            yield from self._own_item(key, at, listing)

    def _own_item(self, key: str, at: Address, listing: Listing) -> Iterator[Item]:
        """Yield an item for an archive that was read to its end, if it is damaged or has faulty samples."""
        self._hidden_members[key] = sum(
            webdataset.is_passed_over(one.stored_name) for one in listing.packed or ()
        )
        findings = webdataset.findings_of(listing.faults())
        if findings and listing.damage:
            code, message = listing.damage
            findings = (Finding(code=code, severity="error", message=message), *findings)
        if findings:
            error = BadFileError(findings[0].code, findings[0].message)
            yield FlawedShard(key=key, at=at, error=error, findings=findings)
        elif listing.damage:
            yield Unreadable(key=key, at=at, error=BadFileError(*listing.damage, listing.is_out_of_reach))
        elif not listing.names:
            self._without_videos[key] = None

    def _pass_over(self, stored: StoredFile, listing: Listing, reader: ArchiveReader) -> Iterator[str]:
        """Fill the listing, and yield the name of each video while the reader is at it."""
        assert listing.sidecars is not None and listing.packed is not None
        try:
            with contextlib.closing(reader.entries(stored)) as entries:
                for entry in entries:
                    listing.last_member = entry.name
                    if entry.stored_name is not None:
                        listing.packed.append(
                            webdataset.Packed(entry.name, entry.stored_name, _decodes(entry))
                        )
                    if entry.is_video:
                        listing.names.append(entry.name)
                        listing.names_other_files |= entry.size_bytes is None
                        yield entry.name
                    else:
                        listing.sidecars.append(entry.name)
        except BadFileError as error:
            listing.damage, listing.is_out_of_reach = (error.code, str(error)), error.is_out_of_reach
        self._known.add(stored.address, listing)
        for path in self._paths(stored)[:1]:
            if (path.parent.parent / "run.json").exists():
                with contextlib.suppress(OSError):  # it only saves time, and a run folder may be read-only
                    write_atomically(path, to_json(listing))

    def _paths(self, stored: StoredFile) -> list[Path]:
        stamp = stored.stamp()
        if stamp.etag is None and stamp.mtime_ns is None:
            return []
        version = os.fsencode(
            f"{stored.address} {stamp.etag} {stamp.bytes} {stamp.mtime_ns} {stamp.changed_at_ns}"
        )
        name = f"{xxhash.xxh3_128_hexdigest(version)}.json"
        return [run_dir / "archives" / name for run_dir in self._run_dirs]


def _decodes(entry: Entry) -> bool:
    """Return False for a sidecar on which the decoder for its ending raises."""
    if not sidecars.is_decoded(entry.name) or (entry.size_bytes or 0) > _MAX_DECODED_LABEL_BYTES:
        return True
    try:
        return sidecars.decodes(entry.name, entry.open().read(), _MAX_DECODED_LABEL_BYTES)
    except BadFileError:  # the shard ends inside it, which the pass reports next
        return True
