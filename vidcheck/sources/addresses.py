"""An address is an absolute path or a URL. One that is stored or shown holds no secret."""

import itertools
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from vidcheck.sources.storage.urls import is_http, is_url, name_of, without_file_scheme
from vidcheck.system.index import Index

TAR_ENDINGS = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
PARQUET_ENDINGS = (".parquet",)
ARCHIVE_ENDINGS = (*TAR_ENDINGS, *PARQUET_ENDINGS)

_ANY_ENDING = "|".join(map(re.escape, ARCHIVE_ENDINGS))
_MEMBER = re.compile(rf"(.*?(?:{_ANY_ENDING})(?:\?[^#]*)?)#(.+)", re.IGNORECASE | re.DOTALL)

V = TypeVar("V")


class Address(NamedTuple):
    """Which item is meant. How a URL is fetched, with its secrets, is the business of a `StoredFile`."""

    base: str  # an absolute path, or a URL in the form that is stored
    member: str | None = None  # inside that archive

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Return what a path, a URL or `ARCHIVE#MEMBER` means. A file that has that very name comes first."""
        return cls.under("/", text, lambda _, base: base)

    @classmethod
    def under(cls, folder: str, written: str, join: Callable[[str, str], str]) -> "Address":
        """Return what a text means from a folder. `join` makes a path of the two, and sees no member."""
        found = _MEMBER.fullmatch(written) if "#" in written else None
        if found is None:
            return cls(join(folder, written))
        base = join(folder, found[1])
        if os.path.lexists(f"{base}#{found[2]}"):
            return cls(f"{base}#{found[2]}")
        return cls(base, found[2])

    @classmethod
    def of_key(cls, root: str | os.PathLike[str], key: str) -> "Address":
        """Return the address of the record whose `path` is this key, in a run with this root."""
        return cls.under(os.fspath(root), key, path_of_key)

    def __str__(self) -> str:
        return self.base if self.member is None else f"{self.base}#{self.member}"

    @property
    def is_remote(self) -> bool:
        return not self.base.startswith("/")

    @property
    def is_local_file(self) -> bool:
        """Whether it is, or lies in, a file that is on this machine now."""
        return not self.is_remote and os.path.lexists(self.base)

    @property
    def is_archive(self) -> bool:
        """Whether it is a whole tar shard or Parquet file, by its ending."""
        return self.member is None and is_archive_name(self.base)

    def key_under(self, root: str) -> str:
        """Return the `path` that its record has in a run with this root."""
        name = name_under(root, self.base)
        return name if self.member is None else f"{name}#{self.member}"


class AddressIndex(Index[Address, V]):
    """An index on disk whose keys are addresses."""

    def members_of(self, archive: str) -> Iterator[tuple[Address, list[V]]]:
        """Yield each key that lies in this archive, with its values."""
        return self.by_key(f"{archive}\0")

    def _text_of(self, key: Any) -> str:
        return key.base if key.member is None else f"{key.base}\0{key.member}"  # no path has a zero byte

    def _key_of(self, text: str) -> Address:
        return Address(*text.split("\0", 1))


def located(folder: str, written: str) -> str:
    """Return the absolute path or the URL that `open` reaches with a written one, from this folder."""
    if ":" in written and is_url(written := without_file_scheme(written)):
        return written
    if not written.startswith("/") and not folder.startswith("/"):
        return joined(folder, written)
    path = written if written.startswith("/") else f"{folder.rstrip('/')}/{written}"
    if ".." not in path:
        return os.path.normpath(path)
    reached = "/"
    for name in path.split("/"):
        # `..` leads up from where a link points, and not from the folder that the link lies in.
        if name == ".." and os.path.islink(reached):
            reached = os.path.realpath(reached)
        elif name == ".." and reached.startswith(f"{folder}/") and _lacks(folder, reached):
            return reached  # which is missing, as `open` would find
        reached = os.path.normpath(os.path.join(reached, name))
    return reached


def _lacks(folder: str, subfolder: str) -> bool:
    return os.path.isdir(folder) and not os.path.exists(subfolder)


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
    """Return the name that a file has in the records of a run with this root."""
    prefix = root if root.endswith("/") else f"{root}/"
    if address.startswith(prefix):
        return address[len(prefix) :]
    return address if is_url(root) or is_url(address) else os.path.relpath(address, root)


def path_of_key(root: str, name: str) -> str:
    """Return the file that `name_under` gave this name. It goes by the text alone, as that does."""
    if is_url(name) or is_url(root):
        return name if is_url(name) or name.startswith("/") else f"{root}/{name}"
    return os.path.normpath(name if name.startswith("/") else f"{root.rstrip('/')}/{name}")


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
