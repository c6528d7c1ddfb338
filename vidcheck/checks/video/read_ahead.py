"""Let a core that would be idle decode the reference, while this one compares."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from vidcheck.checks.compare.fitting import ReferenceFrame
from vidcheck.media.opening import ReportProgress

_FRAMES_AHEAD = 4


def read_ahead(
    frames: Iterator[ReferenceFrame],
    has_spare_core: Callable[[], bool],
    render: Callable[[ReferenceFrame], None],
    beat: ReportProgress,
) -> Generator[ReferenceFrame, None, None]:
    """Yield the same frames. The decoder keeps to one thread, so that it reports damage as ever."""
    index = 0
    while not has_spare_core():
        if (frame := next(frames, None)) is None:
            return
        index += 1
        yield frame
    coming: deque[Future[ReferenceFrame | None]] = deque()

    def take() -> ReferenceFrame | None:
        frame = next(frames, None)
        # Converting falls to whichever thread has time for it.
        if frame is not None and any(earlier.done() for earlier in coming.copy()):
            render(frame)
        return frame

    with ThreadPoolExecutor(1) as helper:
        while True:
            while len(coming) < _FRAMES_AHEAD:
                coming.append(helper.submit(take))
            beat("reference", index)  # a stall here is the decoder's, whatever this thread did last
            if (frame := coming.popleft().result()) is None:
                return
            index += 1
            yield frame
