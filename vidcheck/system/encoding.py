"""JSON for stored and printed values. File names that are not UTF-8 survive as escaped surrogates."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")


def to_json(value: object) -> bytes:
    """Encode a value as one line of JSON, without the line break."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode("ascii")


def from_json(data: bytes, kind: type[T]) -> T:
    """Decode JSON as a value of this kind. Raises ValueError if it is not one."""
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # msgspec refuses lone surrogates, which the standard library reads.
        return from_builtins(json.loads(data), kind)


def from_builtins(value: object, kind: type[T]) -> T:
    """Convert lists and dicts to a value of this kind. Raises ValueError if they have another shape."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
