"""An address is an absolute path or a URL. One that is stored or shown holds no secret."""

import itertools
import os
import posixpath
import re
from collections.abc import Iterable
from urllib.parse import unquote

import xxhash

TAR_ENDINGS = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
ARCHIVE_ENDINGS = (*TAR_ENDINGS, ".parquet")

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]+://)(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL
)
_MEMBER = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, ARCHIVE_ENDINGS))}))#(.+)", re.IGNORECASE | re.DOTALL)
# The parts of a query that S3, Google, Azure and CloudFront sign with, and which change with each signing.
_SIGNING = re.compile(
    r"x-(amz|goog)-|.*(sig|token|key|expire|policy|auth|secret|accessid)|s[a-z]{1,4}=", re.IGNORECASE
)
_DIGEST_MARK = "?~"


def is_url(text: str) -> bool:
    return "://" in text and _URL.match(text) is not None


def is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def without_file_scheme(text: str) -> str:
    """`file://` is a local path, with or without a host."""
    if text[:7].lower() != "file://":
        return text
    path = text[7:].removeprefix("localhost")
    return path if "%" not in path or os.path.lexists(path) else unquote(path, errors="surrogateescape")


def public(url: str) -> str:
    """Without its password and query. A digest of what does not sign the query keeps two videos apart."""
    parts = _URL.match(url)
    if parts is None:
        return url
    rest, has_query, query = parts["rest"].partition("?") if is_http(url) else (parts["rest"], "", "")
    if has_query and _DIGEST_MARK not in parts["rest"]:
        naming = sorted(part for part in query.split("&") if part and not _SIGNING.match(part))
        rest += _DIGEST_MARK + xxhash.xxh32_hexdigest(os.fsencode("&".join(naming))) if naming else ""
    elif has_query:
        rest = parts["rest"]
    # In other schemes an @ is part of the name, as in Azure's container@account.
    user = f"{parts['user']}@" if parts["user"] and ":" not in parts["user"] and not is_http(url) else ""
    return f"{parts['scheme']}{user}{parts['host']}{rest}"


def without_secrets(text: str) -> str:
    """For what a library says of a URL."""
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s'\"]+", "", text)


def name_of(address: str) -> str:
    """The part that has its ending."""
    return address.partition("?")[0] if is_http(address) else address


def joined(base: str, relative: str) -> str:
    """A query of the base, such as a container's token, goes with every file below it."""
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
    """The `path` of its record."""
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
    """Of the local ones if there are any, since a URL can stand in a record as it is."""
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
