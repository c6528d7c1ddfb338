"""Write lists for the destination, so that each row leads to a video that is there."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO
from urllib.parse import unquote

from vidcheck.curation.decisions import Drop
from vidcheck.sources import expectations
from vidcheck.sources.addresses import Address, name_under
from vidcheck.sources.list_readings import ListReading
from vidcheck.sources.lists.detection import open_list
from vidcheck.sources.lists.rows import ListFormat, Resolver, Row
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.storage.urls import is_http, public

_ROWS_SAMPLED = 200
_ROWS_GUESSED_FROM = 10_000


@dataclass
class MovedList:
    """A list on its way into the destination, where its relative paths will start at `new_base_dir`."""

    listed: ListFormat
    new_base_dir: str
    new_addresses: Mapping[Address, str]
    refusal_of: Callable[[Row], Drop | None]
    kept_rows: int = 0
    dropped: list[tuple[Row, Drop]] = field(default_factory=list)
    has_edited_rows: bool = False

    def write(self, output: BinaryIO) -> None:
        self.listed.write(self.rows(), output)

    def rows(self) -> Iterator[Row]:
        """Yield the rows that stay, and count them. A row that leads to the right files is not touched."""
        self.kept_rows, self.dropped = 0, []
        self.listed.resolver.new_base_dir = self.new_base_dir
        from_new_place = open_list(self.listed.text, Resolver(self.new_base_dir))
        for row, as_read_there in zip(self.listed.rows(), from_new_place.rows(), strict=True):
            if row.is_header:
                yield row
            elif refusal := self.refusal_of(row):
                self.dropped.append((row, refusal))
            else:
                self.kept_rows += 1
                yield self._repointed(row, as_read_there.paths)

    def _repointed(self, row: Row, paths_from_new_place: Collection[str]) -> Row:
        moves = {}
        for path in row.paths:
            new_address = self.new_addresses.get(Address.parse(path))
            if new_address is not None and new_address not in paths_from_new_place:
                moves[path] = new_address
        swapped = self.listed.swapped(row, moves) if moves else None
        self.has_edited_rows |= swapped is not None
        return swapped or row


class ListFinder:
    """Recognises the lists of a corpus that the run was not given, such as a `train.csv` in its folder."""

    def __init__(self, addresses: Collection[str]) -> None:
        self._addresses = addresses  # of the corpus's videos and archives
        self._by_file_name: dict[str, list[str]] = defaultdict(list)
        # A web server's index escapes the names that a list has as they are.
        self._by_plain_url = {_plain(address): address for address in addresses if is_http(address)}
        for address in map(_plain, addresses):
            self._by_file_name[os.path.basename(address)].append(address)

    def open(self, text: ListText, folder: str) -> ListFormat | None:
        """Return the list that lies in `folder`, or None if it names nothing of the corpus.

        Its paths may start elsewhere, as those of UCF101's lists do. Raises UsageError for what is no list.
        """
        votes: Counter[str] = Counter()
        rows = self._opened(text, folder).rows()
        for path in (path for row in rows for path in row.paths):
            votes.update(self._possible_bases(path, folder))
            if votes.total() >= _ROWS_SAMPLED:
                break
        if not votes:
            return None
        base_dir = _only_base(
            [base for base in votes if votes[base] == max(votes.values())], folder, text.name
        )
        if base_dir is None:
            return None
        listed = self._opened(text, base_dir)
        first_rows = list(itertools.islice(listed.rows(), 2))
        is_one_document = len(first_rows) == 1 and len(first_rows[0].paths) > 1
        return None if is_one_document else listed

    def _possible_bases(self, path: str, folder: str) -> list[str]:
        if path in self._addresses:
            return [folder]
        ending = f"/{name_under(_plain(folder), _plain(path))}"
        namesakes = self._by_file_name.get(os.path.basename(ending), ())
        return [address.removesuffix(ending) for address in namesakes if address.endswith(ending)]

    def _opened(self, text: ListText, base_dir: str) -> ListFormat:
        def videos_under(top: str) -> Iterator[str]:
            return (address for address in self._addresses if address.startswith(f"{top}/"))

        def address_of(url: str) -> str:
            return self._by_plain_url.get(_plain(public(url)), public(url))

        resolver = Resolver(base_dir, self._addresses.__contains__, videos_under, address_of=address_of)
        return open_list(text, resolver)


def guessed_reading(listed: ListFormat) -> ListReading:
    """Return how to read a list that the run was not given."""
    if listed.names_its_fields:
        return ListReading(expectations.NAMED)
    return ListReading(expectations.guess_meaning(itertools.islice(listed.rows(), _ROWS_GUESSED_FROM)))


def _only_base(bases: list[str], folder: str, list_name: str) -> str | None:
    """Return which of the folders that fit a list is its own, as `val` is for `val.txt`, if that is clear."""
    if folder in bases:
        return folder
    if len(bases) > 1:
        bases = [base for base in bases if os.path.basename(base) in os.path.basename(list_name)]
    return bases[0] if len(bases) == 1 else None


def _plain(address: str) -> str:
    return unquote(address, errors="surrogateescape") if is_http(address) else address
