"""The files of one corpus, each with what is known of how to reach it."""

import contextlib
import itertools
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from vidcheck.errors import UsageError
from vidcheck.sources.addresses import is_archive_name
from vidcheck.sources.storage import urls
from vidcheck.sources.storage.stamps import Stamp
from vidcheck.sources.storage.stored_files import StoredFile
from vidcheck.system.index import Index

_REQUESTS_AT_ONCE = 16
_FILES_QUEUED = 1024


class Storage:
    """Gives the `StoredFile` for an address, with the secrets and the stamp that were noted for it."""

    def __init__(self, timeout_seconds: float = 30.0) -> None:
        self.timeout_seconds = timeout_seconds
        self._noted: Index[str, StoredFile] = Index()
        self._errors: Index[str, OSError] = Index()
        # An archive is one object throughout, so that what was fetched of it is not fetched again.
        self._archives: dict[str, StoredFile] = {}

    def file_at(self, address: str) -> StoredFile:
        if address in self._archives:
            return self._archives[address]
        stored = self._noted.newest(address) or StoredFile(address, None, self.timeout_seconds)
        if is_archive_name(address):
            self._archives[address] = stored
        return stored

    def note(self, location: str, stamp: Stamp | None = None) -> str:
        """Return a location's address, and keep for fetching what must not be stored with that.

        Raises UsageError if two URLs have one address, and are not one file.
        """
        address = urls.public(location)
        if address == location and stamp is None:
            return address
        stored = StoredFile(location, stamp, self.timeout_seconds)
        if stamp is None and (known := self._noted.newest(address)):
            if known.location == location:
                return address
            _refuse_if_two_files(known, stored)
        self._noted.add(address, stored)
        self._archives.pop(address, None)
        return address

    def ask_about(self, addresses: Iterable[str]) -> None:
        """Take the stamps of remote files side by side, since each costs a request."""
        files, threads = map(self.file_at, addresses), ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            while some := list(itertools.islice(files, _FILES_QUEUED)):
                for stored, error in zip(some, threads.map(_error_of_stamping, some), strict=True):
                    if error:
                        self._errors.add(stored.address, error)
                    else:
                        self._noted.add(stored.address, stored)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def error_of(self, address: str) -> OSError | None:
        """Return why a file gave no stamp when `ask_about` asked."""
        return self._errors.newest(address)

    def version_of(self, address: str) -> str | None:
        """Return a text that changes whenever the file does, or None if none can be had."""
        stored = self.file_at(address)
        if self.error_of(address) or _error_of_stamping(stored):
            return None
        stamp = stored.stamp()
        if stamp.mtime_ns is None:
            return stamp.etag
        return f"{stamp.bytes}:{stamp.mtime_ns}:{stamp.changed_at_ns}"

    def has(self, address: str) -> bool:
        """Return whether the storage says that a file is there."""
        return not self.error_of(address) and not _error_of_stamping(self.file_at(address))

    def close(self) -> None:
        for archive in self._archives.values():
            archive.fetched = None


def _error_of_stamping(stored: StoredFile) -> OSError | None:
    try:
        stored.stamp()
    except OSError as error:
        return error
    except UsageError as error:  # this machine lacks the library
        return OSError(str(error))
    return None


def _refuse_if_two_files(first: StoredFile, second: StoredFile) -> None:
    """Raise UsageError if two URLs with one address differ in a token that picks the file."""
    if urls.tokens_of(first.location) == urls.tokens_of(second.location):
        return
    with contextlib.suppress(OSError):  # one of the tokens may have expired
        if first.stamp() != second.stamp():
            raise UsageError(
                f"two URLs of {first.address} differ only in a secret, and the server gives other files for "
                "them; tell them apart with a parameter, such as &id=1"
            )
