"""The text of a URL: what it names, and what in it is secret."""

import os
import re
from urllib.parse import unquote

import xxhash

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]+://)(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL
)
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


def former_address(url: str) -> str | None:
    """Return the key that earlier runs and baselines gave this URL, if it is not today's."""
    return None
