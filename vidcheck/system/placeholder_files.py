"""What is often found under the name of a large file, in place of it."""

import re

from vidcheck.errors import BadFileError


def pointer_or_page(start: bytes) -> BadFileError | None:
    """Return the error if a file's first bytes show it to be empty, a Git LFS pointer or a web page."""
    if not start:
        return BadFileError("unreadable", "the file is empty")
    if start.startswith(b"version https://git-lfs."):
        message = "it is a Git LFS pointer, and not the file itself: run `git lfs pull`"
        return BadFileError("unreadable", message, is_out_of_reach=True)
    if start.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<") and re.search(rb"(?i)<html|<!doctype", start):
        return BadFileError("unreadable", "it is an HTML page, probably saved by a failed download")
    return None
