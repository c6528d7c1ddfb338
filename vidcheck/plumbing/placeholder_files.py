"""What is often found under the name of a large file, in place of it."""

import re


def pointer_or_page(start: bytes) -> str | None:
    """Says what it is, from its first bytes."""
    if not start:
        return "the file is empty"
    if start.startswith(b"version https://git-lfs."):
        return "it is a Git LFS pointer, and not the file itself: run `git lfs pull`"
    if start.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<") and re.search(rb"(?i)<html|<!doctype", start):
        return "it is an HTML page, probably saved by a failed download"
    return None
