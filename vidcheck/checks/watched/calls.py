"""The calls that a job made to one reader, and the frame that each of their pictures should be."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

# OpenCV's numbers for the properties that move a capture, and for one that changes no picture.
_POSITION_MS, _POSITION_FRAMES, _BUFFER_SIZE = 0, 1, 38


class Opening(msgspec.Struct, frozen=True, kw_only=True):
    """How a job opened a video."""

    library: str  # as `--loader` names it
    version: str | None = None
    python: str
    device: str = "cpu"
    options: dict[str, Any] = {}
    path: str | None = None
    stamp: tuple[int, int] | None = None  # the file's size and modification time then
    is_kept: bool = False  # it came as bytes, and `path` is the name of their copy
    unseen: str | None = None  # why there is no path

    @property
    def can_be_repeated(self) -> bool:
        """Whether a loader's process can open it alike. The recorder cannot write down every value."""
        is_on_decords_gpu = (self.library, self.device) == ("decord", "gpu")
        return not is_on_decords_gpu and b'{"opaque":' not in msgspec.json.encode(list(self.options.values()))


class Call(msgspec.Struct, frozen=True, kw_only=True):
    """One call of a job to a reader, with what came of it."""

    method: str  # "open" for the one that makes the reader
    arguments: list[Any] = []
    sample: int | None = None  # that `vidcheck dataset` was fetching
    seconds: float = 0.0  # how long it took, or had taken when the recording ended
    has_returned: bool = True
    was_stopped: bool = False  # vidcheck or Ctrl-C ended the job during it
    value: int | None = None  # of an opening, the length that the reader states
    checksums: list[int] = []
    told_seconds: list[float] = []
    is_opaque: bool = False  # it gave pictures of which no checksum was taken
    error: str | None = None
    has_failed: bool = False  # it returned False, as OpenCV does in place of raising
    line: str | None = None
    source: str | None = None


class Asked(NamedTuple):
    """Which frame was asked for: `frames_on` from the first, or from the one on screen at a time."""

    frames_on: int
    seconds: float | None = None
    counts_from_first_frame: bool = False  # and may round to the next, as OpenCV does


class Step(NamedTuple):
    """A call, with what it asked for."""

    call: Call
    asked: Sequence[Asked | None]  # for each picture that it should give; None where that is not known
    seeks: bool = False  # it does not go on from the picture before
    is_out_of_range: bool = False  # it names an index beyond the length that the reader states

    @property
    def first_index(self) -> int | None:
        """The first index that it asks for, if it asks by index."""
        return next((one.frames_on for one in self.asked if one and one.seconds is None), None)


class Session(msgspec.Struct, frozen=True):
    """The calls of one process to one reader."""

    opening: Opening
    calls: list[Call]
    is_inherited: bool = False  # the reader was opened before a fork, at a position that is not known

    def steps(self) -> Iterator[Step]:
        """Yield each call with the frames that it asked for, following the reader's position."""
        position = None if self.is_inherited else Asked(0)
        frames, has_sought, is_understood = self.calls[0].value or 0, False, True
        grabbed: Asked | None = None
        for call in self.calls:
            method, first = call.method, call.arguments[0] if call.arguments else None
            asked: Sequence[Asked | None] = ()
            if method in ("next", "read", "grab"):
                grabbed, position = position, position and position._replace(frames_on=position.frames_on + 1)
                asked = [grabbed]
            elif method == "retrieve":
                asked = [grabbed]
            elif method in ("seek", "seek_accurate", "set") and not (
                method == "set" and first == _BUFFER_SIZE
            ):
                is_understood &= method != "set" or first in (_POSITION_MS, _POSITION_FRAMES)
                target = _target_of(call)
                has_sought, position = has_sought or target != position, target
            elif method == "skip_frames":
                skipped = 1 if first is None else first
                position = (
                    Asked(position.frames_on + skipped) if position and isinstance(skipped, int) else None
                )
            elif asked := _asked_by_argument(call, frames):
                following = [position and Asked(position.frames_on + place) for place in range(len(asked))]
                has_sought |= asked != following
                # decord reads a batch in an order of its own.
                is_in_order = asked == following or len(asked) == 1
                position = Asked(asked[-1].frames_on + 1) if asked[-1] and is_in_order else None
            if call.error or (call.has_failed and asked):
                position = None
            is_beyond = any(one and one.seconds is None and not 0 <= one.frames_on < frames for one in asked)
            known = asked if is_understood else [None] * len(asked)
            yield Step(call, known, has_sought and bool(asked), is_beyond and bool(call.arguments))
            has_sought &= not asked


def _target_of(call: Call) -> Asked | None:
    """Return the frame that comes next after a seek, if that is known. decord's `seek` finds any keyframe."""
    if (
        call.method == "seek"
        or not call.arguments
        or not isinstance(value := call.arguments[-1], int | float)
        or not abs(value) < sys.maxsize  # such as NaN, which a job gets from a missing rate
    ):
        return None
    if call.method == "set" and call.arguments[0] == _POSITION_MS:
        return Asked(0, value / 1000, counts_from_first_frame=True) if value else Asked(0)
    return Asked(max(0, int(value)))


def _asked_by_argument(call: Call, frames: int) -> list[Asked | None]:
    """Return the frames that a call names itself. Negative indices count from the stated length."""
    wanted: Any = call.arguments[0] if call.arguments else None
    if call.method in ("get_frames_played_in_range", "get_all_frames"):
        return [Asked(0, seconds) for seconds in call.told_seconds]
    if call.method not in ("__getitem__", "get_batch") and not call.method.startswith("get_frame"):
        return []
    try:
        if call.method == "get_frames_in_range":
            wanted = list(range(*slice(*call.arguments).indices(frames)))
        elif isinstance(wanted, dict):
            wanted = list(range(*slice(*wanted["slice"]).indices(frames)))
        values: list[Any] = wanted if isinstance(wanted, list) else [wanted]
        if "played_at" in call.method:
            return [Asked(0, float(value)) for value in values]
        return [Asked(int(value) + (frames if value < 0 else 0)) for value in values]
    except (KeyError, TypeError, ValueError, OverflowError):  # the library has refused it, or knows more
        return [None] * len(call.checksums)


class WatchedVideo(msgspec.Struct, frozen=True):
    """All that a job did with one video."""

    sessions: list[Session]
    uncaught: str = ""  # the text of the exceptions that ended any of its processes
