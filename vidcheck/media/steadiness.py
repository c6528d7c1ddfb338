"""Find damage that no decoder reports, but that makes the pictures depend on how the decoder is run."""

import itertools
from collections.abc import Iterator

import av
import av.logging
import xxhash
from av.video.frame import VideoFrame
from av.video.reformatter import VideoReformatter

from vidcheck.media.opening import open_video
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.media.scan import packets_of

_THREADS = 2


def note_unsteady_picture(video: Video, reference: ReferenceFacts) -> None:
    """Add to the reference's damage the first picture that does not decode the same each time, if any.

    This costs three decodes, so it is for a video that a loader read wrongly, or that is about to be mended.
    """
    # Without a keyframe to start from, a decoder may make pictures up as it likes.
    if reference.damage or not reference.keyframe_indices:
        return
    on_one_thread = _digests(video, "NONE")
    # Loaders share the work out in either way. Each leaves a damaged stream other stale data to refer to.
    for thread_type in ("SLICE", "FRAME"):
        on_several = _digests(video, thread_type)
        if len(on_several) != len(on_one_thread):  # threads lose the frames around a packet that is refused
            continue
        for index in range(reference.keyframe_indices[0], len(on_one_thread)):
            if on_several[index] != on_one_thread[index]:
                reference.damage[index] = "the picture differs from one decode to the next"
                return


def _digests(video: Video, thread_type: str) -> list[int]:
    """Return a digest of each picture in RGB, since the decoder's own planes have padding that may differ."""
    reformatter = VideoReformatter()
    pictures = (reformatter.reformat(frame, format="rgb24") for frame in _frames(video, thread_type))
    return [xxhash.xxh3_64_intdigest(picture.to_ndarray().tobytes()) for picture in pictures]


def _frames(video: Video, thread_type: str) -> Iterator[VideoFrame]:
    # A decoder's thread that logs needs Python's lock, and would print past the capture of this one.
    av.logging.set_level(None)
    with open_video(video.path, video.scan.stream_index) as (container, stream):
        context = stream.codec_context
        context.thread_count = 1 if thread_type == "NONE" else _THREADS
        context.thread_type = thread_type
        for number, packet in enumerate(itertools.chain(packets_of(container, stream), [None])):
            video.beat("reference", number)
            try:
                yield from context.decode(packet)
            except av.FFmpegError as error:
                if isinstance(error, MemoryError):
                    raise
