"""The lists that lie in a corpus's folders, and that the run was not given."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from urllib.parse import unquote

from vidcheck.sources.addresses import name_under
from vidcheck.sources.lists.rows import Resolver
from vidcheck.sources.lists.text import ListText
from vidcheck.sources.lists.video_list import VideoList
from vidcheck.sources.storage.urls import is_http, public

_ROWS_SAMPLED = 200


class ListFinder:
    """Recognises the lists of a corpus that the run was not given, such as a `train.csv` in its folder."""

    def __init__(self, addresses: Collection[str]) -> None:
        self._addresses = addresses  # of the corpus's videos and archives
        self._by_file_name: dict[str, list[str]] = defaultdict(list)
        # A web server's index escapes the names that a list has as they are.
        self._by_plain_url = {_plain(address): address for address in addresses if is_http(address)}
        for address in map(_plain, addresses):
            self._by_file_name[os.path.basename(address)].append(address)

    def open(self, text: ListText, folder: str) -> VideoList | None:
        """Return the list that lies in `folder`, or None if it names nothing of the corpus.

        Its paths may start elsewhere, as those of UCF101's lists do. Raises UsageError for what is no list.
        """
        votes: Counter[str] = Counter()
        rows = self._opened(text, folder).rows()
        for path in (str(path) for row in rows for path in row.paths):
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

    def _opened(self, text: ListText, base_dir: str) -> VideoList:
        def videos_under(top: str) -> Iterator[str]:
            return (address for address in self._addresses if address.startswith(f"{top}/"))

        def address_of(url: str) -> str:
            return self._by_plain_url.get(_plain(public(url)), public(url))

        resolver = Resolver(
            base_dir, lambda one: str(one) in self._addresses, videos_under, address_of=address_of
        )
        return VideoList.read(text, text.path, resolver)


def _only_base(bases: list[str], folder: str, list_name: str) -> str | None:
    """Return which of the folders that fit a list is its own, as `val` is for `val.txt`, if that is clear."""
    if folder in bases:
        return folder
    if len(bases) > 1:
        bases = [base for base in bases if os.path.basename(base) in os.path.basename(list_name)]
    return bases[0] if len(bases) == 1 else None


def _plain(address: str) -> str:
    return unquote(address, errors="surrogateescape") if is_http(address) else address
