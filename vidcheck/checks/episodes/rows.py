"""Compare a video with the rows of a LeRobot table, by lerobot's own way from a time to a frame."""

import importlib.metadata
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from packaging.version import InvalidVersion, Version

from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.times import frame_seconds
from vidcheck.loaders.context import CheckContext
from vidcheck.results.records import Finding
from vidcheck.sources.lerobot.pairing import table_warning
from vidcheck.sources.lerobot.tables import Camera, Episode, row_seconds
from vidcheck.system.wording import count_of

Seconds = NDArray[np.float64]

_TORCHCODEC_ADDS_START_FROM = (0, 11)


class CheckedEpisode(NamedTuple):
    episode: Episode
    shown_at: Seconds  # the timestamps of its frames
    findings: list[Finding]

    @property
    def has_own_error(self) -> bool:
        """Whether it would be bad even in a dataset that opens."""
        return any(f.severity == "error" and not f.is_obstacle for f in self.findings)


def check_rows(
    context: CheckContext, camera: Camera, timeline: Timeline, by_rate: bool
) -> list[CheckedEpisode]:
    """Compare each episode's rows with the video's packets. Raises OSError if a table's storage fails."""
    video = _Video(camera, timeline, context.settings.tolerance_seconds, by_rate, _adds_start(context))
    checked = []
    for episode in camera.episodes:
        context.beat("read", None)
        frames = video.stretch_of(episode)
        shown_at = video.shown_at[frames.start : frames.stop]
        one = CheckedEpisode(episode, shown_at, list(episode.findings))
        if not one.has_own_error:
            one.findings.extend(video.findings(episode, frames))
        checked.append(one)
    return checked


def _adds_start(context: CheckContext) -> bool:
    """Return whether the torchcodec in use, or else the installed one, counts from the stream's start."""
    loaders = (supervisor.facts.info for supervisor in context.supervisors)
    release = next((info.version for info in loaders if info.name == "torchcodec"), None)
    try:
        return (
            Version(release or importlib.metadata.version("torchcodec")).release
            >= _TORCHCODEC_ADDS_START_FROM
        )
    except (importlib.metadata.PackageNotFoundError, InvalidVersion):
        return True


class _Video:
    def __init__(
        self, camera: Camera, timeline: Timeline, tolerance_seconds: float, by_rate: bool, adds_start: bool
    ) -> None:
        self._camera, self._timeline, self._tolerance_seconds = camera, timeline, tolerance_seconds
        self.shown_at: Seconds = np.array(frame_seconds(timeline, None), np.float64)
        self._rate = float(timeline.scan.base_rate or 0) if by_rate else 0  # torchcodec's average_fps
        self._first_tick = (timeline.scan.start_pts or 0) if adds_start and self._rate else 0
        self._filling = self._stretches_that_fill()

    def _stretches_that_fill(self) -> dict[int, range]:
        """Return each episode's frames if, from their starts, the rows take every frame exactly once."""
        stretches, taken = {}, 0
        for episode in sorted(self._camera.episodes, key=lambda episode: episode.start_seconds):
            if self._stated_stretch(episode).start != taken:
                return {}
            stretches[episode.index] = range(taken, taken := taken + episode.rows)
        return stretches if taken == len(self.shown_at) else {}

    def stretch_of(self, episode: Episode) -> range:
        """Return the indices of an episode's frames. Its stated end counts only if the starts leave doubt."""
        return self._filling.get(episode.index) or self._stated_stretch(episode)

    def _stated_stretch(self, episode: Episode) -> range:
        if episode.end_seconds is None:
            return range(len(self.shown_at))
        edges = np.array([episode.start_seconds, episode.end_seconds]) - 0.5 / self._camera.fps
        return range(*self.shown_at.searchsorted(edges))

    def findings(self, episode: Episode, frames: range) -> Iterator[Finding]:
        if frames != self._stated_stretch(episode):
            yield table_warning(episode.index, "its to_timestamp is not where its frames end")
        size = self._timeline.scan.sizes[0]
        if self._camera.size not in (None, size):
            message = "the video is {}x{}, and info.json states {}x{}".format(*size, *self._camera.size or ())
            yield _finding("episode-size", episode, message)
        try:
            stored = row_seconds(episode)
        except (FileNotFoundError, ValueError) as error:
            why = "is missing" if isinstance(error, FileNotFoundError) else f"cannot be read: {error}"
            yield _finding("episode-length", episode, f"its table, {episode.table.address}, {why}")
            return
        # lerobot adds in double precision, but holds each row in single.
        asked = episode.start_seconds + stored.astype(np.float32).astype(np.float64)
        given = self._frames_for(asked)
        rows = len(asked)
        if rows != episode.rows:
            yield _finding(
                "episode-length", episode, f"its table has {rows} rows, and the metadata says {episode.rows}"
            )
        elif rows != len(frames):
            yield self._length(episode, frames, given)
        # Rows past its frames are a matter of length.
        asked, given = asked[: len(frames)], given[: len(frames)]
        times = np.append(self.shown_at, np.inf)[given]
        distances = np.abs(asked - times)
        if not self._camera.is_depth:  # the releases from before depth cameras compare in single precision
            distances = np.maximum(distances, np.abs(asked.astype(np.float32) - times.astype(np.float32)))
        if len(failing := np.flatnonzero(~(distances < np.float32(self._tolerance_seconds)))):
            first = int(failing[0])
            cause, why = self._cause(episode, frames, stored[: len(frames)])
            where = (
                f"is {1000 * distances[first]:.3g} ms from its frame"
                if np.isfinite(distances[first])
                else "has no frame"
            )
            message = (
                f"row {first}, at {asked[first]:.6g} s, {where}, and the tolerance is "
                f"{1000 * self._tolerance_seconds:g} ms ({len(failing):,} of {count_of(rows, 'row')}); {why}"
            )
            yield _finding("episode-timestamps", episode, message, first, len(failing), cause)
        elif len(foreign := np.flatnonzero((given < frames.start) | (given >= frames.stop))):
            message = (
                f"from row {foreign[0]}, {count_of(len(foreign), 'row')} would get another episode's frames"
            )
            yield _finding(
                "episode-timestamps", episode, message, int(foreign[0]), len(foreign), "table-drift"
            )

    def _frames_for(self, asked: Seconds) -> NDArray[np.intp]:
        """Return the index that each time gets, or the number of frames where it gets none."""
        shown_at, count = self.shown_at, len(self.shown_at)
        if not count:
            return np.zeros(len(asked), np.intp)
        if not self._rate:
            return (shown_at[:-1] + np.diff(shown_at) / 2).searchsorted(asked)
        # torchcodec's approximate mode turns the index back into a time, and gives the frame on screen.
        index, tick_seconds = np.rint(asked * self._rate), float(self._timeline.scan.time_base)
        ticks = self._first_tick + np.rint(index / self._rate / tick_seconds)
        found = shown_at[1:].searchsorted((ticks + 0.5) * tick_seconds)
        return np.where(
            (index >= 0) & (index < (self._timeline.scan.frames_from_header or count)), found, count
        )

    def _length(self, episode: Episode, frames: range, given: NDArray[np.intp]) -> Finding:
        rows, whose = len(given), "the video" if episode.end_seconds is None else "its stretch of the video"
        message = f"{whose} has {count_of(len(frames), 'frame')}, and the table {count_of(rows, 'row')}"
        foreign = np.count_nonzero((given >= frames.stop) & (given < len(self.shown_at)))
        if foreign and frames.stop < len(self.shown_at):
            message += f"; {count_of(int(foreign), 'row')} would get another episode's frames, with no error"
        elif rows > len(frames):
            message += f"; from row {len(frames)} there is no frame"
        return _finding("episode-length", episode, message, min(rows, len(frames)), abs(rows - len(frames)))

    def _cause(self, episode: Episode, frames: range, stored: Any) -> tuple[str, str]:
        """Return, as a code and in words, which of the table, the video and the start leaves the rate."""
        fps, tolerance_seconds, shown_at = (
            self._camera.fps,
            self._tolerance_seconds,
            self.shown_at[frames.start : frames.stop],
        )
        steady = np.arange(len(stored)) / fps

        def strays(seconds: Any, others: Any) -> bool:
            rounding = np.spacing(others.astype(np.float32))
            return not (np.abs(seconds - others) < tolerance_seconds / 2 + rounding).all()

        if strays(stored, shown_at[: len(stored)] - shown_at[0]) and strays(stored, steady):
            summed = np.cumsum(np.minimum(steady, 1 / fps), dtype=np.float32)
            if not strays(stored, summed):
                return "float-drift", "the table's times were summed in single precision"
            return "table-drift", f"the table's times stray from {fps:g} fps"
        if self._timeline.irregular_indices and (
            self._rate or strays(shown_at[: len(stored)] - shown_at[0], steady)
        ):
            return "variable-rate", "the video's frames are not evenly spaced"
        if strays(shown_at[: len(stored)] - shown_at[0], steady):
            rate = (len(shown_at) - 1) / (shown_at[-1] - shown_at[0] or np.inf)
            if abs(rate - fps) * (shown_at[-1] - shown_at[0]) / fps <= self._timeline.scan.time_base:
                return "rounded-timestamps", "the video's clock is too coarse for its frames"
            return "other-rate", f"the video runs at {rate:.5g} fps, and info.json states {fps:g}"
        if (episode.start_seconds == 0 or self._first_tick) and abs(self.shown_at[0]) >= tolerance_seconds:
            return "late-start", f"the video's first frame is at {self.shown_at[0]:.6g} s"
        return (
            "float-drift",
            "the table and the video are steady, but sums of floats drift this late in a file",
        )


def _finding(
    code: str,
    episode: Episode,
    message: str,
    row: int | None = None,
    rows: int | None = None,
    cause: str | None = None,
) -> Finding:
    details = {"first_row": row, "rows": rows}
    return Finding(
        code=code,
        severity="error",
        index=row,
        count=rows,
        cause=cause,
        episode=episode.index,
        message=f"episode {episode.index}: {message}",
        details={key: value for key, value in details.items() if value is not None} or None,
    )
