"""An address is an absolute path or a URL. One that is stored or shown holds no secret."""

import itertools
import os
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from vidcheck.sources.storage.urls import is_http, is_url, name_of

TAR_ENDINGS = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
PARQUET_ENDINGS = (".parquet",)
ARCHIVE_ENDINGS = (*TAR_ENDINGS, *PARQUET_ENDINGS)

_ANY_ENDING = "|".join(map(re.escape, ARCHIVE_ENDINGS))
_MEMBER = re.compile(rf"(.*?(?:{_ANY_ENDING})(?:\?[^#]*)?)#(.+)", re.IGNORECASE | re.DOTALL)


class Address(NamedTuple):
    """Which item is meant. How a URL is fetched, with its secrets, is the business of a `StoredFile`."""

    base: str  # an absolute path, or a URL in the form that is stored
    member: str | None = None  # inside that archive

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Return what a path, a URL or `ARCHIVE#MEMBER` means. A file that has that very name comes first."""
        if "#" not in text:
            return cls(text)
        base, member = split_member(text)
        if member is None or os.path.lexists(text):
            return cls(text)
        return cls(base, member)

    @classmethod
    def of_key(cls, root: str | os.PathLike[str], key: str) -> "Address":
        """Return the address of the record whose `path` is this key, in a run with this root."""
        return cls.parse(address_under(os.fspath(root), key))

    def __str__(self) -> str:
        return self.base if self.member is None else f"{self.base}#{self.member}"

    @property
    def is_remote(self) -> bool:
        return not self.base.startswith("/")

    @property
    def is_local_file(self) -> bool:
        """Whether it is, or lies in, a file that is on this machine now."""
        return not self.is_remote and os.path.lexists(self.base)

    def key_under(self, root: str) -> str:
        """Return the `path` that its record has in a run with this root."""
        return str(self._replace(base=name_under(root, self.base)))


def joined(base: str, relative: str) -> str:
    """Return a path below a base. A query of the base, such as a token, goes with it."""
    if not is_url(base):
        return os.path.normpath(f"{base}/{relative}")
    folder, mark, query = base.partition("?") if is_http(base) else (base, "", "")
    if is_http(base):
        relative = re.sub("[%?#]", lambda found: f"%{ord(found[0]):02X}", relative)
    scheme, _, rest = folder.partition("://")
    return f"{scheme}://{posixpath.normpath(f'{rest}/{relative}')}{mark}{query}"


def folder_of(address: str) -> str:
    folder = os.path.dirname(name_of(address))
    return address if folder.endswith(":") else folder


def name_under(root: str, address: str) -> str:
    """Return the `path` of its record."""
    prefix = root if root.endswith("/") else f"{root}/"
    if address.startswith(prefix):
        return address[len(prefix) :]
    return address if is_url(root) or is_url(address) else os.path.relpath(address, root)


def address_under(root: str, name: str) -> str:
    if is_url(name) or is_url(root):
        return name if is_url(name) or name.startswith("/") else f"{root}/{name}"
    archive, member = split_member(name)
    return os.path.normpath(os.path.join(root, archive)) + (f"#{member}" if member else "")


def common_root(folders: Iterable[str]) -> str | None:
    """Return the folder above all local ones if there are any, and else above the URLs."""
    urls = [folder.split("/") for folder in folders if is_url(folder)]
    if local := [folder for folder in folders if not is_url(folder)]:
        return os.path.commonpath(local)
    shared = [
        same[0] for same in itertools.takewhile(lambda same: len(set(same)) == 1, zip(*urls, strict=False))
    ]
    return "/".join(shared) if len(shared) > 2 else None


def is_inside(path: str | os.PathLike[str], folder: str | os.PathLike[str]) -> bool:
    inner, outer = (
        text if is_url(text) else os.path.realpath(text) for text in (os.fspath(path), os.fspath(folder))
    )
    return os.path.join(inner, "").startswith(os.path.join(outer, ""))


def is_archive_name(name: str) -> bool:
    return name_of(name).lower().endswith(ARCHIVE_ENDINGS)


def split_member(address: str) -> tuple[str, str | None]:
    """`SHARD#MEMBER` or `FILE#ROW:COLUMN` in its two parts. Any other address is all first part."""
    found = _MEMBER.fullmatch(address) if "#" in address else None
    return (found[1], found[2]) if found else (address, None)
