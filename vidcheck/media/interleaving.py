"""How a video's packets lie among those of the file's other streams."""

from vidcheck.media.opening import ReportProgress, ffmpeg_errors, open_video
from vidcheck.media.scan import packets_of


def count_other_packets(path: str, stream_index: int, beat: ReportProgress) -> list[int]:
    """Return how many packets of other streams come just before each of the video's, and after its last."""
    counts = [0]
    with ffmpeg_errors(), open_video(path, stream_index) as (container, _):
        for packet in packets_of(container, list(container.streams)):
            if packet.stream_index == stream_index:
                beat("scan", len(counts))
                counts.append(0)
            else:
                counts[-1] += 1
    return counts
