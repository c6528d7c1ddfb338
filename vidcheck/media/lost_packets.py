"""Find the frames that a damaged container loses before any decoder sees them."""

from collections import Counter
from collections.abc import Sequence

from av.video.stream import VideoStream

from vidcheck.media.complaints import first_harmful
from vidcheck.media.opening import errors_in_header

# After these, Matroska's demuxer skips a cluster and Ogg's a page, even if it meets them on opening.
_SKIPS_PACKETS = ("invalid as first byte of an EBML", "exceeds containing master element", "CRC mismatch")
_ENDS_EARLY = "File ended prematurely"


def find_unread_indices(stream: VideoStream, packet_bytes: Sequence[int]) -> tuple[int, ...]:
    """Return the places of the frames that the file's index lists, and that the demuxer did not give.

    `packet_bytes` has the size of each packet that it gave.
    """
    entries = stream.index_entries
    if len(entries) <= len(packet_bytes):
        return ()
    # An empty entry is a frame that was never recorded.
    listed_bytes = [size for place in range(len(entries)) if (size := entries[place].size)]
    # A parser may join two entries into one packet, which loses no byte.
    if len(listed_bytes) <= len(packet_bytes) or sum(listed_bytes) <= sum(packet_bytes):
        return ()
    unread: list[int] = []
    for place, size in enumerate(listed_bytes):
        read = place - len(unread)
        is_read = read < len(packet_bytes) and packet_bytes[read] == size
        if not is_read and len(unread) < len(listed_bytes) - len(packet_bytes):
            unread.append(place)
    return tuple(unread)


def find_demuxer_complaint(path: str, lines: Sequence[str], is_cut_short: bool) -> str | None:
    """Return the first of the demuxer's own errors that may have cost a frame.

    Those about the header concern tags, chapters and the like, or the file would not have opened.
    """
    if is_cut_short:  # which is judged by the frames that are left
        lines = [line for line in lines if _ENDS_EARLY not in line]
    if first_harmful(lines) is None:
        return None
    of_header = [line for line in errors_in_header(path) if not any(one in line for one in _SKIPS_PACKETS)]
    return first_harmful(Counter(lines) - Counter(of_header))
