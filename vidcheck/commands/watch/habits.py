"""What a job's calls show of how it reads, and the check that reads a whole corpus in that way."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from vidcheck.checks.watched.calls import Session
from vidcheck.commands.watch.recording import Recording
from vidcheck.loaders.specs import spec_in
from vidcheck.results.settings import Settings
from vidcheck.system.wording import count_of

# One belongs to the video, and the other would fail the known clip.
_OF_ONE_VIDEO = ("custom_frame_mappings", "stream_index")
_USUAL_SHARE = 0.8  # of the clips, that must have one length or stride for it to be the job's


class Habits:
    """How a job reads, summed up over all its sessions."""

    def __init__(self, recording: Recording) -> None:
        self.reads_sound = recording.reads_sound
        self.seeks = self.uses_gpu = False
        self.reads = 0
        self._releases: dict[str, str] = {}  # by spec
        self._options: dict[str, dict[str, Any]] = {}  # by spec, those that all its readers had
        self._varying: set[str] = set()
        self._lengths: Counter[int] = Counter()
        self._strides: Counter[int | None] = Counter()
        for path in recording.paths():
            for session in recording.watched(path).sessions:
                self._add(session)

    @property
    def loaders(self) -> tuple[str, ...]:
        return tuple(self._releases)

    def settings(self, timeout_seconds: float) -> Settings:
        """Return the settings under which the job's reads are judged, and its videos mended."""
        return Settings(
            loaders=self.loaders,
            loader_options=self._common_options(),
            device="gpu" if self.uses_gpu else "cpu",
            timeout_seconds=timeout_seconds,
            is_watched=True,
        )

    def lines(self) -> Iterator[str]:
        for spec, release in self._releases.items():
            options = ", ".join(f"{key}={value!r}" for key, value in self._options[spec].items())
            yield f"The job reads through {release}{f', with {options}' if options else ''}."
        if self._varying:
            yield f"These options vary, or cannot be written down: {', '.join(sorted(self._varying))}."
        length, stride = self._clip()
        parts = ["It seeks" if self.seeks else "It reads only in order"]
        if length:
            parts.append(
                f"takes clips of {count_of(length, 'frame')}"
                + (f" at a stride of {stride}" if stride else "")
            )
        parts.append("and reads sound" if self.reads_sound else "and reads no sound")
        yield f"{', '.join(parts)}."

    def check_flags(self) -> list[str]:
        """Return the flags with which `check` reads as the job does."""
        flags = [word for spec in self.loaders for word in ("--loader", spec)]
        for key, value in self._common_options().items():
            flags += [
                "--loader-option",
                f"{key}={value if isinstance(value, str) and value.isidentifier() else repr(value)}",
            ]
        length, stride = self._clip()
        # Where the stride goes by each video's length, the job may well pad a short one.
        if length and stride:
            flags += ["--sequence-length", str(length), *(["--stride", str(stride)] if stride > 1 else [])]
        for is_wanted, words in (
            (self.uses_gpu, ["--device", "gpu"]),
            (not self.seeks, ["--no-seeks"]),
            (self.reads_sound, ["--require", "sound"]),
        ):
            flags += words if is_wanted else []
        return flags

    def _common_options(self) -> dict[str, Any]:
        return {key: value for options in self._options.values() for key, value in options.items()}

    def _clip(self) -> tuple[int | None, int | None]:
        """Return the length and the stride that nearly all clips have, as far as there are such."""
        usual: list[Any] = []
        for counts in (self._lengths, self._strides):
            (value, count), *_ = counts.most_common(1) or [(None, 0)]
            usual.append(value if count >= _USUAL_SHARE * counts.total() else None)
        return usual[0], usual[0] and usual[1]

    def _add(self, session: Session) -> None:
        opening, steps = session.opening, list(session.steps())
        spec = spec_in(opening.library, opening.python)
        self._releases[spec] = f"{opening.library} {opening.version or ''}".rstrip()
        self.uses_gpu |= opening.device == "gpu" and opening.library != "decord"
        common = self._options.setdefault(spec, opening.options)
        self._options[spec] = {
            key: value
            for key, value in common.items()
            if key in opening.options and opening.options[key] == value and _is_typable(key, value)
        }
        self._varying |= (common.keys() | opening.options.keys()) - self._options[spec].keys()
        self.seeks |= any(step.seeks for step in steps)
        self.seeks |= opening.library == "pyav" and any(step.call.method == "seek" for step in steps)
        reads = [
            [one.frames_on for one in step.asked if one and one.seconds is None]
            for step in steps
            if step.call.checksums
        ]
        self.reads += len(reads)
        single = [indices[0] for indices in reads if len(indices) == 1]
        is_whole_video = len(single) == session.calls[0].value
        for clip in [*reads, *([] if is_whole_video else [single])]:
            self._add_clip(clip)

    def _add_clip(self, indices: Sequence[int]) -> None:
        if len(indices) > 1:
            strides = {later - earlier for earlier, later in itertools.pairwise(indices)}
            self._lengths[len(indices)] += 1
            self._strides[min(strides) if len(strides) == 1 and min(strides) > 0 else None] += 1


def _is_typable(key: str, value: object) -> bool:
    return key not in _OF_ONE_VIDEO and not isinstance(value, dict | list)
