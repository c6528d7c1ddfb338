"""Keep a video's path, name and tags out of what a loader said about it."""

import os
import re
from collections.abc import Callable

from vidcheck.media.opening import open_video

_MIN_TAG_CHARACTERS = 4  # shorter ones, such as a language or a number, would hit ordinary words


def redactor_for(path: str) -> Callable[[str], str]:
    """Return a function that takes this video's path, name and tags out of a text, and any other path."""
    with open_video(path) as (container, _):
        tables = [container.metadata, *(stream.metadata for stream in container.streams)]
        secrets = {tag for table in tables for tag in table.values() if len(tag) >= _MIN_TAG_CHARACTERS}
    for whole in (path, os.path.realpath(path)):
        name = os.path.basename(whole)
        secrets |= {whole, os.path.dirname(whole), name, os.path.splitext(name)[0]} - {"/"}
    # An error may quote them, and a finding has its white space folded.
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, " ".join(secret.split()), repr(secret)[1:-1], ascii(secret)[1:-1])
        if spelling
    }
    known = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    # A long message is cut off, perhaps in the middle of a path.
    pattern = re.compile(rf"(?<![\w/])/[^'\"]*…|(?<!\w)(?:{known})(?!\w)|(?<![\w/])/[^\s'\"]+")
    return lambda text: pattern.sub("<video>", text)
