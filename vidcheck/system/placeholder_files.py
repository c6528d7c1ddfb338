"""What is often found under the name of a large file, in place of it."""

import re

# Stored records are known by this exact text, so it must not change.
LFS_POINTER = "it is a Git LFS pointer, and not the file itself: run `git lfs pull`"


def pointer_or_page(start: bytes) -> str | None:
    """Return a message if a file's first bytes show it to be empty, a Git LFS pointer or a web page."""
    if not start:
        return "the file is empty"
    if start.startswith(b"version https://git-lfs."):
        return LFS_POINTER
    if start.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<") and re.search(rb"(?i)<html|<!doctype", start):
        return "it is an HTML page, probably saved by a failed download"
    return None
