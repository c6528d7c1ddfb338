"""Put the files of a corpus into the destination: videos, archives and all others."""

import errno
import functools
import tempfile
from collections.abc import Callable
from typing import BinaryIO

import xxhash

from vidcheck.commands.fix.whole.destination import Destination, OccupiedError, copy_stream
from vidcheck.curation.archives import ArchiveDecisions
from vidcheck.curation.curator import Curator
from vidcheck.curation.decisions import CHANGED, Decision, Drop, Reason, Replace
from vidcheck.errors import BadFileError, CannotCheckError, OverLimitError, SourceChangedError
from vidcheck.sources.addresses import Address
from vidcheck.sources.archives.formats import archive_format
from vidcheck.sources.archives.rewriting import Edits
from vidcheck.sources.storage.stored_files import StoredFile, local_stamp
from vidcheck.system.encoding import to_json
from vidcheck.system.files import file_digest


class Delivery:
    """Puts files into the destination. Each method returns why its file is not there, or None if it is."""

    def __init__(self, curator: Curator, destination: Destination, makes_copies: bool) -> None:
        self._inventory, self._destination = curator.inventory, destination
        self._layout, self._makes_copies = destination.layout, makes_copies
        self.new_addresses: dict[Address, str] = {}  # of all that was delivered, as a row must name it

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
            self.new_addresses[address] = address.base
            return None
        record = self._inventory.runs.get(address.base)
        return self.file(address, record.file.digest if record else None)

    def file(self, address: Address, digest: str | None = None) -> Drop | None:
        """Deliver a file as it is. A copy or a download is held to `digest`, if that is known."""
        name, place = self._layout.name_of(address.base), self._inventory.stored_file_at(address.base)
        if not address.is_remote and not self._makes_copies:
            return self._try_delivery(address, lambda: self._destination.link(name, address.base))
        made_from = None if digest else self._inventory.version_of(address.base)
        write = functools.partial(self._destination.write, origin=address.base, made_from=made_from)
        return self._try_delivery(
            address, lambda: write(name, functools.partial(_copy, place), digest=digest)
        )

    def archive(self, base: str, archive: ArchiveDecisions) -> Drop | None:
        """Deliver an archive of which some videos stay. It is written again unless all stay as they are."""
        if archive.listing is None:
            return Drop(Reason.NOT_FETCHED, "its archive cannot be read now")
        edits, place = self._edits_for(base, archive), self._inventory.stored_file_at(base)
        is_intact = not (edits.left_out or edits.replacements or edits.is_damaged)
        if is_intact and not archive.listing.names_other_files and not Address(base).is_remote:
            failure = self.file(Address(base))
        else:
            failure = self._try_delivery(Address(base), lambda: self._rewrite(place, edits))
        if failure is None:
            for old, new in archive_format(place).new_names(edits.digests, edits.left_out).items():
                self.new_addresses[Address(base, old)] = f"{self.new_addresses[Address(base)]}#{new}"
        return failure

    def _edits_for(self, base: str, archive: ArchiveDecisions) -> Edits:
        digests, replacements, left_out = {}, {}, set(archive.sidecars_left_out)
        for member, decision in archive.videos.items():
            record = self._inventory.runs.get(f"{base}#{member}")
            if isinstance(decision, Drop) or record is None:
                left_out.add(member)
                continue
            digests[member] = record.file.digest or ""
            if isinstance(decision, Replace):
                replacements[member] = decision.path
        return Edits(digests, replacements, left_out, is_damaged=archive.unlisted_rest is not None)

    def _rewrite(self, place: StoredFile, edits: Edits) -> None:
        version = self._inventory.version_of(place.address)
        mended = {member: file_digest(path) for member, path in edits.replacements.items()}
        recipe = [version, sorted(edits.digests.items()), sorted(mended.items()), sorted(edits.left_out)]
        self._destination.write(
            self._layout.name_of(place.address),
            functools.partial(archive_format(place).rewrite, place, edits),
            origin=place.address,
            made_from=xxhash.xxh3_128_hexdigest(to_json(recipe)) if version else None,
        )

    def _stays_remote(self, address: Address) -> bool:
        """Return whether rows keep this video's URL, as they do if it is not below the root."""
        if not address.is_remote or self._makes_copies or address.base in self._inventory.found:
            return False
        return address.key_under(self._layout.root) == address.base

    def _try_delivery(self, address: Address, deliver: Callable[[], None]) -> Drop | None:
        failure = failure_of(deliver)
        if failure is None:
            self.new_addresses[address] = str(self._layout.dest_dir / self._layout.name_of(address.base))
        return failure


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


def _copy(place: StoredFile, output: BinaryIO) -> None:
    with place.open() as source:
        copy_stream(source, output)
    if not Address(place.address).is_remote and local_stamp(place.location) != place.stamp():
        raise SourceChangedError
