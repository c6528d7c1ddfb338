"""Put the files of a corpus into the destination: videos, archives and all others."""

import errno
import functools
import tempfile
from collections.abc import Callable
from typing import BinaryIO

import xxhash

from vidcheck.commands.fix.whole.destination import Destination, OccupiedError, copy_stream
from vidcheck.curation.curator import ArchiveContents, Curator
from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, SourceChangedError
from vidcheck.results.decisions import CHANGED, Decision, Drop, Reason, Replace
from vidcheck.sources.addresses import Address, AddressIndex
from vidcheck.sources.archives.formats import archive_format
from vidcheck.sources.archives.rewriting import Edits
from vidcheck.sources.storage.stored_files import StoredFile, local_stamp
from vidcheck.system.encoding import to_json
from vidcheck.system.files import file_digest


class Delivery:
    """Puts files into the destination. Each method returns why its file is not there, or None if it is."""

    def __init__(self, curator: Curator, destination: Destination, makes_copies: bool) -> None:
        self._checked, self._storage, self._destination = (
            curator.checked,
            curator.checked.storage,
            destination,
        )
        self._layout, self._makes_copies = destination.layout, makes_copies
        self.new_addresses: AddressIndex[Address] = AddressIndex()  # of all that was delivered
        self._curator = curator
        self.rewritten: set[str] = set()  # the archives
        self.has_links = False

    def has(self, address: Address) -> bool:
        return address in self.new_addresses

    def video(self, address: Address, decision: Decision) -> Drop | None:
        """Deliver a video that is a file of its own, or the mended file that takes its place."""
        if isinstance(decision, Drop):
            return decision
        if isinstance(decision, Replace):
            name = self._layout.name_of(address.base)
            return self._try_delivery(
                address, lambda: self._destination.hard_link(name, decision.path, address.base)
            )
        if self._stays_remote(address):
            self.new_addresses.add(address, address)
            return None
        record = self._checked.runs.get(address)
        return self._link_or_copy(address, record.file.digest if record else None)

    def copy(self, address: Address, name: str, digest: str | None = None) -> Drop | None:
        """Deliver a file's bytes under this name. They are held to `digest`, if that is known."""
        stored = self._storage.file_at(address.base)
        made_from = None if digest else self._storage.version_of(address.base)
        write = functools.partial(self._destination.write, origin=address.base, made_from=made_from)
        return self._try_delivery(
            address, lambda: write(name, functools.partial(_copy, stored), digest=digest)
        )

    def _link_or_copy(self, address: Address, digest: str | None) -> Drop | None:
        """Deliver a video or an archive as it is. Labels are never linked, as tools edit them in place."""
        name = self._layout.name_of(address.base)
        if address.is_remote or self._makes_copies:
            return self.copy(address, name, digest)
        self.has_links = True
        return self._try_delivery(address, lambda: self._destination.link(name, address.base))

    def archive(self, base: str, archive: ArchiveContents) -> Drop | None:
        """Deliver an archive of which some videos stay. It is written again unless all stay as they are."""
        if archive.listing is None:
            return Drop(Reason.NOT_FETCHED, "its archive cannot be read now")
        edits, stored = self._edits_for(archive), self._storage.file_at(base)
        is_intact = not (edits.left_out or edits.replacements or edits.is_damaged)
        if is_intact and not archive.listing.names_other_files and not Address(base).is_remote:
            failure = self._link_or_copy(Address(base), None)
        else:
            self.rewritten.add(base)
            failure = self._try_delivery(Address(base), lambda: self._rewrite(stored, edits))
        if failure is None:
            for old, new in archive_format(stored).new_names(edits.digests, edits.left_out).items():
                self.new_addresses.add(Address(base, old), Address(self._path_of(base), new))
        return failure

    def _edits_for(self, archive: ArchiveContents) -> Edits:
        digests, replacements, left_out = {}, {}, self._curator.sidecars_left_out(archive)
        for address in archive.videos:
            decision = self._curator.video(address)
            member, record = address.member or "", self._checked.runs.get(address)
            if isinstance(decision, Drop) or record is None:
                left_out.add(member)
                continue
            digests[member] = record.file.digest or ""
            if isinstance(decision, Replace):
                replacements[member] = decision.path
        return Edits(digests, replacements, left_out, is_damaged=archive.unlisted_rest is not None)

    def _rewrite(self, stored: StoredFile, edits: Edits) -> None:
        version = self._storage.version_of(stored.address)
        mended = {member: file_digest(path) for member, path in edits.replacements.items()}
        recipe = [version, sorted(edits.digests.items()), sorted(mended.items()), sorted(edits.left_out)]
        self._destination.write(
            self._layout.name_of(stored.address),
            functools.partial(archive_format(stored).rewrite, stored, edits),
            origin=stored.address,
            made_from=xxhash.xxh3_128_hexdigest(to_json(recipe)) if version else None,
        )

    def _stays_remote(self, address: Address) -> bool:
        """Return whether rows keep this video's URL, as they do if it is not below the root."""
        if not address.is_remote or self._makes_copies or address in self._checked.corpus.loose:
            return False
        return address.key_under(self._layout.root) == address.base

    def _try_delivery(self, address: Address, deliver: Callable[[], None]) -> Drop | None:
        failure = failure_of(deliver)
        if failure is None:
            self.new_addresses.add(address, Address(self._path_of(address.base)))
        return failure

    def _path_of(self, base: str) -> str:
        return str(self._layout.dest_dir / self._layout.name_of(base))


def failure_of(deliver: Callable[[], object]) -> Drop | None:
    """Run a delivery, and return why it failed if the cause concerns only that file."""
    try:
        deliver()
    except OccupiedError as error:
        return Drop(Reason.OCCUPIED, str(error))
    except (SourceChangedError, BadFileError, FileNotFoundError):
        return CHANGED
    except (OSError, OverLimitError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CannotCheckError(
                f"{tempfile.gettempdir()} is full; set TMPDIR to a larger folder"
            ) from None
        return Drop(Reason.NOT_FETCHED, str(error))
    return None


def _copy(stored: StoredFile, output: BinaryIO) -> None:
    with stored.open() as source:
        copy_stream(source, output)
    if not Address(stored.address).is_remote and local_stamp(stored.location) != stored.stamp():
        raise SourceChangedError
