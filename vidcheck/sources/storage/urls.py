"""The text of a URL: what it names, and what in it is secret."""

import hashlib
import os
import re
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, unquote_plus

import xxhash

from vidcheck.sources.storage.endings import VIDEO_ENDINGS

# urlsplit would respell a URL or refuse it, and here a `#` in a path is part of a file's name.
_URL = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]+://)(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL
)

# Each of these matches the whole name of a query's parameter, in lower case and with `_` for `-`.
_SIGNATURE = re.compile(
    r"x_(amz|goog|oss|cos|obs|tos)_.+|.*(signature|hmac)|(temp_url_|l)?sig|hdnts|hdnea"
    r"|.*(access_?key(_?id)?|access_?id|(api|secret|subscription)_?key|security_?token|credentials?)"
    r"|.*(password|passwd)|pwd"
)
_BESIDE_A_SIGNATURE = re.compile(
    r"policy|key_pair_id|keyname|urlprefix|hash_algorithm"  # CloudFront and Google's CDN
    r"|q_(sign_algorithm|ak|sign_time|key_time|header_list|url_param_list)"  # Tencent
)
_BESIDE_AZURE_SIG = re.compile(
    r"s(v|s|rt|p|e|t|pr|ip|i|r|dd|es|rh|rq|k(oid|tid|t|e|s|v|dutid)|aoid|uoid|cid|duoid)"
)
_EXPIRY = re.compile(r"(temp_url_)?exp(ires?|iry|iration)?(_?at)?")
_TOKEN = re.compile(r".*(token_*|secret|jwt|auth|auth_?key|authorization|session_?id|ticket)|sign|pass")
_SECRET_OR_NAME = re.compile(r"(.*[_.]|rl|resource|app|private)?key|code|md5")
_NAMING = re.compile(r"(video|clip|file|media|asset|object)(_?(id|name|path))?|id|name|path")
# These choose a version or a form of the file. Without them it could not be fetched again from a record.
_HARMLESS = re.compile(
    r"dl|download|raw|inline|export|alt|format|quality|resolution|split"
    r"|v|ver|version(_?id)?|generation|rev|revision|ref(_type)?"
)
_OTHER_ENDINGS = (
    *(".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".zip", ".parquet"),
    *(".txt", ".csv", ".tsv", ".list", ".lst", ".json", ".jsonl", ".ndjson"),
)
_FILE_ENDINGS = (*VIDEO_ENDINGS, *_OTHER_ENDINGS)
_SESSION_IN_PATH = re.compile(
    r";\w*(session_?id|sessid|token)=[^;/?#]*", re.IGNORECASE
)  # as Java's servers add
_INNER_PARAMETER = re.compile(r"[?&;][^?&;]*=")

_VIDEO_VALUE = re.compile(r".*\.(mp4|m4v|mkv|webm|mov|avi|ts)", re.IGNORECASE | re.DOTALL)
_PROGRAM_ENDINGS = r"php\d?|aspx?|ashx|jsp|cgi|do|action|py|pl"
_FILE_NAME = re.compile(rf".*\.(?!({_PROGRAM_ENDINGS})$)(?=\d*[a-z])\w{{1,7}}")
_FILE_NUMBER = re.compile(r"(?=.*\d)[\da-f-]+")
_URL_IN_TEXT = re.compile(r"""://[^\s"'<>]+""")
_DIGEST_MARK = "~"
_DIGEST = re.compile(rf"{_DIGEST_MARK}([\da-f]{{8}}|[\da-f]{{32}})")

_FORMER_SIGNING = re.compile(
    r"x-(amz|goog)-|.*(sig|token|key|expire|policy|auth|secret|accessid)|s[a-z]{1,4}=", re.IGNORECASE
)

# A `token` changes with each signing, unless it is what names the video. An `opaque` value is no part of a
# signing, but cannot be shown. An `unknown` one is not seen to be harmless, so it is not shown either.
_Role = Literal["plain", "unknown", "signing", "token", "opaque"]


class _Parameter(NamedTuple):
    text: str  # `name=value`, as it is spelled
    role: _Role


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


def split_query(url: str) -> tuple[str, str, str]:
    """Return what is before the query, the query, and any `#MEMBER` after it. Only HTTP has queries."""
    if not is_http(url):
        return url, "", ""
    path, _, rest = url.partition("?")
    query, mark, member = rest.partition("#")
    return path, query, mark + member


def with_query(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path


def public(url: str, *, is_folder: bool = False) -> str:
    """Return the URL as it is stored and shown: without its secrets, and with a digest for what may be one.

    Signing a URL again in a known way does not change the result. A folder keeps the query that its files
    will have.
    """
    address = _address(url, in_clear=("plain",), is_folder=is_folder)
    return _SESSION_IN_PATH.sub("", address) if is_http(url) else address


def former_addresses(url: str) -> list[str]:
    """Return the addresses other than today's that earlier runs and baselines gave this URL, newest first."""
    may_have_changed = is_http(url) and ("?" in url or ";" in url)
    if not may_have_changed or any(map(_DIGEST.fullmatch, split_query(url)[1].split("&"))):
        return []
    with_unknown_in_clear = _address(url, in_clear=("plain", "unknown"))  # until release 0.3
    formers = dict.fromkeys([with_unknown_in_clear, _address_in_format_1(url)])
    return [former for former in formers if former != public(url)]


def _address_in_format_1(url: str) -> str:
    """Several videos may have shared this: `get?file=hockey_1.mp4` and `get?file=hockey_2.mp4` were `get`."""
    former, _, query = _without_password(url).partition("?")
    if naming := sorted(text for text in query.split("&") if text and not _FORMER_SIGNING.match(text)):
        former += f"?{_DIGEST_MARK}{xxhash.xxh32_hexdigest(os.fsencode('&'.join(naming)))}"
    return former


def _address(url: str, in_clear: tuple[_Role, ...], is_folder: bool = False) -> str:
    if not is_url(url):
        return url
    path, query, member = split_query(_without_password(url))
    if not query:
        return path + member
    parameters = _parameters(query, in_clear)
    # In `download?token=...` nothing but the token says which video is meant.
    is_named = is_folder or _ends_in_a_name(path) or any(map(_names_a_video, parameters))
    left_out = ("signing", "token") if is_named else ("signing",)
    kept = [text for text, role in parameters if role in in_clear]
    if digested := sorted(text for text, role in parameters if role not in (*in_clear, *left_out)):
        kept.append(_DIGEST_MARK + hashlib.sha256(os.fsencode("&".join(digested))).hexdigest()[:32])
    return with_query(path, "&".join(kept)) + member


def tokens_of(url: str) -> set[str]:
    """Return the secret parameters that belong to no known signing, and so could also name a video."""
    return {text for text, role in _parameters(split_query(url)[1]) if role == "token"}


def holds_secret(text: str) -> bool:
    """Return whether any URL in this text, which may be JSON, has a part that must not be stored."""
    if not any(mark in text for mark in "?@;"):
        return False
    text = re.sub(r"\\+u0026|&amp;", "&", re.sub(r"\\+/", "/", text))
    found = (f"http{rest}".rstrip("?&") for rest in _URL_IN_TEXT.findall(text))
    return any(public(url) != url for url in found)


def without_secrets(text: str) -> str:
    """Return what a library says, without the password and query of any URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s'\"]+", "", _SESSION_IN_PATH.sub("", text))


def name_of(address: str) -> str:
    """Return the address without its query, so that it ends as the name of its file or member does."""
    path, _, member = split_query(address)
    return path + member


def file_names(address: str) -> list[str]:
    """Return each text that may be the file's name: the path, and for `get?file=a.mp4` the query's values."""
    path, query, member = split_query(address)
    if member or _ends_in_a_name(path):
        return [path + member]
    return [path, *(value for _, value in parse_qsl(query))]


def _without_password(url: str) -> str:
    parts = _URL.match(url)
    if parts is None or parts["user"] is None:
        return url
    # In other schemes an @ is part of the name, as in Azure's container@account.
    is_name = parts["user"] and ":" not in parts["user"] and not is_http(url)
    return url if is_name else f"{parts['scheme']}{parts['host']}{parts['rest']}"


def _ends_in_a_name(path: str) -> bool:
    """Return whether the last part of a URL's path is a file's name or number, and not a program's name."""
    last = path.rpartition("/")[2].lower()
    return path.count("/") > 2 and bool(_FILE_NAME.fullmatch(last) or _FILE_NUMBER.fullmatch(last))


def _parameters(query: str, in_clear: tuple[_Role, ...] = ("plain",)) -> list[_Parameter]:
    texts = [text for text in query.split("&") if text]
    names = list(map(_parameter_name, texts))
    has_signature = any(map(_SIGNATURE.fullmatch, names))
    has_secret = has_signature or any(map(_TOKEN.fullmatch, names))

    def is_signing(name: str) -> bool:
        return bool(
            _SIGNATURE.fullmatch(name)
            or (has_signature and _BESIDE_A_SIGNATURE.fullmatch(name))
            or (has_secret and _EXPIRY.fullmatch(name))
            or ("sig" in names and _BESIDE_AZURE_SIG.fullmatch(name))
        )

    def role_of(name: str, text: str) -> _Role:
        if "=" not in text:
            return "plain" if _DIGEST.fullmatch(text) or _is_harmless(text, name) else "unknown"
        if is_signing(name):
            return "signing"
        if _TOKEN.fullmatch(name):
            return "token"
        value = unquote(text.partition("=")[2])
        if _address(value, in_clear) != value:  # a proxy's parameter may be a signed URL
            return "opaque"
        if _SECRET_OR_NAME.fullmatch(name) and not _VIDEO_VALUE.fullmatch(value):
            return "opaque"
        return "plain" if _is_harmless(value, name) else "unknown"

    return [_Parameter(text, role_of(name, text)) for name, text in zip(names, texts, strict=True)]


def _is_harmless(value: str, name: str) -> bool:
    """Return whether a parameter is seen to name a file, or is one of those that never hold a secret."""
    if _INNER_PARAMETER.search(value):
        return False
    return bool(_NAMING.fullmatch(name) or _HARMLESS.fullmatch(name) or value.lower().endswith(_FILE_ENDINGS))


def _parameter_name(text: str) -> str:
    return unquote_plus(text.partition("=")[0]).lower().replace("-", "_").removeprefix("amp;")


def _names_a_video(parameter: _Parameter) -> bool:
    """Return whether a parameter plainly says which video is meant, as `id=7` and `src=a.mp4` do."""
    text, role = parameter
    if role not in ("plain", "unknown"):
        return False
    return bool(_NAMING.fullmatch(_parameter_name(text)) or _VIDEO_VALUE.fullmatch(text))
