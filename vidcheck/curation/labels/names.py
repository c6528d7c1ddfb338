"""Which videos of a corpus a text names: by the end of their path, by their file's name, or by its stem."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote

from vidcheck.sources.addresses import Address
from vidcheck.sources.storage.urls import is_http, name_of
from vidcheck.system.index import Index

_MANY_NAMESAKES = 64
_SPLITS = re.compile(r"train(ing)?|val(id|idation)?|test(ing)?|dev|eval")


class Names:
    """The videos and the archives of a corpus, by the names that labels know them by."""

    def __init__(self, addresses: Iterable[Address]) -> None:
        # Each name is followed by its folders from the inside out. So a path's end is a key's start,
        # and a look-up is quick even where every folder has a `video.mp4`.
        self._by_name: Index[str, Address] = Index()
        self.videos_in: Counter[str] = Counter()  # by folder, or by archive for its members
        self.add(addresses)

    def add(self, addresses: Iterable[Address]) -> None:
        for address in addresses:
            folder, _, name = plain_path(address).rpartition("/")
            keys = {name} if address.is_archive else {name, os.path.splitext(name)[0]}
            if address.member is not None:
                keys.add(name.partition(".")[0])  # its WebDataset key
            for key in keys:
                self._by_name.add(_inside_out(folder, key), address)
            if not address.is_archive:
                self.videos_in[holder_of(address)] += 1

    def has(self, address: Address) -> bool:
        folder, _, name = plain_path(address).rpartition("/")
        return address in self._by_name.values_of(_inside_out(folder, name))

    def named_by(self, text: str, hints: Collection[str] = ()) -> list[Address]:
        """Return the videos that a text can mean. Of several, those win whose path has most of the hints."""
        folders, _, name = re.sub(r"^(\.\.?/)+", "", text.replace("\\", "/")).rpartition("/")
        found = list(itertools.islice(self._ending_in(folders, name), _MANY_NAMESAKES))
        if len(found) == _MANY_NAMESAKES:
            in_hinted = (
                [] if folders else [one for hint in hints if hint for one in self._ending_in(hint, name)]
            )
            found = in_hinted or list(self._ending_in(folders, name))
        if len(found) > 1:
            shared = {one: len(set(_parts_of(one)).intersection(hints)) for one in found}
            most = max(shared.values())
            found = [one for one in found if shared[one] == most]
        return found

    def paths(self, folder: str) -> Iterator[str]:
        """Yield the videos below a folder that are files of their own."""
        for _, addresses in self._by_name.by_key():
            yield from (
                one.base for one in addresses if one.member is None and one.base.startswith(f"{folder}/")
            )

    def with_stem(self, folder: str, stem: str) -> list[Address]:
        """Return the videos in a folder that have this stem, or this name."""
        found = self._by_name.values_of(_inside_out(plain_path(Address(folder)), stem))
        return [one for one in found if holder_of(one) == folder and not one.is_archive]

    def _ending_in(self, folders: str, name: str) -> Iterator[Address]:
        return (one for _, some in self._by_name.by_key(_inside_out(folders, name)) for one in some)


def _inside_out(folders: str, name: str) -> str:
    return "/".join([name, *reversed(folders.split("/") if folders else ()), ""])


def plain_path(address: Address) -> str:
    """Return an address as a path, without a query and without the escapes that a web server's index has."""
    base = unquote(name_of(address.base), errors="surrogateescape") if is_http(address.base) else address.base
    return base if address.member is None else f"{base}/{address.member}"


def holder_of(address: Address) -> str:
    """Return the folder of a file, or the archive of a member."""
    return address.base if address.member is not None else os.path.dirname(name_of(address.base))


def _parts_of(address: Address) -> list[str]:
    return [
        os.path.splitext(part)[0] if "." in part else part for part in plain_path(address).split("/")[:-1]
    ]


def words_in(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", text.lower())


def splits_in(text: str) -> frozenset[str]:
    """Return the words such as `train` and `val` in a name. Things of different splits are never paired."""
    return frozenset(filter(_SPLITS.fullmatch, (word.removesuffix("list") for word in words_in(text))))


def natural_key(path: str) -> list[tuple[int, str]]:
    """Return the key by which `2.mp4` comes before `10.mp4`."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,18})", path)]
