"""Which backticks mark code. Each function returns a text's parts, of which every second one is code."""

import re

_ANY_SPAN = re.compile(r"`([^`]+)`")
# What vidcheck itself puts in backticks, in the messages and remarks that can also quote a user's text.
_OWN_SPAN = re.compile(
    r"`(vidcheck [\w -]+|git lfs pull|ulimit -n|index|episodes|parquet|remote"
    r"|path label start end|dir (?:offset )?total label)`"
)


def split_prose(text: str) -> list[str]:
    """Split a text that is wholly vidcheck's own."""
    return _ANY_SPAN.split(text)


def split_message(text: str) -> list[str]:
    """Split a text of vidcheck's that may quote a path or a library, whose backticks stay as they are."""
    return _OWN_SPAN.split(text)
